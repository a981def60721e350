"""Starts, resumes and extends runs, in memory or in a file."""

import logging
from dataclasses import replace

from gibbscal._utils.atomic_write import check_writable
from gibbscal.exceptions import Stopped
from gibbscal.execution.context import ExecutionContext
from gibbscal.execution.executor_runner import run_executor_in_memory, run_executor_with_shards
from gibbscal.execution.job_array import run_task
from gibbscal.execution.request import RunRequest
from gibbscal.execution.run_creation import open_or_create_run
from gibbscal.execution.thread_runner import run_in_threads
from gibbscal.sampling.chain import Chain
from gibbscal.sampling.config import SamplingConfig
from gibbscal.storage.chain_shards import ChainSource, RunFiles, create_shard, rewrite_main_file
from gibbscal.storage.hdf5_layout import estimate_file_bytes
from gibbscal.storage.hdf5_store import ChainFile
from gibbscal.storage.hdf5_writer import open_writer
from gibbscal.storage.memory_store import MemoryStore
from gibbscal.storage.protocol import Store
from gibbscal.storage.run_directory import RunDirectory

logger = logging.getLogger(__name__)

_TEMPORARY_PATTERNS = (
    *("part-*", "*.partial", "merge-*", "replacement-*"),
    *("intent*.json", "calibration*.h5", ".calibration*.work"),
)


def execute_run(request: RunRequest, context: ExecutionContext) -> Store | None:
    """Return the finished run, or None if this is one task of an unfinished job array."""
    config = SamplingConfig(**{**request.default_settings, **request.requested_settings})
    if (directory := request.run_directory) is None:
        sampler_input = request.build_sampler_input()
        store = MemoryStore(
            sampler_input.state_layout, config, sampler_input.metadata, request.allows_adaptation
        )
        for index in range(config.chains):
            store.save_checkpoint(index, Chain.from_input(sampler_input, config, index))
        return _finish_in_memory(store, context)
    with directory.acquire_lock():
        main, chains = open_or_create_run(request, directory, context)
        if directory.task is not None:
            return run_task(replace(request, overwrite=False), directory, main.plan.chains, context)
        if not chains:
            return _resume_in_file(request, directory, context)
        return _finish_in_file(directory, main, dict(enumerate(chains)), context)


def extend_run(
    request: RunRequest, store: Store, draws: int, context: ExecutionContext
) -> Store | None:
    """Extend `store`, the finished run of `request`, to `draws` draws per chain."""
    logger.info("Extending the run from %d to %d draws per chain.", store.plan.draws, draws)
    if isinstance(store, MemoryStore):
        return _finish_in_memory(store.copy_with_draws(draws), context)
    settings = {**request.requested_settings, "draws": draws}
    request = replace(request, requested_settings=settings, overwrite=False, may_shorten=False)
    return execute_run(replace(request, is_extension=True), context)


def _finish_in_memory(store: MemoryStore, context: ExecutionContext) -> Store:
    indices = range(store.plan.chains)
    logger.info("Sampling the %s in memory: %s.", context.stage, store.plan)
    try:
        if context.executor is None:
            run_in_threads(store, {index: store.load_chain(index) for index in indices}, context)
        else:
            run_executor_in_memory(store, context.executor, context)
    except Stopped as error:
        if context.stage == "comparison":
            progress = store.plan.format_progress(
                [store.load_chain(index).sweeps for index in indices]
            )
            error.args = (f"{error} It was {progress}. With no store, they are not kept.",)
        raise
    return store


def _finish_in_file(
    directory: RunDirectory, main: ChainFile, chains: dict[int, Chain], context: ExecutionContext
) -> ChainFile:
    """Finish `chains` in place. `main` holds everything, so temporary files are removed first."""
    directory.remove_files(*directory.list_files(*_TEMPORARY_PATTERNS))
    if chains:
        logger.info("Sampling the %s in %s: %s.", context.stage, main.path, main.plan)
        with open_writer(main) as writer:
            run_in_threads(writer, chains, context)
    return main


def _resume_in_file(
    request: RunRequest, directory: RunDirectory, context: ExecutionContext
) -> ChainFile:
    files, check_cancelled = RunFiles.from_directory(directory), context.check_cancelled
    main, sources = files.main, {index: files.find_source(index) for index in files.main.indices}
    manifest = request.resolve_manifest(files.manifest, max(s.sweeps for s in sources.values()))
    config = manifest.plan
    unfinished = [index for index, source in sources.items() if source.sweeps < config.sweeps]
    if unfinished and context.executor is not None:
        check_writable(directory.path)
        shard_bytes = len(unfinished) * estimate_file_bytes(manifest, 1)
        if not files.shards:
            directory.check_disk_space(shard_bytes + estimate_file_bytes(manifest, config.chains))
        shards = {
            index: create_shard(directory, manifest, index, sources[index].file, check_cancelled)
            for index in unfinished
        }
        logger.info("Sampling the %s on an executor: %s.", context.stage, config)
        run_executor_with_shards(shards, context.executor, context)
        sources |= {index: ChainSource(shard, config.sweeps) for index, shard in shards.items()}
        unfinished = []
    if (
        config != main.plan
        or any(source.file is not main for source in sources.values())
        or (unfinished and not main.header.is_writable)
    ):
        check_deadline = context.make_deadline_check()
        main = rewrite_main_file(
            directory, main, manifest, sources, check_deadline, check_cancelled
        )
    else:
        for index in main.indices:
            main.verify_chain(index, check_cancelled)
    return _finish_in_file(directory, main, {i: main.load_chain(i) for i in unfinished}, context)
