"""Test the checks for noisy arrays and for unrepresentative calibrations."""

import numpy as np
import pytest

from gibbscal.quality import check_quality
from tests.quality.studies import INTENSITY, get_findings, make_two_channel, simulate_ratios

CALIBRATION = ("array1", "array2", "array3")


@pytest.mark.parametrize("design", ["+-+-", "000+-+-", "+-" * 10])
def test_noise_one_noisy_array_is_named_with_its_sd(design):
    m = np.random.default_rng(0).normal(0, 0.1, (len(design), len(INTENSITY)))
    m[-1] *= 4
    study = make_two_channel(m, design)
    assert get_findings(study) == [("noisy-array", study.arrays[-1:])]
    assert check_quality(study).metrics["relative_sd"][-1] == pytest.approx(4, rel=0.1)


@pytest.mark.parametrize("arrays", [slice(0, 3), slice(3, None)])
@pytest.mark.parametrize("design", ["000+-", "000+-+-"])
def test_noise_one_noisy_kind_is_a_calibration_mismatch(design, arrays):
    m = simulate_ratios(design, dye_bias=0)
    assert get_findings(make_two_channel(m, design)) == []
    m[arrays] += np.random.default_rng(0).normal(0, 0.7, m[arrays].shape)
    assert get_findings(make_two_channel(m, design)) == [("calibration-mismatch", CALIBRATION)]


@pytest.mark.parametrize(
    ("shared_fraction", "code"), [(0.45, "calibration-mismatch"), (0, "unrelated-calibration")]
)
def test_profile_different_intensities_name_the_calibration(shared_fraction, code):
    other = shared_fraction * INTENSITY + (1 - shared_fraction) * INTENSITY[::-1]
    study = make_two_channel(simulate_ratios("000+-"), "000+-", [other] * 3 + [INTENSITY] * 2)
    assert get_findings(study) == [(code, CALIBRATION)]
    assert bool(check_quality(study).faults) == (code == "unrelated-calibration")
