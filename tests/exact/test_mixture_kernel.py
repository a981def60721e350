"""The mixture kernel against quadrature, importance sampling and Geweke's test."""

from functools import cache

import numpy as np
import pytest
from scipy import stats

from gibbscal.kernel_inputs.gene_index import GeneIndex
from gibbscal.kernel_inputs.mixture import MixtureData, build_mixture_input
from gibbscal.kernel_inputs.parameters import ParameterOverrides
from gibbscal.sampling.chain import Chain
from gibbscal.sampling.config import SamplingConfig
from tests.exact.monte_carlo_error import (
    BATCH_COUNT,
    assert_distribution,
    assert_means,
    estimate_mean_and_error,
)
from tests.exact.quadrature import CUTS, compute_normal_log_density, summarise_normal_mixture
from tests.exact.state_history import record_states

GENE_COUNT = 270  # one full and one partial block
WARMUP = 100
TREND = np.array([-2.0, -3.0])


def simulate_data(gene_count=GENE_COUNT):
    """Return statistics whose log trend is TREND along the basis, plus an orthogonal offset."""
    rng = np.random.default_rng(1)
    position = rng.random(gene_count)
    basis = np.array([position, 1 - position])
    offset = rng.normal(0, 0.7, gene_count)
    offset -= np.linalg.lstsq(basis.T, offset)[0] @ basis
    log_trend = TREND @ basis + offset
    variance = np.exp(rng.normal(log_trend, 0.9))
    unscaled, df = rng.uniform(0.2, 1, gene_count), rng.choice([1, 2.5, 6], gene_count)
    effect = rng.normal(0, 2, gene_count) * (rng.random(gene_count) < 0.2)
    estimate = rng.normal(effect, np.sqrt(1.4 * unscaled * variance))
    rss = variance * rng.chisquare(df)
    return MixtureData(estimate, unscaled, rss, df, np.exp(log_trend), log_trend, basis, 1.4)


def build_chain(data, **overrides):
    count = len(data.df)
    genes = GeneIndex(np.arange(count), np.arange(count).astype(str), np.ones(count))
    sampler_input = build_mixture_input(genes, data, ParameterOverrides(**overrides))
    return Chain.from_input(sampler_input, SamplingConfig(seed=1, warmup=WARMUP), 0)


def collect_draws(chain, count, thin=1):
    states = record_states(chain.step(WARMUP), count, thin)
    return {name: values[None] for name, values in states.items()}


def integrate_mixture(y, c, rss, df, level, shared, slabs):
    x, slab = np.meshgrid(np.linspace(-12, 8, 400), slabs)
    noise = shared["inflation"] * c * np.exp(x)
    density = (
        compute_normal_log_density(x, level, shared["log_variance_spread"])
        - df / 2 * x
        - rss / (2 * np.exp(x))
        + np.log(shared["weights"])[:, None]
        + compute_normal_log_density(y, 0, noise + slab)
    )
    weight = np.exp(density - density.max())
    share = slab / (slab + noise)
    return summarise_normal_mixture(weight, share * y, share * noise) | {
        "log_variance": np.average(x, weights=weight),
        "log_likelihood": density.max() + np.log(weight.sum()),
        "p_null": weight[0].sum() / weight.sum(),
        "components": weight.sum(axis=1) / weight.sum(),
    }


@cache
def integrate_genes(inflation):
    """Return the fixed values of the shared parameters, and each gene's posterior."""
    data = simulate_data()
    chain = build_chain(data)
    slabs = chain.fields["shared"]["slab_variances"][: len(chain.state["weights"])]
    weights = np.array([3.0] + [1.0] * (len(slabs) - 1))
    shared = {
        "inflation": inflation,
        "log_variance_trend": TREND,
        "log_variance_spread": 0.8,
        "weights": weights / weights.sum(),
    }
    rows = zip(
        data.estimate, data.unscaled_variance, data.rss, data.df, data.log_trend, strict=True
    )
    return shared, [integrate_mixture(*row, shared, slabs) for row in rows]


def test_mixture_with_fixed_shared_parameters_matches_quadrature(kernels):
    shared, references = integrate_genes(1.4)
    expected = {key: np.array([gene[key] for gene in references]) for key in references[0]}
    draws = collect_draws(build_chain(simulate_data(), fixed=shared), 10_000)
    tau, is_common = draws["log2_ratio"], expected["p_null"] > 0.02
    assert_means(tau, expected["mean"], "mean")
    assert_means((tau - expected["mean"]) ** 2, expected["variance"], "variance")
    assert_means(np.log(draws["variance"]), expected["log_variance"], "log variance")
    assert_means(draws["shrunk_log2_ratio"], expected["mean"], "shrunk_log2_ratio")
    assert_means(draws["p_null"][..., is_common], expected["p_null"][is_common], "p_null")
    for cut, tail in zip(CUTS, expected["tails"].T, strict=True):
        is_common = (tail > 0.02) & (tail < 0.98)
        assert_means(tau[..., is_common] > cut, tail[is_common], f"P(tau > {cut})")


