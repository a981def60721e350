"""The progress of a stored run, read without locking or writing."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from gibbscal.exceptions import Stopped, StorageError
from gibbscal.storage.chain_shards import ChainSource, RunFiles
from gibbscal.storage.run_directory import RunDirectory


def read_progress(directory: RunDirectory) -> tuple[RunFiles, list[ChainSource]]:
    """Return a run's files, and the source with the most sweeps of each chain."""
    files, sources = RunFiles.from_directory(directory), []
    for index in files.main.indices:
        try:
            sources.append(files.find_source(index))
        except StorageError:
            # A shard has been renamed or merged, or this node's cache of it is inconsistent.
            files = RunFiles.from_directory(directory)
            sources.append(files.find_source(index, complete_only=True))
    return files, sources


@contextmanager
def add_progress_to_exception(directory: RunDirectory | None) -> Iterator[None]:
    """Add the stored progress to the message of Stopped, or as a note to KeyboardInterrupt."""
    try:
        yield
    except (Stopped, KeyboardInterrupt) as error:
        with suppress(StorageError):
            if directory is not None and isinstance(error, Stopped):
                error.args = (f"{error} {_format_saved_progress(directory)}",)
            elif directory is not None:
                error.add_note(_format_saved_progress(directory))
        raise


def _format_saved_progress(directory: RunDirectory) -> str:
    stage = "calibration" if directory.pending_path.exists() else "comparison"
    directory = directory.calibration if stage == "calibration" else directory
    if not directory.path.exists():
        return "No draws were saved yet."
    files, sources = read_progress(directory)
    config, sweeps = files.manifest.plan, [source.sweeps for source in sources]
    if directory.partial_path.exists():
        draw_count = sum(map(config.count_draws, sweeps))
        return f"The new file is not ready yet. The {draw_count:,} earlier draws are safe."
    return f"The {stage} is {config.format_progress(sweeps)} saved."
