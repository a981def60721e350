"""The distribution of an unchanged gene's estimate: a scaled Student's t."""

import math
from dataclasses import dataclass

import numpy as np

from gibbscal._utils.typing import Floats
from gibbscal.noise.contrast_noise import ContrastNoise
from gibbscal.noise.inflation import InflationLikelihood
from gibbscal.noise.regression import compute_robust_scale
from gibbscal.noise.variance_trend import fit_variance_trend

_NEGLIGIBLE_CROSSTALK = 0.02  # of the median variance
_CLEAR_CHANGE = 3  # standard errors
_UNKNOWN_ANISOTROPY = 0.7  # typical of real arrays, where one direction cannot show it
_MISMATCH_RATE = 0.65
_TYPICAL_PRIOR_DF = 5  # of real arrays
_DF_SHARE = 0.1  # of each residual beyond two, if genes differ in the direction of their noise
_MAX_RESHAPED_INFLATION = 0.9
_SLOPE_PRIOR_SD = 5  # of the log variance of the estimates, on that of the residuals
_FAINT_SHARE = 0.35
_HALVING_DF = 5  # residual degrees of freedom beyond the first, at which log lambda is halved


@dataclass(frozen=True, eq=False)
class NullModel:
    """Along each axis, an unchanged gene's estimate has the squared scale `inflation * variances`.

    Attributes
    ----------
    axes : ndarray
        Shaped (k, k): combinations of the contrast's rows, uncorrelated in a complete gene.
    variances : ndarray
        Shaped (axis, gene).
    correlations : ndarray
        Those between the axes, for each of `ContrastNoise.covariances`.
    df : ndarray
        The degrees of freedom of each gene's t distribution.
    inflation : float
        The estimate of lambda.
    """

    axes: Floats
    variances: Floats
    correlations: Floats
    df: Floats
    inflation: float


def fit_null_model(noise: ContrastNoise, is_expression: bool) -> NullModel:
    """Scale the residuals' noise to the estimates of the unchanged genes, and widen its tails.

    Parameters
    ----------
    noise : ContrastNoise
        The estimates, with the variances that their residuals imply.
    is_expression : bool
        Whether the study has one channel. Its replicates are then prepared separately, so the more
        there are, the fewer artefacts their residuals miss. Two channels often share extracts.
    """
    mask, count = noise.fit_mask, noise.direction_count
    axes = _find_noise_axes(noise)
    correlations = axes @ noise.covariances @ axes.T
    sd = np.sqrt(np.diagonal(correlations, axis1=1, axis2=2))
    correlations /= sd[:, :, None]
    correlations /= sd[:, None]
    variances = sd.T[:, noise.covariance_indices] ** 2 * noise.variance

    # Equal variances in many residual directions suggest the same in the contrast's direction.
    is_unknown = math.isnan(noise.anisotropy)
    anisotropy = _UNKNOWN_ANISOTROPY if is_unknown else noise.anisotropy
    prior_sd = math.sqrt(0.5 / count**3 + (not is_unknown) * anisotropy**2 / (2 * count) + 0.003)
    df = _limit_df(noise, anisotropy)[mask]
    log_inflations = np.empty(len(axes))
    for index, (estimate, variance) in enumerate(
        zip(axes @ noise.estimate, variances, strict=True)
    ):
        fitted = estimate[mask]
        variance += _estimate_crosstalk(fitted, variance[mask], df)
        log_inflation = InflationLikelihood(fitted, variance[mask], df, prior_sd, count).fit_null()
        if (share := 1 - (math.exp(log_inflation) / _MAX_RESHAPED_INFLATION) ** 2) > 0:
            variance *= np.exp(share * _fit_missing_trend(noise, estimate, variance))
            log_inflation = InflationLikelihood(
                fitted, variance[mask], df, prior_sd, count
            ).fit_null()
        elif log_inflation > 0:
            faint = _fit_faint_peak(noise.intensity[mask], fitted, variance[mask], df)
            log_inflation = (log_inflation + min(max(faint, 0), log_inflation)) / 2
            log_inflation /= 1 + is_expression * ((count - 1) / _HALVING_DF) ** 2
        log_inflations[index] = log_inflation
    mean = float(log_inflations.mean())
    variances *= np.exp(log_inflations - mean)[:, None]
    df = _limit_df(noise, anisotropy + max(-mean, 0))
    return NullModel(axes, variances, correlations, df, math.exp(mean))


