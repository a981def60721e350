"""Test the spot filters and background corrections on spots constructed for each rule."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gibbscal.data.study import Study
from gibbscal.exceptions import InputError
from gibbscal.preprocess import Preprocessing, filter_intensities, prepare
from gibbscal.preprocess.background import compute_expected_signal

PAPER = Preprocessing(background="subtract", filter="paper", normalise="none")


def make_study(cy3, cy5, background=None, **details):
    cy3, cy5 = np.atleast_2d(cy3, cy5)
    if background is not None:
        details["background"] = [np.broadcast_to(background, cy3.shape)] * 2
    return Study.from_arrays(cy3, cy5, [("a", "b")] * len(cy3), **details)


def get_removed_counts(filtered):
    return {rule: spots.tolist() for rule, spots in filtered.removed.items() if spots.any()}


@pytest.fixture
def faulty_study():
    return make_study(
        [[500, 500, 500, np.nan, 0, 65535], [500, 500, 500, np.nan, 0, 500]],
        np.full((2, 6), 1000),
        flagged=np.array([[1, 1, 1, 0, 0, 0], [0, 1, 0, 0, 0, 0]]),
        annotation={"name": ["EMPTY", "g1", "g2", "g3", "g4", "Negative control"]},
    )


def test_filter_removed_spot_is_counted_under_first_rule(faulty_study):
    expected = {"blank": [1, 1], "flagged": [2, 1], "missing": [1, 1], "not positive": [1, 1]}
    assert get_removed_counts(filter_intensities(faulty_study, Preprocessing())) == expected


def test_filter_excluded_spot_has_reason_as_status(faulty_study):
    assert filter_intensities(faulty_study, Preprocessing()).status.tolist() == [
        "blank spot",
        "flagged on every array",
        "ok",
        "missing on every array",
        "no usable value",
        "ok",
    ]


def test_filter_saturated_spots_and_controls_are_marked_and_kept(faulty_study):
    filtered = filter_intensities(faulty_study, Preprocessing())
    assert filtered.saturated.tolist() == [0, 0, 0, 0, 0, 1]
    assert np.flatnonzero(filtered.control).tolist() == [0, 5]
    assert np.isfinite(filtered.values[:, :, 5]).all()


def test_filter_none_keeps_flagged_and_blank_spots(faulty_study):
    assert get_removed_counts(
        filter_intensities(faulty_study, Preprocessing(filter="none"))
    ).keys() == {
        "missing",
        "not positive",
    }


@pytest.mark.parametrize(
    ("background", "offset", "expected"),
    [("none", 0, [356, 90]), ("subtract", 0, [256, np.nan]), ("subtract", 50, [306, 40])],
)
def test_filter_background_and_offset_give_expected_intensity(background, offset, expected):
    settings = Preprocessing(background=background, offset=offset)
    filtered = filter_intensities(make_study([356, 90], [900, 900], background=100), settings)
    assert_allclose(np.exp2(filtered.values[0, 0]), expected)


def test_normexp_without_background_keeps_negative_values():
    values = np.random.default_rng(0).exponential(300, 200) + np.tile([-40, 40], 100)
    corrected = filter_intensities(make_study(values, values), Preprocessing(background="normexp"))
    assert values.min() < 0
    assert_allclose(np.exp2(corrected.values[0, 0]), compute_expected_signal(values))


@pytest.mark.parametrize("spot_filter", ["flags", "none"])
def test_filter_exclusions_become_status(spot_filter):
    exclusions = np.array(["decoy", "", "contaminant"], dtype=object)
    proteins = replace(make_study([500] * 3, [900] * 3), exclusions=exclusions)
    filtered = filter_intensities(proteins, Preprocessing(filter=spot_filter))
    assert filtered.status.tolist() == ["decoy", "ok", "contaminant"]
    assert_array_equal(np.isnan(filtered.values[0, 0]), [True, False, True])


def test_filter_control_names_match_whole_labels_only():
    controls = ["Randomized negative control", "GE_BrightCorner", "3xSSC", "CONTROL", "blank"]
    genes = [
        "cell division control",
        "control of growth",
        "watercress",
        "empty spiracles",
        "a\nblank",
    ]
    named = make_study([500] * 10, [900] * 10, annotation={"name": controls + genes})
    assert filter_intensities(named, Preprocessing()).control.tolist() == [True] * 5 + [False] * 5


def test_filter_paper_applies_each_rule():
    spots = make_study(
        [900, 900, 250, 1400, 110],
        [900, 900, 250, 1400, 900],
        background=[100, 100, 100, 1000, 100],
        pixels=[[25, 24, 80, 80, 80]],
    )
    prepared = prepare(spots, PAPER, "loess")
    assert get_removed_counts(prepared) == {
        "too few pixels": [1],
        "weak signal": [1],
        "close to background": [1],
    }
    assert_allclose(prepared.m, [[0, np.nan, np.nan, np.nan, np.log2(800 / 200)]])


def test_filter_paper_keeps_only_complete_spots():
    values = [[900, 900], [900, 50]]
    prepared = prepare(make_study(values, values), PAPER, "loess")
    assert prepared.status.tolist() == ["ok", "failed the paper's filter"]
    assert get_removed_counts(prepared) == {"weak signal": [0, 1], "lost on another array": [1, 0]}


def test_filter_array_without_usable_spots_raises():
    with pytest.raises(InputError, match=r"'array1' has no usable spot \(2 flagged\)"):
        filter_intensities(make_study([500, 500], [500, 500], flagged=[[1, 1]]), Preprocessing())
