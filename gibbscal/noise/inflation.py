"""Estimate lambda: the variance of unchanged genes' estimates, over that of the residuals.

The estimates are a mixture of unchanged genes, whose spread follows their own variance, and slabs
of changes, whose spread does not. Wide slabs alone give the spread of the central peak, which a
widespread response inflates. Narrow slabs can take that response back out, but they also imitate
unchanged genes, so they are trusted only to move lambda down as far as 1.
"""

import math

import numpy as np

from gibbscal._utils.typing import Floats
from gibbscal.noise.regression import compute_robust_scale

_SLAB_RATIO = 3.0  # between the variances of adjacent slabs
_WIDE_SLAB, _NARROW_SLAB = 6.0, 0.6  # the narrowest variances, over the median gene's
_NULL_COUNT = 0.012  # the prior's unchanged genes for each gene
_MAX_INDEPENDENT_GENES = 1000  # beyond which the model's error outweighs the sampling error
_PEAK_MEANS = 1.1 * 1.35 ** np.arange(6)  # in SDs of the narrowest wide slab
# A batch that is confounded with the contrast can give any lambda, so the prior's penalty is
# bounded. Each residual direction is a further chance to have seen such noise.
_PENALTY_PER_DIRECTION = 3
_MIN_NARROWING_SCORE = 2  # posterior SDs
_EM_STEPS = 60
_GRID = np.linspace(0, 1, 9)


