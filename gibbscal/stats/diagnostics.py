"""Convergence diagnostics and quantiles of draws, and the convergence rule.

R-hat and the effective sample sizes (ESS) follow Vehtari et al. (2021). The tail ESS is the smaller
of the ESS of the 5% and 95% quantiles, whatever the credible interval.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gibbscal._core import kernels
from gibbscal._utils.typing import Floats
from gibbscal.exceptions import InputError

STRICT_RHAT = 1.01  # at most 1% of the genes may exceed this
MAX_RHAT = 1.05  # no parameter may exceed this
_MAX_FRACTION_ABOVE_STRICT = 0.01
# Adjacent mixture weights mix slowly, even where many genes determine them precisely. The R-hat of
# a weight is ignored if its Monte Carlo error, which includes the chains' disagreement, is smaller.
_NEGLIGIBLE_WEIGHT_ERROR = 0.005

Columns = dict[str, Floats]


@lru_cache(maxsize=4)
def compute_normal_scores(size: int) -> NDArray[np.float32]:
    """Return Blom's normal score for each rank from 1 to `size`, in steps of 0.5."""
    from statistics import NormalDist

    quantiles = (np.arange(size) / 2 + 5 / 8) / (size + 1 / 4)
    lower = np.fromiter(map(NormalDist().inv_cdf, quantiles.data), np.float32, size)
    return np.concatenate([lower, -lower[-2::-1]])


def describe_draws(draws: Floats, interval: float = 0.95, threshold: float = 0.0) -> Columns:
    """Compute the quantiles and diagnostics of each column.

    Parameters
    ----------
    draws : ndarray of shape (chain, draw, column)
        Finite values, with at least four draws per chain.
    interval : float
        The probability of the central interval.
    threshold : float
        `p_small` is the fraction of draws whose absolute value is at most this.
    """
    origin: Floats | float = 0.0
    if draws.dtype != np.float32:
        origin = draws[0, 0]  # centring preserves precision in float32
        draws = (draws - origin).astype(np.float32)
    scores = compute_normal_scores(draws.shape[0] * draws.shape[1])
    statistics = kernels.describe_columns(
        np.ascontiguousarray(draws), scores, (1 - interval) / 2, threshold
    )
    columns = dict(zip(kernels.STATISTICS, statistics.T, strict=True))
    return columns | {name: columns[name] + origin for name in ("lower", "upper")}


