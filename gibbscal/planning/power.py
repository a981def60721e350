"""Estimate the share of changed genes that the mixture model would call."""

from __future__ import annotations  # so that inspect.signature does not need pandas

from bisect import bisect_left
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gibbscal._utils.typing import Floats, Ints
from gibbscal._utils.validation import validate_integer, validate_numbers
from gibbscal.calibration.calibration import Calibration
from gibbscal.exceptions import InputError
from gibbscal.noise.student_t import compute_log_p_values
from gibbscal.planning.noise_profile import NoiseProfile, build_noise_profile
from gibbscal.results.metadata import FitMetadata
from gibbscal.results.result import Result
from gibbscal.stats.decision_rule import DecisionRule
from gibbscal.stats.null_distribution import compute_adaptive_q_values

if TYPE_CHECKING:
    from pandas import DataFrame

DEFAULT_CHANGED_SHARE = 0.05
_MAX_ARRAY_COUNT = 1000
_MAX_GRID_LENGTH = 50
_CHANGED_GENES = 10_000  # over all repeats, for a Monte Carlo error of about 0.01
_MAX_REPEATS, _MAX_SIMULATED_GENES = 200, 200_000
_LOG_VARIANCE_SD = 0.3  # between experiments on one platform, as in real null arrays
_TARGET_POWER = 0.8
_MAX_LOG2_RATIO = 10


@dataclass(frozen=True, eq=False, repr=False)
class PowerEstimate:
    """The outcome of `estimate_power`. With one fold change and one array count, `float` applies.

    Attributes
    ----------
    fold_changes, array_counts : ndarray
        The grid.
    power : ndarray
        The expected share of changed genes that are called, shaped (fold change, array count).
    changed_share, fdr : float
        The assumed share of changed genes, and the false discovery rate of the calls.
    """

    fold_changes: Floats
    array_counts: Ints
    power: Floats
    changed_share: float
    fdr: float

    @property
    def columns(self) -> dict[str, NDArray[Any]]:
        """The columns of power.tsv."""
        grids = np.meshgrid(self.fold_changes, self.array_counts, indexing="ij")
        names = ("fold_change", "arrays", "power")
        return {name: grid.ravel() for name, grid in zip(names, (*grids, self.power), strict=True)}

    def table(self) -> DataFrame:
        """Return a DataFrame with the columns `fold_change`, `arrays` and `power`."""
        from pandas import DataFrame

        return DataFrame(self.columns)

    def __float__(self) -> float:
        return float(self.power.item())

    def __repr__(self) -> str:
        lines = [
            f"The share of changed genes that would be found, if {self.changed_share * 100:g}% of "
            f"genes change and the false discovery rate is {self.fdr * 100:g}%:",
            "Arrays".ljust(12) + "".join(f"{count:6}" for count in self.array_counts),
        ]
        for fold_change, row in zip(self.fold_changes, self.power, strict=True):
            lines.append(f"{fold_change:g}-fold".ljust(12) + "".join(f"{x:6.0%}" for x in row))
        return "\n".join(lines)


class _SimulatedExperiments:
    """Repeats of one planned experiment, with the errors and standard errors of changed genes."""

    def __init__(self, profile: NoiseProfile, array_count: int, changed_share: float) -> None:
        forward, reverse = (array_count + 1) // 2, array_count // 2
        total = array_count + profile.self_self_count
        self.residual_df = max(total - 2, 0) if profile.is_direct or reverse else 0
        if not self.residual_df:
            return
        if profile.is_direct:  # least squares with a dye term
            unscaled_variance = total / (array_count * total - (forward - reverse) ** 2)
        else:
            unscaled_variance = 1 / forward + 1 / reverse
        gene_count = len(profile.df)
        changed_count = max(round(changed_share * gene_count), 1)
        repeat_count = min(
            _MAX_REPEATS,
            _MAX_SIMULATED_GENES // gene_count + 1,
            _CHANGED_GENES // changed_count + 1,
        )
        rng, trend = np.random.default_rng(0), profile.trend
        self.null_p_values = rng.random((repeat_count, gene_count - changed_count))
        genes = rng.integers(gene_count, size=repeat_count * changed_count)
        # Each true variance is drawn from its posterior, and then estimated from new residuals.
        prior_rss = trend.prior_df * np.exp(trend.log_scale[genes])
        variances = prior_rss + profile.rss[genes]
        variances /= rng.chisquare(trend.prior_df + profile.df[genes])
        # With shared noise, experiments differ in their overall noise. The factors are stratified.
        quantiles = np.sqrt(3) * (2 * np.arange(repeat_count) + 1 - repeat_count) / repeat_count
        factors = np.exp(_LOG_VARIANCE_SD * profile.sharing * quantiles).repeat(changed_count)
        scales = factors * profile.compute_inflation(self.residual_df) * unscaled_variance
        self.errors = rng.normal(0, np.sqrt(scales * variances))
        df = max(self.residual_df * profile.df_fraction, 1)
        rss = variances * rng.chisquare(df, len(genes))
        self.standard_errors = np.sqrt(scales * (prior_rss + rss) / (trend.prior_df + df))
        self.df = np.full(len(genes), profile.compute_error_df(df))

    def compute_power(self, log2_ratio: float, fdr: float) -> float:
        """Return the share of the changed genes whose q-value is at most `fdr`."""
        if not self.residual_df:
            return 0.0
        statistics = (log2_ratio + self.errors) / self.standard_errors
        p_values = np.exp(compute_log_p_values(statistics, self.df))
        q_values = [
            compute_adaptive_q_values(np.r_[changed, null])[: len(changed)]
            for changed, null in zip(
                np.split(p_values, len(self.null_p_values)), self.null_p_values, strict=True
            )
        ]
        return float(np.mean(np.array(q_values) <= fdr))


