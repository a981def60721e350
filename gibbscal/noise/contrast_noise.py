"""Reduce a contrast to each gene's estimate and residual sum of squares."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gibbscal._utils.typing import Bools, Floats, Ints
from gibbscal.noise.noise_regression import regress_on_residuals
from gibbscal.noise.regression import compute_robust_scale
from gibbscal.noise.residual_directions import compute_relevance
from gibbscal.noise.study_noise import StudyNoise
from gibbscal.noise.variance_trend import VarianceTrend, fit_variance_trend


@dataclass(frozen=True, eq=False)
class ContrastNoise:
    """Per gene, estimate ~ N(contrast, lambda s2 unscaled covariance) and rss ~ s2 chi2(df).

    Attributes
    ----------
    estimate : ndarray
        Shaped (k, gene), with NaN where the gene's values do not determine it.
    covariances : ndarray
        Unscaled, and shaped (1 + incomplete gene, k, k). All complete genes share the first.
    covariance_indices : ndarray
        Each gene's index in `covariances`.
    rss, df : ndarray
        Per gene. `df` is fractional where residual directions have unequal weights.
    trend : VarianceTrend
        The prior of s2.
    intensity, intensity_basis : ndarray
        Each gene's mean log2 intensity, and its splines shaped (column, gene).
    fit_mask : ndarray of bool
        The genes that have an estimate and inform shared parameters.
    anisotropy : float
        The SD of the log variances of the residual directions, or NaN if there is only one.
    direction_count : int
        The residual degrees of freedom of a complete gene.
    """

    estimate: Floats
    covariances: Floats
    covariance_indices: Ints
    rss: Floats
    df: Floats
    trend: VarianceTrend
    intensity: Floats
    intensity_basis: Floats
    fit_mask: Bools
    anisotropy: float
    direction_count: int

    @cached_property
    def variance(self) -> Floats:
        """Each gene's moderated s2."""
        return self.trend.compute_posterior_variance(self.rss, self.df)

    def select_genes(self, mask: Bools) -> ContrastNoise:
        """Return the statistics of the genes in `mask`."""
        if mask.all():
            return self
        per_gene = (
            *("estimate", "covariance_indices", "rss", "df"),
            *("intensity", "intensity_basis", "fit_mask"),
        )
        return replace(
            self,
            trend=replace(self.trend, log_scale=self.trend.log_scale[mask]),
            **{name: getattr(self, name)[..., mask] for name in per_gene},
        )


def fit_contrast_noise(noise: StudyNoise, contrast: Floats, raw: Floats) -> ContrastNoise:
    """Estimate a contrast and its noise for each gene.

    Parameters
    ----------
    noise : StudyNoise
        The shared part of the noise model.
    contrast : ndarray
        Shaped (k, coefficient).
    raw : ndarray
        The output of `noise.estimate_contrast(contrast)`.
    """
    covariance = noise.covariance
    fit_mask = noise.fit_mask & ~np.isnan(raw).any(axis=0)
    weighted, unweighted = (
        contrast @ np.linalg.pinv(covariance.matrix / sd)
        for sd in (np.sqrt(covariance.variances)[:, None], 1)
    )
    complete_covariance = weighted @ weighted.T
    regression = regress_on_residuals(noise, raw, complete_covariance, fit_mask)
    directions, squares = regression.directions, regression.residuals**2
    is_incomplete = np.isnan(noise.row_values).any(axis=0)
    extra, information = _account_for_missing_values(
        noise, contrast, regression.filters, is_incomplete
    )

    basis = np.vstack([noise.intensity_basis, noise.covariate_basis])
    relevance, own = np.zeros(len(squares)), slice(0, directions.self_self_count)
    errors = regression.estimate[:, fit_mask] / np.sqrt(noise.variance[fit_mask])
    errors /= np.linalg.norm(unweighted, axis=1, keepdims=True)
    used = slice(None)
    if directions.is_self_self_quieter(compute_robust_scale(errors.ravel()) ** 2):
        # They miss most of the contrast's noise, so they only inform the trend, as a covariate.
        used, rss, df = slice(own.stop, None), squares[own].sum(0), information[own].sum(0).round(1)
        variance = fit_variance_trend(rss, df, basis, fit_mask).compute_posterior_variance(rss, df)
        basis = np.vstack([basis, np.log(variance)])
    sample = used, noise.learning_genes
    relevance[used] = compute_relevance(regression.residuals[sample], information[sample])

    # The weighted sum of squares is taken as a scaled chi-square (Satterthwaite 1946).
    remainder_df = np.maximum(noise.df - information.sum(axis=0), 0) * bool(covariance.remainder_df)
    mean = relevance @ information + remainder_df
    multiple = mean / np.maximum(relevance**2 @ information + remainder_df, 1e-9)
    df = np.minimum(mean * multiple, noise.df).round(1) * (mean > 0.1)
    precisions = np.sum(directions.whitening**2, axis=1)
    scale = (relevance.sum() + covariance.remainder_df) / (
        relevance @ precisions + covariance.remainder_df / covariance.base_variance
    )
    rss = scale * (relevance @ squares + noise.remainder_rss) * df / np.maximum(mean, 1e-9)
    return ContrastNoise(
        estimate=regression.estimate,
        covariances=complete_covariance + extra / scale,
        covariance_indices=np.cumsum(is_incomplete) * is_incomplete,
        rss=rss,
        df=df,
        trend=fit_variance_trend(rss, df, basis, fit_mask),
        intensity=noise.intensity,
        intensity_basis=noise.intensity_basis,
        fit_mask=fit_mask,
        anisotropy=directions.compute_anisotropy(covariance),
        direction_count=len(squares) + covariance.remainder_df,
    )


def _account_for_missing_values(
    noise: StudyNoise, contrast: Floats, filters: Floats, is_incomplete: Bools
) -> tuple[Floats, Floats]:
    """Return what missing values add to the contrast's covariance, and leave of each direction."""
    k, covariance = len(contrast), noise.covariance
    rows = np.hstack([filters[:, :k] @ contrast, filters[:, k:]])
    incomplete = noise.row_values[:, is_incomplete]
    extra = covariance.compute_excess_covariance(incomplete, rows[:k])
    rows[k:, : contrast.shape[1]] = 0
    values = np.pad(incomplete, ((0, 0), (1, 0)))  # a complete gene first
    variances = covariance.fit_genes(values, rows[k:]).unscaled_variance
    totals = np.sum(filters[k:, k:] @ covariance.score_covariance * filters[k:, k:], axis=1)
    information = np.ones((len(totals), len(is_incomplete)))
    lost = (variances[:, 1:] - variances[:, :1]) / totals[:, None]
    information[:, is_incomplete] = np.clip(1 - lost, 0, 1)
    return np.nan_to_num(extra, copy=False), information