def test_mixture_inflation_matches_quadrature():
    data, log_grid = simulate_data(), np.log(1.4) + np.linspace(-0.3, 0.3, 13)
    log_density = -GENE_COUNT / 2 * (log_grid - np.log(data.inflation)) ** 2
    for index, inflation in enumerate(np.exp(log_grid)):
        shared, references = integrate_genes(inflation)
        log_density[index] += sum(gene["log_likelihood"] for gene in references)
    fixed = {name: value for name, value in shared.items() if name != "inflation"}
    draws = np.log(collect_draws(build_chain(data, fixed=fixed), 10_000)["inflation"])
    weights = np.exp(log_density - log_density.max())
    mean = np.average(log_grid, weights=weights)
    for power in (1, 2):
        expected = np.average((log_grid - mean) ** power, weights=weights)
        assert_means((draws - mean) ** power, expected, f"moment {power}", independent=False)


def test_mixture_weights_match_importance_sampling():
    """The reference integrates out the genes' variances and slabs."""
    shared, references = integrate_genes(40)  # here the line update dominates mixing
    fixed = {name: value for name, value in shared.items() if name != "weights"}
    draws = collect_draws(build_chain(simulate_data(), fixed=fixed), 10_000, 8)["weights"]

    likelihood = np.array([reference["components"] for reference in references]) / shared["weights"]
    prior = np.array([10] + [1] * (len(shared["weights"]) - 1))
    concentration = 0.7 + 25 * draws.mean(axis=(0, 1))
    proposals = np.random.default_rng(0).dirichlet(concentration, (BATCH_COUNT, 3000))
    importance = np.array([np.log(batch @ likelihood.T).sum(axis=1) for batch in proposals])
    importance += np.log(proposals) @ (prior - concentration)
    importance = np.exp(importance - importance.max())[..., None]
    importance /= importance.mean()
    centre = np.mean(importance * proposals, axis=(0, 1))
    for power in (1, 2):
        moments = (proposals - centre) ** power
        expected = np.mean(importance * moments, axis=(0, 1))
        error = estimate_mean_and_error(importance * (moments - expected))[1]
        assert_means(
            (draws - centre) ** power, expected, f"moment {power}", error, independent=False
        )


@pytest.mark.parametrize("has_precise_variances", [False, True])
def test_mixture_kernel_with_resimulated_data_preserves_prior(has_precise_variances):
    rng, count, bounds = np.random.default_rng(1), 24, (1.1, 2.0)
    data = simulate_data(count)
    priors = {
        "inflation": bounds,
        "log_variance_trend": (-1.0, 0.1),
        "log_variance_spread": (12.0, 6.0),
        "weights": (20.0, 3.0),
    }
    chain = build_chain(data, priors=priors)
    block, shared = chain.fields["blocks"][0], chain.fields["shared"]
    shared["has_precise_variances"] = has_precise_variances
    tau, estimate, rss = (block[name][:count] for name in ("log2_ratio", "estimate", "rss"))
    s2, inflation = block["noise"]["variance"]["value"][:count], shared["inflation"]["value"]
    shape = (WARMUP + 30_000, count)
    errors = rng.normal(0, np.sqrt(data.unscaled_variance), shape)
    squares = rng.chisquare(data.df, shape)

    def resimulate_data(index):
        estimate[:] = tau + np.sqrt(inflation * s2) * errors[index]
        rss[:] = s2 * squares[index]

    states = record_states(chain, len(errors), before_round=resimulate_data)
    draws = {name: values[WARMUP:] for name, values in states.items()}
    slabs = draws["weights"].shape[1] - 1
    scores = np.log(draws["inflation"] / data.inflation) * np.sqrt(count)
    limits = np.log(np.divide(bounds, data.inflation)) * np.sqrt(count)
    assert_distribution(scores, stats.truncnorm(*limits), "lambda")
    assert_distribution(draws["log_variance_trend"], stats.norm(-1, np.sqrt(0.1)), "the trend")
    assert_distribution(draws["log_variance_spread"], stats.invgamma(12, scale=6), "v_s")
    assert_distribution(draws["weights"][:, 0], stats.beta(20, 3 * slabs), "pi_0")
    assert_distribution(draws["weights"][:, 1:], stats.beta(3, 17 + 3 * slabs), "pi")
    trend = data.log_trend + (draws["log_variance_trend"] - TREND) @ data.basis
    scores = (np.log(draws["variance"]) - trend) / np.sqrt(draws["log_variance_spread"])[:, None]
    assert_distribution(scores, stats.norm(), "the log variances")
