"""Opens the stored run that a request continues, or creates its chain file."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from gibbscal._utils.atomic_write import check_writable
from gibbscal._utils.hashing import compute_digest
from gibbscal._utils.records import encode_record
from gibbscal._utils.validation import validate_integer
from gibbscal.exceptions import InputError, StorageError
from gibbscal.execution.context import ExecutionContext
from gibbscal.execution.request import RunMismatchError, RunRequest
from gibbscal.execution.thread_runner import warm_up_in_background
from gibbscal.sampling.chain import Chain
from gibbscal.sampling.config import SamplingConfig
from gibbscal.storage.chain_header import RunManifest
from gibbscal.storage.file_builder import (
    build_chain_file,
    choose_partial_path,
    create_main_file,
    elect_replacement,
    replace_main_file,
)
from gibbscal.storage.file_index import DamagedFileError, read_index_bytes, translate_read_errors
from gibbscal.storage.hdf5_layout import RunLabels, estimate_file_bytes
from gibbscal.storage.hdf5_store import ChainFile
from gibbscal.storage.pending_run import (
    PendingRun,
    generate_id,
    load_pending_run,
    save_pending_run,
)
from gibbscal.storage.run_directory import RunDirectory
from gibbscal.storage.serialisation import serialise_tree

logger = logging.getLogger(__name__)

_MIN_BYTES_FOR_BACKGROUND_WARMUP = 1 << 24
_VISIBILITY_TIMEOUT_SECONDS = 90.0  # NFS clients cache a failed lookup for up to 60 s by default


def open_or_create_run(
    request: RunRequest, directory: RunDirectory, context: ExecutionContext
) -> tuple[ChainFile, list[Chain]]:
    """Return the run's main file and, if this call created it for local threads, its chains."""
    replaced_index = None
    if directory.path.exists():
        with translate_read_errors(directory.path, "chain"), directory.path.open("rb") as stream:
            replaced_index = read_index_bytes(stream.fileno())
        if (main := _open_unless_replaced(request, directory)) is not None:
            directory.remove_pending_run()
            return main, []
    with _record_pending_run(request, directory) as pending:
        created = _create_run(request, directory, context, pending, replaced_index)
    directory.remove_pending_run()
    if created is not None:
        return created
    _wait_until_visible(directory, context)
    return _open_matching_run(replace(request, overwrite=False), directory), []


def find_resumable_config(request: RunRequest, directory: RunDirectory) -> SamplingConfig | None:
    """Return the settings of the run that `request` would resume. Nothing is written."""
    if directory.path.exists() and (main := _open_unless_replaced(request, directory)) is not None:
        if request.resolve_manifest(main.manifest, None).plan != main.plan:
            check_writable(directory.path)
        return main.plan
    pending = _load_matching_pending_run(request, directory)
    return None if pending is None else SamplingConfig(**pending.settings)


def _open_unless_replaced(request: RunRequest, directory: RunDirectory) -> ChainFile | None:
    try:
        main = _open_matching_run(request, directory)
        for index in main.indices if request.overwrite else ():
            main.verify_chain(index)
        return main
    except RunMismatchError, DamagedFileError:
        if not request.overwrite:
            raise
    check_writable(directory.path)
    return None


def _load_matching_pending_run(request: RunRequest, directory: RunDirectory) -> PendingRun | None:
    pending = load_pending_run(directory.pending_path)
    if pending is None or not (difference := request.identity.find_difference(pending.identity)):
        return pending
    if not request.overwrite and _is_calibrating(directory):
        raise RunMismatchError.from_difference(directory.work_directory, difference)
    return None


def _open_matching_run(request: RunRequest, directory: RunDirectory) -> ChainFile:
    main = ChainFile(directory.path)
    request.check_stored_run(main.manifest, directory.path)
    return main


