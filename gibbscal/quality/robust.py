"""The robust summaries that several checks share."""

import numpy as np

from gibbscal._utils.statistics import compute_medians, compute_quantiles, sample_evenly
from gibbscal._utils.typing import Floats

MIN_SPOT_COUNT = 40  # with fewer spots, no statistic of an array is reliable enough to report
_MAX_BIN_COUNT = 64


def clip_tails(values: Floats) -> Floats:
    """Return `values` clipped to the 5% and 95% quantiles of the last axis."""
    return np.clip(values, *compute_quantiles(values, 0.05, 0.95)[..., None])


def fit_median_curve(y: Floats, x: Floats) -> Floats:
    """Return at each `x` the interpolated medians of `y` in equal-count bins of `x`."""
    sample = sample_evenly(np.flatnonzero(~np.isnan(x + y)))
    if not len(sample):
        return np.zeros_like(y)
    if not np.ptp(x[sample]) or len(sample) < 2 * MIN_SPOT_COUNT:
        return np.full_like(y, np.median(y[sample]))
    bin_count = min(len(sample) // MIN_SPOT_COUNT, _MAX_BIN_COUNT)
    order = sample[np.argsort(x[sample])]
    bins = sample_evenly(order, len(order) - len(order) % bin_count).reshape(bin_count, -1)
    # A lookup table is several times faster than interpolating at every spot.
    low, high = x[order[0]], x[order[-1]]
    grid, step = np.linspace(low, high, 1024, retstep=True, dtype=x.dtype)
    centres = x[bins[:, bins.shape[1] // 2]]
    table = np.interp(grid, centres, compute_medians(y[bins]))
    indices = np.fmax((x - grid[0]) / step + 0.5, 0).astype(np.intp)
    return table.astype(y.dtype).take(indices, mode="clip")


def compute_f_median(numerator_df: int, denominator_df: int) -> float:
    """Return the median of an F distribution, by the Wilson-Hilferty approximation."""
    return ((1 - 2 / (9 * numerator_df)) / (1 - 2 / (9 * denominator_df))) ** 3
