import numpy as np
import pytest

from bench.race.scoring import check_agreement, estimate_moments


@pytest.mark.parametrize(
    ("shift", "scale", "expected"), [(0, 1, True), (0.02, 1, False), (0, 1.02, False)]
)
def test_check_agreement_with_small_error_returns_false(shift, scale, expected):
    first, second = np.random.default_rng(1).normal(size=(2, 2000, 500))
    moments = estimate_moments(first), estimate_moments(shift + scale * second)
    assert check_agreement(*moments) == expected
