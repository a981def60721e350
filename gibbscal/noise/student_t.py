"""Tail areas and quantiles of Student's t and Fisher's F, by numerical integration.

Importing scipy.special takes longer than a small fit, and its tail areas underflow.
"""

import numpy as np

from gibbscal._utils.typing import Floats

# asinh of the square root of F, which is |t| for one numerator degree of freedom.
_NODES = 30 * np.linspace(1e-6, 1, 4096) ** 2
_LOG_SINH, _LOG_COSH = np.log(np.sinh(_NODES)), np.log(np.cosh(_NODES))


def compute_log_p_values(statistic: Floats, df: Floats, numerator_df: int = 1) -> Floats:
    """Return log P(F > statistic^2), which is the two-sided t test if `numerator_df` is 1.

    Parameters
    ----------
    statistic : ndarray
        t, or the square root of F.
    df : ndarray
        Each value's denominator degrees of freedom. The cost follows the distinct values.
    numerator_df : int
        The number of contrasts tested together.
    """
    position, log_p = np.arcsinh(np.abs(statistic)), np.empty(len(statistic))
    for value in np.unique(df).tolist():
        log_p[df == value] = np.interp(
            position[df == value], _NODES, _tabulate_log_tail(value, numerator_df)
        )
    return log_p


def compute_critical_values(log_p: Floats | float, df: Floats) -> Floats:
    """Return the |t| whose two-sided log p-value is `log_p`, for each of `df`."""
    log_p, critical = np.broadcast_to(log_p, df.shape), np.empty(len(df))
    for value in np.unique(df).tolist():
        position = np.interp(-log_p[df == value], -_tabulate_log_tail(value, 1), _NODES)
        critical[df == value] = np.sinh(position)
    return critical


def _tabulate_log_tail(df: float, numerator_df: int) -> Floats:
    log_density = (numerator_df - 1) * _LOG_SINH + _LOG_COSH
    log_density -= (df + numerator_df) / 2 * np.log1p(numerator_df / df * np.exp(2 * _LOG_SINH))
    # The density is taken as exponential between nodes, and integrated exactly.
    decrement = np.maximum(np.abs(np.diff(log_density)), 1e-12)
    log_areas = np.maximum(log_density[:-1], log_density[1:])
    log_areas += np.log(np.diff(_NODES) * -np.expm1(-decrement) / decrement)
    log_areas = np.append(log_areas, log_density[-1] - np.log(df))
    log_tail = np.logaddexp.accumulate(log_areas[::-1])[::-1]
    return log_tail - log_tail[0]
