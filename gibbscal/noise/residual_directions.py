"""Choose uncorrelated residual directions, and weigh each as evidence of a gene's variance."""

import math
from dataclasses import dataclass

import numpy as np

from gibbscal._utils.typing import Floats
from gibbscal.noise.array_covariance import ArrayCovariance, shrink_covariance

_EXCESS_NOISE = 1.5  # times the self-self variance
_FULL_RELEVANCE = 2 / 3  # of the largest excess dispersion
_NORMAL_DISPERSION = math.log(math.pi / 2) / 2
_DISPERSION_ERROR = 0.8  # three standard errors, times the square root of the gene count


@dataclass(frozen=True, eq=False)
class ResidualDirections:
    """Combinations of the scores that are uncorrelated across genes.

    Attributes
    ----------
    whitening : ndarray
        Shaped (direction, score), scaled to unit variance. Self-self differences come first.
    levels : ndarray
        Each direction's variance if it is scaled as a single array is.
    self_self_count : int
        How many of the directions are differences between self-self arrays.
    """

    whitening: Floats
    levels: Floats
    self_self_count: int

    @classmethod
    def from_scores(
        cls, scores: Floats, covariance: ArrayCovariance, unobserved: Floats
    ) -> ResidualDirections:
        """Find the principal axes of (score, gene) `scores`, divided by their gene's SD.

        `unobserved` is the part of their covariance that missing values hide.
        """
        count, gene_count = covariance.self_self_count, scores.shape[1]
        moments = shrink_covariance(scores @ scores.T / gene_count + unobserved, gene_count)
        # Triangular factors keep the self-self differences free of the other arrays.
        whitening = np.linalg.inv(np.linalg.cholesky(moments))
        gram = whitening @ covariance.score_gram @ whitening.T
        levels = np.empty(len(moments))
        for part in (slice(0, count), slice(count, None)):
            precisions, axes = np.linalg.eigh(gram[part, part])
            rows: Floats = whitening[part]
            rows[:] = axes.T @ rows
            levels[part] = 1 / precisions
        return cls(whitening, levels, count)

    def is_self_self_quieter(self, contrast_level: float) -> bool:
        """Return whether the contrast and the other residuals both outweigh self-self noise."""
        own, others = np.split(self.levels, [self.self_self_count])
        level = min(contrast_level, float(others.mean()))
        return bool(len(own) and level > _EXCESS_NOISE * own.mean())

    def compute_anisotropy(self, covariance: ArrayCovariance) -> float:
        """Return the SD of the directions' log variances, or NaN if there is only one."""
        levels = np.append(self.levels, [covariance.base_variance] * covariance.remainder_df)
        return float(np.log(levels).std(ddof=1)) if len(levels) > 1 else math.nan


def compute_relevance(residuals: Floats, information: Floats) -> Floats:
    """Return a weight from 0 to 1 for each row of (direction, gene) whitened residuals.

    Genes differ in variance, which makes residuals heavier-tailed than a normal distribution.
    A direction with much lighter tails than another mostly holds noise that is the same for all
    genes, such as that of a failed array, and says little about any one of them. `information` is
    the share of each residual's variance that missing values leave.
    """
    is_observed = information > 0.5
    counts = np.maximum(is_observed.sum(axis=1), 1)
    sizes = np.abs(residuals) * is_observed / np.sqrt(np.maximum(information, 0.5)) + 1e-12
    sizes = np.minimum(sizes, 8 * (sizes.sum(axis=1) / counts)[:, None])
    dispersion = np.log(np.sum(sizes**2, axis=1) * counts) / 2 - np.log(sizes.sum(axis=1))
    error = _DISPERSION_ERROR / np.sqrt(counts)
    excess = np.maximum(dispersion - _NORMAL_DISPERSION, 0)
    # A direction that few genes show must not make the others seem irrelevant.
    largest = max(float(np.max(excess - error)), 0) + 2 * error.min()
    return np.minimum((excess + error) / (_FULL_RELEVANCE * largest), 1) ** 2