def compute_gelman_rubin(means: Floats, variances: Floats, draws: float) -> Floats:
    """Return the classic factor from (chain, column) moments, or NaN for a single chain."""
    if len(means) < 2:
        return np.full(means.shape[1:], np.nan)
    within = variances.mean(axis=0)
    pooled = within * (draws - 1) / draws + means.var(axis=0, ddof=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        factors: Floats = np.sqrt(pooled / within)
    return np.where(pooled > 0, factors, 1.0)


def pool_moments(means: Floats, variances: Floats, draws: int) -> Columns:
    """Return the mean, SD and Gelman-Rubin factor, from the moments of chains of `draws` draws."""
    squares = (draws - 1) * variances.sum(axis=0) + draws * len(means) * means.var(axis=0)
    return {
        "mean": means.mean(axis=0),
        "sd": np.sqrt(squares / (draws * len(means) - 1)),
        "gelman_rubin": compute_gelman_rubin(means, variances, draws),
    }


def compute_moments(draws: Floats) -> Columns:
    """Return the mean, SD and Gelman-Rubin factor of `draws`, shaped (chain, draw, column)."""
    means = draws.mean(axis=1, dtype=np.float64)
    return pool_moments(means, draws.var(axis=1, ddof=1, dtype=np.float64), draws.shape[1])


def add_monte_carlo_error(moments: Columns, diagnostics: Columns) -> Columns:
    """Merge `moments` and `diagnostics`, and add `mcse`, the Monte Carlo error of the mean."""
    return moments | diagnostics | {"mcse": moments["sd"] / np.sqrt(diagnostics["ess_mean"])}


def diagnose(draws: ArrayLike, interval: float = 0.95) -> Columns:
    """Compute the posterior summary and convergence diagnostics of any draws.

    Parameters
    ----------
    draws : array_like of shape (chain, draw, ...)
        Finite values, with at least four draws per chain.
    interval : float
        The probability of the central interval.

    Returns
    -------
    dict of str to ndarray
        `mean`, `sd`, `lower`, `upper`, `mcse`, `gelman_rubin`, `rhat`, `ess_bulk`, `ess_mean` and
        `ess_tail`. The last is the smaller ESS of the 5% and 95% quantiles, which in ArviZ is
        ``ess(draws, method="tail", prob=(0.05, 0.95))``.
    """
    values = np.asarray(draws)
    if values.ndim < 2 or values.shape[1] < 4 or not values.size or not np.isfinite(values).all():
        raise InputError("Diagnostics need finite draws shaped (chain, draw, ...), four a chain.")
    flat = values.reshape(*values.shape[:2], -1)
    columns = add_monte_carlo_error(compute_moments(flat), describe_draws(flat, interval))
    return {
        name: statistics.reshape(values.shape[2:])
        for name, statistics in columns.items()
        if name != "p_small"
    }


def diagnose_parameters(
    draws: Mapping[str, Floats], interval: float = 0.95
) -> dict[str, dict[str, float]]:
    """Apply `diagnose` to each scalar in `draws`. A vector's elements are named "name[i]"."""
    rows = {}
    for name, values in draws.items():
        columns = diagnose(values, interval)
        for index in np.ndindex(values.shape[2:]):
            label = f"{name}{list(index)}" if index else name
            rows[label] = {key: float(column[index]) for key, column in columns.items()}
    return rows


@dataclass(frozen=True)
class Convergence:
    """The result of the convergence check. `problems` is empty if the run converged."""

    problems: tuple[str, ...]
    worst_rhat: float  # of the genes
    min_ess_bulk: float
    min_ess_tail: float

    @property
    def converged(self) -> bool:
        """Whether every R-hat is within its limit."""
        return not self.problems


def check_convergence(
    genes: Columns, shared: Mapping[str, Mapping[str, float]], tolerance: float = 1.0
) -> Convergence:
    """Apply the convergence rule to a run.

    Parameters
    ----------
    genes : mapping of str to ndarray
        `rhat`, `ess_bulk` and `ess_tail` of each gene.
    shared : mapping
        The output of `diagnose_parameters` for the shared parameters.
    tolerance : float
        Multiplies each limit's excess over 1.
    """
    rhat = genes["rhat"]
    strict_limit, limit = (1 + tolerance * (value - 1) for value in (STRICT_RHAT, MAX_RHAT))
    problems = []
    if (count := np.sum(~(rhat <= strict_limit))) > _MAX_FRACTION_ABOVE_STRICT * len(rhat):
        problems.append(f"{count:,} of {len(rhat):,} genes have an R-hat above {strict_limit:.3g}")
    if not rhat.max() <= limit:
        problems.append(f"the worst gene has an R-hat of {rhat.max():.3f}")
    problems += find_shared_problems(shared, limit)
    min_ess = (float(genes[name].min()) for name in ("ess_bulk", "ess_tail"))
    return Convergence(tuple(problems), float(rhat.max()), *min_ess)


def find_shared_problems(
    shared: Mapping[str, Mapping[str, float]], limit: float = MAX_RHAT
) -> list[str]:
    """Return a message for each parameter in `shared` whose R-hat exceeds `limit`."""
    return [
        f"{name} has an R-hat of {row['rhat']:.3f}"
        for name, row in shared.items()
        if not row["rhat"] <= limit
        and not (name.startswith("weights[") and row["mcse"] < _NEGLIGIBLE_WEIGHT_ERROR)
    ]