class InflationLikelihood:
    """The likelihood of lambda, from genes binned by variance, |t| and degrees of freedom.

    Parameters
    ----------
    estimate : ndarray
        Each gene's log2 ratio.
    variance, df : ndarray
        The moderated variance of `estimate` if lambda were 1, and its degrees of freedom.
    prior_sd : float
        The SD of the normal prior of log lambda, whose mean is 0. The default is vague.
    direction_count : int
        The residual degrees of freedom. The fewer they are, the less narrow slabs are trusted.
    """

    def __init__(
        self,
        estimate: Floats,
        variance: Floats,
        df: Floats,
        prior_sd: float = 1,
        direction_count: int = 1,
    ) -> None:
        t = estimate / np.sqrt(variance)
        self._direction_count = direction_count
        self._log_bulk, self._prior_sd = 2 * math.log(compute_robust_scale(t)), prior_sd
        unit = math.exp(self._log_bulk / 2) / 2
        score = np.arcsinh(np.abs(t) / unit)
        coordinates = np.array([np.log(variance / np.median(variance)), score, np.log(df)])
        bins = np.rint(coordinates / [[0.5], [0.2], [0.5]]).astype(np.int64)
        keys = (bins[0] << 32) + (bins[1] << 16) + bins[2]
        _, cells, counts = np.unique(keys, return_inverse=True, return_counts=True)
        log_variance, score, log_df = (np.bincount(cells, row) / counts for row in coordinates)
        self._gene_count, self._shares = len(df), counts / len(df)
        self._squares = (np.sinh(score) * unit) ** 2 * np.exp(log_variance)
        df = np.exp(log_df)
        offsets = np.linspace(-2.2, 6, 13)[:, None] * np.minimum(1, 2.2 * np.sqrt(2 / df))
        node_weights = np.exp(-df / 2 * (offsets + np.expm1(-offsets)))
        self._node_weights = (node_weights / node_weights.sum(axis=0)).astype(np.float32)
        self._nodes = np.exp(log_variance + offsets)

    def fit_null(self) -> float:
        """Return log lambda: that of `fit_peak`, less what narrow slabs explain."""
        if (peak := self.fit_peak()) <= 0.02:
            return peak
        narrowest = max(self._direction_count**-0.5, _NARROW_SLAB)
        null_count = _NULL_COUNT / self._direction_count
        grid, log_posterior = self._compute_profile(0, peak, narrowest, null_count, 0)
        return float(grid[log_posterior.argmax()])

    def fit_peak(self) -> float:
        """Return log lambda under wide slabs: its posterior mean, shrunk towards 0 if negative."""
        bulk = self._log_bulk
        lower = float(np.clip(0, bulk - 3.5, bulk - 2))
        upper = bulk + max(0.3, 10 / math.sqrt(self._gene_count))
        narrowest = _WIDE_SLAB * math.exp(bulk)
        grid, log_posterior = self._compute_profile(lower, upper, narrowest, _NULL_COUNT, 1)
        weights = np.exp(log_posterior - log_posterior.max())
        mean = float(np.average(grid, weights=weights))
        variance = float(np.average((grid - mean) ** 2, weights=weights))
        # Narrowing the null adds false calls if it is wrong, so it needs clear evidence.
        return mean if mean >= 0 else min(mean - _MIN_NARROWING_SCORE**2 * variance / mean, 0)

    def _compute_profile(
        self, lower: float, upper: float, narrowest: float, null_count: float, normal_count: int
    ) -> tuple[Floats, Floats]:
        """Return a grid of log lambda and its log posterior, maximised over the weights.

        `narrowest` is the first slab's variance over the median gene's, and `null_count` the
        prior's number of unchanged genes for each real one. All but `normal_count` slabs are
        differences of two normal densities that vanish at 0. A normal slab that is fitted to
        large changes would also claim part of the central peak. Pairs of narrow peaks are added,
        for changes that all have one size.
        """
        grid = lower + (upper - lower) * _GRID
        slab_count = math.ceil(math.log(self._squares.max() / narrowest + _SLAB_RATIO, _SLAB_RATIO))
        slabs = np.append(0, _SLAB_RATIO ** np.arange(min(slab_count, 30) + 1))
        noise = (np.exp(grid)[:, None, None, None] * self._nodes / narrowest).astype(np.float32)
        sizes = np.sqrt(self._squares / narrowest)

        def integrate_noise(means: Floats, variances: Floats) -> Floats:
            """Return each cell's density under slabs at +-`means`, shaped (lambda, slab, cell)."""
            precisions = 1 / (noise + variances[:, None, None].astype(np.float32))
            distances = (-((sizes - means[:, None, None]) ** 2) / 2).astype(np.float32)
            densities = np.exp(np.maximum(precisions * distances, -60)) * np.sqrt(precisions)
            return np.einsum("lsnc,nc->lsc", densities, self._node_weights).astype(np.float64)

        normal = integrate_noise(0 * slabs, slabs)
        means = _PEAK_MEANS * math.sqrt(_WIDE_SLAB * math.exp(self._log_bulk) / narrowest)
        peaks = sum(integrate_noise(sign * means, (0.15 * means) ** 2) for sign in (1, -1)) / 2
        root = math.sqrt(_SLAB_RATIO)
        hollow = np.maximum(root * normal[:, 2:] - normal[:, 1:-1], 0) / (root - 1)
        likelihood = np.concatenate([normal[:, : 1 + normal_count], hollow, peaks], axis=1) + 1e-100

        weights = np.full((len(grid), 1, likelihood.shape[1]), 0.3 / likelihood.shape[1])
        weights[..., 0] = 0.7
        for step in range(_EM_STEPS):
            ratios = (self._shares / (weights @ likelihood)) @ likelihood.mT
            ratios[..., 0] += null_count / weights[..., 0]
            # An exponent above 1 over-relaxes EM, which is slow when slabs overlap.
            weights = np.maximum(
                weights * ratios ** (1.8 if 2 < step < _EM_STEPS - 2 else 1), 1e-12
            )
            weights /= weights.sum(axis=2, keepdims=True)
        profile = np.log(weights @ likelihood)[:, 0] @ self._shares
        profile += null_count * np.log(weights[:, 0, 0])
        fine = np.linspace(0, 1, 200)
        profile = np.polyval(np.polyfit(_GRID - 0.5, profile, 6), fine - 0.5)
        fine = lower + (upper - lower) * fine
        max_penalty = _PENALTY_PER_DIRECTION * max(self._direction_count, 2)
        penalty = np.minimum((fine / self._prior_sd) ** 2 / 2, max_penalty)
        return fine, min(self._gene_count, _MAX_INDEPENDENT_GENES) * profile - penalty
