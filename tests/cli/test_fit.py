"""The files, columns, messages and exit codes of `gibbscal fit`."""

import os
import pty
import subprocess
import sys

import h5py
import numpy as np
import pytest

import gibbscal
from tests.cli.helpers import FIT, edit_table, read_record, read_table

COLUMNS = "id name log2_ratio sd lower upper p_up called rhat ess_bulk ess_tail status"


@pytest.mark.parametrize("name", gibbscal.MODELS)
def test_fit_each_model_writes_table_record_and_chains(invoke, name):
    output = invoke(f"{FIT} --model {name} --draws 2000")
    genes, record = read_table("out/genes.tsv"), read_record()
    model_columns = ["p_null", "q_value", "p_value", "statistic"] if name == "mixture" else []
    assert {*COLUMNS.split(), *model_columns} <= set(genes)
    assert genes["id"].tolist() == read_table("table.tsv")["id"].tolist()
    analysed = genes[genes["status"] == "ok"]
    with h5py.File("out/chains.h5") as file:
        draws = file["posterior/log2_ratio"][()]
        assert file["posterior/gene"].asstr()[()].tolist() == analysed["id"].astype(str).tolist()
    assert draws.shape == (4, 2000, len(analysed))
    means = draws.mean(axis=(0, 1), dtype=float)
    if name == "mixture":  # its column averages conditional means, which have less error
        errors = (means - analysed["shrunk_log2_ratio"]) / analysed["sd"]
        assert np.sqrt(np.mean(errors**2)) < 2 / np.sqrt(draws[..., 0].size)
    else:
        np.testing.assert_allclose(means, analysed["log2_ratio"], 1e-5)
    assert record["seed"] == 1
    assert record["settings"]["model"] == name
    assert set(record["input_checksums"]) == {"targets.tsv", "table.tsv"}
    assert set(getattr(gibbscal.MODELS[name], "uses", ())) - {"w"} <= set(record["plug_ins"])
    assert record["cpu_seconds"]["sample"] > 0
    assert "log2 of LPS over resting" in output
    assert "Left out" in output
    assert ("no control for multiple testing" in output) == (name != "mixture")


def test_fit_not_converged_writes_table_and_exits_3(invoke):
    assert "NOT CONVERGED" in invoke(f"{FIT} --warmup 0 --draws 10", exit_code=3)
    assert len(read_table("out/genes.tsv")) == 600


@pytest.mark.parametrize(
    ("file", "transform", "options", "message"),
    [
        ("targets.tsv", lambda t: t.drop(columns="Cy5"), "", "Cy5"),
        ("table.tsv", lambda t: t.drop(columns=t.filter(like="swap1")), "", "swap1"),
        ("targets.tsv", lambda t: t.replace("LPS", "TNF"), "", "TNF"),
        ("targets.tsv", lambda t: t[2:], "--model hierarchical", "at least 2 calibration"),
        ("targets.tsv", lambda t: t[3:], "", "self-self"),
        ("targets.tsv", lambda t: t[:4], "--model tseng", "--assume-no-dye-bias"),
        ("table.tsv", lambda t: t.assign(**{"self1.Cy3.fg": np.inf}), "", "infinite"),
        ("table.tsv", lambda t: t[["id"]].join(np.log2(t.filter(like=".fg"))), "", "--log2"),
        ("table.tsv", lambda t: t, "--model tseng --fdr 0.1", "--fdr does not apply"),
        ("table.tsv", lambda t: t, "--model tseng --lambda 0", "--lambda does not apply"),
        ("table.tsv", lambda t: t, "--no-centring", "--no-centring does not apply"),
        ("table.tsv", lambda t: t, "--model hierarchical --plug-in k=3", "names 'k'"),
        ("table.tsv", lambda t: t, "--model hierarchical --span 0.5", "--span has no effect"),
        ("table.tsv", lambda t: t, "--draws 0", "draws must be"),
        ("table.tsv", lambda t: t, "--calibration table.tsv", "not a gibbscal calibration"),
    ],
)
def test_fit_invalid_input_prints_one_error_and_creates_nothing(
    invoke, file, transform, options, message
):
    edit_table(file, transform)
    error = invoke(f"{FIT} {options}", exit_code=2)
    assert message in error
    assert error.count("Error") == 1
    assert not os.path.exists("out")


def test_fit_cautions_are_the_same_in_terminal_record_and_result(invoke):
    edit_table("targets.tsv", lambda t: t[:4])
    output = invoke(f"{FIT} --model tseng --assume-no-dye-bias --chains 1")
    warnings = read_record()["warnings"]
    codes = {warning["code"] for warning in warnings}
    assert {"dye-bias-assumed-absent", "no-fdr-control", "single-chain"} <= codes
    printed = [line for line in output.splitlines() if line.startswith("Warning: ")]
    assert printed == [f"Warning: {warning['message']}" for warning in warnings]
    reopened = gibbscal.open_run("out").warnings
    assert [{**vars(one), "arrays": list(one.arrays)} for one in reopened] == warnings
    assert any("Dye bias" in note for note in read_record()["notes"])


def test_fit_reversed_dyes_stops_unless_targets_are_trusted(invoke):
    def reverse_last_array(targets):
        targets.loc[4, ["Cy3", "Cy5"]] = targets.loc[4, ["Cy5", "Cy3"]].to_numpy()
        return targets

    edit_table("targets.tsv", reverse_last_array)
    assert "--trust-targets" in invoke(FIT, exit_code=2)
    invoke(f"{FIT} --trust-targets")
    assert "dye-orientation" in [warning["code"] for warning in read_record()["warnings"]]


def test_fit_paper_protocol_sets_preprocessing_and_lengths(invoke):
    invoke(f"{FIT} --model hierarchical --protocol paper --chains 2")
    expected = {"filter": "paper", "background": "subtract", "normalise": "none"}
    expected |= {"warmup": 10_000, "draws": 4000}
    assert read_record()["settings"].items() >= expected.items()


def test_fit_lambda_option_fixes_inflation(invoke):
    invoke(f"{FIT} --lambda 1")
    assert read_record()["settings"]["fixed"] == {"inflation": 1}
    assert gibbscal.open_run("out").posterior.store.load_chain(0).state["inflation"] == 1


def test_fit_on_terminal_draws_progress_bar(invoke):
    primary, secondary = pty.openpty()
    environment = os.environ | {"TQDM_NCOLS": "80", "TQDM_NROWS": "24"}
    arguments = [sys.executable, "-m", "gibbscal", *FIT.split()]
    subprocess.run(arguments, stderr=secondary, check=True, env=environment)
    assert b"comparison" in os.read(primary, 1 << 16)


def test_fit_default_options_imports_no_slow_library(invoke):
    script = (
        "import sys, gibbscal; assert 'numpy' not in sys.modules\n"
        "from gibbscal.cli import run_command\n"
        f"assert run_command({FIT.split()}) == 0\n"
        "assert not {'pandas', 'scipy.stats', 'matplotlib', 'formulaic'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
