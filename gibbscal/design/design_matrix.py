"""Build the design matrix and the contrast matrices of a study."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from gibbscal._utils.cautions import Caution
from gibbscal._utils.hashing import compute_digest
from gibbscal._utils.typing import Floats, Ints
from gibbscal.data.study import Study
from gibbscal.design.contrast import Contrast
from gibbscal.design.covariates import select_covariates
from gibbscal.design.description import describe_design, list_cautions
from gibbscal.design.linear_algebra import find_independent_columns
from gibbscal.design.linear_model import LinearModel, ModelTerms
from gibbscal.design.request import ContrastSpec, DesignRequest, expand_request
from gibbscal.design.term_selection import TermSelector
from gibbscal.design.typos import check_sample_names


@dataclass(frozen=True, eq=False)
class Design:
    """A linear model for m: the second channel minus the first, or the only channel.

    Attributes
    ----------
    matrix : ndarray
        Shaped (array, coefficient), with full column rank.
    sample_column_count : int
        How many of the first columns are sample effects. The dye and the covariates follow.
    dye_index : int or None
        The column of ones whose coefficient is the dye bias. None where that is not estimable:
        with one channel, or where the dyes are never swapped.
    contrasts : mapping of str to ndarray
        A (k, coefficient) matrix for each contrast. Only "any-change" has k above 1.
    definitions : mapping of str to Contrast
        A storable description of each contrast.
    unit_indices : ndarray
        Per array. Arrays with one index are technical repeats, and -1 marks a self-self array.
    orientations : ndarray
        Per array, +1 or -1. Its product with a row, except the dye, is constant within a unit.
    has_biological_units : bool
        Whether noise is measured between the units alone, without the self-self arrays.
    residual_df : int
        The degrees of freedom between units, for a gene with no missing value.
    description : str
        Lines that give each sample's arrays, the terms fitted and `residual_df`.
    cautions : tuple of Caution
        What limits the conclusions.
    covariate_names : tuple of str
        The terms that are accounted for, as fitted columns or as units of replication.
    samples : tuple of tuple of str
        The sample in each channel of each array.
    """

    matrix: Floats
    sample_column_count: int
    dye_index: int | None
    contrasts: Mapping[str, Floats]
    definitions: Mapping[str, Contrast]
    unit_indices: Ints
    orientations: Ints
    has_biological_units: bool
    residual_df: int
    description: str
    cautions: tuple[Caution, ...]
    covariate_names: tuple[str, ...]
    samples: tuple[tuple[str, ...], ...]

    def get_identity(self, name: str) -> dict[str, object]:
        """Return the JSON values, beyond its samples, that identify contrast `name` to a run."""
        identity: dict[str, object] = {}
        if expression := self.definitions[name].expression:
            identity["expression"] = expression
        if self.covariate_names:
            # Single precision hides rounding that differs between processors.
            matrix = self.matrix.round(9).astype(np.float32) + 0.0
            digest = compute_digest(matrix, self.unit_indices)[:12]
            identity["covariates"] = f"{' + '.join(self.covariate_names)} ({digest})"
        return identity


def build_designs(study: Study, request: DesignRequest) -> dict[str, Design]:
    """Return the design of each contrast of a request, by the contrast's name.

    Contrasts share one `Design` object where they can. They cannot when, for example, one lies
    within patients and another between them.

    Parameters
    ----------
    study : Study
        Supplies the samples and the targets' other columns.
    request : DesignRequest
        The contrasts and covariates.

    Raises
    ------
    InputError
        If a contrast cannot be estimated. The message gives the reason and a remedy.
    """
    covariates = select_covariates(study, request)
    specs = expand_request(study, request, covariates.column_names)
    if not request.trust_targets:
        named_only = replace(request, all_pairs=False, any_change=False)
        typed = expand_request(study, named_only, covariates.column_names)
        contrasts = [spec.contrast for spec in typed.values()]
        check_sample_names(study, {name for c in contrasts for name in c.treatment + c.control})
    selector = TermSelector(study, covariates, request.assume_no_dye_bias)
    by_terms: dict[ModelTerms, dict[str, ContrastSpec]] = {}
    for name, spec in specs.items():
        fitted_spec, terms = selector.select_terms(spec)
        by_terms.setdefault(terms, {})[name] = fitted_spec
    designs: dict[str, Design] = {}
    for terms, shared in by_terms.items():
        designs |= dict.fromkeys(shared, _reduce_to_full_rank(selector.build_model(terms), shared))
    return {name: designs[name] for name in specs}


def build_sample_design(study: Study) -> Design:
    """Return the design of the samples and the default columns of `study`, with no contrast."""
    covariates = select_covariates(study, DesignRequest())
    selector = TermSelector(study, covariates, assume_no_dye_bias=False)
    return _reduce_to_full_rank(selector.build_model(selector.select_terms_without_contrast()), {})


def _reduce_to_full_rank(model: LinearModel, specs: Mapping[str, ContrastSpec]) -> Design:
    """Drop redundant columns. An estimable contrast keeps its weights on the other columns."""
    indices = find_independent_columns(model.matrix)
    terms, dye_index = model.terms, None
    if model.dye_index in indices:
        dye = np.eye(1, model.matrix.shape[1], model.dye_index)
        if model.compute_array_weights(dye) is not None:
            dye_index = indices.index(model.dye_index)
    definitions = {name: spec.contrast for name, spec in specs.items()}
    return Design(
        matrix=np.ascontiguousarray(model.matrix[:, indices]),
        sample_column_count=sum(index < len(terms.groups) for index in indices),
        dye_index=dye_index,
        contrasts={
            name: model.build_contrast_matrix(spec.rows)[:, indices] for name, spec in specs.items()
        },
        definitions=definitions,
        unit_indices=model.unit_indices,
        orientations=model.orientations,
        has_biological_units=terms.has_units,
        residual_df=model.residual_df,
        description=describe_design(model, set(indices)),
        cautions=list_cautions(model, definitions.values()),
        covariate_names=tuple(t.name for t in terms.terms + terms.blocks + terms.unit_factors),
        samples=model.study.samples,
    )
