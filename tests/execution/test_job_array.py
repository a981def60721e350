"""Job arrays, including on file systems that cache lookups or have no locks between nodes."""

import errno
import fcntl
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import h5py
import numpy as np
import pytest

import gibbscal
from gibbscal.execution import job_array, run_creation
from gibbscal.storage import locks
from tests.execution.run_helpers import (
    PROGRAM,
    TIMEOUT_SECONDS,
    assert_same_as_local_command,
    assert_same_result,
    build_arguments,
    build_calibrated_model,
    cancel_fit,
    fit_study,
    get_study,
    shorten_checkpoint_interval,
    snapshot_files,
    start_process,
    wait_for_exit,
)


@pytest.fixture
def no_locks(monkeypatch):
    """Let every lock succeed, as it does when each task is on another node."""

    class UnsharedLocks(dict):
        def setdefault(self, key, token):
            return token

        def __delitem__(self, key):
            pass

    monkeypatch.setattr(locks, "_held_locks", UnsharedLocks())


def run_task(store, chain, **settings):
    """Return the result if this task summarises the run, and otherwise None."""
    with suppress(gibbscal.ChainDone):
        return fit_study(store, chain=chain, **settings)


def test_task_processes_without_locks_agree_on_seed(tmp_path):
    options = ("--chains", 3, "--warmup", 30, "--draws", 50)
    commands = [[*PROGRAM, *build_arguments(tmp_path, *options, "--chain", k)] for k in (1, 2, 3)]
    environment = os.environ | {"GIBBSCAL_LOCKS": "off"}
    processes = [start_process(command, env=environment) for command in commands]
    assert {wait_for_exit(process)[0] for process in processes} <= {0, 3}
    assert_same_as_local_command(tmp_path, *options)


@pytest.mark.parametrize("scenario", ["new", "overwrite", "no hard links"])
def test_simultaneous_tasks_produce_one_run(scenario, store, monkeypatch):
    shorten_checkpoint_interval(monkeypatch, 200)
    if scenario == "overwrite":
        fit_study(store, study=get_study(seed=1))
    if scenario == "no hard links":
        monkeypatch.setattr(os, "link", build_failing_function(errno.EPERM))
    barrier, lock = threading.Barrier(4, timeout=TIMEOUT_SECONDS), threading.Lock()

    def synchronise_calls(module, name):
        function = getattr(module, name)

        def call_together(*args):
            barrier.wait()
            with lock:
                return function(*args)

        monkeypatch.setattr(module, name, call_together)

    synchronise_calls(run_creation, "elect_replacement")
    synchronise_calls(run_creation, "create_main_file")
    synchronise_calls(job_array, "publish_shard")
    settings = {"seed": None, "chains": 4, "overwrite": scenario == "overwrite"}
    with monkeypatch.context() as patch, ThreadPoolExecutor(4) as pool:
        # The calibrations are too short to need files, whose publication would join the barrier.
        patch.setattr("gibbscal.calibration.calibration._MIN_UPDATES_FOR_CHECKPOINT", 10**9)
        results = list(pool.map(lambda chain: run_task(store, chain, **settings), range(4)))
    actual = gibbscal.open_run(store)
    assert any(results) and list(snapshot_files(store.parent)) == [store]
    assert_same_result(actual, fit_study(chains=4, seed=actual.posterior.plan.seed))


def build_failing_function(error_number):
    def raise_error(*args):
        raise OSError(error_number, os.strerror(error_number))

    return raise_error


def test_task_with_cached_file_not_found_keeps_other_tasks_work(store, monkeypatch):
    assert run_task(store, 0, seed=None) is None
    seed, exists = gibbscal.status(store).plan.seed, Path.exists
    with monkeypatch.context() as patch:
        patch.setattr(Path, "exists", lambda path: path.suffix != ".h5" and exists(path))
        result = run_task(store, 1, seed=None)
    assert_same_result(result, fit_study(seed=seed))


def test_tasks_on_file_system_that_refuses_locks_succeed(store, monkeypatch):
    monkeypatch.setattr(fcntl, "lockf", build_failing_function(errno.ENOLCK))
    with pytest.raises(gibbscal.StorageError, match="GIBBSCAL_LOCKS=off"):
        fit_study(store)
    assert run_task(store, 0) is None
    assert_same_result(run_task(store, 1), fit_study())


def test_task_repeated_while_first_attempt_runs_gives_correct_run(store, monkeypatch, no_locks):
    shorten_checkpoint_interval(monkeypatch)
    messages = []

    def start_second_attempt(batch):
        if batch.sweeps == 24:
            messages.append(cancel_fit(store, 40, chain=0))

    with pytest.raises(gibbscal.StorageError, match="Cannot write"):
        fit_study(store, chain=0, callback=start_second_attempt)
    assert gibbscal.status(store).sweeps == (40, 0) and len(messages) == 1
    assert run_task(store, 1) is None
    assert_same_result(run_task(store, 0), fit_study())


