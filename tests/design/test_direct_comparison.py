import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gibbscal.design import Contrast, select_direct_comparison
from gibbscal.exceptions import InputError
from tests.design.studies import build_study, get_codes

NAN = np.nan
T_OVER_C = Contrast(("T",), ("C",))


def select_arrays(study, m, contrast=T_OVER_C, **options):
    m = np.array(m, dtype=float).reshape(len(m), -1)
    return select_direct_comparison(study, m, m + 10, contrast, **options)


def test_select_direct_comparison_mixed_design_keeps_direct_arrays_with_signs():
    m = np.arange(20.0).reshape(5, 4)
    result = select_arrays(build_study("C/C T/C R/T C/T C/T"), m)
    assert_array_equal(result.signs, [-1, 1, 1])
    assert_array_equal(result.m, m[[1, 3, 4]])
    assert_array_equal(result.a, m[[1, 3, 4]] + 10)
    assert [(c.code, c.arrays) for c in result.cautions] == [("unused-arrays", ("array3",))]


def test_select_direct_comparison_repeats_are_averaged_within_orientation():
    m = np.transpose([[1, 3, -5, 7, 8], [NAN, 3, -5, NAN, 8]])
    result = select_arrays(build_study("C/T C/T T/C C/T C/T", "aaa__"), m)
    assert_array_equal(result.signs, [1, -1, 1, 1])
    assert_array_equal(result.m.T, [[2, -5, 7, 8], [3, -5, NAN, 8]])
    assert get_codes(result) == ["averaged-repeats", "correlated-orientations"]


@pytest.mark.parametrize(
    ("study", "contrast", "code"),
    [
        (build_study("C/T T/C", "aa"), T_OVER_C, "no-biological-replication"),
        (build_study("C/T T/C", Patient="1 2"), T_OVER_C, "unused-covariate"),
        (build_study("C/T T/C C/U"), Contrast(("T", "U"), ("C",)), "unmarked-repeats"),
    ],
)
def test_select_direct_comparison_unmodelled_repeats_give_caution(study, contrast, code):
    assert get_codes(select_arrays(study, range(len(study.arrays)), contrast)) == [code]


def test_select_direct_comparison_gene_needs_both_orientations_unless_assumed():
    study, m = build_study("C/C C/T T/C"), np.transpose([[0, 1, 2], [0, 1, NAN], [0, NAN, NAN]])
    strict, assumed = select_arrays(study, m), select_arrays(study, m, assume_no_dye_bias=True)
    assert list(strict.status) == ["ok", "not seen in both orientations", "missing on every array"]
    assert list(assumed.status) == ["ok", "ok", "missing on every array"]
    assert get_codes(assumed) == ["dye-bias-assumed-absent"]
    assert_array_equal(select_arrays(build_study("T/C"), [1], assume_no_dye_bias=True).signs, [-1])


@pytest.mark.parametrize(
    ("layout", "message", "mixture_works"),
    [
        ("T T C", "needs two channels", True),
        ("R/T R/T R/C", "directly", True),
        ("X/T T/X C/Y", "directly", False),
        ("C/C C/T C/T", "no dye swap.*--assume-no-dye-bias", True),
        ("C/T C/T C/T", "no dye swap.*--assume-no-dye-bias", False),
    ],
)
def test_select_direct_comparison_refusal_names_mixture_where_it_works(
    layout, message, mixture_works
):
    with pytest.raises(InputError, match=message) as error:
        select_arrays(build_study(layout), [1, 2, 3])
    assert ("--model mixture" in str(error.value)) == mixture_works


def test_select_direct_comparison_expression_raises():
    with pytest.raises(InputError, match=r"only two groups.*--model mixture"):
        select_arrays(build_study("C/T T/C"), [1, 2], Contrast(("T",), ("C",), "2*T - 2*C"))


def test_select_direct_comparison_no_usable_gene_raises():
    with pytest.raises(InputError, match="No gene is seen in both orientations"):
        select_arrays(build_study("C/T T/C"), [1, NAN])
