"""Choose the covariates of a design, and turn each into columns of the design matrix.

With two channels, an array's covariate can act in two ways. It can change the gene's dye bias,
which adds the same amount in either orientation. Or it can describe the sample that is measured
against a baseline sample, which changes sign in a dye swap.
"""

import re
from dataclasses import dataclass

import numpy as np

from gibbscal._utils.typing import Bools, Floats
from gibbscal.data.study import Study
from gibbscal.design.contrast import list_samples, match_name
from gibbscal.design.expression import split_expression
from gibbscal.design.formula import FormulaTerm, build_slope_term, evaluate_formula
from gibbscal.design.request import DesignRequest, find_reference
from gibbscal.design.variables import Variable, list_variables

_NO_COVARIATES = ("none", "0", "1")


@dataclass(frozen=True, eq=False)
class Covariates:
    """The covariates of a request."""

    factors: tuple[Variable, ...]  # each is a block or a unit, depending on the contrast
    terms: tuple[FormulaTerm, ...]
    slopes: tuple[FormulaTerm, ...]  # not in the formula: fitted only for contrasts that name them

    @property
    def column_names(self) -> list[str]:
        """The names that a contrast may use for slopes."""
        return [name for term in self.terms + self.slopes for name in term.column_names]


@dataclass(frozen=True, eq=False)
class Columns:
    """Columns of a design matrix, and a phrase that describes them."""

    values: Floats  # (array, column)
    description: str


def select_covariates(study: Study, request: DesignRequest) -> Covariates:
    """Return the formula's terms, the default columns, and the slopes that contrasts name."""
    variables = list_variables(study)
    required = get_required_cells(study)
    formula = (request.covariates or "").strip()
    factors: list[Variable] = []
    terms: list[FormulaTerm] = []
    if formula.removeprefix("~").strip().casefold() not in _NO_COVARIATES:
        if formula:
            factors, terms = evaluate_formula(study, formula, variables, required)
        factors += [
            variable
            for name, variable in variables.items()
            if variable.is_default
            and variable.cells[required].any()
            and not re.search(rf"-\s*`?{re.escape(name)}\b", formula, re.IGNORECASE)
        ]
    fitted_names = list_samples(study) + [name for term in terms for name in term.column_names]
    named = dict.fromkeys(
        variables[match]
        for expression in request.contrasts.values()
        for token in split_expression(expression)
        if not match_name(token.strip("`"), fitted_names)
        for match in match_name(token.strip("`"), variables)
    )
    slopes = [build_slope_term(study, v, required) for v in named if v.is_numeric]
    unique = (v for v in dict.fromkeys(factors) if v.name.casefold() != "sample")
    labelled = tuple(variable.convert_to_factor(study, required) for variable in unique)
    return Covariates(labelled, tuple(terms), tuple(slopes))


def get_required_cells(study: Study) -> Bools:
    """Return per (array, channel) whether covariates apply: not to a reference or self-self."""
    return (np.array(study.samples, dtype=object) != find_reference(study)) & (
        ~study.self_self[:, None]
    )


def subtract_channels(values: Floats) -> Floats:
    """Reduce (array, channel, column) to the second channel minus the first, or the only one."""
    return values[:, 1] - values[:, 0] if values.shape[1] == 2 else values[:, 0]


def build_block_columns(factor: Variable, reference_signs: Floats | None, has_dye: bool) -> Columns:
    """Return the columns that fit `factor` as a block. There are none where it cancels.

    Parameters
    ----------
    factor : Variable
        The covariate.
    reference_signs : ndarray or None
        Per array: +1 with a common reference in the first channel, -1 in the second, else 0.
    has_dye : bool
        Whether the model has a dye term.
    """
    levels = [level for level in dict.fromkeys(factor.cells.flat) if level]
    indicators = (factor.cells[..., None] == np.array(levels, dtype=object)).astype(np.float64)
    description = f"{factor.name} ({len(levels)} blocks)"
    if len(levels) < 2:
        return Columns(np.empty((len(indicators), 0)), "")
    if factor.is_per_channel or indicators.shape[1] == 1:
        return Columns(subtract_channels(indicators), description)
    indicators = indicators[:, 0]
    parts = [np.empty((len(indicators), 0))]
    if reference_signs is not None:
        parts.append(indicators * reference_signs[:, None])
    else:
        description = f"{factor.name} (a dye bias for each of {len(levels)} levels)"
    if not factor.is_individual:
        # Centring leaves the dye term as the mean dye bias. Where self-self arrays have no
        # label, it is their dye bias.
        is_centred = has_dye and indicators.any(axis=1).all()
        parts.append(indicators - is_centred * indicators.mean(axis=0))
    return Columns(np.hstack(parts), description)


def build_term_columns(
    term: FormulaTerm, baseline: str, baseline_signs: Floats | None, is_tested: bool
) -> Columns:
    """Return the columns that fit a numeric term or an interaction.

    Parameters
    ----------
    term : FormulaTerm
        The covariate.
    baseline : str
        The sample that every other is measured against, if there is one.
    baseline_signs : ndarray or None
        Per array: +1 with the baseline in the first channel, -1 in the second, else 0.
    is_tested : bool
        Whether the contrast names the term. If so, it is not also fitted in the dye bias.
    """
    count = len(term.column_names)
    size = "slope" if count == 1 else f"{count} columns"
    if term.is_per_channel or term.values.shape[1] == 1:
        return Columns(subtract_channels(term.values), f"{term.name} ({size})")
    # Both channels hold the array's value, except that a reference channel holds 0.
    values = np.where(term.values[:, 1] != 0, term.values[:, 1], term.values[:, 0])
    if baseline_signs is None:
        return Columns(values, f"{term.name} ({size}, in the dye bias)")
    description = f"{term.name} ({size}, in the log-ratio to {baseline})"
    signed = values * baseline_signs[:, None]
    if is_tested or not baseline_signs.min() < 0 < baseline_signs.max():
        return Columns(signed, description)
    return Columns(np.hstack([signed, values]), f"{description[:-1]} and in the dye bias)")