def _find_noise_axes(noise: ContrastNoise) -> Floats:
    """Return the (k, k) combinations of a contrast's rows whose errors are uncorrelated."""
    complete, mask = noise.covariances[0], noise.fit_mask
    standardise = np.linalg.inv(np.linalg.cholesky(complete))
    scores = standardise @ noise.estimate[:, mask] / np.sqrt(noise.variance[mask])
    sizes = np.mean(scores**2, axis=0) / compute_robust_scale(scores.ravel()) ** 2
    weighted = scores / (1 + (sizes / 4) ** 2)
    return np.linalg.eigh(weighted @ scores.T)[1].T @ standardise * math.sqrt(complete[0, 0])


def _fit_missing_trend(noise: ContrastNoise, estimate: Floats, variance: Floats) -> Floats:
    """Return the centred log of the factor by which each `variance` misdescribes `estimate`.

    Residuals that are much noisier than the estimates hold noise that the contrast has lost, such
    as that of a failed array. It flattens their trend, which the estimates themselves then show.
    """
    mask, log_trend, log_variance = noise.fit_mask, noise.trend.log_scale, np.log(variance)
    slopes = _SLOPE_PRIOR_SD * np.array([log_trend, log_variance - log_trend])
    basis = np.vstack([noise.intensity_basis, slopes])
    factor = fit_variance_trend(estimate**2 / variance, np.ones(len(mask)), basis, mask).log_scale
    factor -= factor[mask].mean()
    # Real changes would flatten the trend further, so it may only become steeper.
    log_variance -= log_variance[mask].mean()
    slope = np.mean((factor * log_variance)[mask]) / (log_variance[mask].var() + 1e-12)
    return factor - min(float(slope), 0) * log_variance


def _fit_faint_peak(intensity: Floats, estimate: Floats, variance: Floats, df: Floats) -> float:
    """Return log lambda among the faintest genes.

    Real changes can scale with a gene's noise, which no slab detects, but they spare the genes that
    are not expressed. Some artefacts do too, so only half of the excess over them is discounted.
    """
    is_faint = intensity <= np.quantile(intensity, _FAINT_SHARE)
    return InflationLikelihood(estimate[is_faint], variance[is_faint], df[is_faint]).fit_peak()


def _estimate_crosstalk(estimate: Floats, variance: Floats, df: Floats) -> float:
    """Return the variance that a one-sided response adds to the unchanged genes.

    Such a response alters a sample's composition, and reaches other genes through interference
    and normalisation. That repeats on every replicate, so residuals do not show it. It is inferred
    only as far as the central peak of the estimates is wider than the residuals predict, and its
    SD is at most the mean change of all genes.
    """
    is_clear = estimate**2 > _CLEAR_CHANGE**2 * variance
    limit, typical = np.mean(estimate * is_clear) ** 2, np.median(variance)
    if limit < _NEGLIGIBLE_CROSSTALK * typical:
        return 0.0
    excess = math.expm1(InflationLikelihood(estimate, variance, df).fit_peak())
    return float(np.clip(excess * typical, 0, limit))


def _limit_df(noise: ContrastNoise, mismatch: float) -> Floats:
    """Return degrees of freedom that allow for the residuals misdescribing the contrast's noise.

    The more the variances of the directions differ, the less a gene's residual variance says about
    its contrast, and the nearer the degrees of freedom move to those typical of real arrays.
    """
    share = -math.expm1(-_MISMATCH_RATE * mismatch)
    fitted = 1 / (noise.trend.prior_df + noise.df)
    typical = 1 / (_TYPICAL_PRIOR_DF + np.minimum(noise.df, 2 + _DF_SHARE * (noise.df - 2)))
    return 1 / (fitted + share * np.maximum(typical - fitted, 0))
