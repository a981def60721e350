import pytest

from gibbscal.design import Contrast, DesignRequest
from gibbscal.design.request import expand_request
from gibbscal.exceptions import InputError
from tests.design.studies import build_study


def expand_layout(layout, **options):
    return expand_request(build_study(layout), DesignRequest(**options), [])


@pytest.mark.parametrize(
    ("layout", "expected"),
    [
        ("a b c", ["b_vs_a", "c_vs_a", "c_vs_b"]),
        ("ref/a b/ref ref/c pool/pool", ["b_vs_a", "c_vs_a", "c_vs_b"]),
        ("a/b b/a", ["b_vs_a"]),
        ("a/b b/c c/a", ["b_vs_a", "c_vs_a", "c_vs_b"]),
        ("T0/T1 T1/T0 T0/T2 T2/T0", ["T1_vs_T0", "T2_vs_T0", "T2_vs_T1"]),
        ("T0/T1 T0/T2", ["T2_vs_T1"]),
        ("a ..\\b ..:b", ["_._b_vs_a", "_._b_vs_a_2", "_._b_vs_.._b"]),
    ],
)
def test_expand_request_all_pairs_omits_reference_and_gives_safe_names(layout, expected):
    assert list(expand_layout(layout, all_pairs=True)) == expected


def test_expand_request_every_kind_keeps_order_without_duplicates():
    specs = expand_layout(
        "a b c",
        treatment="b",
        control="a",
        contrasts={"mean": "(b + c)/2 - a", "plain": "a - c"},
        all_pairs=True,
        any_change=True,
    )
    assert list(specs) == ["b_vs_a", "mean", "plain", "c_vs_a", "c_vs_b", "any-change"]
    assert specs["mean"].contrast == Contrast(("b", "c"), ("a",), "(b + c)/2 - a")
    assert specs["plain"].contrast == Contrast(("a",), ("c",))
    assert specs["any-change"].rows == ({"b": 1, "a": -1}, {"c": 1, "a": -1})


@pytest.mark.parametrize(
    "name", ["", "../x", "a/b", ".x", "x.", "Any-Change", "run.json", "x" * 61]
)
def test_expand_request_unsafe_name_raises(name):
    with pytest.raises(InputError, match="The contrast name"):
        expand_layout("a b", contrasts={name: "a - b"})


@pytest.mark.parametrize(
    ("layout", "options", "message"),
    [
        ("a a", {"all_pairs": True}, "needs two samples"),
        (" ".join(f"s{i}" for i in range(33)), {"all_pairs": True}, "528 contrasts"),
        ("a b", {"treatment": "a"}, "at least one control"),
    ],
)
def test_expand_request_impossible_request_raises(layout, options, message):
    with pytest.raises(InputError, match=message):
        expand_layout(layout, **options)
