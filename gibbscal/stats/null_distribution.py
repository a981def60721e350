"""Intervals, p-values and q-values from each gene's error distribution."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gibbscal._utils.typing import Floats
from gibbscal.noise.student_t import compute_critical_values, compute_log_p_values
from gibbscal.stats.decision_rule import DecisionRule

_MIN_NULL_SHARE = 0.5


def compute_test_columns(
    statistics: Mapping[str, Floats], p_null: Floats, rule: DecisionRule
) -> dict[str, NDArray[Any]]:
    """Return the gene table's estimates, tests and calls.

    Parameters
    ----------
    statistics : mapping
        Per gene: `estimate`, `standard_error` and `error_df`. A joint test of several contrasts
        also has `f_statistic` and its `log_p_value`.
    p_null : ndarray
        The posterior probability of no change.
    rule : DecisionRule
        The false discovery rate, the interval and the smallest change of interest.
    """
    estimate, error, df = (statistics[key] for key in ("estimate", "standard_error", "error_df"))
    margin = error * compute_critical_values(math.log1p(-rule.interval), df)
    t = estimate / error
    p_value = np.exp(compute_log_p_values(t, df))
    columns = {
        "log2_ratio": estimate,
        "sd": error * np.sqrt(df / np.maximum(df - 2, 0.5)),
        "lower": estimate - margin,
        "upper": estimate + margin,
        "p_up": np.where(t > 0, 1 - p_value / 2, p_value / 2),
        "called": np.zeros(len(t), bool),
        "p_null": p_null,
    }
    if "log_p_value" in statistics:
        t, p_value = statistics["f_statistic"], np.exp(statistics["log_p_value"])
    if rule.threshold:
        # The null hypothesis is a change up to the threshold (McCarthy and Smyth 2009).
        near, far = (
            _compute_upper_tail((np.abs(estimate) + sign * rule.threshold) / error, df)
            for sign in (-1, 1)
        )
        p_value = np.clip(near + far, p_value, 1)
        columns["p_small"] = p_null + (1 - p_null) * (near - far)
    q_value = compute_adaptive_q_values(p_value)
    columns["called"] = q_value <= rule.fdr
    return columns | {"q_value": q_value, "p_value": p_value, "statistic": t}


def compute_adaptive_q_values(p_values: Floats) -> Floats:
    """Return Benjamini and Hochberg's adjusted p-values, times the estimated share of null genes.

    The share is twice that of the p-values above 0.5 (Storey et al. 2004, J. R. Stat. Soc. B
    66:187). It is at least 0.5, because the sign of a barely changed gene is often wrong too.

    Parameters
    ----------
    p_values : ndarray
        One for each gene.
    """
    count, order = len(p_values), np.argsort(p_values)
    null_count = np.clip(2 * (np.sum(p_values > 0.5) + 1), _MIN_NULL_SHARE * count, count)
    rates = p_values[order] * null_count / np.arange(1, count + 1)
    q_values = np.empty(count)
    q_values[order] = np.minimum.accumulate(rates[::-1])[::-1]
    return np.maximum(q_values, p_values)


def _compute_upper_tail(t: Floats, df: Floats) -> Floats:
    half = np.exp(compute_log_p_values(t, df)) / 2
    return np.where(t > 0, half, 1 - half)
