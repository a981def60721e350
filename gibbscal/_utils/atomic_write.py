"""Atomic replacement of a file, and write errors as StorageError."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gibbscal._utils.typing import File
from gibbscal.exceptions import StorageError


@contextmanager
def translate_write_errors(path: File) -> Iterator[None]:
    """Raise an OSError in the enclosed block as a StorageError that names `path`."""
    try:
        yield
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise StorageError(
            f"Cannot write {path}: {cause}. Nothing saved earlier is lost."
        ) from None


def check_writable(path: File) -> None:
    """Raise StorageError if `path` exists and is not a writable regular file."""
    if not os.path.exists(path):
        return
    if not os.path.isfile(path):
        raise StorageError(f"Cannot write {path}: it is a directory or a device, not a file.")
    if not os.stat(path).st_mode & 0o222 or not os.access(path, os.W_OK):
        raise StorageError(f"Cannot write {path}: it is write-protected.")


def publish_file(temporary_path: Path, path: Path) -> None:
    """Rename `temporary_path` to `path`, keeping the permissions of a file that it replaces."""
    check_writable(path)
    with suppress(OSError):  # `path` is new, or the file system has no permissions
        shutil.copymode(path, temporary_path)
    temporary_path.replace(path)


@contextmanager
def write_atomically(path: File, *, sync: bool = False) -> Iterator[Path]:
    """Yield a temporary path, and rename it to `path` if the enclosed block succeeds.

    Parameters
    ----------
    path : str or path-like
        The file to create or replace. A symbolic link is followed.
    sync : bool
        Whether to call `os.fsync` before the rename.

    Raises
    ------
    StorageError
        If `path` is write-protected or not a regular file, or the block raises OSError.
    """
    with translate_write_errors(path):
        check_writable(path)
        target = Path(os.path.realpath(path))
        temporary_path = target.with_name(f".{os.urandom(8).hex()}.partial")
        try:
            yield temporary_path
            if sync:
                with temporary_path.open("r+b") as stream:
                    os.fsync(stream.fileno())
            publish_file(temporary_path, target)
        finally:
            with suppress(OSError):
                temporary_path.unlink()
