"""Test the normal + exponential background correction."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from gibbscal.preprocess.background import compute_expected_signal


@pytest.mark.parametrize("seed", range(5))
def test_normexp_is_positive_monotonic_and_scale_equivariant(seed):
    rng = np.random.default_rng(seed)
    net = np.sort(rng.normal(-20, 10 ** rng.uniform(0, 2), 500) + rng.exponential(300, 500))
    signal = compute_expected_signal(net)
    assert signal[0] > 0
    assert (np.diff(signal) > 0).all()
    assert_allclose(compute_expected_signal(net / 1000) * 1000, signal, rtol=1e-6)


def test_normexp_without_noise_leaves_no_low_outlier():
    net = -300 * np.log(np.linspace(1, 0, 500, endpoint=False))
    signal = compute_expected_signal(net)
    assert signal[1] / signal[0] < 4
