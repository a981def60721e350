"""Removes a stored run, but never a file that is write-protected or is not a chain file."""

from contextlib import suppress
from pathlib import Path

from gibbscal._utils.atomic_write import check_writable
from gibbscal.storage.file_index import DamagedFileError, read_index, translate_read_errors
from gibbscal.storage.run_directory import RunDirectory


def check_chain_path(path: Path) -> None:
    """Raise StorageError if `path` exists and is write-protected or is not a chain file."""
    check_writable(path)
    if path.exists():
        with (
            suppress(DamagedFileError),
            translate_read_errors(path, "chain"),
            path.open("rb") as stream,
        ):
            read_index(stream.fileno(), path, "chain")


def remove_run(path: Path) -> None:
    """Remove the chain file at `path` and its work directory, unless a process is writing them."""
    check_chain_path(path)
    directory = RunDirectory(path.resolve())
    with directory.acquire_lock():
        directory.remove_files(directory.path, path, directory.work_directory)
