"""Normalise arrays on what remains after the fitted effects are subtracted.

Changed genes then do not pull the curves, even if they all change in one direction.
"""

from itertools import cycle

import numpy as np

from gibbscal._utils.parallel import map_in_threads
from gibbscal._utils.typing import Bools, Floats, Ints
from gibbscal.design import fit_least_squares
from gibbscal.noise.regression import compute_robust_scale, sample_genes
from gibbscal.noise.spatial import NeighbourSmoother
from gibbscal.noise.splines import (
    GRID_SIZE,
    build_grid_basis,
    compute_grid_indices,
    count_columns,
)
from gibbscal.noise.variance_trend import fit_variance_trend

_MAX_CURVE_COLUMNS = 8
_MAX_GENES = 12288
_ROUGHNESS_PENALTY = 2.0  # in genes, on the differences between adjacent coefficients
# With one channel, a change also moves its gene's mean, so changed genes gather at the ends of the
# range. The first fit is stiffer, so that it does not follow them.
_FIRST_PENALTY_PER_GENE = 0.004
_OUTLIER_SCALES = 2.5
_CHANGE_THRESHOLD = 3.0  # the |t| at which half of a gene's fitted effect counts as signal


def normalise_arrays(
    values: Floats,
    intensity: Floats,
    matrix: Floats,
    trend_basis: Floats,
    fit_mask: Bools,
    layout: Ints | None,
    threads: int | None,
) -> None:
    """Subtract a curve of intensity and a spatial surface from each row of `values`, in place.

    Parameters
    ----------
    values : ndarray
        Log-ratios, or log intensities minus the gene's mean. Shaped (array, gene), NaN if missing.
    intensity : ndarray
        The curves' covariate: a row for each array, or one row for all.
    matrix : ndarray
        The design, shaped (array, coefficient).
    trend_basis : ndarray
        The covariates of the genes' variances, shaped (column, gene).
    fit_mask : ndarray of bool
        The genes to fit on.
    layout : ndarray or None
        Each gene's block, row and column.
    threads : int or None
        The number of threads.
    """
    genes = sample_genes(fit_mask, _MAX_GENES)
    indices = map_in_threads(lambda row: compute_grid_indices(row, fit_mask), intensity, threads)
    indices *= len(values) // len(indices)
    sample, arrays = values[:, genes], range(len(values))
    sample_indices = [row[genes].astype(np.intp) for row in indices]
    curves = np.zeros((len(values), GRID_SIZE))
    weights: Floats = np.ones(len(genes))
    noise = sample
    for round_index in range(3):
        if round_index:
            noise, weights = _subtract_signal(sample, matrix, trend_basis[:, genes], weights > 0)
        stiffness = _FIRST_PENALTY_PER_GENE * (round_index == 0 and len(intensity) == 1)
        for array in arrays:
            grid = sample_indices[array]
            change = _fit_curve(noise[array], grid, weights, not round_index, stiffness)
            curves[array] += change
            sample[array] -= change[grid]
    for array in arrays:
        values[array] -= curves[array].take(indices[array])
    if smoother := NeighbourSmoother.from_layout(layout):
        noise, weights = _subtract_signal(values, matrix, trend_basis, fit_mask)
        values -= _fit_surfaces(noise, weights * fit_mask, smoother, matrix, threads)


def subtract_robust_curves(values: Floats, intensity: Floats, genes: Ints) -> Floats:
    """Return (array, gene) `values` minus curves of `intensity`, fitted on `genes` alone."""
    fit_mask = np.isin(np.arange(values.shape[1]), genes)
    indices = [compute_grid_indices(row, fit_mask) for row in intensity]
    return np.array(
        [
            row - _fit_curve(row[genes], grid[genes], np.ones(len(genes)), True)[grid]
            for row, grid in zip(values, cycle(indices), strict=False)
        ]
    )


