"""Remove from a contrast the noise that the residuals and the dye bias predict."""

import math
from dataclasses import dataclass

import numpy as np

from gibbscal._utils.typing import Bools, Floats, Ints
from gibbscal.noise.mode_curve import fit_mode_curve
from gibbscal.noise.regression import compute_robust_scale, fit_regression, sample_genes
from gibbscal.noise.residual_directions import ResidualDirections
from gibbscal.noise.study_noise import StudyNoise

_MAX_GENES = 10240
_MIN_GENES = 100
_MAX_PROBES = 500
_MAX_INTERACTIONS = 8
_ROUND_COUNT = 2
_REWEIGHTING_STEPS = 6
_WEIGHT_SCALE = 3.7  # the |t| at which a gene's weight falls to 1 / 16
_CLEAR_CHANGE = 4  # standard errors
_OUTLIER_SHARE = 0.02  # of genes, that may exceed _CLEAR_CHANGE without a real change
_LEAK_PRECISION = 600  # of a normal prior that all arrays respond equally
_AMPLITUDE_VARIANCE = 0.05  # between genes, of an array's relative response


@dataclass(frozen=True, eq=False)
class NoiseRegression:
    """The regression of a contrast on the residuals.

    Attributes
    ----------
    estimate : ndarray
        The corrected estimates, shaped (k, gene).
    residuals : ndarray
        Shaped (direction, gene), along `directions`.
    directions : ResidualDirections
        Uncorrelated combinations of the scores.
    filters : ndarray
        A row for each row of `estimate` and then of `residuals`. Its columns multiply the
        uncorrected estimates and then the scores.
    """

    estimate: Floats
    residuals: Floats
    directions: ResidualDirections
    filters: Floats