def estimate_power(
    source: Calibration | Result | FitMetadata,
    fold_change: ArrayLike = 1.5,
    array_count: ArrayLike = 4,
    changed_share: float = DEFAULT_CHANGED_SHARE,
    fdr: float = DecisionRule.fdr,
) -> PowerEstimate:
    """Estimate the share of changed genes that a new experiment would find.

    Parameters
    ----------
    source : Calibration or Result
        Supplies the gene variances. Its self-self arrays are taken to be part of the new fit.
    fold_change : float or sequence of float
        The size of every change, above 1.
    array_count : int or sequence of int
        The number of comparison arrays. With two channels they form dye-swap pairs. With one
        channel or a common reference, they are divided equally between the two samples.
    changed_share : float
        The share of genes that change.
    fdr : float
        The false discovery rate at which genes are called.

    Returns
    -------
    PowerEstimate
        The power for each combination. It is 0 where no degree of freedom is left for the noise.
    """
    counts, changes = (
        np.ravel(np.array(grid, dtype=object)) for grid in (array_count, fold_change)
    )
    for name, grid in (("fold_change", changes), ("array_count", counts)):
        if not 1 <= len(grid) <= _MAX_GRID_LENGTH:
            raise InputError(f"{name} needs 1 to {_MAX_GRID_LENGTH} values, not {len(grid)}.")
    array_counts = np.array(
        [validate_integer("array_count", n, 1, _MAX_ARRAY_COUNT) for n in counts]
    )
    fold_changes = validate_numbers("fold_change", changes.tolist(), len(changes))
    if (fold_changes <= 1).any():
        raise InputError(
            f"fold_change must be above 1 (2 means doubled or halved), not {fold_changes.min():g}."
        )
    if not 0 < validate_numbers("changed_share", changed_share, 1)[0] < 1:
        raise InputError(
            f"changed_share must be between 0 and 1, such as 0.05, not {changed_share}."
        )
    fdr, profile = DecisionRule(fdr).fdr, build_noise_profile(source)
    experiments = (
        _SimulatedExperiments(profile, count, changed_share) for count in array_counts.tolist()
    )
    power = [
        [experiment.compute_power(size, fdr) for size in np.log2(fold_changes)]
        for experiment in experiments
    ]
    return PowerEstimate(fold_changes, array_counts, np.transpose(power), changed_share, fdr)


def format_detection_limit(calibration: Calibration) -> str:
    """Return sentences that state the fold change which one to three dye-swap pairs would detect.

    Parameters
    ----------
    calibration : Calibration
        Supplies the gene variances.
    """
    profile = build_noise_profile(calibration)
    one, two, three = (_format_fold_change(_find_detection_limit(profile, n)) for n in (2, 4, 6))
    return (
        f"With this calibration, one dye-swap pair would detect {_TARGET_POWER:.0%} of the genes "
        f"that change {one}. Two pairs would do so at {two}, and three at {three}. This assumes "
        f"that {DEFAULT_CHANGED_SHARE:.0%} of genes change, a false discovery rate of "
        f"{DecisionRule.fdr:.0%}, and no variation beyond that of the self-self arrays."
    )


def _find_detection_limit(profile: NoiseProfile, array_count: int) -> float:
    """Return the smallest log2 ratio, in steps of 0.01, that reaches the target power."""
    experiments = _SimulatedExperiments(profile, array_count, DEFAULT_CHANGED_SHARE)
    steps = np.arange(1, 100 * _MAX_LOG2_RATIO + 1) / 100
    index = bisect_left(
        steps[:-1],
        _TARGET_POWER,
        key=lambda size: experiments.compute_power(size, DecisionRule.fdr),
    )
    return float(steps[index])


def _format_fold_change(log2_ratio: float) -> str:
    if log2_ratio >= _MAX_LOG2_RATIO:
        return "over 1,000-fold"
    return f"{2**log2_ratio:.{2 if log2_ratio < 1 else 1}f}-fold"
