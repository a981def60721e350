import pytest

from gibbscal.design import Contrast, resolve_contrast
from gibbscal.exceptions import InputError
from tests.design.studies import build_study


def test_resolve_contrast_other_case_matches_unless_exact_name_exists():
    study = build_study("LPS resting wt WT")
    assert str(resolve_contrast(study, "lps", "Resting")) == "LPS over resting"
    assert resolve_contrast(study, "wt", "WT") == Contrast(("wt",), ("WT",))


def test_resolve_contrast_commas_separate_names_unless_part_of_one():
    study = build_study("a b c a,b")
    assert resolve_contrast(study, "a,b", "c").treatment == ("a,b",)
    assert resolve_contrast(study, "a, C", ["b", "B"]) == Contrast(("a", "c"), ("b",))


@pytest.mark.parametrize(
    ("treatment", "message"),
    [
        ("LSP", "'LSP' is not in the study. The samples are: LPS, resting, wt, WT"),
        ("LPS,other", "'other' is not in the study"),
        ("Wt", "could be wt or WT"),
        (["LPS", "RESTING"], "'resting' cannot be both"),
        ([], "at least one treatment"),
    ],
)
def test_resolve_contrast_invalid_name_raises(treatment, message):
    with pytest.raises(InputError, match=message):
        resolve_contrast(build_study("LPS resting wt WT"), treatment, "resting")
