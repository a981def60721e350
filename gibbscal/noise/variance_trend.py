"""Moderate gene variances towards a trend, by maximum likelihood.

The model is rss ~ s2 chi2(df) with 1 / s2 ~ chi2(prior_df) / (prior_df exp(trend)), so that
rss / (df exp(trend)) has an F distribution (Smyth 2004, Stat. Appl. Genet. Mol. Biol. 3:3).
"""

import math
from dataclasses import dataclass

import numpy as np

from gibbscal._utils.typing import Bools, Floats
from gibbscal.noise.regression import sample_genes

_PRIOR_DF_GRID = np.geomspace(1, 200, 20)
_MAX_GENES = 8192
_MAX_GENES_FOR_PRIOR_DF = 4096
_ROUND_COUNT = 3
_COEFFICIENT_PRECISION = 1.0  # of a normal prior around the constant trend, for small studies
_log_gamma = np.vectorize(math.lgamma)


@dataclass(frozen=True, eq=False)
class VarianceTrend:
    """An inverse gamma prior for each gene's variance.

    Attributes
    ----------
    log_scale : ndarray
        The trend: per gene, the log of the prior's scale.
    prior_df : float
        The degrees of freedom that the prior is worth.
    """

    log_scale: Floats
    prior_df: float

    def compute_posterior_variance(self, rss: Floats, df: Floats) -> Floats:
        """Return each gene's moderated variance, which has `prior_df + df` degrees of freedom."""
        return (self.prior_df * np.exp(self.log_scale) + rss) / (self.prior_df + df)


def fit_variance_trend(rss: Floats, df: Floats, basis: Floats, fit_mask: Bools) -> VarianceTrend:
    """Fit the trend and the prior degrees of freedom.

    Parameters
    ----------
    rss, df : ndarray
        Per gene. A gene with `rss` 0 is not used.
    basis : ndarray
        The trend's covariates, shaped (column, gene).
    fit_mask : ndarray of bool
        The genes that may inform the prior.
    """
    genes = sample_genes(fit_mask & (rss > 0) & (df > 0), _MAX_GENES)
    df, variance = df[genes], rss[genes] / df[genes]
    centre = basis[:, genes].mean(axis=1, keepdims=True)
    columns = np.vstack([np.ones(len(genes)), basis[:, genes] - centre])
    penalty = np.diag([0] + [_COEFFICIENT_PRECISION] * len(basis))
    gram = (columns * np.sqrt(df / (df + 4))) @ (columns * np.sqrt(df / (df + 4))).T
    coefficients, prior_df = np.zeros(len(columns)), 4.0
    coefficients[0] = np.log(np.median(variance))
    for step in range(3 * _ROUND_COUNT):
        ratio = variance * np.exp(-coefficients @ columns)
        if step % 3 == 2:
            prior_df, shift = _profile_prior_df(ratio, df, prior_df)
            coefficients[0] += shift
            ratio *= math.exp(-shift)
        score = (df + prior_df) / 2 * df * ratio / (prior_df + df * ratio) - df / 2
        information = np.mean(df * prior_df / (2 * (df + prior_df + 2))) * len(df) / gram[0, 0]
        gradient = columns @ score - penalty @ coefficients
        change = np.linalg.solve(information * gram + penalty, gradient)
        coefficients += change / max(1, np.abs(change @ columns).max() / 2)
    log_scale = coefficients[0] + coefficients[1:] @ (basis - centre)
    return VarianceTrend(log_scale, prior_df)


def _profile_prior_df(ratio: Floats, df: Floats, current: float) -> tuple[float, float]:
    """Return the posterior mean of prior_df on the log scale, and the trend's matching shift."""
    step = len(df) // _MAX_GENES_FOR_PRIOR_DF + 1
    ratio, df, grid = ratio[::step], df[::step], _PRIOR_DF_GRID[:, None]
    # The shift holds the median of the F distribution, which the data determine best.
    shifts = (1 / current - 1 / grid) * 2 / 3
    levels, counts = np.unique(df.round(1), return_counts=True)
    log_likelihood = (_log_gamma((levels + grid) / 2) - _log_gamma(grid / 2)) @ counts
    log_likelihood -= (np.log(grid) + shifts)[:, 0] * (levels @ counts) / 2
    log_likelihood -= ((df + grid) * np.log1p(df * ratio * (np.exp(-shifts) / grid))).sum(1) / 2
    # A parabola through the three highest points resolves a peak narrower than the grid.
    log_grid = np.log(_PRIOR_DF_GRID)
    fine = np.linspace(log_grid[0], log_grid[-1], 400)
    peak = np.clip(log_likelihood.argmax(), 1, len(log_grid) - 2) + np.arange(-1, 2)
    parabola = np.polyval(np.polyfit(log_grid[peak], log_likelihood[peak], 2), fine)
    is_near = (fine >= log_grid[peak[0]]) & (fine <= log_grid[peak[-1]])
    profile = np.where(is_near, parabola, np.interp(fine, log_grid, log_likelihood))
    prior_df = math.exp(np.average(fine, weights=np.exp(profile - profile.max())))
    return prior_df, (1 / current - 1 / prior_df) * 2 / 3
