"""Assemble the terms of a design into a matrix that may have redundant columns."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gibbscal._utils.typing import Floats, Ints
from gibbscal.data.study import Study
from gibbscal.design.contrast import Contrast, list_samples
from gibbscal.design.covariates import (
    Columns,
    build_block_columns,
    build_term_columns,
    subtract_channels,
)
from gibbscal.design.expression import Weights
from gibbscal.design.formula import FormulaTerm
from gibbscal.design.linear_algebra import (
    compute_row_weights,
    find_independent_columns,
    invert_design,
)
from gibbscal.design.request import find_reference
from gibbscal.design.units import assign_units, build_unit_averages
from gibbscal.design.variables import Variable


@dataclass(frozen=True)
class ModelTerms:
    """The choices that define a linear model. Contrasts with equal choices share a design."""

    groups: tuple[tuple[str, ...], ...]  # the samples of each sample effect; a baseline is last
    has_baseline: bool  # whether every comparison array has the last group
    uses_reference: bool  # whether that group is a common reference that the contrast omits
    has_dye: bool
    terms: tuple[FormulaTerm, ...] = ()
    blocks: tuple[Variable, ...] = ()
    unit_factors: tuple[Variable, ...] = ()
    slope_names: tuple[str, ...] = ()  # arrays that differ in one of these are different units
    excluded_arrays: tuple[int, ...] = ()  # each unit among them gets a column that fits it exactly
    has_units: bool = False  # whether technical repeats are merged
    has_sample_units: bool = False  # whether each sample is one individual
    lacks_replication: bool = False  # whether repeats count as units because merging leaves no df


def choose_sample_terms(
    study: Study, contrast: Contrast | None = None, pool_all: bool = False
) -> ModelTerms:
    """Return a model with only the samples and the dye.

    Parameters
    ----------
    study : Study
        Supplies the samples.
    contrast : Contrast, optional
        Its sides are pooled, unless it has an expression.
    pool_all : bool
        Pool every sample except a common reference, so that a slope replaces their effects.
    """
    contrast = contrast or Contrast((), ())
    reference, samples = find_reference(study), list_samples(study)
    pools = [] if contrast.expression else [contrast.treatment, contrast.control]
    if pool_all:
        pools = [tuple(sample for sample in samples if sample != reference)]
    pool_of = {sample: pool for pool in pools for sample in pool}
    groups = list(dict.fromkeys(pool_of.get(sample, (sample,)) for sample in samples))
    compared = [row for row in study.samples if len(set(row)) == 2]
    baseline = reference
    if baseline is None and len({sample for row in compared for sample in row}) == 2:
        baseline = next((s for s in contrast.control if s in compared[0]), compared[0][0])
    groups.sort(key=lambda group: baseline in group)
    uses_reference = reference not in (None, *contrast.treatment, *contrast.control)
    return ModelTerms(tuple(groups), baseline is not None, uses_reference, len(study.channels) == 2)


class LinearModel:
    """The matrix of m = sample effects + dye bias + covariates, and its units of replication."""

    def __init__(self, study: Study, terms: ModelTerms) -> None:
        self.study, self.terms = study, terms
        self._group_of = {name: index for index, group in enumerate(terms.groups) for name in group}
        self.group_indices = np.array([[self._group_of[s] for s in row] for row in study.samples])
        indicators = self.group_indices[..., None] == np.arange(len(terms.groups))
        samples = subtract_channels(indicators.astype(np.float64))
        signs = -samples[:, -1] if terms.has_baseline else None
        parts = [Columns(samples, "")]
        parts += [Columns(np.ones((len(samples), 1)), "dye bias")] * terms.has_dye
        parts += [
            build_block_columns(factor, signs if terms.uses_reference else None, terms.has_dye)
            for factor in terms.blocks
        ]
        self._slope_indices: dict[str, int] = {}
        for term in terms.terms:
            for index, name in enumerate(term.column_names, sum(p.values.shape[1] for p in parts)):
                self._slope_indices.setdefault(name, index)
            is_tested = not set(term.column_names).isdisjoint(terms.slope_names)
            parts.append(build_term_columns(term, terms.groups[-1][0], signs, is_tested))
        self.parts = parts
        self.dye_index = len(terms.groups) if terms.has_dye else None
        self.matrix = np.hstack([part.values for part in parts])

        # Names break the tie on an array that has two samples of one group.
        self.orientations = np.array(
            [
                1 if (-groups[0], samples[0]) <= (-groups[-1], samples[-1]) else -1
                for groups, samples in zip(self.group_indices, study.samples, strict=True)
            ]
        )
        self.unit_indices = self._assign_units()
        for unit in np.unique(self.unit_indices[list(terms.excluded_arrays)]):
            is_member = self.unit_indices == unit
            self.matrix = np.column_stack([self.matrix, is_member * self.orientations])
        self.unit_matrix = self._average_rows() if terms.has_units else self.matrix

    @cached_property
    def residual_df(self) -> int:
        """The degrees of freedom between units of replication."""
        return len(self.unit_matrix) - len(find_independent_columns(self.unit_matrix))

    @cached_property
    def _inverse(self) -> Floats:
        return invert_design(self.matrix)

    def build_contrast_matrix(self, rows: tuple[Weights, ...]) -> Floats:
        """Return weights by name as a (row, column) matrix."""
        contrasts = np.zeros((len(rows), self.matrix.shape[1]))
        indices = self._slope_indices | self._group_of
        for contrast, weights in zip(contrasts, rows, strict=True):
            for name, weight in weights.items():
                contrast[indices[name]] += weight
        return contrasts

    def compute_array_weights(self, contrasts: Floats) -> Floats | None:
        """Return each array's weight in each row of `contrasts`, or None if not estimable."""
        return compute_row_weights(self.matrix, self._inverse, contrasts)

    def _assign_units(self) -> Ints:
        study, terms = self.study, self.terms
        slopes = self.matrix[:, [self._slope_indices[name] for name in terms.slope_names]]
        slopes = slopes * self.orientations[:, None]
        kinds = [
            (frozenset(groups), *values)
            for groups, values in zip(self.group_indices.tolist(), slopes.tolist(), strict=True)
        ]
        replicates = [label.strip() for label in study.replicates or [""] * len(kinds)]
        labellings: list[Sequence[Hashable]] = [
            list(map(frozenset, factor.cells)) for factor in terms.unit_factors
        ]
        # Replicate labels may start again within each individual or nested level.
        if individuals := [map(frozenset, f.cells) for f in terms.blocks if f.is_individual]:
            labellings.append(list(zip(replicates, *individuals, strict=True)))
        elif not terms.unit_factors:
            labellings.append(replicates)
        if terms.has_sample_units:
            labellings.append(list(map(frozenset, study.samples)))
        return assign_units(kinds, labellings if terms.has_units else [], study.self_self)

    def _average_rows(self) -> Floats:
        """Give the arrays of a unit their mean covariates, and return a row for each unit."""
        unit_matrix = build_unit_averages(self.unit_indices, self.orientations) @ self.matrix
        unit_matrix[np.abs(unit_matrix) < 1e-12 * np.abs(self.matrix).max(axis=0)] = 0
        compared = self.unit_indices >= 0
        self.matrix[compared] = (unit_matrix[self.unit_indices] * self.orientations[:, None])[
            compared
        ]
        if self.dye_index is not None:
            self.matrix[:, self.dye_index] = 1
        return unit_matrix
