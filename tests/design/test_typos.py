import pytest

from gibbscal.design import DesignRequest
from gibbscal.design.typos import is_probable_typo
from gibbscal.exceptions import InputError
from tests.design.studies import build_design, build_study

TYPOS = "LSP,LPS lps,LPS contrl,control Contorl,control c0ntrol,control wild_type,wildtype LPSS,LPS"
LABELS = (
    "mouse1,mouse2 T0,T1 T1,T10 day12,day21 A,B mouseA,mouseB WT_F,WT_M CD4+,CD4- IFNa,IFNg "
    "KO_s,KO_u ctrl,ctrl2 dose1.5,dose15 treated,untreated WT,KO 6A,6B IL4,IL6 ABC,XYZ 10h,10d"
)


@pytest.mark.parametrize("pair", TYPOS.split())
def test_is_probable_typo_one_edit_in_word_is_true(pair):
    assert is_probable_typo(*pair.split(","))


@pytest.mark.parametrize("pair", LABELS.split())
def test_is_probable_typo_enumerated_names_is_false(pair):
    assert not is_probable_typo(*pair.split(","))


@pytest.mark.parametrize("layout", ["LPS LPS LSP c c", "c/LPS LPS/c c/LSP c/c", "LPS LSP c c"])
def test_build_design_single_misspelling_raises_unless_trusted(layout):
    study = build_study(layout)
    with pytest.raises(
        InputError, match=r"'LSP' occurs only once.*typo for 'LPS'.*--trust-targets"
    ):
        build_design(study, DesignRequest("LPS", "c"))
    assert build_design(study, DesignRequest("LPS", "c", trust_targets=True)).residual_df > 0


def test_build_design_repeated_or_requested_name_is_accepted():
    assert build_design(build_study("LPS LPS LSP LSP"), DesignRequest(all_pairs=True)).contrasts
    assert build_design(build_study("LPS LPS LSP"), DesignRequest("LSP", "LPS")).contrasts
