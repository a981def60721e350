"""Small studies written as text."""

import numpy as np

from gibbscal.data.study import Study
from gibbscal.design import DesignRequest, build_designs


def build_study(layout, replicates=None, **columns):
    """'C/T T/C' is a dye swap and 'C T' has one channel. In a column, '_' is an empty cell."""
    rows = [tuple(array.split("/")) for array in layout.split()]
    cells = {
        header: ["" if cell == "_" else cell for cell in text.split()]
        for header, text in columns.items()
    }
    details = {
        "covariates": cells,
        "replicates": replicates and [label.strip("_") for label in replicates],
    }
    values = np.zeros((len(rows), 1))
    if len(rows[0]) == 1:
        return Study.from_single_channel(values, layout.split(), log2=True, **details)
    return Study.from_log_ratios(values, rows, **details)


def build_design(study, request):
    """The one design that the request's contrasts share."""
    (design,) = set(build_designs(study, request).values())
    return design


def build_pair_design(study, **options):
    """The design of T over C."""
    return build_design(study, DesignRequest("T", "C", **options))


def compute_array_weights(design, name=None):
    """Each array's weight in the estimate of a contrast, by default the first."""
    rows = design.contrasts[name or next(iter(design.contrasts))]
    return (rows @ np.linalg.pinv(design.matrix)).squeeze()


def get_codes(record):
    return [caution.code for caution in record.cautions]
