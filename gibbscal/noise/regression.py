"""Weighted regression across genes."""

import numpy as np

from gibbscal._utils.statistics import MAD_TO_SD, sample_evenly
from gibbscal._utils.typing import Bools, Floats, Ints


def fit_regression(predictors: Floats, responses: Floats, weights: Floats) -> Floats:
    """Return the (..., predictor) coefficients of (..., gene) responses on (predictor, gene)."""
    weighted = predictors * weights
    return responses @ weighted.T @ np.linalg.pinv(weighted @ predictors.T, 1e-12, hermitian=True)


def compute_robust_scale(values: Floats) -> float:
    """Return the SD of a normal distribution with the same median absolute value."""
    middle = len(values) // 2
    return max(MAD_TO_SD * float(np.partition(np.abs(values), middle)[middle]), 1e-12)


def sample_genes(mask: Bools, max_count: int) -> Ints:
    """Return the indices of at most `max_count` evenly spaced genes among those in `mask`."""
    return sample_evenly(np.flatnonzero(mask), max_count)
