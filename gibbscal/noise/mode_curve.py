"""Find the mode of a contrast's estimates, which is where the unchanged genes lie."""

import numpy as np

from gibbscal._utils.typing import Floats
from gibbscal.noise.regression import compute_robust_scale, fit_regression

_STEP_COUNT = 20
_MIN_BANDWIDTH = 0.4  # of the spread of all genes
_CHANCE_MULTIPLE = 3


def fit_mode_curve(errors: Floats, standard_errors: Floats, basis: Floats) -> Floats:
    """Return the coefficients that move the origin of `errors` to their mode.

    A kernel as narrow as the noise separates the unchanged genes from a one-sided response, but
    is inefficient. So a constant and then a curve are each used only as far as a score test shows
    that the mode is not at the origin.

    Parameters
    ----------
    errors, standard_errors : ndarray
        Per gene.
    basis : ndarray
        Shaped (column, gene), with columns that sum to 1.
    """
    spread = compute_robust_scale(errors / standard_errors)
    precisions = (standard_errors * max(min(spread, 1), _MIN_BANDWIDTH * spread)) ** -2

    def compute_weights(values: Floats) -> Floats:
        return precisions * np.exp(-np.minimum(values**2 * precisions / 2, 50))

    coefficients = np.zeros(len(basis))
    for columns in (np.ones((1, len(errors))), basis):
        remaining = errors - coefficients @ basis
        scores = columns * (compute_weights(remaining) * remaining)
        total = scores.sum(axis=1)
        statistic = total @ np.linalg.pinv(scores @ scores.T, hermitian=True) @ total
        if statistic > (chance := _CHANCE_MULTIPLE * (len(columns) + 1)):
            change: Floats = np.zeros(len(columns))
            for _ in range(_STEP_COUNT):
                change = fit_regression(
                    columns, remaining, compute_weights(remaining - change @ columns)
                )
            coefficients += change * (1 - (chance / statistic) ** 2)
    return coefficients
