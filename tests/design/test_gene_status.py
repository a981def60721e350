import numpy as np
import pytest

from gibbscal.design import DesignRequest, compute_gene_status, fit_least_squares
from tests.design.studies import build_design, build_study

PAIR = DesignRequest("T", "C")


@pytest.mark.parametrize(
    ("study", "request_", "expected"),
    [
        (
            build_study("C/C C/T C/T T/C"),
            PAIR,
            {
                "xxxx": "ok",
                "....": "missing on every array",
                "x...": "not seen in both samples",
                ".xx.": "confounded with dye bias",
            },
        ),
        (
            build_study("T T C C X"),
            PAIR,
            {"xx..x": "only in T", "..xx.": "only in C", "x...x": "not seen in both samples"},
        ),
        (
            build_study("R/T R/T R/C R/C"),
            PAIR,
            {"xx..": "only in T", "x...": "not seen in both samples", "x..x": "ok"},
        ),
        (
            build_study("T C T C", Patient="1 1 2 2"),
            PAIR,
            {"x..x": "confounded with a covariate", "xx..": "ok"},
        ),
        (
            build_study("a a b c"),
            DesignRequest(any_change=True),
            {"xxx.": "not seen in every sample", ".xxx": "ok"},
        ),
        (
            build_study("a a a", Dose="1 2 4"),
            DesignRequest(contrasts={"slope": "Dose"}),
            {"x..": "not seen on enough arrays", "x.x": "ok"},
        ),
    ],
)
def test_compute_gene_status_missing_values_give_reason(study, request_, expected):
    design = build_design(study, request_)
    ((name, rows),) = design.contrasts.items()
    values = np.array([[1.0 if cell == "x" else np.nan for cell in key] for key in expected]).T
    estimate = fit_least_squares(design.matrix, values, rows).estimate
    assert list(compute_gene_status(design, name, values, estimate)) == list(expected.values())
