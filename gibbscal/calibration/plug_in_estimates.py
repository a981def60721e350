"""Plug-in hyperparameters (mu_tau, v_tau, nu, beta, k, w) estimated from self-self arrays."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from gibbscal._utils.cautions import Caution
from gibbscal._utils.records import register_record
from gibbscal._utils.typing import Bools, Floats
from gibbscal.exceptions import InputError
from gibbscal.kernel_inputs.channel_statistics import ChannelStatistics
from gibbscal.kernel_inputs.gene_index import GeneIndex
from gibbscal.preprocess import NormalisedData
from gibbscal.stats.diagnostics import diagnose_parameters

MIN_ARRAYS = 2
_MIN_GENES = 3
_ZERO_VARIANCE = 1e-16  # a variance of log2 values at or below this is rounding error
# An outlier exceeds both this multiple of the median and this fraction of the total.
_OUTLIER_RATIO, _OUTLIER_FRACTION = 500, 0.05


@register_record("noise_posterior", "variance draws means")
@dataclass(frozen=True, eq=False)
class NoisePosterior:
    """The calibration model's posterior."""

    variance: Mapping[str, Floats]  # per gene: the mean, sd and gelman_rubin of s2
    draws: Mapping[str, Floats]  # (chain, draw) for each shared parameter that was sampled
    means: Mapping[str, float]  # of every shared parameter

    def summarise_shared(self) -> dict[str, dict[str, float]]:
        """Return the moments and diagnostics of each sampled shared parameter."""
        return diagnose_parameters(self.draws)


@register_record(
    "calibration_estimates",
    "intensity dye_bias sample_variance shrunk_variance plug_ins cautions posterior",
)
@dataclass(frozen=True, eq=False)
class CalibrationEstimates:
    """The plug-ins, and estimates for each of a study's spots with NaN where unknown."""

    intensity: Floats
    dye_bias: Floats  # tbar: the gene's mean self-self log-ratio, less the overall dye effect
    sample_variance: Floats  # s: the variance of its log-ratios
    shrunk_variance: Floats  # w: the empirical Bayes variance of a log-ratio, known for all spots
    plug_ins: Mapping[str, float]
    cautions: tuple[Caution, ...]
    posterior: NoisePosterior | None  # its variances are of one channel: half a log-ratio's


def compute_self_self_statistics(normalised: NormalisedData) -> ChannelStatistics:
    """Return the statistics of the self-self arrays in `normalised`.

    Controls, constant genes and outliers are masked out of the shared parameters' likelihood.
    """
    rows = normalised.study.self_self
    if rows.sum() < MIN_ARRAYS:
        raise InputError(
            f"Estimating the noise needs at least {MIN_ARRAYS} calibration arrays, which have the "
            f"same sample in both channels, but there {'is 1' if rows.any() else 'are none'}. Add "
            "some or pass --calibration. With enough replicates, --model mixture needs none."
        )
    m = normalised.m[rows]
    genes = GeneIndex.from_spots(
        normalised.ids, np.sum(~np.isnan(m), axis=0) > 0, normalised.control
    )
    statistics = ChannelStatistics.from_log_ratios(genes, m, normalised.a[rows], np.zeros(len(m)))
    repeated = statistics.array_count > 1
    varies = (
        np.where(repeated, statistics.min_rss, statistics.dye_effect_estimate**2) > _ZERO_VARIANCE
    )
    included = (genes.inclusion_mask > 0) & varies
    if np.sum(included & repeated) < _MIN_GENES:
        raise InputError(
            f"Fewer than {_MIN_GENES} genes vary between the calibration arrays, so the noise "
            "cannot be estimated. Check that those arrays are not copies of one another."
        )
    bias = (statistics.dye_effect_estimate - statistics.median_dye_effect) ** 2
    included &= ~(
        _find_outliers(statistics.min_rss, included & repeated) | _find_outliers(bias, included)
    )
    return replace(statistics, genes=replace(genes, inclusion_mask=included.astype(np.float64)))


def _find_outliers(values: Floats, mask: Bools) -> Bools:
    reference = values[mask]
    limits = (_OUTLIER_RATIO * np.median(reference), _OUTLIER_FRACTION * reference.sum())
    return values > np.max(limits)


def compute_plug_ins(
    statistics: ChannelStatistics, posterior: NoisePosterior | None
) -> CalibrationEstimates:
    """Estimate the plug-in hyperparameters.

    Parameters
    ----------
    statistics : ChannelStatistics
        The self-self arrays.
    posterior : NoisePosterior or None
        The calibration model's fit. If None, the dye effect is 0, and mu_s and v_s are omitted.
    """
    genes, array_count = statistics.genes, statistics.array_count
    bias = statistics.dye_effect_estimate - (posterior.means["dye_effect"] if posterior else 0.0)
    variance = statistics.min_rss / np.maximum(array_count - 1, 1)
    used = (genes.inclusion_mask > 0) & (array_count > 1)
    mean_variance = float(variance[used].mean())
    shape = 2 + mean_variance**2 / max(float(variance[used].var(ddof=1)), 1e-4 * mean_variance**2)
    plug_ins = {
        "mu_tau": float(bias[used].mean()),
        "v_tau": float(bias[used].var(ddof=1)),
        "nu": shape,
        "beta": mean_variance * (shape - 1),
        "k": float(len(statistics.a)),
    }
    if posterior is not None:
        plug_ins["mu_s"] = posterior.means["log_variance_mean"]
        plug_ins["v_s"] = posterior.means["log_variance_spread"]
        by_spot = {
            key: genes.scatter_to_spots(values) for key, values in posterior.variance.items()
        }
        posterior = replace(posterior, variance=by_spot)
    shrunk = genes.scatter_to_spots((statistics.min_rss + mean_variance) / array_count)
    excluded = int(np.sum(genes.inclusion_mask == 0))
    message = f"{excluded:,} control, constant or extreme spot(s) are not in the noise estimate."
    return CalibrationEstimates(
        intensity=genes.scatter_to_spots(statistics.intensity),
        dye_bias=genes.scatter_to_spots(bias),
        sample_variance=genes.scatter_to_spots(np.where(array_count > 1, variance, np.nan)),
        shrunk_variance=np.where(np.isnan(shrunk), mean_variance, shrunk),
        plug_ins=plug_ins,
        cautions=(Caution("excluded-calibration-spots", message),) if excluded else (),
        posterior=posterior,
    )
