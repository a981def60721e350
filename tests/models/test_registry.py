"""A stored result finds its model's predictive check and methods text by name."""

import numpy as np
import pytest

import gibbscal


@pytest.fixture(scope="module", params=gibbscal.MODELS)
def result(request, tmp_path_factory):
    m = np.random.default_rng(0).normal(0, 0.2, (8, 500))
    study = gibbscal.Study.from_log_ratios(m, [("a", "a")] * 4 + [("a", "b"), ("b", "a")] * 2)
    store = tmp_path_factory.mktemp("run") / "chains.h5"
    gibbscal.MODELS[request.param]().fit(
        study, "b", "a", seed=1, warmup=100, draws=100, store=store
    )
    return gibbscal.open_run(store)


def test_predictive_check_gaussian_data_replicates_resemble_observed(result):
    check = gibbscal.predictive_check(result)
    estimates = result.columns["unshrunk_log2_ratio"][result.metadata.analysed]
    np.testing.assert_allclose(check["estimate"].observed[0], estimates, atol=0.02)
    sd = check["residual_sd"]
    assert np.nanmedian(sd.replicated) == pytest.approx(np.nanmedian(sd.observed), rel=0.12)
    repeated = gibbscal.predictive_check(result)
    np.testing.assert_array_equal(repeated["estimate"].replicated, check["estimate"].replicated)


def test_describe_method_names_only_its_own_model(result):
    name = result.metadata.model
    text = " ".join(gibbscal.MODELS[name].describe_method(result))
    assert f"({name}" in text
    assert ("mixture" in text) == (name == "mixture")
