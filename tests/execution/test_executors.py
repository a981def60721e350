import multiprocessing
import os
import shutil
import signal
import sys
import time
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path

import pytest

import gibbscal
from gibbscal.cli import executors
from gibbscal.execution import scheduler
from tests.execution.run_helpers import (
    assert_same_as_local_command,
    assert_same_result,
    build_arguments,
    fit_study,
    run_cli,
    shorten_checkpoint_interval,
    snapshot_files,
    start_process,
    wait_for_exit,
    wait_until,
)

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")

OPTIONS = ("--chains", 3, "--warmup", 30, "--draws", 50)
# Several checkpoint intervals of work, so that a worker can be lost before the end.
LONG_RUN = {"warmup": 0, "draws": 60_000, "summaries_only": True, "chains": 1}
MPIEXEC = shutil.which("mpiexec", path=f"{Path(sys.executable).parent}:{os.environ['PATH']}")
requires_mpi = pytest.mark.skipif(
    not (MPIEXEC and find_spec("mpi4py")), reason="needs the mpi extra"
)


def create_process_pool(start_method):
    return ProcessPoolExecutor(2, multiprocessing.get_context(start_method))


def assert_same_as_threads(executor, directory):
    store = directory / "chains.h5"
    assert_same_result(fit_study(executor=executor), fit_study())
    assert_same_result(fit_study(store, executor=executor), fit_study())
    assert_same_result(fit_study(store, executor=executor, draws=90), fit_study(draws=90))
    assert list(snapshot_files(directory)) == [store]


@pytest.mark.parametrize("kind", ["threads", "fork", "spawn"])
def test_fit_on_pool_gives_local_draws(kind, tmp_path):
    fit_study()
    with ThreadPoolExecutor(2) if kind == "threads" else create_process_pool(kind) as executor:
        assert_same_as_threads(executor, tmp_path)


def test_fit_with_killed_worker_stops_and_resumes(tmp_path, monkeypatch):
    shorten_checkpoint_interval(monkeypatch)
    store = tmp_path / "chains.h5"
    with create_process_pool("fork") as executor:
        worker_ids = [executor.submit(os.getpid).result()]

        def kill_worker(batch):
            if worker_ids:
                os.kill(worker_ids.pop(), signal.SIGKILL)
            wait_until(lambda: executor._broken)

        with pytest.raises(gibbscal.Stopped, match="worker was lost"):
            fit_study(store, executor=executor, callback=kill_worker)
    assert sum(gibbscal.status(store).sweeps) > 0
    assert_same_result(fit_study(store), fit_study())


class FailingExecutor(Executor):
    """Runs `success_count` tasks, and then fails in the way that `failure` names."""

    def __init__(self, failure, success_count):
        self.failure, self.success_count = failure, success_count

    def submit(self, function, *args):
        future, self.success_count = Future(), self.success_count - 1
        if self.success_count >= 0:
            future.set_result(function(*args))
        elif self.failure == "refuses":
            raise RuntimeError("cannot schedule new futures after shutdown")
        elif self.failure == "cancels":
            future.cancel()
        elif self.failure == "raises":
            future.set_exception(ImportError("No module named 'gibbscal'"))
        return future


FAILURES = ["refuses", "cancels", "raises", "hangs"]


@pytest.mark.parametrize("failure", FAILURES)
def test_executor_failure_after_progress_raises_stopped(failure, tmp_path, monkeypatch):
    shorten_checkpoint_interval(monkeypatch)
    max_time, message = (0.1, "time limit") if failure == "hangs" else (None, "worker was lost")
    for store in (None, tmp_path / "chains.h5"):
        with pytest.raises(gibbscal.Stopped, match=message):
            fit_study(store, executor=FailingExecutor(failure, 3), max_time=max_time)
    assert sum(gibbscal.status(store).sweeps) > 0
    assert_same_result(fit_study(store), fit_study())


@pytest.mark.parametrize("failure", FAILURES)
def test_executor_failure_before_progress_raises_input_error(failure, tmp_path, monkeypatch):
    monkeypatch.setattr(scheduler, "FIRST_RESULT_TIMEOUT_SECONDS", 0)
    store, max_time = tmp_path / "chains.h5", 0 if failure == "hangs" else None
    message = "No module named 'gibbscal'" if failure == "raises" else "reached a checkpoint"
    with pytest.raises(gibbscal.InputError, match=message):
        fit_study(store, executor=FailingExecutor(failure, 0), max_time=max_time)
    assert_same_result(fit_study(store), fit_study())


