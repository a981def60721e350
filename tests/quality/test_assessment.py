"""Test the exclusion of failed arrays, and the checks on degenerate studies."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gibbscal
from gibbscal import InputError, Study
from gibbscal.preprocess import Preprocessing, prepare
from gibbscal.quality import check_quality, screen_study
from gibbscal.quality.log_ratios import normalise_for_plots
from tests.quality.studies import (
    GENE_COUNT,
    LAYOUT,
    SAMPLES,
    get_findings,
    make_single_channel,
    make_two_channel,
    simulate_expression,
    simulate_ratios,
)

NOISE = np.random.default_rng(5).normal(size=(6, GENE_COUNT))


def make_study_with_dead_channel(design, arrays, dead_values=5 + 0.1 * NOISE):
    study = make_two_channel(simulate_ratios(design, size=2), design)
    values = study.foreground.copy()
    values[arrays, 1] = dead_values[arrays]
    return replace(study, foreground=values)


@pytest.mark.parametrize("dead_values", [5 + 0.1 * NOISE, 3 + 2 * NOISE, np.nan * NOISE])
def test_screen_study_dead_channel_drops_the_array(dead_values):
    study = make_study_with_dead_channel("+-+-+-", [2], dead_values)
    screened, (warning,) = screen_study(study)
    assert screened.arrays == ("array1", "array2", "array4", "array5", "array6")
    assert (warning.code, warning.arrays) == ("dead-channel", ("array3",))
    assert "Cy5" in warning.message
    assert screen_study(study, trust_targets=True) == (study, (warning,))


@pytest.mark.parametrize(
    ("design", "arrays"), [("+-+-", [0, 1, 2, 3]), ("+++-", [3]), ("++-", [0])]
)
def test_screen_study_too_few_working_arrays_raises(design, arrays):
    with pytest.raises(InputError, match=r"Cy5 channel has no signal.*Too few.*--trust-targets"):
        screen_study(make_study_with_dead_channel(design, arrays))


def test_screen_study_unrelated_array_is_dropped():
    values = simulate_expression("000+++")
    values[4] = values[4, ::-1]
    study = make_single_channel(values, "000+++")
    assert get_findings(study) == [("unrelated-array", ("array5",))]
    assert "array5" not in screen_study(study)[0].arrays


def test_screen_study_trusted_fault_becomes_a_warning():
    study = make_two_channel(simulate_ratios("++--"), "+++-")
    with pytest.raises(InputError, match="'array3' is reversed"):
        screen_study(study)
    assert [caution.code for caution in screen_study(study, trust_targets=True)[1]] == [
        "dye-orientation"
    ]


def test_fit_dead_channel_does_not_bias_the_estimate():
    result = gibbscal.Mixture().fit(
        make_study_with_dead_channel("+-+-+-", [2]),
        "treated",
        "control",
        seed=1,
        warmup=50,
        draws=100,
    )
    assert np.abs(result.table()["log2_ratio"][:100]).mean() == pytest.approx(2, abs=0.07)
    assert ("array3",) in [warning.arrays for warning in result.warnings]


def test_check_quality_extreme_spots_are_not_a_failure():
    study = gibbscal.simulate(600).study
    values = study.foreground.copy()
    values[3, 1, 2], values[0, 0, 3] = 1e300, 1e-300
    assert get_findings(replace(study, foreground=values, flagged=None)) == []


def test_check_quality_simulated_study_has_no_findings():
    assert get_findings(gibbscal.simulate().study) == []


@settings(max_examples=150, derandomize=True, database=None, deadline=None)
@given(
    design=st.text("+-0", min_size=1, max_size=8),
    spot_count=st.sampled_from([1, 45, 200]),
    missing_share=st.sampled_from([0, 0.1, 0.9, 1]),
    levels=st.sampled_from([(100,), (0, 100), (-5, 50, 60000), range(40, 4000)]),
    is_single_channel=st.booleans(),
)
@pytest.mark.filterwarnings("error")
def test_check_quality_degenerate_study_gives_a_row_per_array(
    design, spot_count, missing_share, levels, is_single_channel
):
    rng = np.random.default_rng(0)
    values = rng.choice(levels, (2, len(design), spot_count)).astype(float)
    values[rng.random(values.shape) < missing_share] = np.nan
    samples, layout = [SAMPLES[sign] for sign in design], LAYOUT[:spot_count]
    if is_single_channel:
        study = Study.from_single_channel(values[0], list(design), layout=layout)
    else:
        study = Study.from_arrays(*values, samples, layout=layout)
    assessment = check_quality(study)
    assert {len(column) for column in assessment.columns.values()} == {len(design)}
    assert "nan" not in str(assessment)


def test_normalise_for_plots_curved_dye_bias_agrees_with_loess():
    study = gibbscal.simulate(genes=3000).study
    expected = prepare(study, Preprocessing(), "loess")
    error = np.nanstd(normalise_for_plots(study).m - expected.m)
    assert error < np.nanstd(expected.raw_m - expected.m) / 2
