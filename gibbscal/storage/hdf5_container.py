"""Creates the indexed HDF5 files that hold chains and calibrations."""

import io
import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from gibbscal._version import __version__
from gibbscal.storage.file_index import FORMAT_VERSIONS, INDEX_BYTES, INDEX_DATASET, build_index

if TYPE_CHECKING:
    import h5py

_PUBLIC_LAYOUT_VERSION = 1  # of the datasets that other programs read, which format 2 keeps


def write_buffer(descriptor: int, offset: int, content: Any) -> None:
    """Write all of the buffer `content` at the byte `offset` of the open file `descriptor`."""
    remaining = memoryview(content).cast("B")
    while remaining:
        byte_count = os.pwrite(descriptor, remaining, offset)
        remaining, offset = remaining[byte_count:], offset + byte_count


class _DeferredErrorStream(io.FileIO):
    """Records a failure until HDF5 has closed the file, since HDF5 cannot recover from one."""

    failure: BaseException | None = None

    def write(self, content: Any) -> int:
        try:
            write_buffer(self.fileno(), self.tell(), content)
        except BaseException as error:
            self.failure = self.failure or error
        self.seek(len(content), os.SEEK_CUR)
        return len(content)

    def truncate(self, size: int | None = None) -> int:
        try:
            super().truncate(size)
        except BaseException as error:
            self.failure = self.failure or error
        return size or 0


@contextmanager
def create_container(
    path: Path, kind: str, mutable_names: Collection[str] = ()
) -> Iterator[h5py.File]:
    """Yield a new file, then index it. Only the datasets in `mutable_names` may change later."""
    import h5py

    with _DeferredErrorStream(path, "w+") as stream:
        try:
            with h5py.File(stream, "w") as file:
                write_bytes_dataset(file, "seal", bytes(INDEX_BYTES))
                file.attrs[f"gibbscal_{kind}_format"] = _PUBLIC_LAYOUT_VERSION
                file.attrs["gibbscal_storage_format"] = FORMAT_VERSIONS[kind]
                file.attrs["gibbscal_version"] = np.bytes_(f'"{__version__}"')
                yield file
                names = {*mutable_names, *(f"gibbscal/{name}" for name in file["gibbscal"])}
                byte_ranges = {
                    name: (file[name].id.get_offset(), size)
                    for name in sorted(names)
                    if (size := file[name].id.get_storage_size())
                }
        finally:
            if stream.failure is not None:
                raise stream.failure
        index = build_index(stream.fileno(), kind, byte_ranges, mutable_names)
        write_buffer(stream.fileno(), byte_ranges[INDEX_DATASET][0], index)


def add_dimension(group: h5py.Group, name: str, length: int, labels: Any = None) -> h5py.Dataset:
    """Add a netCDF dimension, which xarray needs on every axis. Only `labels` use disk space."""
    if labels is None:
        scale = group.create_dataset(name, (length,), "u1")
        scale.make_scale(f"This is a netCDF dimension but not a netCDF variable.{length:10d}")
    else:
        scale = group.create_dataset(name, data=labels)
        scale.make_scale(name)
    return scale


def write_bytes_dataset(file: h5py.File, name: str, content: bytes) -> None:
    """Store `content` as the dataset `gibbscal/<name>`."""
    group = file.require_group("gibbscal")
    dataset = group.create_dataset(name, data=np.frombuffer(content, np.uint8))
    dataset.dims[0].attach_scale(add_dimension(group, f"{name}_byte", len(content)))
