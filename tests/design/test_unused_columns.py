import numpy as np
import pytest

from gibbscal.design import check_unused_columns
from tests.design.studies import build_pair_design, build_study

COLUMNS = {
    "Lab": "a a b b c c a a b b c c",
    "Scan day": "1 2 3 1 2 3 3 2 1 1 3 2",
    "Age": "31 45 28 60 52 39 47 33 58 41 25 66",
    "Notes": "_ _ redone _ _ _ _ _ _ _ _ _",
    "File": "a b c d e f g h i j k l",
}


def simulate_values(pattern):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(12, 600)) + np.outer(pattern, rng.normal(size=600))
    return np.where(rng.random(values.shape) < 0.05, np.nan, values)


@pytest.mark.parametrize("layout", ["C T " * 6, "R/C R/T " * 6])
@pytest.mark.parametrize(
    ("pattern", "term"),
    [
        ([3 * (cell == "b") for cell in COLUMNS["Lab"].split()], "Lab"),
        ([3 * (cell == "2") for cell in COLUMNS["Scan day"].split()], "C(`Scan day`)"),
        ([float(cell) / 10 for cell in COLUMNS["Age"].split()], "Age"),
    ],
)
def test_check_unused_columns_planted_effect_names_option_that_fits_it(layout, pattern, term):
    study, values = build_study(layout, **COLUMNS), simulate_values(pattern)
    (caution,) = check_unused_columns(study, build_pair_design(study), values)
    assert caution.code == "unused-covariate"
    assert f'--covariates "{term}"' in caution.message
    assert check_unused_columns(study, build_pair_design(study, covariates=term), values) == ()


def test_check_unused_columns_independent_noise_gives_no_caution():
    study = build_study("C T " * 6, "aabbccddeeaa", **COLUMNS)
    assert check_unused_columns(study, build_pair_design(study), simulate_values([0] * 12)) == ()
