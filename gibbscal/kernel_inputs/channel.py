"""The input of the channel kernel, for the channel models and the calibration model."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from gibbscal._utils.typing import Floats, Ints
from gibbscal._utils.validation import validate_names
from gibbscal.kernel_inputs.channel_statistics import ChannelStatistics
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
    compute_pooled_variance,
    disperse_variances,
)
from gibbscal.sampling.state_layout import (
    BLOCK,
    DERIVED_PARAMETERS,
    SamplerInput,
    StateLayout,
    count_blocks,
    fill_blocks,
)

_STATISTICS = (
    *("array_count", "oriented_mean", "imbalance", "intensity"),
    *("leverage", "dye_effect_estimate", "min_rss"),
)
_VARIANCE_PRIOR = {
    "log_variance_mean": HyperparameterSpec("noise.trend", "mean", VAGUE_MEAN),
    "log_variance_spread": HyperparameterSpec(
        "noise.log_variance_variance", "variance", VAGUE_VARIANCE
    ),
}
_PREFIXES = ("", "calibration_")  # of the first and the second experiment's parameter names
_FLAT_GENE_VARIANCE = 1e6  # a v_gamma at which the likelihood of abar is constant in s2
_MAX_LAZY_SCORE = 2.5  # (y - mu_tau)^2 over its prior variance

type Experiments = Mapping[str, ChannelStatistics]


@dataclass(frozen=True, eq=False)
class RatioPrior:
    """The prior tau ~ N(mu_g, v), mu_g ~ N(mean, variance) and v ~ IG(shape, scale)."""

    mean: float
    variance: float
    shape: float
    scale: Floats  # per gene


def build_channel_input(
    experiments: Experiments,
    prior: RatioPrior | None,
    overrides: ParameterOverrides,
    dye_effect: bool,
) -> SamplerInput:
    """Build the sampler input for one experiment, or for two that share the variance prior.

    Parameters
    ----------
    experiments : mapping of str to ChannelStatistics
        "comparison", "calibration", or both in that order.
    prior : RatioPrior or None
        The prior of the comparison's log2 ratios. None if there is no comparison.
    overrides : ParameterOverrides
        The user's priors, fixed values and starting values.
    dye_effect : bool
        If False, delta is fixed at 0.
    """
    shared, fixed = _specify_shared_parameters(experiments, dye_effect)
    overrides = replace(overrides, fixed={**fixed, **overrides.fixed})
    gene_paths = {"variance": "noise.variance.value", "gene_effect": "gene_effect"}
    inputs = overrides.build_inputs(shared)
    if prior is not None:
        gene_paths |= {"log2_ratio": "log2_ratio", "ratio_variance": "ratio_variance.value"}
        if len(experiments) == 1 and _VARIANCE_PRIOR.keys() <= overrides.fixed.keys():
            comparison = experiments["comparison"]
            order, inputs["shared.lazy_block_count"] = _order_by_sensitivity(comparison, prior)
            experiments = {"comparison": comparison.reorder_genes(order)}
            prior = replace(prior, scale=prior.scale[order])
        inputs["blocks.prior_scale"] = prior.scale
        for name in ("mean", "variance", "shape"):
            inputs[f"shared.ratio.{name}"] = getattr(prior, name)
    validate_names("start", overrides.start, [*shared, *gene_paths])

    primary = next(iter(experiments.values()))
    layout = StateLayout(
        family="channel",
        gene_count=len(primary.genes),
        block_count=sum(count_blocks(len(part.genes)) for part in experiments.values()),
        gene_paths=gene_paths,
        shared_paths=get_shared_paths(shared),
        fixed_parameters=tuple(overrides.fixed),
        derived_parameters=("array_effect",) if prior is None else tuple(DERIVED_PARAMETERS),
        array_count=len(primary.a),
    )
    inputs |= _build_data_inputs(experiments)
    draw_start = partial(_draw_start, experiments, prior, overrides, shared, dye_effect)
    return SamplerInput(layout, primary.genes.ids, primary.genes.output_indices, inputs, draw_start)


def _specify_shared_parameters(
    experiments: Experiments, dye_effect: bool
) -> tuple[dict[str, HyperparameterSpec], dict[str, float]]:
    """Return every shared parameter, and the values of those that the model fixes."""
    shared, fixed = dict(_VARIANCE_PRIOR), {}
    for (role, part), prefix in zip(experiments.items(), _PREFIXES, strict=False):
        for name in ("dye_effect", "gene_mean"):
            shared[prefix + name] = HyperparameterSpec(f"{role}.{name}", "mean", VAGUE_MEAN)
        shared[f"{prefix}gene_variance"] = HyperparameterSpec(
            f"{role}.gene_variance", "variance", VAGUE_VARIANCE
        )
        if not dye_effect:
            fixed[f"{prefix}dye_effect"] = 0.0
        if np.ptp(part.intensity) < 1e-9:
            fixed[f"{prefix}gene_mean"] = part.intensity[0]
            fixed[f"{prefix}gene_variance"] = _FLAT_GENE_VARIANCE
    return shared, fixed


def _order_by_sensitivity(comparison: ChannelStatistics, prior: RatioPrior) -> tuple[Ints, int]:
    """Return an order with the largest |y| first, and the number of blocks with no large |y|.

    Only for a large |y| does tau depend much on s2 and v, so those blocks update them less often.
    """
    dye_effect, count = comparison.median_dye_effect, comparison.array_count
    error = np.median(comparison.compute_rss(dye_effect) / np.maximum(count - 1, 1)) / count
    scores = (comparison.estimate_log2_ratios(dye_effect) - prior.mean) ** 2
    scores /= prior.variance + prior.scale / prior.shape + error
    eager_block_count = max(count_blocks(int(np.sum(scores > _MAX_LAZY_SCORE))), 1)
    is_lazy = np.ones(len(scores), bool)
    is_lazy[np.argsort(-scores, kind="stable")[: eager_block_count * BLOCK]] = False
    return np.argsort(is_lazy, kind="stable"), count_blocks(len(scores)) - eager_block_count


def _concatenate_blocks(parts: Iterable[Floats], filler: float | None = None) -> Floats:
    return np.concatenate([fill_blocks(values, filler) for values in parts])


def _build_data_inputs(experiments: Experiments) -> dict[str, ArrayLike]:
    parts = list(experiments.values())
    rows = {name: _concatenate_blocks(getattr(p, name) for p in parts) for name in _STATISTICS}
    mask = _concatenate_blocks((part.genes.inclusion_mask for part in parts), 0)
    inputs = build_variance_prior_inputs(
        mask, (rows["array_count"] + 1) / 2, np.ones((1, len(mask)))
    )
    inputs |= {f"blocks.{name}": row for name, row in rows.items()}
    inputs["blocks.log_half_array_count"] = np.log(rows["array_count"] / 2)
    spots, order = parts[0].genes.spots, np.argsort(parts[0].genes.spots)
    inputs["deviations"] = parts[0].a[:, spots[order]] - parts[0].intensity[order]
    for role, part in experiments.items():
        inputs[f"shared.{role}.gene_count"] = len(part.genes)
        inputs[f"shared.{role}.included_count"] = part.genes.inclusion_mask.sum()
    return inputs


def _draw_start(
    experiments: Experiments,
    prior: RatioPrior | None,
    overrides: ParameterOverrides,
    shared: Mapping[str, HyperparameterSpec],
    dye_effect: bool,
    rng: np.random.Generator,
) -> dict[str, ArrayLike]:
    """Return a chain's dispersed initial state, by path."""
    parts = list(experiments.values())
    genes = parts[0].genes
    get_gene_start = partial(
        overrides.get_gene_start, spots=genes.spots, spot_count=len(genes.spot_ids)
    )
    rss = _concatenate_blocks(p.compute_rss(p.median_dye_effect * dye_effect) / 2 for p in parts)
    df = _concatenate_blocks(
        part.array_count - (role == "comparison") for role, part in experiments.items()
    )
    included = _concatenate_blocks((part.genes.inclusion_mask for part in parts), 0) > 0
    log_variance = np.log(np.median((rss / np.maximum(df, 1))[included]) + 1e-6)
    dispersed: dict[str, ArrayLike] = {
        "log_variance_mean": log_variance + rng.normal(),
        "log_variance_spread": disperse_variances(rng, np.ones(1)),
    }
    for part, prefix in zip(parts, _PREFIXES, strict=False):
        dispersed[f"{prefix}dye_effect"] = part.median_dye_effect + rng.normal(0, 0.2)
        dispersed[f"{prefix}gene_mean"] = part.intensity.mean() + rng.normal()
        dispersed[f"{prefix}gene_variance"] = disperse_variances(rng, part.intensity.var() + 0.01)
    by_name = overrides.get_shared_start(shared, dispersed)
    mu_s = by_name["log_variance_mean"]
    values = index_by_path(shared, by_name)
    values |= {"shared.noise.trend.value": [mu_s], "blocks.noise.mean": mu_s}
    intensity = _concatenate_blocks(part.intensity for part in parts)
    values["blocks.gene_effect"] = get_gene_start("gene_effect", intensity)
    estimate = compute_pooled_variance(rss, df, float(np.exp(np.clip(mu_s, -40, 40))))
    initial = get_gene_start("variance", disperse_variances(rng, estimate))
    values |= build_variance_start("noise.variance", estimate, initial)
    if prior is not None:
        y = parts[0].estimate_log2_ratios(parts[0].median_dye_effect)
        estimate = (prior.scale + (y - prior.mean) ** 2 / 2) / (prior.shape + 0.5)
        initial = get_gene_start("ratio_variance", disperse_variances(rng, estimate))
        values |= build_variance_start("ratio_variance", estimate, initial)
        values["blocks.log2_ratio"] = get_gene_start("log2_ratio", y)
    return values
