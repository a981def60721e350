"""Tail areas and quantiles against SciPy."""

import numpy as np
import pytest
from scipy import stats

from gibbscal.noise.student_t import compute_critical_values, compute_log_p_values

DF = np.array([1, 2.5, 7, 40, 1200])


@pytest.mark.parametrize("numerator_df", [1, 2, 9])
def test_log_p_values_match_scipy(numerator_df):
    statistic, df = (grid.ravel() for grid in np.meshgrid(np.geomspace(0.01, 12, 40), DF))
    expected = stats.f.logsf(statistic**2, numerator_df, df)
    actual = compute_log_p_values(-statistic, df, numerator_df)
    np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("p_value", [0.5, 0.05, 1e-8])
def test_critical_values_match_scipy(p_value):
    actual = compute_critical_values(np.log(p_value), DF)
    np.testing.assert_allclose(actual, stats.t.isf(p_value / 2, DF), rtol=1e-3)
