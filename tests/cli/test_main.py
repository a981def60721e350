"""Errors outside the commands, and the parsing of options."""

import os
import pkgutil
import subprocess
import sys

import click
import pytest

from gibbscal.cli import commands
from gibbscal.cli.options import parse_duration
from tests.cli.helpers import FIT

COMMAND = [sys.executable, "-m", "gibbscal"]


@pytest.mark.parametrize(
    ("text", "seconds"),
    {
        **{"90": 90, "0.3s": 0.3, "30m": 1800, "4h": 14_400, "2d": 172_800},
        **{"10:30": 630, "3:50:00": 13_800, "72:00:00": 259_200},
        **{"1-00:00:00": 86_400, "1-12": 129_600, "1-00:30": 88_200},
    }.items(),
)
def test_parse_duration_valid_text_returns_seconds(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "-5", "nan", "1:2:3:4", "1-", "soon"])
def test_parse_duration_invalid_text_raises(text):
    with pytest.raises(click.BadParameter, match="not a duration"):
        parse_duration(text)


def test_run_command_memory_error_exits_2(invoke, monkeypatch):
    def raise_memory_error(options):
        raise MemoryError

    monkeypatch.setattr("gibbscal.cli.settings.read_study", raise_memory_error)
    assert "not enough memory" in invoke(FIT, exit_code=2)


def test_run_command_help_lists_every_command(invoke):
    listed = invoke("--help").partition("Commands:")[2].strip().splitlines()
    names = [module.name for module in pkgutil.iter_modules(commands.__path__)]
    assert sorted(line.split()[0] for line in listed) == names
    assert all(f"Usage: gibbscal {name}" in invoke(f"{name} --help") for name in names)
    assert "No such command" in invoke("options", exit_code=2)


def test_suggested_commands_with_a_space_in_the_path_run(invoke, stub_report):
    output = invoke("simulate --genes 300 --out 'my study'")
    for _ in range(2):  # fit, then report
        output = invoke(output.rpartition("gibbscal ")[2])
    assert os.path.exists("my study/results/report.html")


def test_raise_interrupt_ignores_later_signals():
    program = """
import signal
from gibbscal.cli.signals import raise_interrupt, set_signal_handler
set_signal_handler(raise_interrupt)
try:
    signal.raise_signal(signal.SIGTERM)
except KeyboardInterrupt:
    signal.raise_signal(signal.SIGINT)
    signal.raise_signal(signal.SIGTERM)
    print("checkpoint")
"""
    assert subprocess.check_output([sys.executable, "-c", program]) == b"checkpoint\n"


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
@pytest.mark.parametrize("arguments", ["--version", "simulate --genes 100 --out ."])
def test_main_full_stdout_prints_one_error(arguments, tmp_path):
    with open("/dev/full", "w") as stdout:
        process = subprocess.run(
            COMMAND + arguments.split(), stdout=stdout, stderr=subprocess.PIPE, cwd=tmp_path
        )
    assert process.returncode == 2
    assert process.stderr.count(b"\n") == 1
    assert b"No space left" in process.stderr


def test_main_closed_pipe_exits_0_silently(tmp_path):
    read_end, write_end = os.pipe()
    os.close(read_end)
    arguments = [*COMMAND, "simulate", "--genes", "100", "--out", str(tmp_path)]
    process = subprocess.run(arguments, stdout=write_end, stderr=subprocess.PIPE)
    os.close(write_end)
    assert (process.returncode, process.stderr) == (0, b"")
    assert (tmp_path / "truth.tsv").exists()