def test_task_never_reads_unpublished_shard_of_another(store, monkeypatch):
    """A node's cached view of a file that another node is writing can be inconsistent."""
    shorten_checkpoint_interval(monkeypatch)
    cancel_fit(store, 40, chain=0)
    (shard,) = store.parent.rglob("part-0.*")
    content = shard.read_bytes()
    with h5py.File(shard) as file:
        checkpoints = file["gibbscal/checkpoints"]
        offset, size = checkpoints.id.get_offset(), checkpoints.nbytes
    shard.write_bytes(content[:offset] + bytes(size) + content[offset + size :])
    assert run_task(store, 1) is None
    assert gibbscal.status(store).sweeps == (0, 64)
    shard.write_bytes(content)
    assert_same_result(run_task(store, 0), fit_study())


def test_tasks_leave_main_file_small_and_unchanged_until_merge(store, monkeypatch):
    shorten_checkpoint_interval(monkeypatch, 500)
    cancel_fit(store, 1, chain=0, draws=2000)
    content = store.read_bytes()
    assert run_task(store, 1, draws=2000) is None
    assert store.read_bytes() == content
    with h5py.File(store) as file:
        draws = file["posterior/log2_ratio"]
        assert np.isnan(draws[()]).all() and not draws.id.get_storage_size()


def test_task_syncs_and_closes_each_file_before_publishing_it(store, monkeypatch):
    synced_inodes, published = set(), []

    def spy_on_publication(name):
        function = getattr(os, name)

        def publish_file(source, target):
            if str(target).endswith(".h5"):
                published.append(os.stat(source).st_ino in synced_inodes)
                descriptors = Path("/dev/fd").iterdir()
                assert os.fspath(source) not in map(os.path.realpath, descriptors)
            function(source, target)

        monkeypatch.setattr(os, name, publish_file)

    def write_bytes(descriptor, *args):
        synced_inodes.discard(os.fstat(descriptor).st_ino)
        return pwrite(descriptor, *args)

    pwrite = os.pwrite
    monkeypatch.setattr(os, "pwrite", write_bytes)
    monkeypatch.setattr(os, "fsync", lambda fd: synced_inodes.add(os.fstat(fd).st_ino))
    spy_on_publication("link")
    spy_on_publication("replace")
    assert run_task(store, 0) is None and run_task(store, 1)
    assert published == [True] * 6  # the main file, two renames of each shard, and the merge


@pytest.mark.parametrize("summaries_only", [False, True])
def test_tasks_requeued_and_extended_in_any_order_give_local_draws(
    summaries_only, store, monkeypatch
):
    shorten_checkpoint_interval(monkeypatch, 100)
    settings = {"summaries_only": summaries_only}
    cancel_fit(store, 200, chain=1, draws=400, **settings)
    for draws in (400, 400, 1100):
        assert run_task(store, 0, draws=draws, **settings) is None
    cancel_fit(store, 600, chain=1, draws=400, **settings)
    assert_same_result(
        run_task(store, 1, draws=1100, **settings), fit_study(draws=1100, **settings)
    )
    assert list(snapshot_files(store.parent)) == [store]


def test_task_that_outlasts_extension_is_merged_into_it(store):
    def extend_run(batch):
        assert run_task(store, 0, draws=90) is None

    assert run_task(store, 1, callback=extend_run) is None
    assert gibbscal.status(store).sweeps == (114, 64)
    assert_same_result(run_task(store, 1, draws=90), fit_study(draws=90))


def test_tasks_stopped_in_calibration_resume_separately(store, monkeypatch):
    shorten_checkpoint_interval(monkeypatch, 100)
    for chain in (0, 1):
        cancel_fit(store, 100, "calibration", chain=chain, model=build_calibrated_model())
    assert gibbscal.status(store).stage == "calibration"
    batches = []
    assert run_task(store, 1, model=build_calibrated_model(), callback=batches.append) is None
    assert (batches[0].stage, batches[0].sweeps) == ("calibration", 200)
    result = run_task(store, 0, model=build_calibrated_model())
    assert_same_result(result, fit_study(model=build_calibrated_model()))
    assert list(snapshot_files(store.parent)) == [store]


def test_shards_of_removed_run_are_not_merged(store):
    assert run_task(store, 0, study=get_study(seed=1)) is None
    store.unlink()
    assert run_task(store, 1) is None
    assert_same_result(run_task(store, 0), fit_study())


@pytest.mark.parametrize("overtaking_batch", [1, 5])
def test_compare_tasks_share_seed_and_last_has_every_model(overtaking_batch, tmp_path):
    stages = []

    def run_compare_task(chain, callback=None):
        settings = {"chains": 2, "warmup": 0, "draws": 8, "chain": chain, "callback": callback}
        return gibbscal.compare(get_study(), "LPS", "resting", folder=tmp_path, **settings)

    def run_other_task(batch):
        stages.append(batch.stage)
        if batch.stage == "comparison" and stages.count("comparison") == overtaking_batch:
            with pytest.raises(gibbscal.ChainDone):
                run_compare_task(1)

    results = run_compare_task(0, run_other_task).results
    assert len({result.posterior.plan.seed for result in results.values()}) == 1
