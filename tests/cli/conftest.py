import pytest

from gibbscal.cli import run_command
from tests.cli.helpers import split_command


@pytest.fixture
def invoke(tmp_path, monkeypatch, capsys):
    """Run a command in a directory with a simulated study, and return its output or error."""
    monkeypatch.chdir(tmp_path)

    def invoke_command(line, exit_code=0):
        assert run_command(split_command(line)) == exit_code, capsys.readouterr()
        captured = capsys.readouterr()
        return captured.err if exit_code in (2, 4) else captured.out + captured.err

    invoke_command("simulate --out . --genes 600 --seed 1")
    return invoke_command


@pytest.fixture
def stub_report(monkeypatch):
    """Replace the report, which takes seconds to draw, with a page of the outcome's summary."""

    def render_summary(outcome):
        return f"<!doctype html><title>stub · gibbscal</title>{outcome!r}".encode()

    monkeypatch.setattr("gibbscal.report.render_report", render_summary)
