"""Refuses a second writer, with locks that end with their process and are not inherited."""

import errno
import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gibbscal._utils.atomic_write import translate_write_errors
from gibbscal.exceptions import StorageError

# POSIX record locks do not exclude the threads of one process, so its locks are also listed here.
_held_locks: dict[tuple[int, Path, int | None], object] = {}


@contextmanager
def try_lock(path: Path, task: int | None) -> Iterator[bool]:
    """Lock byte `task` of `path`, or the whole file if None, and yield whether that succeeded."""
    key, token = (os.getpid(), path, task), object()
    if _held_locks.setdefault(key, token) is not token:
        yield False
        return
    try:
        other_tasks = [
            other[2] for other in [*_held_locks] if other[:2] == key[:2] and other != key
        ]
        if other_tasks and (task is None or None in other_tasks):
            yield False
            return
        with translate_write_errors(path):
            descriptor = os.open(path, os.O_WRONLY | os.O_CREAT, 0o666)
        try:
            yield os.environ.get("GIBBSCAL_LOCKS") == "off" or _acquire_lock(descriptor, path, task)
        finally:
            with suppress(OSError):
                os.close(descriptor)
    finally:
        del _held_locks[key]


def _acquire_lock(descriptor: int, path: Path, task: int | None) -> bool:
    length, start = (0, 0) if task is None else (1, task)
    try:
        fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB, length, start)
    except OSError as error:
        if error.errno in (errno.EACCES, errno.EAGAIN):
            return False
        if task is None:  # a task of a job array writes only its own files, so it needs no lock
            raise StorageError(
                f"The file system of {path.parent} refuses locks ({error.strerror}). Write "
                "elsewhere, or set GIBBSCAL_LOCKS=off and run one process at a time."
            ) from None
    return True
