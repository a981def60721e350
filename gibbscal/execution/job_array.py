"""One task of a job array: it samples one chain in a shard, and the last task merges them."""

import logging
from collections.abc import Callable

from gibbscal._utils.atomic_write import check_writable, translate_write_errors
from gibbscal._utils.validation import validate_integer
from gibbscal.exceptions import StorageError
from gibbscal.execution.context import ExecutionContext
from gibbscal.execution.request import RunRequest
from gibbscal.execution.thread_runner import run_in_threads
from gibbscal.storage.chain_shards import (
    SHARD_PATTERN,
    RunFiles,
    create_shard,
    publish_shard,
    rewrite_main_file,
)
from gibbscal.storage.hdf5_store import ChainFile
from gibbscal.storage.hdf5_writer import open_writer
from gibbscal.storage.run_directory import RunDirectory

logger = logging.getLogger(__name__)


def run_task(
    request: RunRequest, directory: RunDirectory, chain_count: int, context: ExecutionContext
) -> ChainFile | None:
    """Finish this task's chain. Return the finished run, or None if it is left to another task."""
    # Job arrays count from 0 or from 1, so task `chain_count` runs chain 0.
    index = validate_integer("chain", directory.task, 0, chain_count) % chain_count
    directory.remove_files(*directory.list_files(f"task-{directory.task}.*.partial"))

    def prepare_shard(files: RunFiles) -> ChainFile | None:
        request.check_stored_run(files.main.manifest, directory.path)
        manifest, source = request.resolve_manifest(files.manifest, None), files.find_source(index)
        if source.sweeps < manifest.plan.sweeps:
            check_writable(directory.path)
            return create_shard(directory, manifest, index, source.file, context.check_cancelled)
        if source.file is not files.main:
            publish_shard(source.file)
        return None

    def merge_shards(files: RunFiles) -> ChainFile | None:
        main, manifest = files.main, request.resolve_manifest(files.manifest, None)
        sources = {i: files.find_source(i, complete_only=True) for i in main.indices}
        if any(source.sweeps < manifest.plan.sweeps for source in sources.values()):
            return None
        if all(source.file is main for source in sources.values()):
            for chain_index in main.indices:
                main.verify_chain(chain_index, context.check_cancelled)
        else:
            # A repeated task merges regardless, because the first to try may have been killed.
            name = f"merge-{manifest.run_id[:16]}-{manifest.plan.draws}"
            if not _create_marker(directory, name) and shard is not None:
                return None
            logger.info("Merging %d chains into %s.", chain_count, directory.path)
            check = context.check_cancelled
            main = rewrite_main_file(directory, main, manifest, sources, check, check)
        leftover_paths = directory.list_files("task-*.partial", "merge-*", "replacement-*")
        shard_paths = [file.path for file in files.shards]
        directory.remove_files(*shard_paths, *files.stale_paths, *leftover_paths)
        return main

    if (shard := _retry_on_change(directory, prepare_shard)) is not None:
        with open_writer(shard, always_sync=True) as writer:
            run_in_threads(writer, {index: shard.load_chain(index)}, context)
        publish_shard(shard)
    return _retry_on_change(directory, merge_shards)


def _retry_on_change[T](directory: RunDirectory, action: Callable[[RunFiles], T]) -> T:
    """Apply `action` to a snapshot, and repeat it if it fails after another task changed a file."""
    while True:
        paths = directory.list_files(SHARD_PATTERN)
        files = RunFiles.from_directory(directory)
        try:
            return action(files)
        except StorageError:
            is_same_main = ChainFile(directory.path).header == files.main.header
            if is_same_main and directory.list_files(SHARD_PATTERN) == paths:
                raise


def _create_marker(directory: RunDirectory, name: str) -> bool:
    """Create an empty directory, which is atomic on NFS. Return False if it exists."""
    with translate_write_errors(directory.path):
        try:
            (directory.work_directory / name).mkdir()
        except FileExistsError:
            return False
    return True
