"""GEO's series matrices, data sets, family files and platforms."""

import csv

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gibbscal.exceptions import InputError
from gibbscal.io import read
from tests.io import sample_files
from tests.io.sample_files import GEO_TARGETS, PLATFORM, format_text, read_pair, write_file

INTENSITIES = np.stack([sample_files.CY3, sample_files.CY5])
LOG_RATIOS = np.random.default_rng(1).normal(0, 1, (2, 30)).round(4)
TWO_CHANNEL_TARGETS = "Array,Cy3,Cy5\nGSM1,a,b\nGSM2,b,a\n"


@pytest.mark.parametrize(
    "save",
    [
        lambda rows: format_text(rows, quoting=csv.QUOTE_ALL),
        lambda rows: format_text([row + [""] * (4 - len(row)) for row in rows], ","),
        lambda rows: [[*row, "checked"] if row and row[0][0] == "!" else row for row in rows],
        sample_files.build_workbook,
    ],
)
def test_read_series_matrix_gives_listed_samples_only(save, tmp_path):
    rows = sample_files.build_series_matrix([*INTENSITIES, np.arange(12)])
    study = read_pair(tmp_path, GEO_TARGETS, save(rows))
    assert_array_equal(study.foreground[:, 0], INTENSITIES)
    assert (study.ids[-1], study.annotation, study.ratios) == ("p11", {}, False)


@pytest.mark.parametrize(
    ("text", "scale"),
    [
        (sample_files.format_family(LOG_RATIOS), 1),
        (sample_files.format_family(LOG_RATIOS, "normalized log10 ratio"), np.log2(10)),
        (sample_files.format_dataset(LOG_RATIOS, "log e ratio"), np.log2(np.e)),
        (sample_files.build_series_matrix(LOG_RATIOS, channel_count="22"), 1),
    ],
    ids=["family", "family, base 10", "data set, base e", "series matrix"],
)
def test_read_two_channel_values_are_log_ratios_of_declared_base(text, scale, tmp_path):
    study = read_pair(tmp_path, TWO_CHANNEL_TARGETS, text)
    assert_allclose(2 * study.foreground[:, 1], scale * LOG_RATIOS)
    assert study.ratios
    assert [caution.code for caution in study.cautions] == ["log-base"]
    assert not read_pair(tmp_path, GEO_TARGETS, text, ratios=True, log2=True).cautions


def test_read_family_uses_own_platform_and_fills_absent_rows(tmp_path):
    text = sample_files.format_family([LOG_RATIOS[0, :-1], LOG_RATIOS[1]])
    study = read_pair(tmp_path, GEO_TARGETS, text)
    assert study.annotation["name"][:3].tolist() == ["", "Tnf", ""]
    assert np.flatnonzero(study.control).tolist() == [0]
    assert_array_equal(study.foreground[:, 0, -1], [np.nan, LOG_RATIOS[1, -1]])


def test_read_family_quantity_selects_column(tmp_path):
    text = sample_files.format_family(LOG_RATIOS)
    study = read_pair(tmp_path, GEO_TARGETS, text, quantity="raw", log2=True)
    assert (study.foreground == 7).all()


def test_read_family_invalid_value_names_line_of_file(tmp_path):
    text = sample_files.format_family(INTENSITIES).replace("9000.5", "oops")
    line = text.partition("oops")[0].count("\n") + 1
    with pytest.raises(InputError, match=rf"v\.txt, line {line}, column 'VALUE'"):
        read_pair(tmp_path, GEO_TARGETS, text)


def test_read_family_samples_of_two_platforms_raise(tmp_path):
    text = sample_files.format_family(INTENSITIES).replace("_id = GPL1", "_id = GPL2", 1)
    with pytest.raises(InputError, match="platforms GPL2, GPL1"):
        read_pair(tmp_path, GEO_TARGETS, text)


@pytest.mark.parametrize("text", [PLATFORM, "#ID = probe\nID\tGene Symbol\np1\tTnf\n"])
def test_read_platform_file_names_probes(text, tmp_path):
    matrix, platform = (
        sample_files.build_series_matrix(INTENSITIES),
        write_file(tmp_path / "p", text),
    )
    study = read_pair(tmp_path, GEO_TARGETS, matrix, platform=platform)
    assert study.annotation["name"][:3].tolist() == ["", "Tnf", ""]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PLATFORM.replace("GPL1", "GPL7"), "describes GPL7, but the samples are of .* GPL1"),
        (PLATFORM.replace("\np", "\nq"), "annotates none"),
        ("no table\n", "no table with the column ID"),
    ],
)
def test_read_wrong_platform_raises(text, message, tmp_path):
    matrix = sample_files.build_series_matrix(INTENSITIES)
    with pytest.raises(InputError, match=message):
        read_pair(tmp_path, GEO_TARGETS, matrix, platform=write_file(tmp_path / "p", text))


def test_read_geo_file_as_targets_suggests_draft(tmp_path):
    with pytest.raises(InputError, match="gibbscal targets"):
        read(write_file(tmp_path / "matrix", sample_files.build_series_matrix(INTENSITIES)))