@contextmanager
def _record_pending_run(request: RunRequest, directory: RunDirectory) -> Iterator[PendingRun]:
    """Yield the record of a new run. One that stopped before it had a file keeps its settings."""
    if (earlier := _load_matching_pending_run(request, directory)) is None:
        directory.remove_pending_run()
        earlier = PendingRun(generate_id(), {}, {}, is_adaptive=True)
    settings = {**request.default_settings, **earlier.settings, "stride": 1}
    config = SamplingConfig(**(settings | dict(request.requested_settings)))
    is_adaptive = earlier.is_adaptive and request.allows_adaptation and directory.task is None
    pending = PendingRun(
        earlier.run_id, request.identity.record, encode_record(config)[1], is_adaptive
    )
    save_pending_run(directory.pending_path, pending)
    try:
        yield pending
    except InputError, StorageError:  # refused settings must not apply to the next call
        with suppress(StorageError):
            pending = replace(pending, settings={"seed": config.seed}, is_adaptive=True)
            save_pending_run(directory.pending_path, pending)
        raise


def _is_calibrating(directory: RunDirectory) -> bool:
    if not directory.calibration.path.exists():
        return False
    file = ChainFile(directory.calibration.path)
    return any(file.load_summary(index).sweeps < file.plan.sweeps for index in file.indices)


def _create_run(
    request: RunRequest,
    directory: RunDirectory,
    context: ExecutionContext,
    pending: PendingRun,
    replaced_index: bytes | None,
) -> tuple[ChainFile, list[Chain]] | None:
    """Build and publish the main file. Return None if it may be another task's."""
    config = SamplingConfig(**pending.settings)
    if directory.task is not None:
        validate_integer("chain", directory.task, 0, config.chains)
    sampler_input = request.build_sampler_input()
    manifest = RunManifest(
        pending.run_id, sampler_input.state_layout, config, pending.identity, pending.is_adaptive
    )
    uses_shards = directory.task is not None or context.executor is not None
    size, indices = estimate_file_bytes(manifest, config.chains), range(config.chains)
    directory.check_disk_space(2 * size if uses_shards else size)
    logger.info("Creating %s, of about %d bytes.", directory.path, size)

    new_chains = (Chain.from_input(sampler_input, config, index) for index in indices)
    labels = RunLabels(sampler_input.ids, serialise_tree(sampler_input.metadata))
    path = choose_partial_path(directory)
    is_large = size > _MIN_BYTES_FOR_BACKGROUND_WARMUP and not uses_shards
    with (
        warm_up_in_background(new_chains, context, is_large) as collect_chains,
        build_chain_file(
            directory,
            path,
            manifest,
            indices,
            labels,
            allocate=not uses_shards,
            is_shared=uses_shards,
        ) as writer,
    ):
        start_time = time.thread_time()
        if not uses_shards:
            writer.preallocate_datasets(context.make_deadline_check())
        preallocation_seconds = time.thread_time() - start_time
        for index, chain in enumerate(chains := collect_chains()):
            chain.fields["cpu_seconds"]["sample"] = preallocation_seconds / config.chains
            writer.save_checkpoint(index, chain)

    if replaced_index is None:
        if not create_main_file(directory, path):
            return None
    elif directory.task is None:
        replace_main_file(directory, path)
    else:
        elect_replacement(directory, path, compute_digest(replaced_index, pending.identity)[:16])
        return None
    main = ChainFile(directory.path, writer.file.header)
    main.metadata = sampler_input.metadata
    return main, [] if uses_shards else chains


def _wait_until_visible(directory: RunDirectory, context: ExecutionContext) -> None:
    """Wait for this node to see the main file that another node has published."""
    end_time = time.monotonic() + _VISIBILITY_TIMEOUT_SECONDS
    while time.monotonic() < end_time:
        try:
            return directory.path.open("rb").close()
        except FileNotFoundError:
            context.check_cancelled()
            time.sleep(0.2)
        except OSError:
            return
