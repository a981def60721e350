"""`gibbscal fit` with covariates and several contrasts."""

import os
from pathlib import Path

import pandas as pd
import pytest

import gibbscal
from tests.cli.helpers import (
    edit_table,
    read_files,
    read_record,
    read_table,
    write_paired_study,
)

FIT = "fit patients.tsv --table paired.tsv --log2 --out out"
PAIRS = ["b_vs_a", "c_vs_a", "c_vs_b"]


@pytest.fixture(autouse=True)
def paired_study(invoke):
    write_paired_study()


def count_true_calls(path, rows):
    return read_table(path)["called"][rows].sum()


def test_fit_all_pairs_writes_each_contrast_and_summary(invoke, stub_report):
    output = invoke(f"{FIT} --all-pairs")
    summary = read_table("out/contrasts.tsv").set_index("name")
    assert summary.index.tolist() == PAIRS
    for name, row in summary.iterrows():
        called = read_table(f"out/{name}/genes.tsv").query("called")["log2_ratio"]
        assert (row["up"], row["down"]) == ((called > 0).sum(), (called < 0).sum())
        assert name in output
    assert count_true_calls("out/b_vs_a/genes.tsv", slice(20)) >= 18
    assert count_true_calls("out/c_vs_a/genes.tsv", slice(20, 40)) >= 18
    assert output.count("Residual degrees of freedom: 6.") == 1
    assert "Patient" in output
    assert invoke("status out").count("Complete") == 3

    (seed,) = {read_record(f"out/{name}")["seed"] for name in PAIRS}
    invoke(f"{FIT} --contrast x=c-a --seed {seed} --out single")
    pd.testing.assert_frame_equal(
        read_table("single/genes.tsv"), read_table("out/c_vs_a/genes.tsv")
    )
    assert not os.path.exists("single/contrasts.tsv")
    reopened = gibbscal.open_contrasts("out")
    assert reopened.table()["up"].tolist() == summary["up"].tolist()
    invoke("report out")
    assert "3 contrasts" in Path("out/report.html").read_text()


def test_fit_any_change_and_average_call_planted_genes(invoke):
    invoke(f"{FIT} --any-change --contrast 'mean=(b + c)/2 - a' --seed 1")
    assert read_table("out/contrasts.tsv")["name"].tolist() == ["mean", "any-change"]
    assert count_true_calls("out/any-change/genes.tsv", slice(40)) >= 36
    assert count_true_calls("out/any-change/genes.tsv", slice(40, None)) <= 6
    estimates = read_table("out/mean/genes.tsv")["unshrunk_log2_ratio"]
    assert estimates[:20].mean() == pytest.approx(0.5, abs=0.1)
    assert estimates[20:40].mean() == pytest.approx(-0.5, abs=0.1)


def test_fit_covariates_option_pairs_a_column_with_another_name(invoke):
    edit_table("patients.tsv", lambda t: t.rename(columns={"Patient": "Mouse"}))
    pair = f"{FIT} --treatment b --control a --seed 1"
    assert "Mouse" in invoke(pair).split("Warning:", 1)[1]
    assert "Residual degrees of freedom: 9." in read_record()["design"]
    assert "covariates" in invoke(f"{pair} --covariates Mouse", exit_code=2)
    invoke(f"{pair} --covariates Mouse --overwrite")
    assert count_true_calls("out/genes.tsv", slice(20)) >= 18
    assert "Residual degrees of freedom: 6." in read_record()["design"]
    assert read_record()["settings"]["covariates"] == "Mouse"


def test_fit_sample_columns_names_samples(invoke):
    edit_table("patients.tsv", lambda t: t.rename(columns={"Sample": "Time"}).assign(Line="wt"))
    output = invoke(f"{FIT} --sample-columns Line,Time --contrast 'x=wt_b - wt_a' --seed 1")
    assert "log2 of wt_b over wt_a" in output


