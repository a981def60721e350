"""Weighted least squares for many genes at once, each with its own missing values."""

from dataclasses import dataclass

import numpy as np

from gibbscal._utils.typing import Bools, Floats, Ints
from gibbscal.design._normal_equations import NormalEquations


@dataclass(frozen=True, eq=False)
class LeastSquaresFit:
    """Per gene, estimate ~ N(contrast, unscaled_variance * s2) and rss ~ s2 * chi2(df).

    Attributes
    ----------
    estimate, unscaled_variance : ndarray
        Shaped (contrast, gene), with NaN where the gene's values do not determine the contrast.
    unscaled_covariance : ndarray or None
        Shaped (gene, contrast, contrast), with NaN likewise. None unless requested.
    residuals : ndarray
        The values minus the fit, not weighted. Shaped (row, gene), with NaN where missing.
    rss : ndarray
        The weighted sum of squared residuals. It is exactly 0 if it is only rounding error.
    df : ndarray
        The number of values minus the rank of their rows.
    """

    estimate: Floats
    unscaled_variance: Floats
    unscaled_covariance: Floats | None
    residuals: Floats
    rss: Floats
    df: Ints


def fit_least_squares(
    matrix: Floats,
    values: Floats,
    contrasts: Floats,
    weights: Floats | None = None,
    *,
    covariance: bool = False,
    residuals: bool = True,
) -> LeastSquaresFit:
    """Fit one design to each gene's observed values.

    The cost follows the number of non-zero entries of `matrix`, so blocks add little.

    Parameters
    ----------
    matrix : ndarray
        The design, shaped (row, coefficient). It need not have full rank.
    values : ndarray
        Shaped (row, gene), with NaN where missing.
    contrasts : ndarray
        Shaped (contrast, coefficient).
    weights : ndarray, optional
        Each row's inverse variance, by default 1. A row with weight 0 counts as missing.
    covariance : bool
        Whether to compute the covariances between contrasts.
    residuals : bool
        Whether to keep the residuals. If not, the result's `residuals` has no rows.
    """
    values = np.ascontiguousarray(values, dtype=np.float64)
    row_count, gene_count = values.shape
    weights = np.ones(row_count) if weights is None else np.array(weights, dtype=np.float64)
    if not (matrix.shape == (row_count, contrasts.shape[1]) and weights.shape == (row_count,)):
        raise ValueError(
            f"The shapes of matrix {matrix.shape}, values {values.shape}, contrasts "
            f"{contrasts.shape} and weights {weights.shape} do not agree."
        )
    matrix, contrasts = _condition_columns(matrix, contrasts)
    order, pattern = _order_by_minimum_degree(matrix != 0)
    estimate, variance = np.empty((2, len(contrasts), gene_count))
    covariances = np.empty((gene_count, len(contrasts), len(contrasts))) if covariance else None
    errors = np.empty((row_count * residuals, gene_count))
    rss, df = np.empty(gene_count), np.empty(gene_count, np.int64)
    NormalEquations(matrix[:, order], weights, pattern).fit_genes(
        values, contrasts.take(order, axis=1), estimate, variance, covariances, errors, rss, df
    )
    if covariances is not None:
        is_undetermined = np.isnan(estimate.T)
        covariances[is_undetermined[:, :, None] | is_undetermined[:, None, :]] = np.nan
    return LeastSquaresFit(estimate, variance, covariances, errors, rss, df)


def _condition_columns(matrix: Floats, contrasts: Floats) -> tuple[Floats, Floats]:
    """Reparametrise to sparse columns of norm 1, without changing the fit or the estimates."""
    for intercept in np.flatnonzero((matrix == 1).all(axis=0))[:1]:
        # Subtracting its median makes a centred indicator column sparse again.
        medians = np.sort(matrix, axis=0)[len(matrix) // 2]
        medians[intercept] = 0
        matrix, contrasts = matrix - medians, contrasts - contrasts[:, [intercept]] * medians
    norms = np.linalg.norm(matrix, axis=0)
    norms[norms == 0] = 1
    return matrix / norms, contrasts / norms


def _order_by_minimum_degree(is_nonzero: Bools) -> tuple[list[int], Bools]:
    """Return an elimination order that keeps the factor sparse, and the factor's pattern."""
    present = is_nonzero.astype(np.float32)
    adjacency = (present.T @ present > 0) | np.eye(present.shape[1], dtype=bool)
    degrees = adjacency.sum(axis=1).astype(np.float64)
    order = []
    for _ in adjacency:
        column = int(degrees.argmin())
        order.append(column)
        degrees[column] = np.inf
        is_neighbour = adjacency[column] & np.isfinite(degrees)
        adjacency[is_neighbour] |= is_neighbour
        degrees[is_neighbour] = (adjacency[is_neighbour] & np.isfinite(degrees)).sum(axis=1)
    return order, np.triu(adjacency[np.ix_(order, order)])
