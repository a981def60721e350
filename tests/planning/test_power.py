"""Test the predicted power against the power that fits achieve."""

import numpy as np
import pandas as pd
import pytest

import gibbscal
from gibbscal import InputError, Study
from gibbscal.cli import run_command
from gibbscal.planning import estimate_power, format_detection_limit
from tests.quality.studies import SAMPLES, SIGNS

GENE_COUNT = 6000


def simulate_study(design, fold_change=1.0, is_single_channel=False, seed=0):
    """Return a study in which the first tenth of the genes change."""
    sds = 0.2 * np.sqrt(8 / np.random.default_rng(99).chisquare(8, GENE_COUNT))
    rng = np.random.default_rng(seed)
    effects = np.log2(fold_change) * rng.choice([-1, 1], GENE_COUNT) * (np.arange(GENE_COUNT) < 600)
    m = np.outer([SIGNS[sign] for sign in design], effects) + rng.normal(
        0, sds, (len(design), GENE_COUNT)
    )
    a = np.broadcast_to(rng.uniform(7, 14, GENE_COUNT), m.shape)
    if is_single_channel:
        return Study.from_single_channel(a + m, [SAMPLES[sign][1] for sign in design], log2=True)
    return Study.from_log_ratios(m, [SAMPLES[sign] for sign in design], a)


def fit_study(study):
    return gibbscal.Mixture().fit(study, "treated", "control", seed=1)


@pytest.fixture(scope="module")
def calibration():
    return gibbscal.calibrate(simulate_study("000"))


@pytest.mark.parametrize(("design", "fold_change"), [("+-", 1.4), ("+-+-+-", 1.22)])
def test_estimate_power_from_calibration_matches_a_fit(calibration, design, fold_change):
    achieved = fit_study(simulate_study("000" + design, fold_change)).table().called[:600].mean()
    assert 0.2 < achieved < 0.8
    assert float(estimate_power(calibration, fold_change, len(design), 0.1)) == pytest.approx(
        achieved, abs=0.1
    )


def test_estimate_power_from_single_channel_run_matches_a_larger_fit():
    pilot = fit_study(simulate_study("000+++", 3, True))
    achieved = fit_study(simulate_study("0+" * 6, 1.33, True, seed=1)).table().called[:600].mean()
    assert 0.2 < achieved < 0.8
    assert estimate_power(pilot, 1.33, [2, 12], 0.1).power[0] == pytest.approx(
        [0, achieved], abs=0.1
    )


def test_estimate_power_from_large_run_with_unequal_arrays_matches_a_smaller_fit():
    pilot = simulate_study("+-" * 10, 3)
    noise = np.random.default_rng(1).normal(0, 0.1, pilot.foreground[:6].shape)
    pilot.foreground[:6] += noise
    achieved = fit_study(simulate_study("+-+-", 2)).table().called[:600].mean()
    assert float(estimate_power(fit_study(pilot), 2, 4, 0.1)) == pytest.approx(achieved, abs=0.1)


def test_estimate_power_from_paper_model_equals_mixture_roughly():
    study = gibbscal.simulate(1000).study
    results = (
        model().fit(study, "LPS", "resting", seed=1, warmup=50, draws=100)
        for model in (gibbscal.Tseng, gibbscal.Mixture)
    )
    first, second = (float(estimate_power(result)) for result in results)
    assert first == pytest.approx(second, abs=0.1)


def test_estimate_power_increases_with_fold_change_and_arrays(calibration):
    power = estimate_power(calibration, [1.3, 1.5, 1.7], [2, 3, 4, 6]).power
    assert (np.diff(power, axis=0) > 0).all()
    assert (np.diff(power, axis=1) > 0).all()


def test_format_detection_limit_states_fold_change_with_target_power(calibration):
    fold_change = float(format_detection_limit(calibration).split("change ")[1].split("-fold")[0])
    assert float(estimate_power(calibration, fold_change, 2)) == pytest.approx(0.8, abs=0.04)


@pytest.mark.parametrize(
    "options",
    [
        {"fold_change": 1},
        {"fold_change": "x"},
        {"fold_change": []},
        {"array_count": 2.5},
        {"array_count": 0},
        {"changed_share": 5},
        {"fdr": 0},
    ],
)
def test_estimate_power_invalid_argument_is_named(calibration, options):
    with pytest.raises(InputError, match=next(iter(options))):
        estimate_power(calibration, **options)


def test_power_command_writes_table_and_plot(calibration, tmp_path):
    calibration.save(tmp_path / "c.h5")
    command = ["power", str(tmp_path / "c.h5"), "--out", str(tmp_path), "--fold-change"]
    assert run_command([*command, "1.5,2", "--arrays", "2,4,8"]) == 0
    expected = estimate_power(calibration, [1.5, 2], [2, 4, 8]).table()
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "power.tsv", sep="\t"), expected)
    assert "<svg" in (tmp_path / "power.svg").read_text()
    assert run_command([*command, "1.5,two"]) == 2