def _subtract_signal(
    values: Floats, matrix: Floats, trend_basis: Floats, fit_mask: Bools
) -> tuple[Floats, Floats]:
    """Return the values minus the baseline and the probable effects, and each gene's weight."""
    ones = np.ones((len(matrix), 1))
    has_baseline = np.allclose(matrix @ np.linalg.lstsq(matrix, ones)[0], 1)
    full, null = (
        fit_least_squares(columns, values, columns[:0]) for columns in (matrix, ones * has_baseline)
    )
    df = np.where(full.rss > 0, full.df, 0.0)
    if not df[fit_mask].any():
        return full.residuals, np.ones(len(df))
    variance = fit_variance_trend(full.rss, df, trend_basis, fit_mask).compute_posterior_variance(
        full.rss, df
    )
    f_statistic = (null.rss - full.rss) / np.maximum(null.df - full.df, 1) / variance
    null_share = 1 / (1 + (f_statistic / _CHANGE_THRESHOLD**2) ** 2)
    noise = null.residuals
    noise -= full.residuals
    noise *= null_share
    noise += full.residuals
    weights = (0.1 + 0.9 * null_share) / variance
    return noise, np.minimum(weights / np.median(weights[fit_mask]), 10)


def _compute_robust_weights(residuals: Floats, weights: Floats) -> Floats:
    scores = residuals * np.sqrt(weights)
    scale = _OUTLIER_SCALES * compute_robust_scale(scores[weights > 0])
    return weights / np.square(1 + np.square(scores / scale))


def _fit_curve(
    values: Floats, indices: Ints, weights: Floats, is_first: bool, stiffness: float = 0
) -> Floats:
    """Return a robust spline of one array on the grid. `stiffness` is a penalty per value."""
    is_seen = ~np.isnan(values)
    if not is_seen.any():
        return np.zeros(GRID_SIZE)
    if not is_seen.all():
        values, indices, weights = values[is_seen], indices[is_seen], weights[is_seen]
    basis = build_grid_basis(count_columns(indices, _MAX_CURVE_COLUMNS))
    differences = np.diff(np.eye(basis.shape[1]), axis=0)
    penalty = (_ROUGHNESS_PENALTY + stiffness * len(values)) * differences.T @ differences
    curve = np.full(GRID_SIZE, np.median(values) if is_first else 0.0)
    for _ in range(4 if is_first else 1):
        robust = _compute_robust_weights(values - curve[indices], weights)
        gram = (basis.T * np.bincount(indices, robust, GRID_SIZE)) @ basis
        sums = np.bincount(indices, robust * values, GRID_SIZE) @ basis
        curve = basis @ np.linalg.solve(gram + penalty, sums)
    return curve


def _fit_surfaces(
    noise: Floats, weights: Floats, smoother: NeighbourSmoother, matrix: Floats, threads: int | None
) -> Floats:
    """Overwrite and return `noise`: each spot's neighbours' mean, times the array's slope."""

    def smooth_array(values: Floats) -> float:
        """Overwrite `values` with their neighbours' mean, and return its slope."""
        is_seen = ~np.isnan(values)
        if not weights[is_seen].any():
            values[:] = 0
            return 0.0
        finite = np.where(is_seen, values, 0)
        robust = _compute_robust_weights(finite, weights * is_seen)
        values[:] = smoother.average_neighbours(finite, np.minimum(robust, 2))
        weighted = values * np.minimum(weights, 2) * is_seen
        return float(weighted @ finite / max(weighted @ values, 1e-30))

    genes = sample_genes(weights > 0, _MAX_GENES)
    observed = noise[:, genes]
    slopes, surfaces = map_in_threads(smooth_array, noise, threads), noise
    # Neighbours may also share real changes, so the residuals must show spatial noise too.
    residuals, predicted = (
        np.nan_to_num(fit_least_squares(matrix, part, matrix[:0]).residuals)
        for part in (observed, surfaces[:, genes] + 0 * observed)
    )
    weighted = predicted * weights[genes]
    residual_slope = np.vdot(weighted, residuals) / max(np.vdot(weighted, predicted), 1e-30)
    surfaces *= (np.clip(slopes, 0, 1.25) * np.clip(2 * residual_slope, 0, 1))[:, None]
    return surfaces
