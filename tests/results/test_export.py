"""What `gibbscal export` and `Result.to_anndata` hand to other tools."""

import shutil
import subprocess

import anndata
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gibbscal
from gibbscal.cli import run_command


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    """A finished run of 200 spots: two for each gene, of which the first two are controls."""
    values = np.random.default_rng(1).normal(10, 0.2, (6, 200)) + np.linspace(-2, 2, 200)
    values[3:, 2:40:4] += 2
    values[:, -1] = np.nan
    study = gibbscal.Study.from_single_channel(
        values,
        ["a"] * 3 + ["b"] * 3,
        log2=True,
        control=np.arange(200) < 2,
        annotation={"name": [f"G{index // 2};alias" for index in range(200)]},
        covariates={"mg/kg": range(6)},
    )
    path = tmp_path_factory.mktemp("run")
    store = path / "chains.h5"
    gibbscal.Mixture().fit(study, "b", "a", seed=1, warmup=50, draws=50, store=store).write(path)
    return path


def export_file(directory, format_name, *options):
    path = directory / f"export.{format_name}"
    arguments = ["export", str(directory), "--format", format_name, "--out", str(path), *options]
    assert run_command(arguments) == 0
    return path


def test_export_matrix_has_stored_values(directory):
    matrix = pd.read_csv(export_file(directory, "matrix"), sep="\t", index_col="id")
    arrays = gibbscal.open_run(directory).metadata.arrays
    assert tuple(matrix.columns) == arrays.names
    assert_allclose(matrix.T, arrays.m, rtol=1e-6)


def test_export_rnk_has_most_extreme_spot_of_each_gene(directory):
    ranking = pd.read_csv(export_file(directory, "rnk"), sep="\t", header=None, index_col=0)[1]
    assert sorted(ranking.index) == sorted(f"G{index}" for index in range(1, 100))
    assert ranking.is_monotonic_decreasing
    assert set(ranking.index[:10]) == {f"G{index}" for index in range(1, 20, 2)}
    by_id = export_file(directory, "rnk", "--label-column", "id")
    assert len(by_id.read_text().splitlines()) == 197


def test_export_rnk_is_accepted_by_gseapy(directory):
    gseapy = pytest.importorskip("gseapy")
    gene_sets = {"changed": [f"G{index}" for index in range(1, 20, 2)]}
    path = str(export_file(directory, "rnk"))
    result = gseapy.prerank(path, gene_sets, min_size=5, permutation_num=20, threads=1, outdir=None)
    assert result.res2d["ES"][0] == pytest.approx(1)


def test_export_h5ad_round_trips_through_from_anndata(directory):
    result = gibbscal.open_run(directory)
    adata = anndata.read_h5ad(export_file(directory, "h5ad"))
    assert_array_equal(adata.X, result.to_anndata().X)
    assert_array_equal(adata.var["called"], result.table()["called"])
    assert adata.obs["mg_kg"].tolist() == list("012345")
    study = gibbscal.Study.from_anndata(adata)
    assert study.log2
    assert study.samples == result.metadata.arrays.samples
    assert_array_equal(study.foreground[:, 0], result.metadata.arrays.m)


def test_export_over_run_file_is_refused(directory):
    content = (directory / "genes.tsv").read_bytes()
    arguments = ["export", str(directory), "--format", "rnk", "--out", str(directory / "genes.tsv")]
    assert run_command(arguments) == 2
    assert (directory / "genes.tsv").read_bytes() == content


def test_gene_table_in_pandas_has_expected_types(directory):
    dtypes = pd.read_csv(directory / "genes.tsv", sep="\t").dtypes
    assert (dtypes["called"], dtypes["log2_ratio"], dtypes["q_value"]) == (bool, float, float)


@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R")
def test_outputs_in_r_have_expected_types(directory):
    export_file(directory, "matrix")
    program = (
        'g <- read.delim("genes.tsv"); m <- as.matrix(read.delim("export.matrix", row.names = 1));'
        "cat(class(g$called), class(g$log2_ratio), typeof(m), dim(m))"
    )
    printed = subprocess.check_output(["Rscript", "-e", program], cwd=directory, text=True)
    assert printed == "logical numeric double 200 6"
