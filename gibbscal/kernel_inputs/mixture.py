"""The inputs of the mixture kernel."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from gibbscal._utils.typing import Floats
from gibbscal._utils.validation import validate_names
from gibbscal.kernel_inputs.gene_index import GeneIndex
from gibbscal.kernel_inputs.parameters import (
    VAGUE_MEAN,
    VAGUE_VARIANCE,
    HyperparameterSpec,
    ParameterOverrides,
    get_shared_paths,
    index_by_path,
)
from gibbscal.kernel_inputs.variance_prior import (
    build_variance_prior_inputs,
    build_variance_start,
    disperse_variances,
)
from gibbscal.noise.regression import fit_regression
from gibbscal.sampling.state_layout import SamplerInput, StateLayout, count_blocks

_INFLATION = {"inflation": HyperparameterSpec("inflation", "bounded", (1e-9, 1e9))}
_NULL_COUNT = 10.0
_MIN_SLAB_COUNT, _MAX_SLAB_COUNT = 3, 16
_START_SD = 0.3  # on the log scale
_GENE_PATHS = {
    "log2_ratio": "log2_ratio",
    "variance": "noise.variance.value",
    "p_null": "p_null",
    "shrunk_log2_ratio": "shrunk_log2_ratio",
}
_MOMENTS = (
    *((name, moment) for name in ("log2_ratio", "variance") for moment in ("value", "square")),
    ("p_null", "value"),
    ("shrunk_log2_ratio", "value"),
)


@dataclass(frozen=True, eq=False)
class MixtureData:
    """Per gene, estimate ~ N(tau, lambda unscaled_variance s2) and rss ~ s2 chi2(df).

    Attributes
    ----------
    estimate, unscaled_variance, rss, df : ndarray
        Per gene, in the sampler's order.
    variance, log_trend : ndarray
        Point estimates of s2 and of its log trend.
    basis : ndarray
        Shaped (column, gene). The trend is sampled along these columns, and otherwise fixed.
    inflation : float
        The median of lambda's prior.
    """

    estimate: Floats
    unscaled_variance: Floats
    rss: Floats
    df: Floats
    variance: Floats
    log_trend: Floats
    basis: Floats
    inflation: float

    @property
    def slab_unit(self) -> float:
        """s0: the standard error of the median gene."""
        return math.sqrt(self.inflation * np.median(self.unscaled_variance * self.variance))

    @property
    def has_precise_variances(self) -> bool:
        """Whether the genes' log variances differ from the trend by more than their errors."""
        return bool(np.mean(self.df / 2 * (np.log(self.variance) - self.log_trend) ** 2) > 1)


def constrain_inflation(estimate: float, overrides: ParameterOverrides) -> float:
    """Return lambda's value in `overrides.fixed`, or else `estimate` within its prior's bounds."""
    own = ParameterOverrides(
        {name: prior for name, prior in overrides.priors.items() if name in _INFLATION},
        {name: value for name, value in overrides.fixed.items() if name in _INFLATION},
    )
    own.build_inputs(_INFLATION)  # validates the bounds
    return float(own.get_shared_start(_INFLATION, {"inflation": estimate})["inflation"])


def build_mixture_input(
    genes: GeneIndex, data: MixtureData, overrides: ParameterOverrides
) -> SamplerInput:
    """Return the mixture's priors, data and dispersed starting values.

    Parameters
    ----------
    genes : GeneIndex
        The genes, and which of them inform the shared parameters.
    data : MixtureData
        Their statistics.
    overrides : ParameterOverrides
        The user's priors, fixed values and starting values.
    """
    unit, basis, mask = data.slab_unit, data.basis, genes.inclusion_mask
    reach = math.ceil(math.log(max(float(np.abs(data.estimate).max()) / (2 * unit), 1), 3))
    powers = np.arange(np.clip(reach, _MIN_SLAB_COUNT, _MAX_SLAB_COUNT))
    slab_variances = np.append(0, (2 * 3.0**powers * unit) ** 2)
    shared = {
        **_INFLATION,
        "log_variance_trend": HyperparameterSpec("noise.trend", "mean", VAGUE_MEAN, len(basis)),
        "log_variance_spread": HyperparameterSpec(
            "noise.log_variance_variance", "variance", VAGUE_VARIANCE
        ),
        "weights": HyperparameterSpec(
            "weights", "proportions", (_NULL_COUNT, 1.0), len(slab_variances)
        ),
    }
    validate_names("start", overrides.start, [*shared, "variance", "log2_ratio"])
    coefficients = fit_regression(basis, data.log_trend, mask)
    offset = data.log_trend - coefficients @ basis
    inputs = {
        **overrides.build_inputs(shared),
        **build_variance_prior_inputs(mask, (data.df + 1) / 2, basis),
        "shared.gene_count": len(genes),
        "shared.component_count": len(slab_variances),
        "shared.slab_variances": slab_variances,
        "shared.log_inflation_mean": math.log(data.inflation),
        "shared.log_inflation_precision": mask.sum(),
        "shared.has_precise_variances": data.has_precise_variances,
        "blocks.noise.offset": offset,
        "blocks.estimate": data.estimate,
        "blocks.unscaled_variance": data.unscaled_variance,
        "blocks.rss": data.rss,
        "blocks.df": data.df,
    }
    # Each gene starts in the narrowest component that has its estimate within two SDs.
    components = np.searchsorted(4 * (slab_variances + unit**2), data.estimate**2)
    counts = np.bincount(np.minimum(components, len(powers)), mask, len(slab_variances)) + 1

    def draw_start(rng: np.random.Generator) -> dict[str, ArrayLike]:
        dispersed: dict[str, ArrayLike] = {
            "inflation": data.inflation * rng.lognormal(0, _START_SD),
            "log_variance_trend": rng.normal(coefficients, _START_SD),
            "log_variance_spread": rng.lognormal(-1, _START_SD),
            "weights": counts * rng.lognormal(0, _START_SD, len(counts)),
        }
        values = overrides.get_shared_start(shared, dispersed)
        spots = (genes.spots, len(genes.spot_ids))
        variance = overrides.get_gene_start(
            "variance", disperse_variances(rng, data.variance), *spots
        )
        return {
            **index_by_path(shared, values),
            **build_variance_start("noise.variance", data.variance, variance),
            "blocks.noise.mean": offset + values["log_variance_trend"] @ basis,
            "blocks.log2_ratio": overrides.get_gene_start("log2_ratio", data.estimate, *spots),
        }

    layout = StateLayout(
        family="mixture",
        gene_count=len(genes),
        block_count=count_blocks(len(genes)),
        gene_paths=_GENE_PATHS,
        shared_paths=get_shared_paths(shared),
        fixed_parameters=tuple(overrides.fixed),
        moments=_MOMENTS,
    )
    return SamplerInput(layout, genes.ids, genes.output_indices, inputs, draw_start)
