"""Test the detection of samples that are exchanged between groups."""

import numpy as np
import pytest

from gibbscal import Study
from gibbscal.quality.log_ratios import add_block_columns, build_sample_matrix, compute_log_ratios
from gibbscal.quality.sample_exchange import _PRIOR_DF, _Labellings
from tests.quality.studies import (
    get_findings,
    make_single_channel,
    simulate_expression,
    simulate_ratios,
)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("design", "listed_design", "arrays"),
    [
        ("000+++", "00+0++", (3, 4)),
        ("0000++++", "000+++++", (4,)),
        ("0" * 10 + "+" * 10, "++" + "0" * 10 + "+" * 8, (1, 2, 11, 12)),
    ],
)
def test_exchange_single_channel_names_arrays(design, listed_design, arrays, seed):
    values = simulate_expression(design, seed=seed)
    values[np.random.default_rng(seed).random(values.shape) < 0.05] = np.nan
    names = tuple(f"array{number}" for number in arrays)
    assert get_findings(make_single_channel(values, listed_design)) == [("sample-exchange", names)]
    assert get_findings(make_single_channel(values, design)) == []


def test_log_ratios_low_rank_update_equals_refit():
    study = make_single_channel(
        simulate_expression("0000++++"), "0000++++", covariates={"Day": list("12121212")}
    )
    ratios = compute_log_ratios(study, np.arange(len(study.ids)), ())
    sample_matrix = build_sample_matrix(ratios.groups)
    labellings = _Labellings(ratios, sample_matrix, add_block_columns(study, sample_matrix))
    labels = np.array([4, 0, 2, 3, 4, 5, 6, 1])
    matrix = np.c_[sample_matrix[labels], labellings.block_matrix]
    rss = np.square(labellings.values - matrix @ np.linalg.lstsq(matrix, labellings.values)[0]).sum(
        axis=0
    )
    expected = (5 + _PRIOR_DF) / 2 * np.log((labellings.rss + _PRIOR_DF) / (rss + _PRIOR_DF))
    np.testing.assert_allclose(labellings.compute_log_ratios(labels), expected, atol=1e-3)


def test_exchange_reference_design_names_arrays():
    m = simulate_ratios("0000++++") + np.random.default_rng(0).normal(0, 1, 2000)
    study = Study.from_log_ratios(m, [("reference", name) for name in "baaabbba"])
    assert get_findings(study) == [("sample-exchange", ("array1", "array8"))]


def test_exchange_unequal_response_amplitudes_pass():
    reference = np.outer(
        [1.3, 0.8, 0.8, 0.8, 1.3, 1.3, 1.3, 0.8], np.random.default_rng(0).normal(0, 1.5, 2000)
    )
    m = simulate_ratios("0" * 8, dye_bias=0) + reference
    findings = get_findings(Study.from_log_ratios(m, [("reference", name) for name in "aaaabbbb"]))
    assert not [code for code, _ in findings if "exchange" in code]


@pytest.mark.parametrize("design", ["00++", "000+++", "000000++++++"])
def test_exchange_null_study_passes(design):
    for seed in range(10):
        values = simulate_expression(design, changed_count=0, seed=seed)
        assert get_findings(make_single_channel(values, design)) == []


def test_exchange_unlisted_batch_is_outweighed_by_real_effects():
    batch = simulate_ratios("00+0++", dye_bias=0, seed=2)[:, ::-1]
    assert get_findings(make_single_channel(simulate_expression("000+++") + batch, "000+++")) == []


def test_exchange_listed_batch_is_not_an_exchange():
    study = make_single_channel(
        simulate_expression("00+0++"), "000+++", covariates={"Day": list("112122")}
    )
    assert get_findings(study) == []


@pytest.mark.parametrize(
    ("design", "listed_design", "changed_count"), [("00+0++", "000+++", 20), ("0+0+", "00++", 200)]
)
def test_exchange_explained_by_another_factor_only_warns(design, listed_design, changed_count):
    values = simulate_expression(design, changed_count=changed_count, size=3)
    assert (
        get_findings(make_single_channel(values, listed_design))[0][0] == "possible-sample-exchange"
    )
