"""Decide which terms a contrast is fitted with, or say why it cannot be estimated."""

from collections import defaultdict
from dataclasses import replace
from functools import cache, partial

import numpy as np

from gibbscal._utils.typing import Floats
from gibbscal.data.study import Study
from gibbscal.design.contrast import Contrast, list_samples
from gibbscal.design.covariates import Covariates
from gibbscal.design.linear_model import LinearModel, ModelTerms, choose_sample_terms
from gibbscal.design.request import ContrastSpec, find_reference, list_compared_samples
from gibbscal.design.variables import Variable
from gibbscal.exceptions import InputError


class TermSelector:
    """Chooses a linear model for each contrast of a study, and shares those that are equal."""

    def __init__(self, study: Study, covariates: Covariates, assume_no_dye_bias: bool) -> None:
        self.study, self.covariates = study, covariates
        self.assume_no_dye_bias = assume_no_dye_bias
        self.build_model = cache(partial(LinearModel, study))

    def select_terms(self, spec: ContrastSpec) -> tuple[ContrastSpec, ModelTerms]:
        """Return the contrast as it is fitted, and its terms. Raise InputError if it has none."""
        spec, terms = self._add_samples(spec)
        self._check_residual_df(terms, spec)
        # The units are settled first, because the other terms are fitted between them.
        factors = self.covariates.factors
        for factor in (factor for factor in factors if factor.is_individual):
            if spec.contrast.is_any_change:
                spec = self._restrict_to_blocks(terms, spec, factor)
            terms = self._add_factor(terms, spec, factor)
        terms = self._add_replicates(terms, spec.contrast)
        self._check_estimable(terms, spec, "The unit of replication")
        for term in (term for term in self.covariates.terms if term not in terms.terms):
            terms = replace(terms, terms=(*terms.terms, term))
            self._check_estimable(terms, spec, term.name)
        self._check_residual_df(terms, spec)
        for factor in (factor for factor in factors if not factor.is_individual):
            terms = self._add_factor(terms, spec, factor)
        return spec, terms

    def select_terms_without_contrast(self) -> ModelTerms:
        """Return the samples, and each block that leaves residual degrees of freedom."""
        terms = choose_sample_terms(self.study)
        for factor in self.covariates.factors:
            blocked = replace(terms, blocks=(*terms.blocks, factor))
            if self.build_model(blocked).residual_df:
                terms = blocked
        return self._add_replicates(terms, Contrast((), ()))

    def _check_estimable(self, terms: ModelTerms, spec: ContrastSpec, name: str) -> None:
        if self._compute_weights(terms, spec) is None:
            raise InputError(
                f"{name} is confounded with {spec.contrast}: the one changes exactly as the other "
                f"does, so their effects cannot be separated. Add {self.study.terms.array}s that "
                "cross them, or leave the term out and accept that the result includes its effect."
            )

    def _check_residual_df(self, terms: ModelTerms, spec: ContrastSpec) -> None:
        if not self.build_model(terms).residual_df:
            remedy = "self-self arrays, a --calibration or " * (
                terms.has_dye and not terms.has_units
            )
            alternative = ", or fit fewer covariates" if terms.terms else ""
            raise InputError(
                f"The {self.study.terms.array}s give {spec.contrast} but leave no degrees of "
                f"freedom to measure its noise. Add {remedy}replicates{alternative}."
            )

    def _compute_weights(self, terms: ModelTerms, spec: ContrastSpec) -> Floats | None:
        model = self.build_model(terms)
        return model.compute_array_weights(model.build_contrast_matrix(spec.rows))

    def _add_samples(self, spec: ContrastSpec) -> tuple[ContrastSpec, ModelTerms]:
        """Start from the samples, the dye, and the terms that the contrast names."""
        terms = choose_sample_terms(self.study, spec.contrast)
        if spec.contrast.is_any_change:
            spec = self._replace_samples_by_trend(terms, spec)
        samples = list_samples(self.study)
        slopes = tuple(dict.fromkeys(n for row in spec.rows for n in row if n not in samples))
        available = self.covariates.terms + self.covariates.slopes
        named = tuple(term for term in available if set(term.column_names) & set(slopes))
        terms = replace(terms, terms=named, slope_names=slopes)
        totals = [sum(w for name, w in row.items() if name in samples) for row in spec.rows]
        is_ratio = self.study.ratios and len(self.study.channels) == 1
        if not is_ratio and np.abs(totals).max() > 1e-9:
            raise InputError(
                f"The weights of the samples in {spec.contrast} sum to {totals[0]:g}, not to 0, so "
                "it is no comparison. Write an average as (A + B) / 2 - C."
            )
        if self._compute_weights(terms, spec) is not None:
            return spec, terms
        if not any(name in samples for row in spec.rows for name in row):
            pooled = choose_sample_terms(self.study, spec.contrast, pool_all=True)
            pooled = replace(pooled, terms=named, slope_names=slopes)
            if self._compute_weights(pooled, spec) is not None:
                return spec, pooled
        terms = replace(terms, has_dye=False)
        if self._compute_weights(terms, spec) is None:
            if slopes:
                raise InputError(
                    f"{spec.contrast} cannot be estimated: {', '.join(slopes)} does not vary "
                    "independently of the samples."
                )
            raise InputError(
                f"{spec.contrast} cannot be estimated, because the samples are not connected: no "
                "array compares them, directly or through other samples. Add arrays that do."
            )
        if not self.assume_no_dye_bias:
            raise InputError(
                f"{spec.contrast} is confounded with dye bias, because the dyes are never swapped. "
                "Add a dye swap or self-self arrays, or pass --assume-no-dye-bias."
            )
        return spec, terms

    def _replace_samples_by_trend(self, terms: ModelTerms, spec: ContrastSpec) -> ContrastSpec:
        """Test the formula's terms, where they are functions of the sample or there is only one."""
        has_one_sample = len(list_compared_samples(self.study)) < 2
        trends = []
        for term in self.covariates.terms:
            extended = replace(terms, terms=(term,), slope_names=term.column_names)
            adds_rank = self.build_model(extended).residual_df < self.build_model(terms).residual_df
            if has_one_sample or not adds_rank:
                trends.append(term)
        if trends:
            rows = tuple({name: 1.0} for term in trends for name in term.column_names)
            expression = f"any change with {' + '.join(term.name for term in trends)}"
            return ContrastSpec(Contrast((), (), expression, is_any_change=True), rows)
        if not spec.rows:
            raise InputError("--any-change needs two samples or more, or a numeric covariate.")
        return spec

    def _add_factor(self, terms: ModelTerms, spec: ContrastSpec, factor: Variable) -> ModelTerms:
        """Add `factor` as a block if the contrast survives that, else as a unit of replication."""
        blocked = replace(terms, blocks=(*terms.blocks, factor))
        model = self.build_model(blocked)
        is_estimable = self._compute_weights(blocked, spec) is not None
        if is_estimable and model.residual_df:
            return blocked
        nested = replace(terms, unit_factors=(*terms.unit_factors, factor), has_units=True)
        if self._compute_weights(nested, spec) is None or not self.build_model(nested).residual_df:
            option = f'--covariates "-{factor.name}"' if factor.is_default else "--covariates"
            if is_estimable:
                raise InputError(
                    f"Fitting {factor.name} leaves no degrees of freedom to measure the noise of "
                    f"{spec.contrast}. Add replicates, or leave it out through {option}."
                )
            reason = "no level of it links the two sides"
            if terms.has_baseline and not terms.uses_reference and not factor.is_per_channel:
                reason = "no level of it has a dye swap to cancel its own dye bias"
            raise InputError(
                f"{factor.name} is confounded with {spec.contrast}: {reason}, and there are too "
                f"few levels to serve as replicates. Add {self.study.terms.array}s that cross "
                f"them, or leave it out through {option} and accept that the result includes the "
                f"effect of {factor.name}."
            )
        return self._exclude_repeated_measures(nested, spec, factor)

    def _exclude_repeated_measures(
        self, terms: ModelTerms, spec: ContrastSpec, factor: Variable
    ) -> ModelTerms:
        """Leave each level of a nested factor one unit, because its units are correlated."""
        study, unit_indices = self.study, self.build_model(terms).unit_indices
        named = {*spec.contrast.treatment, *spec.contrast.control} - {find_reference(study)}
        arrays_by_level = defaultdict(list)
        for array in np.flatnonzero(unit_indices >= 0).tolist():
            arrays_by_level[frozenset(factor.cells[array])].append(array)
        excluded, is_independent = list(terms.excluded_arrays), True
        for arrays in arrays_by_level.values():
            kept = [array for array in arrays if not named or named & set(study.samples[array])]
            if len(set(unit_indices[arrays])) > 1:
                excluded += [array for array in arrays if array not in kept]
                is_independent &= len(set(unit_indices[kept])) <= 1
        terms = replace(terms, excluded_arrays=tuple(sorted(set(excluded))))
        is_estimable = self._compute_weights(terms, spec) is not None
        if is_independent and is_estimable and self.build_model(terms).residual_df:
            return terms
        raise InputError(
            f"{spec.contrast} compares different levels of {factor.name}, but would count several "
            "samples of one level as independent. List the samples of each side in --treatment "
            f"and --control, which averages them within each {factor.name}, or use one sample of "
            "each level."
        )

    def _restrict_to_blocks(
        self, terms: ModelTerms, spec: ContrastSpec, factor: Variable
    ) -> ContrastSpec:
        """Test only the differences within a factor's levels, if only some of them lie within."""
        blocked = replace(terms, blocks=(*terms.blocks, factor))
        if self._compute_weights(blocked, spec) is not None:
            return spec
        baselines: list[str] = []
        rows = []
        for sample in spec.contrast.treatment:
            for row in ({sample: 1.0, baseline: -1.0} for baseline in baselines):
                if self._compute_weights(blocked, replace(spec, rows=(row,))) is not None:
                    rows.append(row)
                    break
            else:
                baselines.append(sample)
        expression = f"{spec.contrast}, within each {factor.name}"
        restricted = ContrastSpec(replace(spec.contrast, expression=expression), tuple(rows))
        return restricted if rows else spec

    def _add_replicates(self, terms: ModelTerms, contrast: Contrast) -> ModelTerms:
        """Merge technical repeats, if degrees of freedom remain between the merged units."""
        study = self.study
        compared = np.flatnonzero(~study.self_self)
        is_labelled = any(factor.is_individual for factor in terms.blocks + terms.unit_factors) or (
            study.replicates is not None and any(study.replicates[i].strip() for i in compared)
        )
        sides = () if contrast.expression else (contrast.treatment, contrast.control)
        is_repeated = any(
            sum(name in study.samples[index] for index in compared) > 1
            for side in sides
            if len(side) > 1
            for name in side
        )
        if not is_labelled and not is_repeated:
            return terms
        merged = replace(terms, has_units=True, has_sample_units=not is_labelled)
        if self.build_model(merged).residual_df:
            return merged
        return replace(terms, lacks_replication=True)
