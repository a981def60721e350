"""The protein tables of MaxQuant, DIA-NN and FragPipe."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gibbscal.exceptions import InputError
from tests.io import sample_files
from tests.io.sample_files import PROTEIN_TARGETS, build_maxquant, read_pair

VALUES = np.array([[0, 200, 300, 400, 500.5], [150, 250, 0, 450, 550]])
EXPECTED = np.where(VALUES == 0, np.nan, VALUES)
LFQ = build_maxquant(
    {
        f"{quantity} {run}": scale * row
        for quantity, scale in (("Intensity", 2), ("iBAQ", 3), ("LFQ intensity", 1))
        for run, row in zip(("wt_1", "ko_1"), VALUES, strict=True)
    }
)
SILAC = build_maxquant(
    {
        "Ratio H/L": [9] * 5,
        "Ratio H/L A": [np.nan, 2, np.nan, 0.5, np.nan],
        "Ratio H/L normalized A": [7] * 5,
        "Ratio M/L A": [1] * 5,
        "Intensity L A": VALUES[0],
        "Intensity M A": VALUES[0] * 3,
        "Intensity H A": VALUES[1],
    }
)


def test_read_maxquant_gives_ids_annotation_and_exclusions(tmp_path):
    study = read_pair(tmp_path, PROTEIN_TARGETS, LFQ)
    assert_array_equal(study.foreground[:, 0], EXPECTED)
    assert (study.ids[1], study.annotation["name"][1], study.peptide_counts[1]) == (
        "P1",
        "Gene1",
        2,
    )
    assert study.exclusions.tolist() == ["", "", "only identified by site", "contaminant", "decoy"]
    assert "5 proteins, 2 runs" in repr(study)


@pytest.mark.parametrize(("quantity", "scale"), [("ibaq", 3), ("Intensity", 2), ("LFQ", 1)])
def test_read_quantity_selects_columns(quantity, scale, tmp_path):
    study = read_pair(tmp_path, PROTEIN_TARGETS, LFQ, quantity=quantity)
    assert_array_equal(study.foreground[:, 0], scale * EXPECTED)


def test_read_headers_from_r_and_full_headers_are_recognised(tmp_path):
    rows = [[header.replace(" ", ".") for header in LFQ[0]], *LFQ[1:]]
    study = read_pair(tmp_path, "Array,Sample\nwt_1,a\nLFQ intensity ko_1,b\n", rows)
    assert_array_equal(study.foreground[:, 0], EXPECTED)


@pytest.mark.parametrize(
    ("suffixes", "names"),
    [
        (("1", "2"), ("channel1", "2")),
        (("1 A", "2 A"), ("A channel1", "channel2")),
        (("1 A", "1 B"), ("A channel1", "1 B")),
    ],
)
def test_read_reporter_channels_use_corrected_intensities(suffixes, names, tmp_path):
    columns = {
        f"Reporter intensity {kind}{suffix}": row + offset
        for kind, offset in (("", 5), ("count ", 1), ("corrected ", 0))
        for suffix, row in zip(suffixes, VALUES, strict=True)
    }
    targets = "Array,Sample\n{},a\n{},b\n".format(*names)
    study = read_pair(tmp_path, targets, build_maxquant(columns))
    assert_array_equal(study.foreground[:, 0], EXPECTED)
    assert study.covariates == ({"Batch": ("A", "B")} if "1 B" in suffixes else {})


def test_read_silac_divides_summed_intensity_by_ratio(tmp_path):
    study = read_pair(tmp_path, "Array,Light,Medium,Heavy\nA,a,,b\n", SILAC)
    assert study.channels == ("Light", "Heavy")
    light, heavy = [np.nan, 150, 300, 850 / 1.5, np.nan], [150, 300, np.nan, 850 / 3, np.nan]
    assert_allclose(study.foreground, [[light, heavy]])
    medium = read_pair(tmp_path, "Array,Light,Medium,Heavy\nA,a,b,\n", SILAC)
    assert_allclose(medium.foreground[0, :, 1], [400, 400])
    raw = read_pair(tmp_path, "Array,Light,Heavy\nA,a,b\n", SILAC, quantity="Intensity")
    assert_array_equal(raw.foreground, [EXPECTED])


@pytest.mark.parametrize(
    ("table", "targets", "options", "message"),
    [
        (LFQ, "Array,Sample\nwt_2,a\n", {}, "line 2: the run 'wt_2' is not in .* wt_1, ko_1"),
        (LFQ, PROTEIN_TARGETS, {"quantity": "TMT"}, "only LFQ intensity, Intensity, iBAQ"),
        (LFQ, "Array,Light,Heavy\nwt_1,a,b\n", {}, "no isotopic labels"),
        (SILAC, "Array,Sample\nA,a\n", {}, "the targets need Light and Heavy"),
        (SILAC, "Array,Light,Medium,Heavy\nA,a,b,c\n", {}, "--channels Light Heavy"),
    ],
)
def test_read_targets_that_contradict_table_raise(table, targets, options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read_pair(tmp_path, targets, table, **options)


def test_read_diann_runs_are_named_by_file(tmp_path):
    study = read_pair(tmp_path, PROTEIN_TARGETS, sample_files.build_diann(VALUES))
    assert_array_equal(study.foreground[:, 0], EXPECTED)
    assert (study.feature_kind, study.annotation["name"][0]) == ("protein", "Gene0")


def test_read_fragpipe_repeated_id_uses_full_name(tmp_path):
    study = read_pair(tmp_path, PROTEIN_TARGETS, sample_files.build_fragpipe(VALUES))
    assert_array_equal(study.foreground[:, 0], EXPECTED)
    assert study.ids.tolist() == ["sp|P0|X", "P1", "P2", "P3", "contam_sp|P0|X"]
    assert study.exclusions.tolist() == ["", "", "", "", "contaminant"]


@pytest.mark.parametrize("spelling", [" Max LFQ Intensity", "_max_lfq_intensity"])
def test_read_fragpipe_respelled_headers_keep_default_quantity(spelling, tmp_path):
    header, *rows = sample_files.build_fragpipe(VALUES)
    header = [cell.replace(" MaxLFQ Intensity", spelling) for cell in header]
    study = read_pair(tmp_path, PROTEIN_TARGETS, [header, *rows])
    assert_array_equal(study.foreground[:, 0], EXPECTED)
