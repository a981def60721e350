"""A small study, and functions that run, stop and compare fits of it."""

import subprocess
import sys
import threading
import time
from functools import cache

import numpy as np
import pytest

import gibbscal
from gibbscal.calibration import calibration
from gibbscal.cli.main import run_command
from gibbscal.execution import scheduler, thread_runner
from gibbscal.sampling import chain

SHORT_RUN = {"seed": 1, "chains": 2, "warmup": 24, "draws": 40}
TIMEOUT_SECONDS = 120  # for a machine under load
PROGRAM = [sys.executable, "-m", "gibbscal"]


@cache
def get_study(gene_count=30, seed=0):
    return gibbscal.simulate(gene_count, seed).study


def fit_study(store=None, model=None, study=None, **settings):
    model, settings = model or gibbscal.Mixture(), SHORT_RUN | settings
    return model.fit(study or get_study(), "LPS", "resting", store=store, **settings)


def build_calibrated_model(name="hierarchical", draws=20, **options):
    return gibbscal.MODELS[name](gibbscal.calibrate(get_study(), draws=draws), **options)


def shorten_checkpoint_interval(monkeypatch, sweeps=16):
    """Checkpoint after every `sweeps` sweeps, in calibration too."""
    monkeypatch.setattr(chain, "_GENE_UPDATES_PER_BATCH", sweeps * chain.BLOCK)
    monkeypatch.setattr(thread_runner, "LOCAL_INTERVAL_SECONDS", 0)
    monkeypatch.setattr(scheduler, "REMOTE_INTERVAL_SECONDS", 0)
    monkeypatch.setattr(calibration, "_MIN_UPDATES_FOR_CHECKPOINT", 0)


def cancel_fit(store, sweeps, stage="comparison", **settings):
    """Cancel a fit once a chain has made `sweeps` sweeps, and return the message."""
    cancel = threading.Event()

    def check_batch(batch):
        if batch.stage == stage and batch.sweeps >= sweeps:
            cancel.set()

    with pytest.raises(gibbscal.Stopped) as error:
        fit_study(store, callback=check_batch, cancel=cancel, **settings)
    assert not isinstance(error.value, gibbscal.ChainDone)
    return str(error.value)


def assert_same_result(actual, expected):
    assert actual.posterior.plan == expected.posterior.plan
    assert actual.posterior.stored == expected.posterior.stored
    for name in expected.posterior.stored:
        assert actual.draws(name).tobytes() == expected.draws(name).tobytes(), name
    for name, values in expected.columns.items():
        if values.dtype.kind == "f":
            assert np.array_equal(actual.columns[name], values, equal_nan=True), name


def snapshot_files(directory):
    """Return the bytes and modification time of each file other than the lock files."""
    paths = [path for path in directory.rglob("*") if path.is_file() and path.suffix != ".lock"]
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in paths}


def build_arguments(directory, *options, out="out", command="fit"):
    """Return a command line for a simulated study, which is written to `directory` if absent."""
    if not (directory / "table.tsv").exists():
        gibbscal.simulate(30).write(directory)
    paths = [directory / "targets.tsv", "--table", directory / "table.tsv"]
    contrast = ["--treatment", "LPS", "--control", "resting"]
    return list(map(str, (command, *paths, "--out", directory / out, *contrast, *options)))


def run_cli(directory, *options, **keywords):
    return run_command(build_arguments(directory, *options, **keywords))


def assert_same_as_local_command(directory, *options):
    actual = gibbscal.open_run(directory / "out")
    run_cli(directory, *options, "--seed", actual.posterior.plan.seed, out="local")
    assert_same_result(actual, gibbscal.open_run(directory / "local"))
    assert (directory / "out/genes.tsv").read_text() == (directory / "local/genes.tsv").read_text()


def start_process(arguments, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(arguments, **pipes, **options)


def wait_for_exit(process):
    """Return the exit code and the standard error of `process`."""
    try:
        stderr = process.communicate(timeout=TIMEOUT_SECONDS)[1]
    finally:
        process.kill()
    assert "Traceback" not in stderr, stderr
    return process.returncode, stderr


def wait_until(condition):
    end_time = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < end_time
        time.sleep(0.02)
