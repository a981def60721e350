"""Test the check of each array's dye orientation against the targets."""

import itertools

import numpy as np
import pytest

from gibbscal import Study
from gibbscal.quality import check_quality
from tests.quality.studies import INTENSITY, SIGNS, get_findings, make_two_channel, simulate_ratios


def get_fault_message(m, listed_design):
    return " ".join(
        fault.message for fault in check_quality(make_two_channel(m, listed_design)).faults
    )


@pytest.mark.parametrize("design", ["+-", "++", "000+-", "00++", "0+", "++--", "+"])
@pytest.mark.parametrize("dye_bias", [0, 0.25, 1.0])
def test_orientation_correct_targets_pass(design, dye_bias):
    for seed, changed_count in itertools.product(range(3), [15, 100, 1500]):
        m = simulate_ratios(design, changed_count, dye_bias=dye_bias, seed=seed)
        assert not get_fault_message(m, design)


@pytest.mark.parametrize("dye_bias", [0, 0.25, 1.0])
def test_orientation_null_arrays_pass_under_any_targets(dye_bias):
    m = simulate_ratios("0000", dye_bias=dye_bias)
    assert not any(get_fault_message(m, listed) for listed in itertools.product(SIGNS, repeat=4))


@pytest.mark.parametrize(
    ("design", "listed_design", "message"),
    [
        ("+-", "++", "'array2' is reversed relative to array 'array1'"),
        ("000+-", "000++", "'array5' is reversed relative to array 'array4'"),
        ("000++", "000+-", "'array5' is reversed relative to array 'array4'"),
        ("++--", "+++-", "'array3' is reversed relative to the others"),
        ("00++-", "000+-", "'array3' is not self-self"),
        ("00+-", "00+0", "'array4' is not self-self"),
    ],
)
def test_orientation_mislabelled_array_is_named(design, listed_design, message):
    for seed in range(3):
        assert message in get_fault_message(simulate_ratios(design, seed=seed), listed_design)


def test_orientation_intensity_trend_is_not_an_effect():
    trends = np.outer([1, 0, 1, -1], np.maximum(INTENSITY - 12, 0))
    assert not get_fault_message(simulate_ratios("00+-", 0, dye_bias=0) + trends, "00+-")
    assert "'array4'" in get_fault_message(simulate_ratios("00++", 300) + trends, "00+-")


def test_orientation_thirteen_large_effects_suffice():
    assert "'array3'" in get_fault_message(simulate_ratios("++--", 13, size=6), "+++-")


def test_orientation_changed_spots_missing_from_self_self_still_detected():
    m = simulate_ratios("00+-")
    m[:2, :100] = np.nan
    assert not get_fault_message(m, "00+-")
    assert "is reversed" in get_fault_message(m, "00++")


def test_orientation_failed_self_self_spots_do_not_turn_bias_into_effect():
    m = simulate_ratios("000", dye_bias=1.0)
    m[0, :150] = 0
    assert not get_fault_message(m, "0+-")


def test_orientation_pooled_individuals_are_compared():
    samples = [("reference", name) for name in "abcd"]
    study = Study.from_log_ratios(simulate_ratios("+++-"), samples)
    assert get_findings(study) == []
    assert get_findings(study, [list("abcd")]) == [("dye-orientation", ("array4",))]


def test_absent_swaps_every_array_unswapped_warns():
    m = simulate_ratios("++++", 20, dye_bias=0.05)
    assert [code for code, _ in get_findings(make_two_channel(m, "+-+-"))] == [
        "dye-bias-without-change"
    ]


@pytest.mark.parametrize(("design", "changed_count"), [("+-+-", 30), ("00+-", 0)])
def test_absent_swaps_real_dye_bias_passes(design, changed_count):
    m = simulate_ratios(design, changed_count, size=3, dye_bias=0)
    assert get_findings(make_two_channel(m + np.sin(np.arange(m.shape[1])), design)) == []
