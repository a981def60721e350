"""One-class SAM (Tusher, Tibshirani and Chu 2001), the paper's baseline, as R's samr has it."""

from dataclasses import dataclass

import numpy as np

from gibbscal._utils.typing import Bools, Floats, Ints
from gibbscal.exceptions import InputError

MAX_P_VALUE = 0.01
_MAX_SIGN_FLIPS = 128
_CHUNK_VALUE_COUNT = 1 << 22
_TOLERANCE = 1e-9
_S0_QUANTILES = np.linspace(0, 1, 21)
_WINDOW_COUNT = 100
# Under five genes a window, samr does not search, and takes the 5th percentile.
_MIN_GENES_FOR_S0_SEARCH = 500
_FALLBACK_QUANTILE = 0.05


@dataclass(frozen=True, eq=False)
class SamStatistics:
    """Per-gene statistics, with NaN and no call for a gene that has fewer than two values."""

    estimate: Floats  # the mean log2 ratio
    standard_error: Floats
    statistic: Floats  # estimate / (standard_error + s0)
    p_value: Floats  # two-sided, and not adjusted for the number of genes
    called: Bools
    s0: float


def compute_sam(values: Floats, *, seed: int) -> SamStatistics:
    """Call the genes whose p-value is at most `MAX_P_VALUE`.

    Parameters
    ----------
    values : array, shaped (row, gene)
        The log2 ratios of treatment over control, with NaN where missing.
    seed : int
        The seed of the sign flips. With up to eight rows every flip is used, so it has no effect.
    """
    estimate, error, statistic, p_value = np.full((4, values.shape[1]), np.nan)
    tested = (~np.isnan(values)).sum(axis=0) >= 2
    s0 = np.nan
    if tested.any():
        observed = ~np.isnan(values)[:, tested]
        filled, counts = np.where(observed, values[:, tested], 0.0), observed.sum(axis=0)
        mean = filled.sum(axis=0) / counts
        estimate[tested] = mean
        error[tested] = _compute_standard_error(
            np.sum((filled - mean) ** 2, axis=0, where=observed), counts
        )
        s0 = _choose_s0(mean, error[tested])
        statistic = estimate / (error + s0)
        flips = _generate_sign_flips(len(values), seed)
        p_value[tested] = _compute_p_values(statistic[tested], filled, counts, s0, flips)
    return SamStatistics(estimate, error, statistic, p_value, p_value <= MAX_P_VALUE, s0)


def _compute_standard_error(squares: Floats, counts: Ints) -> Floats:
    return np.sqrt(np.maximum(squares, 0) / (counts * (counts - 1)))


def _choose_s0(mean: Floats, error: Floats) -> float:
    """Return the quantile of `error` that makes the statistic's MAD most nearly constant."""
    varying = np.flatnonzero(error > _TOLERANCE)
    if not len(varying):
        raise InputError("SAM cannot be run: every gene has the same log-ratio on all arrays.")
    order = varying[np.argsort(error[varying])]
    mean, error = mean[order], error[order]
    if len(error) < _MIN_GENES_FOR_S0_SEARCH:
        return float(np.quantile(error, _FALLBACK_QUANTILE))

    candidates = np.quantile(error, _S0_QUANTILES)
    # The first trial is the plain t statistic. If it is best, s0 is the minimum error, not 0.
    trial_values = np.append(0.0, candidates[1:])[:, None]
    edges = np.quantile(error, np.arange(1, _WINDOW_COUNT + 1) / _WINDOW_COUNT)
    ends = np.unique(np.searchsorted(error, edges, side="right"))
    deviations = np.empty((len(ends), len(trial_values)))
    for window, genes in enumerate(map(slice, [0, *ends[:-1]], ends, strict=True)):
        scores = mean[genes] / (error[genes] + trial_values)
        deviations[window] = np.median(np.abs(scores - np.median(scores, axis=1)[:, None]), axis=1)
    variation = deviations.std(axis=0) / np.maximum(deviations.mean(axis=0), np.finfo(float).tiny)
    return float(candidates[np.argmin(variation)])


def _generate_sign_flips(row_count: int, seed: int) -> Floats:
    """Return (flip, row) signs. By symmetry, a full enumeration fixes the last row at +1."""
    if 2 ** (row_count - 1) > _MAX_SIGN_FLIPS:
        return np.random.default_rng(seed).choice([-1.0, 1.0], (_MAX_SIGN_FLIPS, row_count))
    return np.where(np.arange(2 ** (row_count - 1))[:, None] >> np.arange(row_count) & 1, -1.0, 1.0)


def _compute_p_values(
    statistic: Floats, values: Floats, counts: Ints, s0: float, flips: Floats
) -> Floats:
    """Return the fraction of null statistics that are larger (ties count half), plus 1 / genes."""
    gene_count = len(statistic)
    order = np.argsort(np.abs(statistic))
    magnitudes = np.abs(statistic)[order]
    squares = np.einsum("rg,rg->g", values, values)
    exceedance_counts = np.zeros(gene_count)
    step = max(1, _CHUNK_VALUE_COUNT // gene_count)
    for start in range(0, len(flips), step):
        mean = flips[start : start + step] @ values / counts
        error = _compute_standard_error(squares - counts * mean**2, counts)
        null = np.sort(np.abs(mean) / (error + s0), axis=None)
        below = np.searchsorted(null, magnitudes * (1 - _TOLERANCE), side="left")
        not_above = np.searchsorted(null, magnitudes * (1 + _TOLERANCE), side="right")
        exceedance_counts[order] += len(null) - (below + not_above) / 2
    return np.minimum((exceedance_counts / len(flips) + 1) / gene_count, 1)
