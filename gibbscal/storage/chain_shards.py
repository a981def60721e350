"""Shards: the files of single chains that tasks and workers write, and their merge.

No lock is needed between nodes. Each shard has a unique name and one writer, and is renamed when
it is complete. While shards exist the main file never changes in place: a merge replaces it.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from gibbscal._utils.atomic_write import check_writable, translate_write_errors
from gibbscal.exceptions import StorageError
from gibbscal.storage.chain_header import RunManifest
from gibbscal.storage.file_builder import build_chain_file, choose_partial_path, replace_main_file
from gibbscal.storage.hdf5_layout import RunLabels
from gibbscal.storage.hdf5_store import ChainFile
from gibbscal.storage.pending_run import generate_id
from gibbscal.storage.protocol import CancellationCheck, copy_chain
from gibbscal.storage.run_directory import RunDirectory

SHARD_PATTERN = "part-*.h5"
_COMPLETE_SUFFIX = ".complete.h5"


class ChainSource(NamedTuple):
    """A file that holds a chain, and the number of sweeps that it has committed."""

    file: ChainFile
    sweeps: int


def is_complete(shard: ChainFile) -> bool:
    """Return whether the writer of `shard` has published it."""
    return shard.path.name.endswith(_COMPLETE_SUFFIX)


@dataclass(frozen=True)
class RunFiles:
    """A snapshot of a run's main file and shards."""

    main: ChainFile
    shards: list[ChainFile]
    stale_paths: list[Path]  # shards of a run that has been removed or replaced

    @classmethod
    def from_directory(cls, directory: RunDirectory) -> RunFiles:
        """Open the files of the run in `directory`."""
        while True:
            paths = directory.list_files(SHARD_PATTERN)
            try:
                shards = [ChainFile(path) for path in paths]
                break
            except StorageError:
                if directory.list_files(SHARD_PATTERN) == paths:
                    raise
        main = ChainFile(directory.path)  # last, since a merge replaces it and then removes shards
        own_shards = [shard for shard in shards if shard.manifest.run_id == main.manifest.run_id]
        return cls(main, own_shards, [shard.path for shard in shards if shard not in own_shards])

    @property
    def manifest(self) -> RunManifest:
        """The manifest with the most draws, which is a shard's while the run is being extended."""
        return max([self.main, *self.shards], key=lambda file: file.plan.draws).manifest

    def find_source(self, index: int, *, complete_only: bool = False) -> ChainSource:
        """Return the file with the most sweeps of chain `index`, preferring the main file."""
        shards = [shard for shard in self.shards if is_complete(shard) or not complete_only]
        files = [self.main, *(shard for shard in shards if index in shard.indices)]
        sources = [ChainSource(file, file.load_summary(index).sweeps) for file in files]
        return max(sources, key=lambda source: source.sweeps)


def create_shard(
    directory: RunDirectory,
    manifest: RunManifest,
    index: int,
    source: ChainFile,
    check: CancellationCheck,
) -> ChainFile:
    """Copy chain `index` from `source` to a new shard, and remove its earlier shards.

    The copy means that a writer left over from an earlier attempt cannot corrupt this one.
    """
    source.verify_chain(index, check)
    earlier_paths = directory.list_files(f"part-{index}.*")
    path = directory.work_directory / f"part-{index}.{generate_id()}.h5"
    temporary_path = path.with_suffix(".partial")
    with build_chain_file(
        directory, temporary_path, manifest, [index], RunLabels(), is_shared=True
    ) as writer:
        copy_chain(source, writer, manifest.plan, index, check)
    with translate_write_errors(path):
        temporary_path.replace(path)
    directory.remove_files(*earlier_paths)
    return ChainFile(path, writer.file.header)


def publish_shard(shard: ChainFile) -> None:
    """Rename `shard`, which is finished and closed, so that other tasks may read it."""
    if not is_complete(shard):
        with translate_write_errors(shard.path):
            shard.path.replace(shard.path.with_suffix(_COMPLETE_SUFFIX))


def rewrite_main_file(
    directory: RunDirectory,
    main: ChainFile,
    manifest: RunManifest,
    sources: Mapping[int, ChainSource],
    check_deadline: CancellationCheck,
    check_cancelled: CancellationCheck,
) -> ChainFile:
    """Replace `main` by a file in the current format, sized for `manifest`, that holds `sources`.

    `check_deadline` may interrupt preallocation, which the next call resumes. `check_cancelled`
    may interrupt the copy.
    """
    check_writable(directory.path)
    temporary_path, config = choose_partial_path(directory), manifest.plan
    is_task = directory.task is not None
    for index, source in sources.items():
        source.file.verify_chain(index, check_cancelled)
    with build_chain_file(
        directory, temporary_path, manifest, main.indices, main.read_labels(), is_shared=is_task
    ) as writer:
        if any(source.sweeps < config.sweeps for source in sources.values()):
            writer.preallocate_datasets(check_deadline)
        for index, source in sources.items():
            copy_chain(source.file, writer, config, index, check_cancelled)
        if is_task and ChainFile(directory.path).header != main.header:
            raise StorageError(f"Another task replaced {directory.path} during the merge.")
    replace_main_file(directory, temporary_path)
    file = ChainFile(directory.path, writer.file.header)
    file.metadata = main.metadata
    return file
