"""The reason why a gene's values do not determine a contrast."""

import numpy as np

from gibbscal._utils.typing import Bools, Floats, Texts
from gibbscal.design.design_matrix import Design
from gibbscal.design.least_squares import fit_least_squares

ONLY_IN_PREFIX = "only in "


def compute_gene_status(design: Design, name: str, values: Floats, estimate: Floats) -> Texts:
    """Return "ok" for each gene that has an estimate, and otherwise the reason.

    Parameters
    ----------
    design : Design
        The design that was fitted.
    name : str
        The contrast.
    values : ndarray
        Shaped (array, gene), with NaN where missing.
    estimate : ndarray
        The contrast's estimate, shaped (gene,) or (k, gene), with NaN where there is none.
    """
    status = np.full(values.shape[1], "ok", dtype=object)
    genes = np.flatnonzero(np.isnan(np.atleast_2d(estimate)).any(axis=0))
    if not len(genes):
        return status
    values = values[:, genes]
    is_observed = ~np.isnan(values)
    contrast, rows = design.definitions[name], design.contrasts[name]

    def is_estimable(column_count: int) -> Bools:
        matrix, contrasts = design.matrix[:, :column_count], rows[:, :column_count]
        fit = fit_least_squares(matrix, values, contrasts, residuals=False)
        return ~np.isnan(fit.estimate).any(axis=0)

    # Each assignment overrides the earlier ones with a more basic reason.
    column_count = design.sample_column_count
    status[genes] = "not seen on enough arrays"
    if not rows[:, column_count:].any():
        is_pair = not contrast.expression
        status[genes] = "not seen in both samples" if is_pair else "not seen in every sample"
        status[genes[is_estimable(column_count)]] = "confounded with dye bias"
        if design.covariate_names or design.dye_index is None:
            column_count += design.dye_index is not None
            status[genes[is_estimable(column_count)]] = "confounded with a covariate"
    sides = (contrast.treatment, contrast.control)
    has_side = np.array([[bool(set(row) & set(side)) for row in design.samples] for side in sides])
    has_side &= design.unit_indices >= 0
    if has_side.any(axis=1).all():
        for side, own, other in zip(sides, has_side, has_side[::-1], strict=True):
            is_exclusive = is_observed[own].all(axis=0) & ~is_observed[other].any(axis=0)
            status[genes[is_exclusive]] = ONLY_IN_PREFIX + ", ".join(side)
    status[genes[~is_observed.any(axis=0)]] = "missing on every array"
    return status
