import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from gibbscal.design import DesignRequest
from gibbscal.exceptions import InputError
from tests.design.studies import build_design, build_pair_design, build_study

ROOT = Path(__file__).parents[2]
LAYOUT = "C T C T C T C T C T"
AGE = "31 45 28 60 52 39 47 33 58 41"
COLUMNS = {"Age": AGE, "Scan day": "1 1 2 2 3 3 1 1 2 2", "Sex (self)": "f f m M F m f f m m"}


@pytest.mark.parametrize(
    ("formula", "column_count"),
    [
        ("Age", 1),
        ("~ age", 1),
        ("log2(Age) + `Scan day`", 2),
        ("C(`Scan day`)", 2),
        ("`Sex (self)`", 1),
        ("bs(Age, df=4)", 4),
        ("cr(Age, df=3)", 2),
        ("poly(Age, 2)", 2),
        ("Age + I(Age**2 / 1000)", 2),
        ("Age * `Sex (self)`", 3),
        ("Sample + Age", 1),
        ("Sample:Age", 2),
    ],
)
def test_build_design_formula_adds_expected_columns(formula, column_count):
    design = build_pair_design(build_study(LAYOUT, **COLUMNS), covariates=formula)
    assert design.matrix.shape == (10, 2 + column_count)
    assert design.residual_df == 8 - column_count


def test_build_design_slope_by_sample_estimates_difference_of_slopes():
    contrasts = {"difference": "`Sample[T]:Age` - `Sample[C]:Age`"}
    request = DesignRequest(contrasts=contrasts, covariates="Sample:Age")
    design = build_design(build_study(LAYOUT, Age=AGE), request)
    values = np.array(AGE.split(), float) * np.tile([0.1, 0.4], 5) + np.tile([7, 2], 5)
    assert_allclose(design.contrasts["difference"] @ np.linalg.pinv(design.matrix) @ values, 0.3)


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("28,5", "Age of 'array3' is '28,5'.*decimal point"),
        ("28y", r"Age of 'array3' is '28y'.*C\(Age\)"),
        ("_", "Age of 'array3' is empty"),
        ("NA", "Age of 'array3' is empty or missing"),
        ("inf", "is 'inf'"),
    ],
)
def test_build_design_mistyped_number_names_array_and_cell(cell, message):
    with pytest.raises(InputError, match=message):
        build_pair_design(build_study(LAYOUT, Age=AGE.replace("28", cell)), covariates="Age")


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("Weight", "'Weight' is not a column.*Age, Scan day"),
        ("y ~ Age", "no left side"),
        ("Age +* (", "cannot be used"),
        ("(1 | Age)", "cannot be used"),
        ("log(Age - 28)", "infinite"),
        ("log(Age - 40)", "cannot be used"),
        ("log(`Sex (self)`)", "cannot be used"),
        ("bs(Age, df=1000000000)", "from 0 to 30"),
        ("I(Age + 9**9**9)", "from 0 to 30"),
        ("print(Age)", "may hold only"),
        ("{Age.mean()}", "may hold only"),
        ("I([value for value in Age])", "may hold only"),
    ],
)
def test_build_design_invalid_formula_raises(formula, message):
    with pytest.raises(InputError, match=message):
        build_pair_design(build_study(LAYOUT, **COLUMNS), covariates=formula)


def test_build_design_code_in_header_or_cell_stays_text(capsys):
    study = build_study(LAYOUT, **{"print(1)": "print(2) {print(3)} " * 2 + "x x x x x x"})
    design = build_pair_design(study, covariates="C(`print(1)`)")
    assert "print(1) (3 blocks)" in design.description
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize("formula", ["age", "~Age + Lab + Age", "Lab+Sample + Dose + Age"])
def test_build_design_sum_of_columns_equals_the_library_evaluation(formula):
    study = build_study(LAYOUT, Age=AGE, Lab="a a b b a a b b c c", Dose="1 2 4 8 1 2 4 8 3 5")
    direct, evaluated = (build_pair_design(study, covariates=f) for f in (formula, f"{formula}+1"))
    assert_allclose(direct.matrix, evaluated.matrix, atol=1e-12)
    assert direct.covariate_names == evaluated.covariate_names
    assert direct.description == evaluated.description


def test_build_design_plain_columns_import_no_formula_library():
    code = (
        "import sys; from tests.design.studies import *;"
        "build_pair_design(build_study('C T C T', Patient='1 1 2 2'));"
        "build_pair_design(build_study('C T C T', Age='3 4 9 5'), covariates='Age');"
        "assert not {'formulaic', 'pandas'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT).returncode == 0
