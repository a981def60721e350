"""Builds chain files under temporary names, and publishes them by link or rename."""

import errno
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from gibbscal._utils.atomic_write import publish_file, translate_write_errors
from gibbscal.exceptions import StorageError
from gibbscal.storage.chain_header import RunManifest
from gibbscal.storage.hdf5_layout import RunLabels, estimate_file_bytes, write_structure
from gibbscal.storage.hdf5_store import ChainFile
from gibbscal.storage.hdf5_writer import ChainWriter, open_writer
from gibbscal.storage.pending_run import generate_id
from gibbscal.storage.run_directory import RunDirectory

_LINK_UNSUPPORTED = (errno.EPERM, errno.ENOTSUP, errno.ENOSYS)


def choose_partial_path(directory: RunDirectory) -> Path:
    """Return where to build the chain file. Each task of a job array gets a unique name."""
    if directory.task is None:
        return directory.partial_path
    return directory.work_directory / f"task-{directory.task}.{generate_id()}.partial"


@contextmanager
def build_chain_file(
    directory: RunDirectory,
    path: Path,
    manifest: RunManifest,
    indices: Sequence[int],
    labels: RunLabels,
    *,
    allocate: bool = True,
    is_shared: bool = False,
) -> Iterator[ChainWriter]:
    """Yield the writer of a new file, which the caller publishes after it is closed.

    Parameters
    ----------
    directory : RunDirectory
        The run's directory.
    path : Path
        The temporary path. A matching file that an interrupted call left there is reused.
    manifest, indices, labels, allocate
        As for `write_structure`.
    is_shared : bool
        Whether another node may read the file.
    """
    try:
        if (file := _open_reusable_file(path, manifest) if allocate else None) is None:
            directory.remove_files(path)
            directory.check_disk_space(estimate_file_bytes(manifest, len(indices)))
            with translate_write_errors(directory.path):
                write_structure(path, manifest, indices, labels, allocate)
            file = ChainFile(path)
        with open_writer(file, always_sync=is_shared) as writer:
            writer.clear_checkpoints()
            yield writer
    except BaseException as error:
        if isinstance(error, StorageError) or path != directory.partial_path:
            with suppress(OSError):
                path.unlink()
        raise


def _open_reusable_file(path: Path, manifest: RunManifest) -> ChainFile | None:
    with suppress(OSError, StorageError):
        # A second link means that the file was published just before a kill.
        if path.stat().st_nlink == 1 and (file := ChainFile(path)).manifest == manifest:
            return file if file.header.is_writable else None
    return None


def replace_main_file(directory: RunDirectory, temporary_path: Path) -> None:
    """Rename `temporary_path` over the run's chain file."""
    with translate_write_errors(directory.path):
        directory.before_replace()
        publish_file(temporary_path, directory.path)


def create_main_file(directory: RunDirectory, temporary_path: Path) -> bool:
    """Publish `temporary_path` as the chain file. Return False if another process was first."""
    with translate_write_errors(directory.path):
        directory.before_replace()
        return _publish_exclusively(temporary_path, directory.path)


def elect_replacement(directory: RunDirectory, temporary_path: Path, key: str) -> None:
    """Replace the chain file by the first file that any task has offered under `key`."""
    elected_path = directory.work_directory / f"replacement-{key}.h5"
    with translate_write_errors(directory.path):
        _publish_exclusively(temporary_path, elected_path)
        shutil.copyfile(elected_path, temporary_path)
        with temporary_path.open("r+b") as stream:
            os.fsync(stream.fileno())
    replace_main_file(directory, temporary_path)


def _publish_exclusively(temporary_path: Path, path: Path) -> bool:
    """Move `temporary_path` to `path` unless that exists. On NFS, the server decides `link`."""
    is_published = True
    try:
        os.link(temporary_path, path)
    except FileExistsError:
        is_published = False
    except OSError as error:
        if error.errno not in _LINK_UNSUPPORTED:
            raise
        if is_published := path.name not in os.listdir(path.parent):
            temporary_path.replace(path)
    temporary_path.unlink(missing_ok=True)
    return is_published
