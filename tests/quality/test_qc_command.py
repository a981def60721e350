"""Test the qc command."""

import json

import pandas as pd
import pytest

import gibbscal
from gibbscal.cli import run_command


@pytest.fixture
def arguments(tmp_path):
    gibbscal.simulate(1000).write(tmp_path)
    return [
        str(tmp_path / "targets.tsv"),
        "--table",
        str(tmp_path / "table.tsv"),
        "--out",
        str(tmp_path / "out"),
    ]


def test_qc_mislabelled_array_is_named_in_every_output(arguments, tmp_path, capsys):
    targets = tmp_path / "targets.tsv"
    targets.write_text(targets.read_text().replace("LPS\tresting", "resting\tLPS"))
    assert run_command(["qc", *arguments]) == 0
    (warning,) = json.loads((tmp_path / "out/run.json").read_text())["warnings"]
    assert "swap2" in warning["arrays"]
    assert warning["message"] in capsys.readouterr().out
    assert "is reversed relative to" in (tmp_path / "out/report.html").read_text()
    table = pd.read_csv(tmp_path / "out/quality.tsv", sep="\t", index_col="array")
    assert table.warnings["swap2"] == "dye-orientation"


def test_qc_directory_of_a_fit_is_refused(arguments, tmp_path):
    assert run_command(["qc", *arguments]) == 0
    assert run_command(["fit", *arguments, "--treatment", "LPS", "--control", "resting"]) == 0
    record = (tmp_path / "out/run.json").read_bytes()
    assert run_command(["qc", *arguments]) == 2
    assert (tmp_path / "out/run.json").read_bytes() == record
