"""The convergence rule at the mixture's default length."""

import numpy as np
import pytest

import gibbscal
from gibbscal.sampling.chain import Chain
from gibbscal.stats.diagnostics import diagnose_parameters, find_shared_problems
from tests.noise.simulated_studies import build_two_channel, fit_study, simulate_values


@pytest.mark.parametrize("share", [0, 0.1])
def test_convergence_rule_passes_default_run(share):
    for seed in range(3):
        assert fit_study(build_two_channel(*simulate_values(seed, share=share)[1:])).converged


@pytest.mark.parametrize("share", [0, 0.1])
def test_convergence_rule_fails_stuck_chain(monkeypatch, share):
    """The variances of the first chain stay at the trend."""

    create_chain = Chain.from_input
    stuck_chains = []

    def create_stuck_chain(sampler_input, config, index):
        chain = create_chain(sampler_input, config, index)
        if index == 0:
            # A negligible prior spread holds each variance at the trend.
            spread = chain.fields["shared"]["noise"]["log_variance_variance"]
            spread["value"], spread["is_fixed"] = 1e-4, 1
            stuck_chains.append(chain)
        return chain

    monkeypatch.setattr(Chain, "from_input", create_stuck_chain)
    study = build_two_channel(*simulate_values(1, share=share)[1:])
    result = gibbscal.Mixture().fit(
        study, "t", "c", seed=1, threads=1, **gibbscal.Mixture.default_sampling
    )
    assert stuck_chains
    assert not result.converged


@pytest.mark.parametrize(
    ("name", "offset", "problem_count"),
    [("weights", 0.004, 0), ("weights", 0.04, 1), ("log_variance_trend", 0.004, 1)],
)
def test_convergence_rule_ignores_only_negligible_disagreement_in_weights(
    name, offset, problem_count
):
    draws = np.random.default_rng(0).normal(0.1, 0.001, (4, 100, 1))
    draws[0] += offset
    shared = diagnose_parameters({name: draws})
    assert shared[f"{name}[0]"]["rhat"] > 1.2
    assert len(find_shared_problems(shared, 1.2)) == problem_count
