"""The sweep schedules give the effective sample size per draw that they are designed for."""

import numpy as np
import pytest

import gibbscal


@pytest.fixture(scope="module")
def study():
    return gibbscal.simulate(1500, seed=4).study


def test_lazy_schedule_mixes_log2_ratios_of_all_genes(study):
    result = gibbscal.Hierarchical().fit(study, "LPS", "resting", seed=1, draws=1000, threads=1)
    assert result.posterior.store.load_chain(0).fields["shared"]["lazy_block_count"] > 0
    assert np.quantile(result.posterior.summary()["ess_bulk"], 0.01) > 0.8 * 4000
    assert np.quantile(result.posterior.summary()["ess_tail"], 0.01) > 0.6 * 4000


def test_transport_mixes_calibration_variance_prior(study):
    summary = gibbscal.calibrate(study).posterior(keep=()).summarise_shared()
    for name in ("log_variance_mean", "log_variance_spread"):
        assert summary[name]["ess_bulk"] > 0.75 * 4000  # interweaving alone gives about 0.35


@pytest.mark.parametrize("name", ["tseng", "hierarchical"])
def test_phase_rotation_gives_smaller_errors_than_independent_draws(study, name):
    """The errors are measured between chains, not by an ESS estimator."""
    model = gibbscal.MODELS[name]()
    tau = model.fit(study, "LPS", "resting", seed=1, chains=16, warmup=100, draws=400).draws()
    deviation = tau - np.median(tau, axis=(0, 1))
    is_below_interval = tau < np.quantile(tau, 0.025, axis=(0, 1))
    for values, minimum in ((tau, 3), (np.abs(deviation), 2), (is_below_interval, 1.05)):
        error_ratios = values.mean(axis=1).var(axis=0, ddof=1) * 400 / values.var(axis=(0, 1))
        assert 1 / error_ratios.mean() > minimum
