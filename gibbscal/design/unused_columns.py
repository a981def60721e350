"""Find a column of the targets that explains much of a design's residual variance."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from gibbscal._utils.cautions import Caution
from gibbscal._utils.typing import Floats
from gibbscal.data.study import Study
from gibbscal.design.covariates import get_required_cells
from gibbscal.design.design_matrix import Design
from gibbscal.design.formula import build_slope_term
from gibbscal.design.least_squares import LeastSquaresFit, fit_least_squares
from gibbscal.design.linear_model import LinearModel, choose_sample_terms
from gibbscal.design.units import build_unit_averages
from gibbscal.design.variables import list_variables
from gibbscal.exceptions import InputError

MIN_EXPLAINED_SHARE = 0.15
# Noise that genes share lets a random column explain up to about this much, divided by the df.
CHANCE_SHARE_SCALE = 1.5
MAX_GENE_COUNT = 2000
MIN_GENE_COUNT = 30
MAX_VALUE_COUNT = 200_000


def check_unused_columns(study: Study, design: Design, values: Floats) -> tuple[Caution, ...]:
    """Return a caution that names the unused column which best explains the noise, if one does.

    Parameters
    ----------
    study : Study
        Supplies the targets' other columns.
    design : Design
        The design that is fitted.
    values : ndarray
        Normalised, and not yet corrected for shared noise. Shaped (array, gene).
    """
    candidates = list(_generate_candidates(study, design))
    if not candidates:
        return ()
    gene_count = min(MAX_GENE_COUNT, MAX_VALUE_COUNT // len(values))
    values = values[:, :: max(values.shape[1] // gene_count, 1)]
    averages: Floats = np.eye(len(values))
    if design.has_biological_units:
        averages = build_unit_averages(design.unit_indices, design.orientations)
        is_missing = (averages != 0) @ np.isnan(values)
        values = np.where(is_missing, np.nan, averages @ np.nan_to_num(values))

    def fit_columns(*columns: Floats) -> LeastSquaresFit:
        matrix = (averages @ np.hstack([design.matrix, *columns])).round(12)
        return fit_least_squares(matrix, values, matrix[:0], residuals=False)

    base = fit_columns()
    shares = {term: _compute_share(base, fit_columns(columns)) for term, columns in candidates}
    term = max(shares, key=shares.__getitem__)
    if shares[term] < max(MIN_EXPLAINED_SHARE, CHANCE_SHARE_SCALE / max(design.residual_df, 1)):
        return ()
    message = (
        f"The targets' column {term} explains {shares[term]:.0%} of a typical gene's noise, but is "
        f'not in the design. To fit it, add it to the covariates: --covariates "{term}".'
    )
    return (Caution("unused-covariate", message),)


def _generate_candidates(study: Study, design: Design) -> Iterator[tuple[str, Floats]]:
    """Yield each unused column as a formula term, with the columns that it would add."""
    variables = list_variables(study)
    required, terms = get_required_cells(study), choose_sample_terms(study)
    excluded = ["sample", "replicate", *map(str.casefold, design.covariate_names)]
    paired = [v.cells.T.tolist() for v in variables.values() if v.is_per_channel]
    for name, variable in variables.items():
        is_half_of_pair = not variable.is_per_channel and any(
            variable.cells[:, 0].tolist() in pair for pair in paired
        )
        if name.casefold() in excluded or is_half_of_pair:
            continue
        quoted = name if name.isidentifier() else f"`{name}`"
        with suppress(InputError):  # A column with an empty or mistyped cell cannot be a term.
            if variable.is_numeric:
                slope = build_slope_term(study, variable, required)
                yield quoted, LinearModel(study, replace(terms, terms=(slope,))).parts[-1].values
            if 1 < len(set(variable.cells.flat) - {""}) <= len(study.arrays) // 2:
                factor = variable.convert_to_factor(study, required)
                columns = LinearModel(study, replace(terms, blocks=(factor,))).parts[-1].values
                yield f"C({quoted})" if variable.is_numeric else quoted, columns


def _compute_share(base: LeastSquaresFit, extended: LeastSquaresFit) -> float:
    """Return the mean adjusted R-squared of the added columns, which is 0 if they are random."""
    genes = (extended.df > 0) & (base.rss > 0)
    if genes.sum() < MIN_GENE_COUNT:
        return 0.0
    ratios = extended.rss[genes] / base.rss[genes] * base.df[genes] / extended.df[genes]
    return float(1 - ratios.mean())
