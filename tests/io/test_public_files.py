"""Public files against limma's column sums. GIBBSCAL_DATA names the directory of data sets."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from gibbscal.cli import run_command
from gibbscal.io import convert, read
from tests.io.sample_files import write_file

DATA = Path(os.environ.get("GIBBSCAL_DATA", ""))
pytestmark = pytest.mark.skipif(
    not (DATA / "formats/SOURCES.tsv").is_file(), reason="GIBBSCAL_DATA has no public data sets"
)


def test_convert_scanner_files_agree_with_limma_sums(tmp_path):
    sources = pd.read_csv(DATA / "formats/SOURCES.tsv", sep="\t").dropna(subset="spots")
    assert len(sources) >= 10
    for _, source in sources.iterrows():
        path = str((DATA / "formats" / source["file"]).resolve())
        rows = [["FileName"], [path]]
        if ".cy3" in path:
            rows = [["FileNameCy3", "FileNameCy5"], [path, path.replace(".cy3", ".cy5")]]
        study = convert(write_file(tmp_path / "sheet", rows), tmp_path / "table.tsv")
        assert len(study.ids) == source["spots"]
        expected = source.filter(like="sum_").dropna().astype(float)
        assert_allclose(np.nansum(study.foreground[0], axis=1), expected, rtol=1e-9)


@pytest.mark.parametrize(
    ("file", "shape"),
    [
        ("formats/series_matrix/GSE55942_series_matrix.txt.gz", (12, 1, 22_277)),
        ("formats/soft/GSE4047_family.soft.gz", (8, 2, 100)),
        ("formats/soft/GSE2388_family.soft.gz", (9, 2, 100)),
        ("formats/soft/soft_ex_family.txt.gz", (3, 2, 20)),
        ("cptac_lfq/raw/proteinGroups.txt.gz", (27, 1, 1_505)),
        ("fragpipe_lfq/raw/combined_protein.tsv.gz", (6, 1, 7_687)),
        ("diann_lfq/raw/report.pg_matrix.tsv.gz", (9, 1, 130)),
    ],
)
def test_targets_unedited_draft_reads_every_array(file, shape, tmp_path):
    assert run_command(["targets", str(DATA / file), "--out", str(tmp_path / "sheet")]) == 0
    assert read(tmp_path / "sheet", DATA / file).foreground.shape == shape


def test_targets_gse12059_leaves_hidden_swaps_empty(tmp_path):
    path = DATA / "formats/series_matrix/GSE12059_series_matrix.txt.gz"
    assert run_command(["targets", str(path), "--out", str(tmp_path / "sheet")]) == 0
    assert pd.read_csv(tmp_path / "sheet", sep="\t")["Cy5"].isna().tolist() == [False, True] * 6


def test_read_maxquant_lfq_agrees_with_prepared_table():
    directory = DATA / "cptac_lfq"
    study = read(directory / "targets.tsv", directory / "raw/proteinGroups.txt.gz")
    expected = pd.read_csv(directory / "expression_log2.tsv.gz", sep="\t", index_col="id")
    values = pd.DataFrame(np.log2(study.foreground[:, 0].T), study.ids, study.arrays)
    assert_allclose(values.loc[expected.index, expected.columns], expected, atol=1e-3)
