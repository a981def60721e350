"""Intervals, p-values and q-values against SciPy."""

import numpy as np
import pytest
from scipy import stats

from gibbscal.stats.decision_rule import DecisionRule
from gibbscal.stats.null_distribution import compute_adaptive_q_values, compute_test_columns


@pytest.mark.parametrize("changed_count", [0, 300, 900])
def test_q_values_match_scaled_benjamini_hochberg(changed_count):
    p_values = np.random.default_rng(1).random(1000)
    p_values[:changed_count] **= 30
    null_share = np.clip((np.sum(p_values > 0.5) + 1) / 500, 0.5, 1)
    expected = np.maximum(null_share * stats.false_discovery_control(p_values), p_values)
    np.testing.assert_allclose(compute_adaptive_q_values(p_values), expected)


@pytest.mark.parametrize("fold_change", [1, 1.5])
def test_columns_match_threshold_t_test(fold_change):
    estimate, error, df = np.linspace(-3, 3, 60), np.full(60, 0.3), np.tile([3.0, 11.5], 30)
    statistics = {"estimate": estimate, "standard_error": error, "error_df": df}
    rule = DecisionRule(interval=0.9, min_fold_change=fold_change)
    columns = compute_test_columns(statistics, np.zeros(60), rule)
    null = stats.t(df, np.log2(fold_change), error)
    expected = null.sf(np.abs(estimate)) + null.cdf(-np.abs(estimate))
    np.testing.assert_allclose(columns["p_value"], expected, rtol=1e-3)
    interval = stats.t.interval(0.9, df, estimate, error)
    np.testing.assert_allclose([columns["lower"], columns["upper"]], interval, atol=1e-3)
