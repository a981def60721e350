"""Describe a design in words, and list what limits its conclusions."""

from collections import Counter
from collections.abc import Collection, Iterable

import numpy as np

from gibbscal._utils.cautions import Caution
from gibbscal._utils.validation import format_names
from gibbscal.design.contrast import Contrast, list_samples
from gibbscal.design.linear_model import LinearModel
from gibbscal.design.request import find_reference

MAX_SAMPLES_LISTED = 30
NO_DYE_BIAS = Caution(
    "dye-bias-assumed-absent",
    "Dye bias is assumed absent: a gene that takes up one dye better than the other reads as "
    "changed.",
)


def describe_design(model: LinearModel, fitted_indices: Collection[int]) -> str:
    """Return lines that give each sample's arrays, the terms and the degrees of freedom.

    Parameters
    ----------
    model : LinearModel
        The design, with its redundant columns.
    fitted_indices : collection of int
        The columns that are not redundant.
    """
    study, terms = model.study, model.terms
    noun = study.terms.array
    samples, reference = list_samples(study), find_reference(study)
    lines = [
        f"Design: {len(study.arrays)} {noun}s of {len(samples)} sample{'s' * (len(samples) > 1)}."
    ]
    for sample in samples[:MAX_SAMPLES_LISTED]:
        arrays = [
            name for name, row in zip(study.arrays, study.samples, strict=True) if sample in row
        ]
        role = ", the common reference" if sample == reference else ""
        lines.append(f"  {sample} ({len(arrays)}{role}): {format_names(arrays)}")
    if len(samples) > MAX_SAMPLES_LISTED:
        lines.append(f"  and {len(samples) - MAX_SAMPLES_LISTED} more samples")

    has_one_group = len(terms.groups) - terms.uses_reference == 1
    fitted = ["mean" if has_one_group else "sample"]
    start = len(terms.groups)
    covariate_names = ["dye bias"] * terms.has_dye + [t.name for t in terms.blocks + terms.terms]
    redundant = []
    for name, part in zip(covariate_names, model.parts[1:], strict=True):
        indices = range(start, start := start + part.values.shape[1])
        if any(index in fitted_indices for index in indices):
            fitted.append(part.description)
        elif name != "dye bias":
            redundant.append(name)
    lines.append(f"Terms fitted: {' + '.join(fitted)}.")
    if redundant:
        lines.append(f"Already accounted for by the design: {', '.join(redundant)}.")
    if terms.has_units:
        sources = [f.name for f in terms.unit_factors]
        sources += [f"{f.name} and sample" for f in terms.blocks if f.is_individual]
        source = "the samples" if terms.has_sample_units else ", ".join(sources) or "Replicate"
        unit_count, array_count = len(model.unit_matrix), (model.unit_indices >= 0).sum()
        if unit_count < array_count:
            lines.append(
                f"Units of replication, by {source}: {array_count} {noun}s are averaged into "
                f"{unit_count}."
            )
        if terms.excluded_arrays:
            names = format_names([study.arrays[array] for array in terms.excluded_arrays])
            lines.append(f"Not used, as further samples of the same {source}: {names}.")
        if study.self_self.any():
            lines.append(f"The self-self {noun}s measure dye bias only.")
    lines.append(f"Residual degrees of freedom: {model.residual_df}.")
    return "\n".join(lines)


def list_cautions(model: LinearModel, contrasts: Iterable[Contrast]) -> tuple[Caution, ...]:
    """Return the cautions that hold for `model` when it estimates `contrasts`."""
    study, terms = model.study, model.terms
    cautions = [NO_DYE_BIAS] * (len(study.channels) == 2 and not terms.has_dye)
    if terms.lacks_replication:
        message = (
            "The targets leave too few biological replicates to measure their variation, so each "
            f"{study.terms.array} counts as one and the noise is technical. The result describes "
            "these samples and says nothing about biological variation."
        )
        cautions.append(Caution("no-biological-replication", message))
    if terms.has_units:
        compared = {
            name for contrast in contrasts for name in contrast.treatment + contrast.control
        }
        for index, group in enumerate(terms.groups):
            units = model.unit_indices[(model.group_indices == index).any(axis=1)]
            if compared.intersection(group) and len(np.unique(units[units >= 0])) == 1:
                message = (
                    f"{', '.join(group)} is one biological sample, so the result says nothing "
                    "about its biological variation, which is taken from the other samples."
                )
                cautions.append(Caution("unreplicated-sample", message))
    if terms.has_sample_units:
        pairs = set(zip(model.unit_indices.tolist(), map(frozenset, study.samples), strict=True))
        counts = Counter(sample for unit, samples in pairs if unit >= 0 for sample in samples)
        shared = [s for group in terms.groups if len(group) > 1 for s in group if counts[s] > 1]
        if shared:
            message = (
                f"Each of {format_names(shared)} is hybridised with several other samples, and "
                "each such pair counts as an independent replicate. That understates biological "
                "variation, so too many genes may be called."
            )
            cautions.append(Caution("shared-samples", message))
    return tuple(cautions)
