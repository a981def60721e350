"""Rank and estimability of a design matrix that may have redundant columns."""

import numpy as np

from gibbscal._utils.typing import Floats

TOLERANCE = 1e-7


def find_independent_columns(matrix: Floats) -> list[int]:
    """Return the indices of the columns that are not combinations of earlier ones."""
    basis = np.empty((min(matrix.shape), len(matrix)))
    indices: list[int] = []
    for index, column in enumerate(matrix.T):
        previous = basis[: len(indices)]
        residual = column - previous @ column @ previous
        residual -= previous @ residual @ previous  # A second pass restores orthogonality.
        if (norm := np.linalg.norm(residual)) > TOLERANCE * np.linalg.norm(column):
            basis[len(indices)] = residual / norm
            indices.append(index)
    return indices


def compute_row_weights(matrix: Floats, inverse: Floats, contrasts: Floats) -> Floats | None:
    """Return the (contrast, row) weights of the estimates, or None if one is not estimable.

    Parameters
    ----------
    matrix : ndarray
        The design, shaped (row, column).
    inverse : ndarray
        Its generalised inverse, from `invert_design`.
    contrasts : ndarray
        Shaped (contrast, column).
    """
    weights = contrasts @ inverse
    scales = _get_column_scales(matrix)
    errors = np.linalg.norm((weights @ matrix - contrasts) / scales, axis=1)
    return weights if np.all(errors <= 1e-6 * np.linalg.norm(contrasts / scales, axis=1)) else None


def invert_design(matrix: Floats) -> Floats:
    """Return a generalised inverse whose rank does not depend on the columns' units."""
    scales = _get_column_scales(matrix)
    return np.linalg.pinv(matrix / scales, rtol=TOLERANCE) / scales[:, None]


def _get_column_scales(matrix: Floats) -> Floats:
    norms = np.linalg.norm(matrix, axis=0)
    return np.where(norms > 0, norms, 1.0)
