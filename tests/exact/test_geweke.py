"""Geweke's test: sweeps that alternate with fresh data must leave the prior unchanged.

It checks the updates of the shared parameters.
"""

import numpy as np
import pytest
from scipy import stats

from gibbscal.kernel_inputs.channel import RatioPrior, build_channel_input
from gibbscal.kernel_inputs.channel_statistics import ChannelStatistics
from gibbscal.kernel_inputs.gene_index import GeneIndex
from gibbscal.kernel_inputs.parameters import ParameterOverrides
from gibbscal.sampling.chain import Chain
from gibbscal.sampling.config import SamplingConfig
from tests.exact.monte_carlo_error import assert_distribution
from tests.exact.state_history import record_states

ROUND_COUNT, WARMUP, GENE_COUNT = 30_000, 100, 6
SIGNS = {"comparison": np.array([1.0, 1.0, -1.0]), "calibration": np.zeros(3)}
MISSING = np.zeros((3, GENE_COUNT))
MISSING[2, :2] = MISSING[1, 0] = np.nan
GENES = GeneIndex.from_spots(
    np.arange(GENE_COUNT).astype(str).astype(object),
    np.ones(GENE_COUNT, bool),
    np.zeros(GENE_COUNT, bool),
)
PRIORS = {
    "log_variance_mean": (-1.0, 0.3),
    "log_variance_spread": (5.0, 3.0),
    "dye_effect": (0.2, 0.05),
    "gene_mean": (1.0, 0.2),
    "gene_variance": (5.0, 0.5),
}
RATIO = RatioPrior(mean=0.1, variance=0.05, shape=3.0, scale=np.full(GENE_COUNT, 0.3))


def get_prior(name):
    first, second = PRIORS[name.removeprefix("calibration_")]
    if name.endswith(("spread", "variance")):
        return stats.invgamma(first, scale=second)
    return stats.norm(first, np.sqrt(second))


def create_warm_chain(roles, fixed):
    rng = np.random.default_rng(0)
    experiments = {
        role: ChannelStatistics.from_log_ratios(
            GENES, *rng.normal(MISSING, 1, (2, 3, GENE_COUNT)), SIGNS[role]
        )
        for role in roles
    }
    priors = PRIORS | {
        f"calibration_{name}": PRIORS[name] for name in list(PRIORS)[2:] if roles[1:]
    }
    overrides = ParameterOverrides(priors, fixed=dict.fromkeys(fixed, 0.5))
    sampler_input = build_channel_input(
        experiments, RATIO if "comparison" in roles else None, overrides, True
    )
    return Chain.from_input(sampler_input, SamplingConfig(seed=1, warmup=WARMUP), 0).step(
        WARMUP + 2
    )


def create_resimulator(chain, role, block, rng):
    """Return a function of the round that draws the statistics of `block` given its parameters.

    The statistics are location-scale equivariant, so those of standard noise are computed at once.
    """
    count = (WARMUP + ROUND_COUNT) * GENE_COUNT
    noise = rng.normal(np.tile(MISSING, count // GENE_COUNT))
    genes = GeneIndex(np.arange(count), np.empty(count), np.ones(count))
    standard = ChannelStatistics.from_log_ratios(genes, noise, noise, SIGNS[role])
    oriented_mean, dye_effect_estimate, min_rss = (
        values.reshape(-1, GENE_COUNT)
        for values in (standard.oriented_mean, standard.dye_effect_estimate, standard.min_rss)
    )
    rows = {name: block[name][:GENE_COUNT] for name in block.dtype.names if block[name].shape}
    intensity = rng.normal(size=min_rss.shape) / (2 * np.sqrt(rows["array_count"]))
    s2, steps = block["noise"]["variance"]["value"][:GENE_COUNT], block["phases"]["step"]
    dye_effect = chain.fields["shared"][role]["dye_effect"]["value"]

    def resimulate_data(index):
        sd, mean = np.sqrt(2 * s2), rows["log2_ratio"] + dye_effect * rows["imbalance"]
        rows["oriented_mean"][:] = mean + sd * oriented_mean[index]
        rows["dye_effect_estimate"][:] = dye_effect + sd * dye_effect_estimate[index]
        rows["min_rss"][:] = sd * sd * min_rss[index]
        rows["intensity"][:] = rows["gene_effect"] + sd * intensity[index]
        steps[:] = 0  # given tau, its phases depend on the data, so they are reset

    return resimulate_data


def assert_prior_is_preserved(chain, roles, sweeps_per_round=1):
    rng, blocks = np.random.default_rng(1), zip(roles, chain.fields["blocks"], strict=True)
    resimulators = [create_resimulator(chain, role, block, rng) for role, block in blocks]

    def resimulate_data(index):
        for resimulate in resimulators:
            resimulate(index)

    states = record_states(chain, WARMUP + ROUND_COUNT, sweeps_per_round, resimulate_data)
    draws = {name: values[WARMUP:] for name, values in states.items()}
    for name in chain.state_layout.sampled_parameters:
        assert_distribution(draws[name], get_prior(name), name)
    deviations = np.log(draws["variance"].T) - draws["log_variance_mean"]
    assert_distribution(
        (deviations / np.sqrt(draws["log_variance_spread"])).T, stats.norm, "log s2"
    )
    deviations = draws["gene_effect"].T - draws["gene_mean"]
    assert_distribution((deviations / np.sqrt(draws["gene_variance"])).T, stats.norm, "gamma")
    if "comparison" in roles:
        v = draws["ratio_variance"]
        assert_distribution(v, stats.invgamma(RATIO.shape, scale=RATIO.scale[0]), "v")
        z = (draws["log2_ratio"] - RATIO.mean) / np.sqrt(v + RATIO.variance)
        assert_distribution(z, stats.norm, "tau")
    return draws


@pytest.mark.parametrize(
    ("roles", "fixed"),
    [
        (["calibration"], []),
        (["calibration"], ["log_variance_mean"]),
        (["calibration"], ["log_variance_spread"]),
        (["comparison", "calibration"], []),
    ],
)
def test_full_sweep_with_resimulated_data_preserves_prior(roles, fixed):
    chain = create_warm_chain(roles, fixed)
    chain.fields["shared"]["transport"]["accepted_count"] = 0
    assert_prior_is_preserved(chain, roles)


def test_lazy_schedule_with_resimulated_data_preserves_prior():
    """Each round is a full sweep, which refreshes tau's conditional, and then two lazy sweeps."""
    chain = create_warm_chain(["comparison"], ["log_variance_mean", "log_variance_spread"])
    chain.fields["shared"]["lazy_block_count"] = 1
    assert chain.sweeps % 3 == 0
    assert_prior_is_preserved(chain, ["comparison"], sweeps_per_round=3)


def test_transport_with_resimulated_data_preserves_prior():
    """With so few genes the transport is forced on. Any constant reference point is valid."""
    chain = create_warm_chain(["calibration"], [])
    transport = chain.fields["shared"]["transport"]
    transport["accepted_count"] = transport["proposal_count"]
    transport["mean"], transport["precision"] = (0, 0.5), (10, 1, 20)
    draws = assert_prior_is_preserved(chain, ["calibration"], sweeps_per_round=2)
    assert np.mean(np.diff(draws["log_variance_mean"]) != 0) > 0.5
