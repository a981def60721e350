"""Test the check for a shift of nearly every gene in one direction."""

import numpy as np
import pytest

from gibbscal import InputError
from gibbscal.design import DesignRequest
from gibbscal.preprocess import Preprocessing, prepare
from gibbscal.quality import check_global_shift
from tests.design.studies import build_design
from tests.quality.studies import (
    GENE_COUNT,
    SIGNS,
    make_single_channel,
    make_two_channel,
    simulate_expression,
    simulate_ratios,
)

DISPERSED = np.random.default_rng(0).normal(0, 1, GENE_COUNT)


def run_check(study):
    design = build_design(study, DesignRequest("treated", "control", assume_no_dye_bias=True))
    return check_global_shift(prepare(study, Preprocessing(), "none"), design, *design.contrasts)


def make_shifted_study(design, effects, **details):
    m = simulate_ratios(design) + np.outer([SIGNS[sign] for sign in design], effects)
    return make_two_channel(m, design, **details)


@pytest.mark.parametrize(
    "study",
    [
        make_shifted_study("+-+-", 1.3 + DISPERSED),
        make_shifted_study("++++", 1.3 + DISPERSED, channels=("Light", "Heavy")),
        make_single_channel(
            simulate_expression("000+++") + np.outer([0, 0, 0, 1, 1, 1], 1.3 + DISPERSED), "000+++"
        ),
    ],
)
def test_global_shift_dispersed_genes_raise_with_both_choices(study):
    with pytest.raises(InputError, match=r"\+1\.3 log2.*--normalise none.*--normalise median"):
        run_check(study)


def test_global_shift_common_to_all_genes_only_warns():
    (caution,) = run_check(make_shifted_study("+-+-", np.full(GENE_COUNT, -1.0)))
    assert "-1.0 log2" in caution.message


def test_global_shift_under_twofold_between_dyed_extracts_only_warns():
    assert len(run_check(make_shifted_study("+-+-", 0.8 + 0.7 * DISPERSED))) == 1
    with pytest.raises(InputError, match="cannot be told apart"):
        run_check(make_shifted_study("+-+-", 0.8 + 0.7 * DISPERSED, channels=("Light", "Heavy")))


def test_global_shift_two_sided_response_passes():
    assert run_check(make_shifted_study("+-+-", DISPERSED)) == ()


def test_global_shift_unswapped_dye_imbalance_passes():
    assert run_check(make_shifted_study("++++", 1.3 + DISPERSED)) == ()


def test_global_shift_weak_evidence_against_loading_only_warns():
    m = simulate_ratios("+-+-") + np.outer([1, -1, 1, -1], DISPERSED) + np.c_[[2, -2, 1, -1]]
    assert [caution.code for caution in run_check(make_two_channel(m, "+-+-"))] == ["global-shift"]


def test_global_shift_within_variation_of_loading_passes():
    m = simulate_ratios("+-+-") + np.outer([1, -1, 1, -1], DISPERSED) + np.c_[[3, 1, -1, -4]]
    assert run_check(make_two_channel(m, "+-+-")) == ()
