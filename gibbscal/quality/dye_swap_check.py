"""Check each array's dye orientation, and each self-self label, against the data.

An array is tested on the genes that the *other* arrays show to be changed and free of dye bias,
so neither its own noise nor a dye effect selects the evidence against it.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gibbscal._utils.cautions import Caution
from gibbscal._utils.statistics import (
    MAD_TO_SD,
    compute_column_means,
    compute_medians,
    sample_evenly,
)
from gibbscal._utils.typing import Bools, Floats, Ints
from gibbscal.quality.array_failures import format_arrays
from gibbscal.quality.log_ratios import LogRatios
from gibbscal.quality.robust import fit_median_curve

MIN_EFFECT = 0.5  # log2
MIN_GENE_COUNT = 10
MIN_ODDS = 8  # of the genes that contradict the targets, to those that support them
CANDIDATE_COUNT = 1000  # the genes with the largest values, which alone are examined
_MIN_EFFECT_SDS = 2.0  # in robust SDs of all genes' effects
_MIN_EFFECT_RATIO = 0.4  # the fraction of a gene's effect at which an array counts as showing it
_MIN_CONTRADICTING_SHARE = 0.6


class _BiasLimits(NamedTuple):
    """How free of dye bias the evidence must be."""

    max_bias: float  # of a tested gene, as a fraction of its effect
    min_unbiased_share: float  # of the genes with the largest ratios


# Dye bias varies in size and is absent from failed spots, but it keeps its sign. It can therefore
# make two arrays similar, but rarely opposite.
_LIMITS_IF_OPPOSITE = _BiasLimits(max_bias=0.5, min_unbiased_share=0.15)
_LIMITS_IF_SIMILAR = _BiasLimits(max_bias=0.25, min_unbiased_share=0.6)


def check_dye_orientations(ratios: LogRatios) -> list[Caution]:
    """Return a caution for the arrays that contradict their channels' order in the targets."""
    study = ratios.study
    findings = {}
    for arrays, signs in _list_comparisons(ratios):
        for index, evidence in _find_contradictions(ratios.m[arrays], signs):
            others = [study.arrays[array] for array in arrays[signs != 0] if array != arrays[index]]
            rest = format_arrays(study, others) if len(others) == 1 else "the others"
            fault = "is reversed relative to" if signs[index] else "is not self-self: it matches"
            findings[study.arrays[arrays[index]]] = f"{fault} {rest} in {evidence}"
    if not findings:
        return []
    details = "; ".join(f"{format_arrays(study, [name])} {text}" for name, text in findings.items())
    message = (
        f"The data contradict the targets: {details}. Check the {' and '.join(study.channels)} "
        f"columns, and whether each listed {study.terms.channel} swap was made."
    )
    return [Caution("dye-orientation", message, tuple(findings))]


def find_absent_dye_swaps(ratios: LogRatios) -> list[Caution]:
    """Return a caution if large log-ratios keep their sign through every listed dye swap."""
    study, terms = ratios.study, ratios.study.terms
    cautions = []
    for arrays, signs in _list_comparisons(ratios):
        if not {-1, 1} <= set(signs.tolist()):
            continue
        m = ratios.m[arrays]
        biased, changed = _classify_large_ratios(m, signs, ratios.intensity)
        # A gene that is also large on the self-self arrays has a real dye bias.
        explained = np.nan_to_num(np.abs(compute_column_means(m[signs == 0])))
        biased_count = np.count_nonzero(biased > 2 * explained)
        changed_count = np.count_nonzero(changed)
        if biased_count < MIN_GENE_COUNT or biased_count < MIN_ODDS * changed_count:
            continue
        if min(np.sum(signs > 0), np.sum(signs < 0)) > 1:
            # Reversing every second array of each orientation shows how many change by chance.
            control_signs = signs.copy()
            control_signs[
                np.r_[np.flatnonzero(signs > 0)[::2], np.flatnonzero(signs < 0)[::2]]
            ] *= -1
            chance_count = _classify_large_ratios(m, control_signs, ratios.intensity)[1].sum()
            if changed_count - chance_count > 2 * np.sqrt(changed_count + chance_count):
                continue
        names = tuple(study.arrays[array] for array in arrays[signs != 0])
        message = (
            f"On {format_arrays(study, names)}, {biased_count:,} {terms.feature}s have a large "
            f"{terms.channel} bias (a log-ratio that keeps its sign when the {terms.channel}s "
            f"are swapped), while {changed_count or 'none'} change with the samples. If the "
            f"{terms.channel} swap was listed but not made, the bias is the real effect: "
            "correct the targets. Otherwise the samples barely differ."
        )
        cautions.append(Caution("dye-bias-without-change", message, names))
    return cautions


