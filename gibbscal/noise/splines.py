"""Cubic B-spline bases over a covariate, evaluated on a fixed grid."""

from functools import cache

import numpy as np

from gibbscal._utils.typing import Bools, Floats, Ints

GRID_SIZE = 1024
_TABLE_SIZE = 8192
_MIN_VALUES_FOR_CURVE = 60
_VALUES_PER_COLUMN = 100
_MAX_SORTED_VALUES = 8192
_QUANTILES = np.linspace(0.002, 0.998, 33)


def compute_grid_indices(covariate: Floats, fit_mask: Bools) -> Ints:
    """Map a covariate to grid indices, halfway between its value scale and its rank scale.

    Ranks put the knots where the data are, and values keep some flexibility in the tails.

    Parameters
    ----------
    covariate : ndarray
        One value per gene. NaN maps to the centre of the grid.
    fit_mask : ndarray of bool
        The genes that define the scale. Values beyond their range map to the ends of the grid.
    """
    sample = covariate[fit_mask & ~np.isnan(covariate)]
    sample = np.sort(sample[:: len(sample) // _MAX_SORTED_VALUES + 1])
    knots = np.unique(sample[(_QUANTILES * len(sample)).astype(int)].round(6) if len(sample) else 0)
    if len(knots) < 2:
        return np.full(len(covariate), GRID_SIZE // 2, np.int16)
    positions = (np.linspace(0, 1, len(knots)) + (knots - knots[0]) / np.ptp(knots)) / 2
    # A table over equal steps of the covariate avoids a binary search for each gene.
    steps = np.linspace(knots[0], knots[-1], _TABLE_SIZE)
    table = np.interp(steps, knots, positions * (GRID_SIZE - 1) + 0.5)
    scaled = np.clip((covariate - knots[0]) / (steps[1] - steps[0]) + 0.5, 0, _TABLE_SIZE - 1)
    scaled[np.isnan(scaled)] = _TABLE_SIZE
    return np.append(table, GRID_SIZE // 2).astype(np.int16).take(scaled.astype(np.intp))


def count_columns(indices: Ints, max_count: int) -> int:
    """Return how many spline columns the genes at `indices` support: 1, or 4 to `max_count`."""
    if len(indices) < _MIN_VALUES_FOR_CURVE or indices.min() == indices.max():
        return 1
    return min(max(len(indices) // _VALUES_PER_COLUMN, 4), max_count)


@cache
def build_grid_basis(column_count: int) -> Floats:
    """Return the (grid, column) basis, whose rows sum to 1. One column gives a constant."""
    if column_count == 1:
        return np.ones((GRID_SIZE, 1))
    # The Cox-de Boor recursion. Importing scipy.interpolate takes longer than a small fit.
    position = (np.arange(GRID_SIZE) + 0.5) / GRID_SIZE
    knots = np.pad(np.linspace(0, 1, column_count - 2), 3, mode="edge")[:, None]
    basis = ((knots[:-1] <= position) & (position < knots[1:])).astype(np.float64)
    for degree in (1, 2, 3):
        low, high = knots[:-degree], knots[degree:]
        rising = (position - low) / np.where(high > low, high - low, 1)
        basis = rising[:-1] * basis[:-1] + (1 - rising[1:]) * basis[1:]
    return np.ascontiguousarray(basis.T)


def build_basis(covariate: Floats, fit_mask: Bools, max_count: int) -> Floats:
    """Return a (column, gene) spline basis of `covariate`, sized for the genes in `fit_mask`."""
    indices = compute_grid_indices(covariate, fit_mask)
    return build_grid_basis(count_columns(indices[fit_mask], max_count)).T.take(indices, axis=1)
