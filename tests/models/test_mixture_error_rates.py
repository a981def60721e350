"""The default model's error rate where the null variance is hard to estimate."""

import numpy as np
import pytest

from tests.noise.simulated_studies import (
    SWAPS,
    assert_calls,
    build_single_channel,
    build_two_channel,
    count_calls,
    count_study_calls,
    fit_study,
    simulate_values,
)


@pytest.mark.parametrize("build", [build_single_channel, build_two_channel])
def test_mixture_with_one_sided_response_is_unbiased(build):
    signs = SWAPS * 2
    _, effect, noise, intensity = simulate_values(1, signs, share=1 / 3, size=1, up_share=1)
    details = {"signs": signs} if build is build_two_channel else {}
    columns = fit_study(build(effect, noise, intensity, **details)).columns
    assert_calls([count_calls(columns, effect)], 0.85)
    assert abs(np.median(columns["log2_ratio"][effect == 0])) < 0.05


def test_mixture_with_50_genes_holds_error_rate():
    studies = (simulate_values(seed, gene_count=50, share=0.2)[1:] for seed in range(20))
    assert_calls([count_study_calls(*values) for values in studies], 0.9)


@pytest.mark.parametrize("inflation", [0.4, 10])
def test_mixture_recovers_inflation_far_from_1(inflation):
    _, effect, noise, intensity = simulate_values(1, gene_count=4000, share=0.05, size=4)
    noise += (inflation**0.5 - 1) * np.outer(SWAPS, np.dot(SWAPS, noise) / 4)
    result = fit_study(build_two_channel(effect, noise, intensity))
    assert result.metadata.plug_ins["inflation"] == pytest.approx(inflation, rel=0.3)
    assert ("high-lambda" in [caution.code for caution in result.warnings]) == (inflation > 2)


def test_mixture_with_one_noisier_group_holds_error_rate():
    counts = []
    for seed in range(3):
        rng, effect, noise, intensity = simulate_values(seed, range(8), 4000, share=0.05, size=3)
        noise *= np.exp(rng.normal(0, 0.5, 4000))
        noise[1::2] += rng.normal(0, 0.7, (4, 4000))
        counts.append(count_study_calls(effect, noise, intensity, build_single_channel))
    assert_calls(counts, 0.8, 0.1)


def test_mixture_with_changes_below_intensity_floor_holds_error_rate():
    rng, effect, noise, _ = simulate_values(1, range(8), 6000, share=0.3, size=1.0)
    effect *= rng.uniform(0.6, 3, 6000)
    floor_distance = rng.gamma(1.2, 2, 6000)
    noise *= np.minimum(0.4 + floor_distance / 2, 1)
    intensity = 4 + floor_distance + effect / 2  # only the treated arrays change
    assert_calls([count_study_calls(effect, noise, intensity, build_single_channel)], 0.9, 0.07)


def test_mixture_with_failed_array_and_one_residual_recovers_variance_trend():
    signs = (0, 1, -1)
    rng, effect, noise, intensity = simulate_values(1, signs, 6000, share=0.05, size=3)
    noise *= np.exp((10 - intensity) / 4)
    noise[1] += rng.normal(0, 1.5, 6000)
    columns = fit_study(build_two_channel(effect, noise, intensity, signs)).columns
    is_faint = (intensity[0] < 8.5) & (effect == 0)
    assert np.mean(columns["p_value"][is_faint] < 0.05) < 0.1


def test_mixture_with_many_replicates_reads_proportional_response_as_change():
    rng, _, noise, intensity = simulate_values(1, range(16), 4000)
    noise *= np.exp(rng.normal(0, 0.5, 4000))
    effect = noise.std(axis=0) * rng.normal(0, 0.7, 4000)
    result = fit_study(build_single_channel(effect, noise, intensity))
    assert result.metadata.plug_ins["inflation"] < 1.25


def test_mixture_with_response_of_bright_genes_lowers_inflation():
    rng, _, noise, intensity = simulate_values(1, gene_count=6000)
    noise *= np.exp(rng.normal(0, 0.5, 6000))
    response = noise.std(axis=0) * rng.normal(size=6000)
    inflations = [
        fit_study(build_two_channel(response * mask, noise, intensity)).metadata.plug_ins[
            "inflation"
        ]
        for mask in (intensity[0] > 9.5, intensity[0] < 10.5)
    ]
    assert inflations[0] < 0.85 * inflations[1]


@pytest.mark.parametrize("share", [0.05, 0.2])
@pytest.mark.parametrize("build", [build_single_channel, build_two_channel])
def test_mixture_with_equal_effects_has_at_most_6_percent_false_calls(build, share):
    studies = (simulate_values(seed, gene_count=10_000, share=share)[1:] for seed in range(4))
    assert_calls([count_study_calls(*values, build) for values in studies], 0.75, 0.06)


@pytest.mark.parametrize("is_additive", [False, True])
def test_mixture_with_noisy_null_swap_pair_makes_under_one_call(is_additive):
    counts, signs = [], (1, -1) + (0,) * 10
    for seed in range(5):
        rng, effect, noise, intensity = simulate_values(seed, signs, share=0)
        noise[:2] += rng.normal(0, 0.3 * 24**0.5, (2, 2000)) if is_additive else 4 * noise[:2]
        counts.append(count_study_calls(effect, noise, intensity, signs=signs)[1])
    assert np.mean(counts) < 1


def test_mixture_with_very_unequal_responses_keeps_the_changes():
    rng, _, noise, intensity = simulate_values(1, range(12), gene_count=4000)
    effect = rng.laplace(0, 1, 4000) * (rng.random(4000) < 0.3)
    amplitudes = np.zeros(12)
    amplitudes[1::2] = 0.4, 0.6, 0.9, 1.1, 1.3, 1.9
    noise += np.outer(amplitudes - np.arange(12) % 2, effect)
    columns = fit_study(build_single_channel(effect, noise, intensity)).columns
    assert_calls([count_calls(columns, effect)], 0.5)
