"""The covariance of the arrays' noise, learnt from the residuals of many genes.

It is a variance for each array plus shared factors. A gene is fitted by generalised least
squares on the arrays that show it, with the factors as random effects.
"""

from dataclasses import dataclass

import numpy as np

from gibbscal._utils.typing import Bools, Floats
from gibbscal.design import LeastSquaresFit, fit_least_squares

_MAX_FACTORS = 24
_LOG_VARIANCE_PRECISION = 0.15  # of the prior that array variances are equal, relative to one gene
_MAX_SCORING_STEPS = 12
_SCORING_TOLERANCE = 5e-3  # of a log variance


@dataclass(frozen=True, eq=False)
class ArrayCovariance:
    """A design with its noise covariance, diag(variances) + loadings loadings'.

    Attributes
    ----------
    matrix : ndarray
        The design, shaped (row, coefficient).
    variances : ndarray
        Per row, with a geometric mean of 1.
    base_variance : float
        The multiple of `variances` that the factors leave.
    loadings : ndarray
        Shaped (row, factor).
    score_contrasts : ndarray
        Shaped (score, factor). Scores are the residuals of a complete gene along orthonormal
        directions, each of variance 1 if `variances` is the whole covariance.
    score_covariance, score_gram : ndarray
        The scores' covariance, and what it would be if all rows were independent with variance 1.
    self_self_count : int
        How many of the first scores are differences between self-self arrays.
    remainder_df : int
        The residual degrees of freedom that are not scores.
    """

    matrix: Floats
    variances: Floats
    base_variance: float
    loadings: Floats
    score_contrasts: Floats
    score_covariance: Floats
    score_gram: Floats
    self_self_count: int
    remainder_df: int

    def fit_genes(
        self, values: Floats, contrasts: Floats, covariance: bool = False
    ) -> LeastSquaresFit:
        """Fit each gene, conditioning on the values that it has.

        Parameters
        ----------
        values : ndarray
            Shaped (row, gene), with NaN where missing.
        contrasts : ndarray
            Linear combinations of the coefficients and then the scores, one per row.
        covariance : bool
            Whether to compute the covariances between contrasts.
        """
        coefficient_count, factor_count = self.matrix.shape[1], self.loadings.shape[1]
        prior_rows = np.eye(factor_count, coefficient_count + factor_count, coefficient_count)
        on_factors = contrasts[:, coefficient_count:] @ self.score_contrasts
        return fit_least_squares(
            np.vstack([np.hstack([self.matrix, self.loadings]), prior_rows]),
            np.vstack([values, np.zeros((factor_count, values.shape[1]))]),
            np.hstack([contrasts[:, :coefficient_count], on_factors]),
            np.concatenate([1 / (self.base_variance * self.variances), np.ones(factor_count)]),
            covariance=covariance,
            residuals=False,
        )

    def estimate_contrasts(self, values: Floats, contrasts: Floats) -> Floats:
        """Return the `estimate` of `fit_genes`, by one matrix product for the complete genes."""
        estimate = self.fit_genes(np.eye(len(values)), contrasts).estimate @ values
        if len(incomplete := np.flatnonzero(np.isnan(values).any(axis=0))):
            estimate[:, incomplete] = self.fit_genes(values[:, incomplete], contrasts).estimate
        return estimate

    def compute_excess_covariance(self, values: Floats, contrasts: Floats) -> Floats:
        """Return what each gene's missing values add to the covariance of `contrasts`.

        It is shaped (1 + gene, contrast, contrast), and is 0 for the first, complete gene.
        """
        fit = self.fit_genes(np.pad(values, ((0, 0), (1, 0))), contrasts, covariance=True)
        excess = fit.unscaled_covariance
        assert excess is not None
        excess -= excess[0].copy()
        return excess

    def compute_unobserved_covariance(self, values: Floats) -> Floats:
        """Return the mean over genes of the scores' covariance given the observed `values`."""
        size, coefficient_count = len(self.score_contrasts), self.matrix.shape[1]
        rows = np.eye(size, coefficient_count + size, coefficient_count)
        incomplete = values[:, np.isnan(values).any(axis=0)]
        return self.compute_excess_covariance(incomplete, rows).sum(axis=0) / values.shape[1]


