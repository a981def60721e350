import signal
import sys
import time

import pytest

import gibbscal
from tests.execution.run_helpers import (
    PROGRAM,
    assert_same_result,
    build_arguments,
    run_cli,
    start_process,
    wait_for_exit,
    wait_until,
)

LONG_RUN = ("--draws", 10**11, "--summaries-only", "--chains", 2, "--seed", 1)
MAX_STOP_SECONDS = 10  # seconds: the documented limit is 1, on a machine that is not overloaded

# The command line, with a signal sent from inside the named function.
SIGNAL_SCRIPT = """
import importlib, signal, sys
from gibbscal.cli.main import main

class Finaliser:
    def __del__(self):
        signal.raise_signal(signal.SIGTERM)

module, name, delivery = sys.argv[1:4]
del sys.argv[1:4]
module = importlib.import_module(module)
original = getattr(module, name)

def signal_and_call(*args, **options):
    Finaliser() if delivery == "dropped" else signal.raise_signal(signal.SIGTERM)
    return original(*args, **options)

setattr(module, name, signal_and_call)
main()
"""


def count_sweeps(directory):
    return sum(gibbscal.status(directory).sweeps) if (directory / "chains.h5").exists() else 0


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_signal_during_sampling_keeps_checkpoints(number, tmp_path):
    process, out = (
        start_process([*PROGRAM, *build_arguments(tmp_path, *LONG_RUN)]),
        tmp_path / "out",
    )
    try:
        wait_until(lambda: count_sweeps(out) > 0)
        before, signal_time = count_sweeps(out), time.monotonic()
        process.send_signal(number)
    finally:
        exit_code, stderr = wait_for_exit(process)
    assert time.monotonic() - signal_time < MAX_STOP_SECONDS
    if number != signal.SIGKILL:
        assert exit_code == 4 and "Interrupted. The comparison is 0% done" in stderr
    saved = count_sweeps(out)
    assert saved >= before
    assert run_cli(tmp_path, "--max-time", 0) == 4 and count_sweeps(out) > saved


@pytest.mark.parametrize(
    "target",
    [
        "gibbscal.models.preprocessing_cache normalise_intensities raised",
        "gibbscal.models.preprocessing_cache normalise_intensities dropped",
        "gibbscal.calibration.calibration build_channel_input raised",
        "os pwrite raised",
        "gibbscal.stats.posterior describe_draws raised",
    ],
)
def test_signal_in_other_stages_exits_with_4(target, tmp_path):
    settings = ("--model", "hierarchical", "--draws", 20, "--seed", 1)
    command = [
        sys.executable,
        "-c",
        SIGNAL_SCRIPT,
        *target.split(),
        *build_arguments(tmp_path, *settings),
    ]
    exit_code, stderr = wait_for_exit(start_process(command))
    assert exit_code == 4 and "\n" not in stderr.strip() and "resume" in stderr
    run_cli(tmp_path, *settings)
    run_cli(tmp_path, *settings, out="uninterrupted")
    assert_same_result(
        gibbscal.open_run(tmp_path / "out"), gibbscal.open_run(tmp_path / "uninterrupted")
    )


def test_time_limit_stops_run_and_reports_progress(tmp_path, capsys):
    build_arguments(tmp_path)
    start_time = time.monotonic()
    assert run_cli(tmp_path, *LONG_RUN, "--max-time", "0.3s") == 4
    assert 0.3 < time.monotonic() - start_time < MAX_STOP_SECONDS
    status = gibbscal.status(tmp_path / "out")
    draw_count = sum(map(status.plan.count_draws, status.sweeps))
    assert (
        f"time limit. The comparison is 0% done, with {draw_count:,} of" in capsys.readouterr().err
    )


def test_time_limit_of_zero_still_makes_progress(tmp_path):
    settings = ("--draws", 5000, "--seed", 1, "--chains", 2)
    exit_codes = [run_cli(tmp_path, *settings, "--max-time", 0) for _ in range(8)]
    assert exit_codes[0] == 4 and exit_codes[-1] in (0, 3)
    run_cli(tmp_path, *settings, out="uninterrupted")
    tables = [(tmp_path / out / "genes.tsv").read_bytes() for out in ("out", "uninterrupted")]
    assert tables[0] == tables[1]
