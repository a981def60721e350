"""Means and quantiles that ignore missing values, and even subsamples."""

from collections.abc import Sequence

import numpy as np

from gibbscal._utils.typing import Floats, Ints

MAD_TO_SD = 1.4826


def sample_evenly(indices: Ints, max_count: int = 4096) -> Ints:
    """Return at most `max_count` evenly spaced elements of `indices`."""
    count = min(len(indices), max_count)
    return indices[np.arange(count) * len(indices) // max(count, 1)]


def compute_quantiles(values: Floats, *probabilities: float) -> Floats:
    """Return each quantile along the last axis, ignoring NaN. It is NaN where every value is."""
    ordered = np.sort(values, axis=-1)
    last = np.maximum(np.count_nonzero(~np.isnan(values), axis=-1, keepdims=True) - 1, 0)
    low, high = (
        np.take_along_axis(ordered, rounding(last * probabilities).astype(np.intp), axis=-1)
        for rounding in (np.floor, np.ceil)
    )
    return np.moveaxis((low + high) / 2, -1, 0)


def compute_medians(values: Floats) -> Floats:
    """Return the median along the last axis, ignoring NaN."""
    return compute_quantiles(values, 0.5)[0, ...]


def compute_column_means(values: Floats) -> Floats:
    """Return the mean of each column, ignoring NaN. It is NaN where every value is."""
    observed = ~np.isnan(values)
    counts = observed.sum(axis=0, dtype=values.dtype)
    return values.sum(axis=0, where=observed) / np.where(counts, counts, np.nan)


def compute_group_means(values: Floats, groups: Sequence[Sequence[int]]) -> Floats:
    """Return `compute_column_means` of each group of rows, shaped (group, column)."""
    return np.array([compute_column_means(values[list(rows)]) for rows in groups])