def test_fit_edited_covariate_refuses_to_resume(invoke):
    invoke(f"{FIT} --contrast x=b-a --seed 1")
    edit_table("patients.tsv", lambda t: t.assign(Patient=t["Patient"].replace("p3", "p2")))
    assert "Patient 'p3', not 'p2'" in invoke(f"{FIT} --contrast x=b-a --seed 1", exit_code=2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "--all-pairs"),
        ("--treatment b", "control"),
        ("--contrast b-a", "NAME=EXPRESSION"),
        ("--contrast x=b-a --contrast x=c-a", "more than once"),
        ("--contrast x=b-a --contrast ../y=c-a", "cannot name a directory"),
        ("--contrast x=b-a --contrast y=d-a", "'d'"),
        ("--any-change --model tseng", "mixture"),
        ("--contrast x=b-a --covariates Patient --model hierarchical", "mixture"),
    ],
)
def test_fit_invalid_contrast_creates_nothing(invoke, options, message):
    assert message in invoke(f"{FIT} {options}", exit_code=2)
    assert not os.path.exists("out")


def test_fit_other_contrasts_are_added_but_dropped_only_with_overwrite(invoke):
    invoke(f"{FIT} --contrast x=b-a --contrast y=c-a")
    chains = Path("out/y/chains.h5").read_bytes()
    invoke(f"{FIT} --contrast w=c-b --contrast x=b-a --contrast y=c-a")
    assert Path("out/y/chains.h5").read_bytes() == chains
    assert read_record("out/w")["seed"] == read_record("out/y")["seed"]
    files = read_files()
    fewer = f"{FIT} --contrast w=c-b --contrast x=b-a"
    assert "other contrasts (y)" in invoke(fewer, exit_code=2)
    assert "--overwrite" in invoke(f"{fewer} --contrast y=a-c --draws 3000", exit_code=2)
    assert read_files() == files
    invoke(f"{fewer} --overwrite")
    assert read_table("out/contrasts.tsv")["name"].tolist() == ["w", "x"]
    assert not os.path.exists("out/y")
    invoke(f"{FIT} --contrast x=b-a --overwrite")
    visible = {name for name in os.listdir("out") if not name.startswith(".")}
    assert visible == {"genes.tsv", "run.json", "chains.h5"}


def test_fit_member_with_other_rule_archives_the_summary(invoke):
    invoke(f"{FIT} --contrast x=b-a --contrast y=c-a")
    invoke(f"{FIT} --contrast x=b-a --fdr 0.2 --out out/x")
    assert not os.path.exists("out/contrasts.tsv")


def test_fit_job_array_equals_uninterrupted_run(invoke):
    command = f"{FIT} --all-pairs --chains 2 --draws 1000"
    assert "Chain 0 is complete" in invoke(f"{command} --chain 0")
    assert not os.path.exists("out/contrasts.tsv")
    assert invoke("status out").count("Not finished") == 3
    assert "not finished" in invoke("report out", exit_code=2)
    invoke(f"{command} --chain 1")
    (seed,) = {read_record(f"out/{name}")["seed"] for name in PAIRS}

    invoke(f"{command} --seed {seed} --out uninterrupted")
    for name in PAIRS:
        expected = Path(f"uninterrupted/{name}/genes.tsv").read_bytes()
        assert Path(f"out/{name}/genes.tsv").read_bytes() == expected


def test_fit_overwrite_stopped_early_leaves_no_old_table(invoke):
    invoke(f"{FIT} --all-pairs")
    edit_table("paired.tsv", lambda t: t[1:])
    invoke(f"{FIT} --all-pairs --overwrite --draws 100000 --max-time 0", exit_code=4)
    assert not [path for path in read_files("out") if path.endswith((".tsv", "run.json"))]


def test_fit_after_qc_in_one_directory_archives_its_outputs(invoke):
    invoke("qc patients.tsv --table paired.tsv --log2 --out out")
    invoke(f"{FIT} --contrast x=b-a --contrast y=c-a")
    visible = {name for name in os.listdir("out") if not name.startswith(".")}
    assert visible == {"x", "y", "contrasts.tsv", "contrasts.json"}