def regress_on_residuals(
    noise: StudyNoise, raw: Floats, complete_covariance: Floats, fit_mask: Bools
) -> NoiseRegression:
    """Regress the contrast on the residuals and the dye bias, across the unchanged genes.

    Arrays respond to a real change with unequal amplitudes, so part of it leaks into the
    residuals. That part is estimated from the clearly changed genes and subtracted. Otherwise the
    regression would remove the change itself.

    Parameters
    ----------
    noise : StudyNoise
        The scores and the dye bias.
    raw : ndarray
        The weighted least-squares estimates, shaped (k, gene).
    complete_covariance : ndarray
        Their (k, k) unscaled covariance for a gene with no missing value.
    fit_mask : ndarray of bool
        The genes to fit on.
    """
    k, score_count, curve = len(raw), len(noise.scores), noise.intensity_basis
    dye_bias = [] if noise.dye_bias is None else [noise.dye_bias]
    inputs = np.nan_to_num(np.vstack([raw, noise.scores, *dye_bias]), copy=False)
    position = np.linspace(-1, 1, len(curve)) @ curve * (len(curve) > 1)
    genes = sample_genes(fit_mask & (noise.df >= noise.df[noise.learning_genes].min()), _MAX_GENES)
    if len(genes) < _MIN_GENES:
        genes = sample_genes(fit_mask, _MAX_GENES)
    sample, sd = inputs[:, genes], np.sqrt(noise.variance[genes])
    standardise = np.linalg.inv(np.linalg.cholesky(complete_covariance))

    def add_interactions(predictors: Floats, indices: Ints | slice) -> Floats:
        interactions = predictors[-_MAX_INTERACTIONS:] * position[indices]
        return np.vstack([predictors, interactions, curve[:, indices]])

    probes = genes[:: len(genes) // _MAX_PROBES + 1]
    unobserved = noise.covariance.compute_unobserved_covariance(noise.row_values[:, probes])
    without_leak = np.eye(len(inputs))[k:]
    # The first leaks come from the uncorrected estimates, in which no change has been cancelled.
    columns = curve[:, genes]
    coefficients = _regress_on_unchanged_genes(columns, sample[:k], sd, standardise, len(curve))
    for _ in range(_ROUND_COUNT):
        estimate = sample[:k] - coefficients @ columns
        without_leak[:, :k] -= _fit_leaks(without_leak @ sample, estimate, sd, standardise)
        scores = without_leak[:score_count] @ sample / sd
        directions = ResidualDirections.from_scores(scores, noise.covariance, unobserved)
        filters = np.vstack(
            [directions.whitening @ without_leak[:score_count], without_leak[score_count:]]
        )
        columns = add_interactions(filters @ sample, genes)
        coefficients = _regress_on_unchanged_genes(columns, sample[:k], sd, standardise, len(curve))
        errors = standardise @ (sample[:k] - coefficients @ columns)
        mode = [fit_mode_curve(row, sd, curve[:, genes]) for row in errors]
        coefficients[:, -len(curve) :] += np.linalg.solve(standardise, mode)
    if not noise.has_robust_curves:  # then the correction must leave any overall trend in place
        correction = coefficients @ columns
        coefficients[:, -len(curve) :] -= fit_regression(curve[:, genes], correction, sd**-2)
    predictors = filters @ inputs
    corrected = np.eye(k, len(inputs)) - coefficients[:, : len(filters)] @ filters
    return NoiseRegression(
        estimate=raw - coefficients @ add_interactions(predictors, slice(None)),
        residuals=predictors[:score_count],
        directions=directions,
        filters=np.vstack([corrected, filters[:score_count]])[:, : k + score_count],
    )


def _compute_scores(errors: Floats, sd: Floats, standardise: Floats) -> Floats:
    """Return each gene's mean squared t, with the bulk's spread taken partly as signal."""
    scores = standardise @ errors / sd
    scale = compute_robust_scale(scores.ravel())
    return np.mean(np.square(scores), axis=0) / min(scale**2, scale)


def _regress_on_unchanged_genes(
    columns: Floats, responses: Floats, sd: Floats, standardise: Floats, curve_count: int
) -> Floats:
    """Return coefficients from redescending weights, which seek the mode of the responses."""
    errors = responses - np.median(responses, axis=1, keepdims=True)
    for _ in range(_REWEIGHTING_STEPS):
        closeness = 1 / (1 + _compute_scores(errors, sd, standardise) / _WEIGHT_SCALE**2)
        weights = np.square(np.square(closeness) / sd)
        coefficients = fit_regression(columns, responses, weights)
        errors = responses - coefficients @ columns
    # James-Stein shrinkage returns to least squares where the predictors explain only chance.
    curve = columns[-curve_count:]
    curve_only = np.zeros_like(coefficients)
    curve_only[:, -curve_count:] = fit_regression(curve, responses, weights)
    remaining = np.square(errors) @ weights
    explained = np.square(responses - curve_only @ columns) @ weights - remaining
    free_count = max(len(sd) - len(columns), 1)
    chance = 2 * (len(columns) - curve_count) * remaining / free_count
    shares = np.clip(1 - chance / np.maximum(explained, 1e-30), 0, 1) * (free_count > len(columns))
    return curve_only + shares[:, None] * (coefficients - curve_only)


def _fit_leaks(predictors: Floats, estimate: Floats, sd: Floats, standardise: Floats) -> Floats:
    """Return the slopes of the predictors on the estimates, among clearly changed genes."""
    k = len(estimate)
    is_changed = _compute_scores(estimate, sd, standardise) > _CLEAR_CHANGE**2 / math.sqrt(k)
    sizes = standardise @ estimate
    weighted = sizes * (is_changed / (sd**2 + _AMPLITUDE_VARIANCE * np.sum(sizes**2, axis=0)))
    precision = weighted @ sizes.T + _LEAK_PRECISION * np.eye(k)
    slopes = predictors @ weighted.T @ np.linalg.solve(precision, standardise)
    # A few apparent changes may all be outliers, whose slopes are those of a single array.
    return slopes * max(1 - (_OUTLIER_SHARE / max(is_changed.mean(), 1e-9)) ** 2, 0)
