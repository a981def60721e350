"""Read a file's content: decompressed, decoded, and within the size limits."""

import gzip
import hashlib
import io
import os
import zlib
from collections.abc import Callable
from dataclasses import dataclass

from charset_normalizer import from_bytes

from gibbscal._utils.typing import File
from gibbscal.exceptions import InputError
from gibbscal.io import limits

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_IO_CHUNK_BYTES = 1 << 24


@dataclass(frozen=True)
class InputFile:
    """The text of a file, or of a section of one."""

    name: str
    checksum: str  # SHA-256 of the file as it is stored
    # UTF-8 with line feeds: one text, or tab-separated text for each worksheet of a workbook.
    texts: tuple[bytes, ...]
    first_line: int = 1


def read_input_file(path: File) -> InputFile:
    """Read a text file or an Excel workbook, which may be gzipped."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Expected a file path, not {type(path).__name__}.")
    name = str(path)

    def check_size(size: int) -> None:
        limits.check_limit(name, size, limits.MAX_FILE_BYTES, "bytes")

    try:
        check_size(os.stat(path).st_size)
        with open(path, "rb") as stream:
            content = _read_stream(stream, check_size)
        checksum = hashlib.sha256(content).hexdigest()
        if content.startswith(b"\x1f\x8b"):
            compressed = io.BytesIO(content)
            with gzip.GzipFile(fileobj=compressed) as archive:
                content = _read_stream(
                    archive,
                    lambda size: limits.check_decompressed_size(name, size, compressed.tell()),
                )
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{name} is truncated or damaged: {error}.") from None
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror}.") from None
    if not content:
        raise InputError(f"{name} is empty.")
    if content.startswith(_WORKBOOK_SIGNATURES):
        from gibbscal.io.excel import read_worksheets

        return InputFile(name, checksum, read_worksheets(name, content))
    return InputFile(name, checksum, (_decode_text(name, content),))


def _read_stream(stream: io.BufferedIOBase, check_size: Callable[[int], None]) -> bytes:
    """Read in chunks, checking the running size, which pipes and archives do not state."""
    content = io.BytesIO()
    while content.write(stream.read(_IO_CHUNK_BYTES)):
        check_size(content.tell())
    return content.getvalue()


def _decode_text(name: str, content: bytes) -> bytes:
    # Tables are not prose, so these settings disable scoring: the first valid encoding is taken.
    match = from_bytes(
        content,
        steps=1,
        chunk_size=1,
        threshold=10.0,
        cp_isolation=_ENCODINGS,
        preemptive_behaviour=False,
    ).best()
    if match is None or "\0" in (text := str(match)):
        raise InputError(f"{name} is not a text table or an Excel workbook: it has binary data.")
    newline_decoder = io.IncrementalNewlineDecoder(None, translate=True)
    return newline_decoder.decode(text.lstrip("\ufeff"), final=True).encode()