def fit_array_covariance(matrix: Floats, residuals: Floats, is_self_self: Bools) -> ArrayCovariance:
    """Estimate the covariance, shrinking towards equal independent arrays if genes are few.

    Parameters
    ----------
    matrix : ndarray
        The design, shaped (row, coefficient).
    residuals : ndarray
        Ordinary residuals divided by their gene's SD. Shaped (row, gene), NaN where missing.
    is_self_self : ndarray of bool
        Per row.
    """
    counts = np.sqrt(np.sum(~np.isnan(residuals), axis=1) + 1e-9)
    scaled = np.nan_to_num(residuals) / counts[:, None]
    moments = scaled @ scaled.T
    variances = _fit_variances(matrix, moments)
    sd = np.sqrt(variances)[:, None]

    # Orthonormal residual directions of the weighted design: first those among self-self arrays.
    within: Floats = np.zeros((len(matrix), 0))
    if is_self_self.sum() > 1:
        differences = _find_null_space((matrix / sd)[is_self_self])
        within = np.eye(len(matrix))[:, is_self_self] @ differences
    others = _find_null_space(np.hstack([matrix / sd, within]))
    if not others.shape[1]:
        within, others = others, within
    moments /= sd * sd.T
    eigenvalues, vectors = np.linalg.eigh(others.T @ moments @ others)
    remainder_df = max(len(eigenvalues) - _MAX_FACTORS, 0)
    directions = np.hstack([within, others @ vectors[:, remainder_df:]])

    covariance = shrink_covariance(directions.T @ moments @ directions, residuals.shape[1])
    variances_along, rotation = np.linalg.eigh(covariance)
    base_variance = eigenvalues[:remainder_df].mean() if remainder_df else variances_along[0] / 2
    excess = np.maximum(variances_along - base_variance, 0.01 * base_variance)
    return ArrayCovariance(
        matrix=matrix,
        variances=variances,
        base_variance=float(base_variance),
        loadings=sd * (directions @ rotation) * np.sqrt(excess),
        score_contrasts=rotation * (excess + base_variance) / np.sqrt(excess),
        score_covariance=rotation * (excess + base_variance) @ rotation.T,
        score_gram=directions.T / variances @ directions,
        self_self_count=within.shape[1],
        remainder_df=remainder_df,
    )


def shrink_covariance(covariance: Floats, gene_count: int) -> Floats:
    """Shrink towards a multiple of the identity, by the share of the distance that is chance."""
    size = len(covariance)
    level = np.trace(covariance) / size
    distance = np.sum(np.square(covariance / level - np.eye(size)))
    share = np.clip(size * (size + 1) / (gene_count * max(distance, 1e-12)), 1e-3, 1)
    return (1 - share) * covariance + share * level * np.eye(size)


def _find_null_space(matrix: Floats) -> Floats:
    """Return orthonormal columns that are orthogonal to those of `matrix`."""
    vectors, singular_values, _ = np.linalg.svd(matrix)
    return vectors[:, np.sum(singular_values > 1e-9 * singular_values.max()) :]


def _fit_variances(matrix: Floats, moments: Floats) -> Floats:
    """Return each row's variance by penalised REML, from the residuals' second moments.

    Identical rows of `matrix` are shrunk towards their own level, so one group may be noisier.
    """
    log_variances = np.zeros(len(matrix))
    vectors, singular_values, _ = np.linalg.svd(matrix, full_matrices=False)
    columns = vectors[:, singular_values > 1e-9 * singular_values.max()]
    _, groups, sizes = np.unique(matrix, axis=0, return_inverse=True, return_counts=True)
    for _ in range(_MAX_SCORING_STEPS):
        sd = np.exp(log_variances / 2)[:, None]
        fitted = np.linalg.qr(columns / sd)[0]
        scaled = moments / (sd * sd.T)
        crossed = scaled @ fitted
        squares = np.diag(scaled) + np.sum(
            (fitted @ (fitted.T @ crossed) - 2 * crossed) * fitted, 1
        )
        freedom = 1 - np.sum(fitted**2, axis=1)
        squares *= freedom.sum() / squares.sum()
        prior_means = (np.bincount(groups, log_variances) / sizes * (1 - sizes**-2.0))[groups]
        gradient = (squares - freedom) / 2 - _LOG_VARIANCE_PRECISION * (log_variances - prior_means)
        step = gradient / (np.maximum(squares, freedom) / 2 + _LOG_VARIANCE_PRECISION)
        log_variances += step - step.mean()
        if np.ptp(step) < _SCORING_TOLERANCE:
            break
    return np.exp(log_variances)