def _classify_large_ratios(m: Floats, signs: Ints, intensity: Floats) -> tuple[Floats, Bools]:
    """Return the size of each large ratio that keeps its sign, or 0, and those that reverse."""
    forward, reverse = (compute_column_means(m[signs == sign]) for sign in (1, -1))
    sds = MAD_TO_SD * fit_median_curve(np.abs(forward - reverse), intensity)
    sizes = np.minimum(np.abs(forward), np.abs(reverse))
    is_large = sizes > np.maximum(MIN_EFFECT, _MIN_EFFECT_SDS * sds)
    products = forward * reverse
    return np.where(is_large & (products > 0), sizes, 0), is_large & (products < 0)


def _list_comparisons(ratios: LogRatios) -> Iterator[tuple[Ints, Ints]]:
    """Yield, for each pair of samples, its arrays and the self-self arrays, with their signs."""
    if len(ratios.study.channels) == 1:
        return
    pairs, is_self_self = np.sort(ratios.groups, axis=1), ratios.study.self_self
    orientations = np.sign(ratios.groups[:, 1] - ratios.groups[:, 0])
    for pair in np.unique(pairs[orientations != 0], axis=0):
        arrays = np.flatnonzero((pairs == pair).all(axis=1) | is_self_self)
        if len(arrays) > 1:
            yield arrays, orientations[arrays]


def _find_contradictions(m: Floats, signs: Ints) -> Iterator[tuple[int, str]]:
    """Yield the index of each row of `m` that contradicts its sign, with the evidence."""
    oriented = m[signs != 0] * signs[signs != 0, None].astype(m.dtype)
    effects = compute_column_means(oriented[:, sample_evenly(np.arange(m.shape[1]))])
    min_effect = np.fmax(MIN_EFFECT, _MIN_EFFECT_SDS * MAD_TO_SD * compute_medians(np.abs(effects)))
    sizes = np.nan_to_num(compute_column_means(np.abs(oriented)))
    m = m[:, np.argpartition(-sizes, min(CANDIDATE_COUNT, len(sizes) - 1))[:CANDIDATE_COUNT]]
    observed, filled = ~np.isnan(m), np.nan_to_num(m)
    array_counts = {sign: np.sum(signs == sign) for sign in (-1, 0, 1)}
    sums = {sign: filled[signs == sign].sum(axis=0) for sign in array_counts}
    counts = {sign: observed[signs == sign].sum(axis=0) for sign in array_counts}
    for index, listed_sign in enumerate(signs.tolist()):
        means = {}
        for sign, array_count in array_counts.items():
            if array_count > (is_own := sign == listed_sign):
                count = counts[sign] - is_own * observed[index]
                means[sign] = (sums[sign] - is_own * filled[index]) / np.where(count, count, np.nan)
        for true_sign in [-listed_sign] if listed_sign else [1, -1]:
            row = true_sign * m[index]
            if -true_sign in means:
                limits = _LIMITS_IF_OPPOSITE
            elif 0 in means and true_sign in means:
                row, limits = np.where(np.isnan(means[0]), np.nan, row), _LIMITS_IF_SIMILAR
            else:
                continue
            effect_ratios, unbiased = _compute_effect_ratios(row, means, float(min_effect), limits)
            if evidence := _format_evidence(effect_ratios, unbiased, limits):
                yield index, evidence


def _compute_effect_ratios(
    row: Floats, means: dict[int, Floats], min_effect: float, limits: _BiasLimits
) -> tuple[Floats, Bools]:
    """Return `row` over the effect, and whether that is unbiased, by decreasing size of `means`."""
    effect = np.mean([sign * mean for sign, mean in means.items() if sign], axis=0)
    sizes = np.fmax.reduce([np.abs(mean) for mean in means.values()])
    genes = np.flatnonzero(~np.isnan(effect + row) & (effect != 0) & (sizes > min_effect))
    order = np.argsort(-sizes[genes])
    genes = genes[order]
    effect = effect[genes]
    bias = np.array([np.abs(mean[genes] / effect - sign) for sign, mean in means.items()])
    return row[genes] / effect, (np.abs(effect) > min_effect) & ~(bias > limits.max_bias).any(
        axis=0
    )


def _format_evidence(effect_ratios: Floats, unbiased: Bools, limits: _BiasLimits) -> str | None:
    """Describe the longest prefix of the genes that contradicts the targets, if there is one."""
    tested = np.cumsum(unbiased)
    contradicting = np.cumsum(unbiased & (effect_ratios > _MIN_EFFECT_RATIO))
    opposite = np.cumsum(unbiased & (effect_ratios < -_MIN_EFFECT_RATIO))
    is_clear = contradicting >= np.maximum(MIN_GENE_COUNT, MIN_ODDS * opposite)
    is_clear &= contradicting >= _MIN_CONTRADICTING_SHARE * tested
    is_clear &= tested >= limits.min_unbiased_share * np.arange(1, len(effect_ratios) + 1)
    if not is_clear.any():
        return None
    last = np.flatnonzero(is_clear)[-1]
    return f"{contradicting[last]:,} of the {tested[last]:,} most changed genes"
