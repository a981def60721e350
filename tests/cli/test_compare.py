import os
from pathlib import Path

import numpy as np
import pandas as pd

import gibbscal
from gibbscal.results.directory_layout import MODEL_DIRECTORY_NAMES
from tests.cli.helpers import COMPARE, FIT, read_files, read_record, read_table


def test_compare_tables_agree_with_each_fit_and_each_other(invoke, stub_report):
    output = invoke(COMPARE)
    methods = [*gibbscal.MODELS, "sam"]
    called = {name: read_table(f"out/{name}/genes.tsv").query("called") for name in methods}
    counts = read_table("out/counts.tsv").set_index("model")
    overlaps, joint = read_table("out/overlaps.tsv"), read_table("out/joint.tsv").set_index("id")
    assert set(joint.index) == {gene for genes in called.values() for gene in genes["id"]}
    for name, genes in called.items():
        assert name in output
        assert counts.loc[name, "up"] == np.sum(genes["log2_ratio"] > 0) > 0
        assert counts.loc[name, "down"] == np.sum(genes["log2_ratio"] < 0)
        expected = [called[other]["id"].isin(genes["id"]).sum() for other in methods]
        assert overlaps[name].tolist() == expected
        assert joint.loc[genes["id"], f"{name}.lower"].tolist() == genes["lower"].tolist()
        assert (genes["lower"] * genes["upper"] > 0).all() or name == "mixture"
    invoke(f"{FIT} --model tseng-anova --out single")
    pd.testing.assert_frame_equal(
        read_table("single/genes.tsv"), read_table("out/tseng-anova/genes.tsv")
    )
    assert invoke("status out").count("Complete") == 5
    os.remove("out/report.html")
    invoke("report out")
    assert "called by some method" in Path("out/report.html").read_text()


def test_compare_refused_by_last_model_changes_no_file(invoke, stub_report):
    invoke(f"{COMPARE} --draws 1000 --plug-in k=4")
    assert read_record("out/tseng")["plug_ins"] == {"k": 4}
    files = read_files()
    assert "fixed" in invoke(f"{COMPARE} --draws 1100 --plug-in k=4 --lambda 1", exit_code=2)
    assert "output of compare" in invoke(FIT, exit_code=2)
    assert read_files() == files

    Path("out/tseng/notes.txt").write_text("mine")
    invoke(f"{FIT} --overwrite")
    visible = {path for path in read_files("out") if "/." not in path}
    assert visible == {"out/tseng/notes.txt", "out/genes.tsv", "out/run.json", "out/chains.h5"}


def test_model_directory_names_match_registry():
    assert tuple(gibbscal.MODELS) == MODEL_DIRECTORY_NAMES


def test_demo_empty_directory_writes_models_and_report(invoke):
    assert "Every model converged" in invoke("demo")
    assert {*gibbscal.MODELS, "report.html"} <= set(os.listdir("gibbscal-demo"))
    assert os.path.getsize("gibbscal-demo/report.html") > 10_000
