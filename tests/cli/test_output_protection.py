"""No command replaces a user's file, and a directory's outputs always describe one run."""

import os
import shutil
import zipfile
from pathlib import Path

import pytest

import gibbscal
from tests.cli.helpers import COMPARE, FIT, edit_table, read_files, read_record

CALIBRATE = "calibrate targets.tsv --table table.tsv"


@pytest.fixture
def forbid_reading(monkeypatch):
    def fail_test(*arguments, **keywords):
        pytest.fail("The study was read before the output was refused.")

    monkeypatch.setattr("gibbscal.cli.settings.read_study", fail_test)


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("genes.tsv", f"{FIT} --table genes.tsv --out . --overwrite"),
        ("counts.tsv", f"{COMPARE} --table counts.tsv --out . --overwrite"),
        ("data.tsv", f"{CALIBRATE} --table data.tsv --out ./data.tsv --replace"),
    ],
)
def test_command_output_is_an_input_refuses(invoke, forbid_reading, name, command):
    shutil.copy("table.tsv", name)
    files = read_files()
    assert "is an input" in invoke(command, exit_code=2)
    assert read_files() == files


@pytest.mark.parametrize(
    ("name", "command"),
    [
        *((name, f"{FIT} --overwrite") for name in ("genes.tsv", "run.json", "chains.h5")),
        *((name, COMPARE) for name in ("report.html", "joint.tsv", "mixture/run.json")),
        ("sam/genes.tsv", "demo --out out"),
        ("data/table.tsv", "demo --out out"),
        ("report.html", "report out"),
        ("truth.tsv", "simulate --out out"),
        ("base.h5", f"{CALIBRATE} --out out/base.h5 --replace"),
        ("table.tsv", "convert targets.tsv --out out/table.tsv"),
    ],
)
def test_command_output_is_a_users_file_refuses(invoke, forbid_reading, name, command):
    Path("out", name).parent.mkdir(parents=True)
    Path("out", name).write_text("id\tnotes\n1\tmine\n")
    files = read_files()
    assert name in invoke(command, exit_code=2)
    assert read_files() == files


def test_fit_users_report_is_neither_replaced_nor_archived(invoke):
    invoke(FIT)
    Path("out/report.html").write_text("mine")
    invoke(f"{FIT} --draws 2500")
    assert Path("out/report.html").read_text() == "mine"


@pytest.mark.parametrize("name", ["genes.tsv", "run.json", "chains.h5", "report.html"])
def test_fit_write_protected_output_refuses(invoke, stub_report, name):
    invoke(FIT)
    invoke("report out")
    Path("out", name).chmod(0o444)
    files = read_files()
    assert "write-protected" in invoke(f"{FIT} --lambda 1 --overwrite", exit_code=2)
    assert read_files() == files


def test_fit_edited_gene_table_refuses(invoke):
    invoke(FIT)
    edit_table("out/genes.tsv", lambda t: t.replace({"name": {"gene1": "checked by qPCR"}}))
    assert "edited" in invoke(f"{FIT} --fdr 0.1 --overwrite", exit_code=2)


def test_fit_corrected_targets_needs_overwrite(invoke):
    invoke(FIT)
    Path("out/notes.txt").write_text("mine")
    edit_table("targets.tsv", lambda t: t[1:])
    assert "--overwrite" in invoke(FIT, exit_code=2)
    invoke(f"{FIT} --overwrite")
    assert "4 arrays" in read_record()["design"]
    assert Path("out/notes.txt").read_text() == "mine"


def test_fit_new_rule_replaces_table_and_report_together(invoke, stub_report, monkeypatch):
    invoke(FIT)
    invoke("report out")
    invoke(f"{FIT} --fdr 0.2")
    assert "at most 0.2" in Path("out/report.html").read_text()

    def raise_error(*arguments):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("gibbscal.report.render_report", raise_error)
    files = read_files()
    assert "report.html" in invoke(f"{FIT} --fdr 0.01", exit_code=2)
    assert read_files() == files


def test_fit_extending_symlinked_chains_archives_the_table(invoke):
    invoke(FIT)
    os.mkdir("scratch")
    os.rename("out/chains.h5", "scratch/run.h5")
    os.symlink("../scratch/run.h5", "out/chains.h5")
    invoke(f"{FIT} --fdr 0.1")
    study = gibbscal.read("targets.tsv", "table.tsv")
    gibbscal.Mixture().fit(study, "LPS", "resting", draws=2500, store="out/chains.h5")
    assert not os.path.exists("out/genes.tsv")
    assert os.path.exists("out/.chains.h5.work/outdated/genes.tsv")
    assert os.path.islink("out/chains.h5")


def test_fit_released_directory_with_patient_column_resumes(invoke):
    with zipfile.ZipFile(Path(__file__).parents[1] / "fixtures/format-1.zip") as archive:
        archive.extractall("released")
    os.chdir("released")
    edit_table("targets.tsv", lambda t: t.assign(Batch=list("aabab")))
    assert read_record("mixture")["version"] == "0.1.0"
    invoke(f"{FIT} --out mixture --calibration baseline.h5 --fdr 0.2", exit_code=3)
    assert read_record("mixture")["settings"]["fdr"] == 0.2