def test_deadline_before_workers_start_still_makes_progress(tmp_path, monkeypatch):
    shorten_checkpoint_interval(monkeypatch)
    store = tmp_path / "chains.h5"
    with ThreadPoolExecutor(1) as executor, pytest.raises(gibbscal.Stopped, match="time limit"):
        executor.submit(lambda: (wait_until(store.exists), time.sleep(0.5)))
        fit_study(store, executor=executor, max_time=0)
    assert sum(gibbscal.status(store).sweeps) > 0


def start_mpi_job(*arguments, rank_count=3):
    launcher = [MPIEXEC, "-n", rank_count, sys.executable, "-m", "mpi4py.futures"]
    return start_process(list(map(str, [*launcher, *arguments])))


@requires_mpi
@pytest.mark.parametrize("rank_count", [1, 3])
def test_mpi_job_gives_local_draws(rank_count, tmp_path):
    arguments = build_arguments(tmp_path, *OPTIONS, "--mpi")
    exit_code, stderr = wait_for_exit(
        start_mpi_job("-m", "gibbscal", *arguments, rank_count=rank_count)
    )
    assert exit_code in (0, 3) and ("one rank" in stderr) == (rank_count == 1)
    assert_same_as_local_command(tmp_path, *OPTIONS)


@requires_mpi
def test_mpi_job_on_sigterm_exits_with_4(tmp_path):
    arguments = build_arguments(tmp_path, "--draws", 10**11, "--summaries-only", "--mpi")
    job, store = start_mpi_job("-m", "gibbscal", *arguments), tmp_path / "out" / "chains.h5"
    try:
        wait_until(lambda: store.exists() and all(gibbscal.status(store).sweeps))
        job.terminate()
    finally:
        exit_code, stderr = wait_for_exit(job)
    assert exit_code == 4 and "Interrupted" in stderr


KILL_RANK_SCRIPT = """
import os, signal, sys
from mpi4py.futures import MPIPoolExecutor
from tests.execution.run_helpers import assert_same_result, fit_study

if __name__ == "__main__":
    with MPIPoolExecutor() as pool:
        assert_same_result(fit_study(executor=pool), fit_study())
        worker_id = pool.submit(os.getpid).result()
        kill_worker = lambda batch: (os.kill(worker_id, signal.SIGKILL), signal.pause())
        fit_study(sys.argv[1], executor=pool, callback=kill_worker, **{settings})
"""


@requires_mpi
def test_mpi_job_with_killed_rank_resumes(tmp_path, monkeypatch):
    """MPI aborts the whole job when a rank dies."""
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]), prepend=os.pathsep)
    script, store = tmp_path / "job.py", tmp_path / "chains.h5"
    script.write_text(KILL_RANK_SCRIPT.format(settings=LONG_RUN))
    assert wait_for_exit(start_mpi_job(script, store))[0] != 0
    assert sum(gibbscal.status(store).sweeps) > 0
    assert_same_result(fit_study(store, **LONG_RUN), fit_study(**LONG_RUN))


def start_dask_cluster(directory, worker_count):
    return pytest.importorskip("distributed").LocalCluster(
        n_workers=worker_count,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        local_directory=directory / "dask",
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )


def test_dask_without_workers_warns_and_exits_with_2(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(executors, "DASK_WORKER_TIMEOUT_SECONDS", 0.1)
    with start_dask_cluster(tmp_path, 0) as cluster:
        assert run_cli(tmp_path, "--dask", cluster.scheduler_address) == 2
    assert capsys.readouterr().err.count("has no workers") == 2


def test_dask_with_lost_worker_resumes_to_local_draws(tmp_path, capsys):
    dask = pytest.importorskip("dask")
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        start_dask_cluster(tmp_path, 1) as cluster,
        cluster.get_client() as client,
    ):
        assert_same_as_threads(client.get_executor(pure=False), tmp_path / "python")
        address = ("--dask", cluster.scheduler_address)
        assert run_cli(tmp_path, *OPTIONS, *address) in (0, 3)

        def exit_at_second_checkpoint():
            from gibbscal.storage.hdf5_writer import ChainWriter

            def checkpoint_once(*args):
                ChainWriter.save_checkpoint = lambda *args: (time.sleep(0.5), os._exit(1))
                checkpoint(*args)

            checkpoint, ChainWriter.save_checkpoint = ChainWriter.save_checkpoint, checkpoint_once

        client.run(exit_at_second_checkpoint)
        assert run_cli(tmp_path, "--draws", 90, *address) == 4
        assert "worker was lost (KilledWorker" in capsys.readouterr().err
        assert run_cli(tmp_path, "--draws", 90, *address) in (0, 3)
    assert_same_as_local_command(tmp_path, *OPTIONS, "--draws", 90)
