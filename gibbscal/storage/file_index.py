"""The dataset `gibbscal/seal`: each dataset's byte range, and a checksum of the immutable bytes.

The HDF5 library can hang or crash on corrupt metadata, so the index is verified without it.
"""

import json
import os
import zipfile
import zlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from gibbscal.exceptions import GibbscalError, StorageError
from gibbscal.storage._strided_read import read_rows

FORMAT_VERSIONS = {"chain": 2, "calibration": 2}
INDEX_DATASET, INDEX_BYTES = "gibbscal/seal", 2048
_MAGIC = b"\x89gibbscal seal\n"
_MAX_INDEX_END = 1 << 14  # bytes from the start of the file
_CRC_CHUNK_BYTES = 1 << 20
_DECODING_ERRORS = (LookupError, ValueError, TypeError, RuntimeError, EOFError, OverflowError)

type ByteRanges = Mapping[str, tuple[int, int]]  # each dataset's offset and length


class DamagedFileError(StorageError):
    """A file whose content fails verification."""

    @classmethod
    def from_cause(cls, path: Path, cause: str) -> DamagedFileError:
        """Return the error for the file at `path`, with `cause` and the remedy."""
        return cls(
            f"{path} is damaged: {cause}. Restore it from a copy, or remove it and run again."
        )


@contextmanager
def translate_read_errors(path: Path, kind: str) -> Iterator[None]:
    """Raise system and decoding errors as a StorageError that names `path` and its `kind`."""
    try:
        yield
    except GibbscalError:
        raise
    except (OSError, zipfile.BadZipFile, *_DECODING_ERRORS) as error:
        if isinstance(error, OSError) and error.errno:
            raise StorageError(f"Cannot open {path}: {os.strerror(error.errno)}.") from None
        raise DamagedFileError(f"{path} is damaged, or is not a gibbscal {kind} file.") from error


@dataclass(frozen=True)
class FileIndex:
    """A verified index. Files with equal `content` have the same layout and immutable bytes."""

    version: int
    byte_ranges: ByteRanges
    content: bytes

    def read_dataset(self, descriptor: int, name: str) -> bytes:
        """Return the bytes of the dataset `name` in the open file `descriptor`."""
        offset, length = self.byte_ranges[name]
        content = np.zeros((1, length), np.uint8)
        read_rows(descriptor, offset, 0, content)
        return content.tobytes()


def build_index(
    descriptor: int, kind: str, byte_ranges: ByteRanges, mutable_names: Collection[str]
) -> bytes:
    """Return the magic bytes, the CRC-32 of the remainder, and JSON padded with spaces."""
    index: dict[str, Any] = {"kind": kind, "format": FORMAT_VERSIONS[kind], "places": byte_ranges}
    index |= {"size": os.fstat(descriptor).st_size, "changing": [INDEX_DATASET, *mutable_names]}
    text = json.dumps({**index, "crc": _compute_immutable_crc(descriptor, index)}).encode()
    text = text.ljust(INDEX_BYTES - len(_MAGIC) - 4)
    content = _MAGIC + zlib.crc32(text).to_bytes(4, "little") + text
    assert len(content) == INDEX_BYTES and sum(byte_ranges[INDEX_DATASET]) <= _MAX_INDEX_END
    return content


def read_index_bytes(descriptor: int) -> bytes:
    """Return the unverified bytes after the magic bytes, or none if the file has no index."""
    head = os.pread(descriptor, _MAX_INDEX_END, 0)
    return head.partition(_MAGIC)[2][: INDEX_BYTES - len(_MAGIC)]


def read_index(descriptor: int, path: Path, kind: str) -> FileIndex:
    """Return the index of the file at `path`, after verifying its `kind` and immutable bytes."""
    content = read_index_bytes(descriptor)
    crc, text = content[:4], content[4:]
    if not text or crc != zlib.crc32(text).to_bytes(4, "little"):
        error_type = DamagedFileError if f'"kind": "{kind}"'.encode() in text else StorageError
        raise error_type(f"{path} is damaged, or is not a gibbscal {kind} file.")
    index = json.loads(text)
    if index["kind"] != kind:
        raise StorageError(f"{path} is not a gibbscal {kind} file, but a {index['kind']} file.")
    if index["format"] > FORMAT_VERSIONS[kind]:
        raise StorageError(
            f"{path} has {kind} format {index['format']}. Upgrade gibbscal to open it."
        )
    if os.fstat(descriptor).st_size < index["size"]:
        raise DamagedFileError.from_cause(path, "it is truncated")
    if _compute_immutable_crc(descriptor, index) != index["crc"]:
        raise DamagedFileError.from_cause(path, "its layout or labels do not match their checksum")
    return FileIndex(index["format"], index["places"], content)


def _compute_immutable_crc(descriptor: int, index: Mapping[str, Any]) -> int:
    mutable_ranges = sorted(index["places"][name] for name in index["changing"])
    crc = start = 0
    for end, length in [*mutable_ranges, (index["size"], 0)]:
        for offset in range(start, end, _CRC_CHUNK_BYTES):
            crc = zlib.crc32(os.pread(descriptor, min(_CRC_CHUNK_BYTES, end - offset), offset), crc)
        start = end + length
    return crc
