"""The default model's error rate, power and estimates on simulated studies."""

import numpy as np
import pytest

import gibbscal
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

SEEDS = range(3)


def test_mixture_with_layout_removes_spatial_noise():
    rng, effect, noise, intensity = simulate_values(1)
    row, column = np.divmod(np.arange(2000), 50)
    phases = rng.uniform(0, 2 * np.pi, (2, 4, 1))
    noise += np.sin(row / 6 + phases[0]) * np.sin(column / 6 + phases[1])
    layout = np.column_stack([0 * row, row, column]) + 1
    columns = fit_study(build_two_channel(effect, noise, intensity, layout=layout)).columns
    assert np.std(columns["log2_ratio"] - effect) < 0.2  # 0.17 without spatial noise
    assert_calls([count_calls(columns, effect)], 0.9)


def test_mixture_with_shared_noise_keeps_power():
    counts, signs = [], (*SWAPS, 1, -1)
    for seed in SEEDS:
        rng, effect, noise, intensity = simulate_values(seed, signs, size=1)
        noise += np.outer([1, 0.2, 0.9, -0.8, -0.5, 0], rng.normal(size=2000))
        counts.append(count_study_calls(effect, noise, intensity, signs=signs))
    assert_calls(counts, 0.85)


def test_mixture_with_one_noisy_array_keeps_power():
    counts = []
    for seed in SEEDS:
        _, effect, noise, intensity = simulate_values(seed, range(8))
        noise[0] *= 6
        counts.append(count_study_calls(effect, noise, intensity, build_single_channel))
    assert_calls(counts, 0.9)


def test_mixture_with_peptide_counts_scales_standard_errors():
    rng, effect, noise, intensity = simulate_values(1)
    peptides = rng.choice([1, 2, 4, 8, 16], 2000)
    annotation = {"peptides": peptides.astype(str)}
    study = build_single_channel(effect, noise / peptides**0.5, intensity, annotation=annotation)
    sd = fit_study(study).columns["sd"]
    assert np.median(sd[peptides == 1]) / np.median(sd[peptides == 16]) == pytest.approx(4, abs=0.6)


def test_mixture_with_missing_spots_holds_error_rate_of_incomplete_genes():
    rng, effect, noise, intensity = simulate_values(1, range(8), 6000)
    noise[rng.random(noise.shape) < 0.15] = np.nan
    columns = fit_study(build_single_channel(effect, noise, intensity)).columns
    assert_calls([count_calls(columns, effect)], 0.85)
    is_incomplete = np.isnan(noise).sum(axis=0) > 1
    assert 0.03 < np.mean(columns["p_value"][is_incomplete & (effect == 0)] < 0.05) < 0.07


def test_mixture_with_technical_replicates_holds_error_rate():
    counts, signs = [], SWAPS * 2
    for seed in SEEDS:
        rng, effect, noise, intensity = simulate_values(seed, signs)
        noise += np.repeat(rng.normal(0, 0.4, (4, 2000)), 2, axis=0) * np.c_[list(signs)]
        labels = list("aabbccdd")
        counts.append(count_study_calls(effect, noise, intensity, signs=signs, replicates=labels))
    assert_calls(counts, 0.85)


def test_mixture_with_many_arrays_detects_small_effects():
    values = simulate_values(1, range(120), share=0.2, size=0.3)[1:]
    assert_calls([count_study_calls(*values, build_single_channel)], 0.9)


def test_mixture_with_widespread_response_keeps_inflation_near_1():
    rng, effect, noise, intensity = simulate_values(1, share=0.6)
    result = fit_study(build_two_channel(effect * rng.normal(0, 0.4, 2000), noise, intensity))
    assert result.metadata.plug_ins["inflation"] < 1.3


def test_mixture_with_inflation_overrides_scales_statistic():
    study = build_two_channel(*simulate_values(1)[1:])
    unit, fixed = (fit_study(study, fixed={"inflation": value}) for value in (1, 4))
    np.testing.assert_allclose(unit.columns["statistic"], 2 * fixed.columns["statistic"])
    assert fixed.metadata.plug_ins["inflation"] == 4
    bounded = fit_study(study, priors={"inflation": (4, 5)})
    np.testing.assert_allclose(bounded.columns["p_value"], fixed.columns["p_value"])
    assert ((bounded.draws("inflation") >= 4) & (bounded.draws("inflation") <= 5)).all()


@pytest.mark.parametrize("is_labelled", [False, True])
def test_mixture_with_null_biological_replicates_gains_no_calls_from_self_self(is_labelled):
    differences, signs = [], SWAPS + (0,) * 6
    for seed in range(5):
        rng, effect, noise, intensity = simulate_values(seed, signs, share=0)
        noise[:4] += rng.normal(size=(4, 2000)) * rng.lognormal(-1, 0.7, 2000)
        labels = list("abcd" if is_labelled else [""] * 4) + [""] * 6
        before, after = (
            count_study_calls(
                effect, noise[:n], intensity[:n], signs=signs[:n], replicates=labels[:n]
            )[1]
            for n in (4, 10)
        )
        differences.append(after - before)
    assert np.mean(differences) < 1


def test_mixture_intervals_cover_effects_and_top_ranks_have_no_ties():
    rng, effect, noise, intensity = simulate_values(1, gene_count=4000)
    effect *= rng.uniform(0.5, 5, 4000)
    columns = fit_study(build_two_channel(effect, noise, intensity)).columns
    lower, estimate, upper = (columns[name] for name in ("lower", "log2_ratio", "upper"))
    assert ((lower < estimate) & (estimate < upper)).all()
    assert (estimate * columns["unshrunk_log2_ratio"] >= 0).all()
    is_covered = (lower < effect) & (effect < upper)
    assert 0.93 < is_covered.mean() < 0.97
    assert is_covered[effect != 0].mean() > 0.91
    top = np.argsort(columns["p_value"])[:300]
    assert len(set(columns["p_value"][top])) == len(set(columns["statistic"][top])) == 300


def test_mixture_with_background_restores_fold_change():
    rng, effect, noise, _ = simulate_values(1, share=0.03, size=np.log2(10))
    level, half = rng.normal(7, 1, 2000), np.outer(SWAPS, effect) / 2
    cy3, cy5 = (200 + np.exp2(level + sign * (half + noise / 2)) for sign in (-1, 1))
    samples, background = [("c", "t"), ("t", "c")] * 2, rng.normal(200, 5, (2, 4, 2000))
    without, corrected = (
        fit_study(gibbscal.Study.from_arrays(cy3, cy5, samples, background=values)).columns
        for values in (None, tuple(background))
    )
    assert np.median(np.abs(without["log2_ratio"][effect != 0])) < np.log2(4)
    assert np.median(np.abs(corrected["log2_ratio"][effect != 0])) > np.log2(6)
    assert corrected["called"].sum() >= without["called"].sum()


def test_mixture_with_controls_outside_curve_calls_none():
    _, effect, noise, intensity = simulate_values(1)
    control = np.arange(2000) < 50
    effect[control], intensity[:, control] = 0, 1
    noise += np.c_[[1, -0.5, 0.8, -1]] * (intensity - 10) ** 2 / 20
    columns = fit_study(build_two_channel(effect, noise, intensity, control=control)).columns
    assert not columns["called"][control].any()
    assert columns["called"].sum() > 150


def test_mixture_with_permuted_spots_and_arrays_gives_same_tests():
    rng, effect, noise, intensity = simulate_values(1)
    noise[rng.random(noise.shape) < 0.03] = np.nan
    expected = fit_study(build_two_channel(effect, noise, intensity, ids=range(2000))).columns
    spots = rng.permutation(2000)
    study = build_two_channel(effect[spots], noise[:, spots], intensity[:, spots], ids=spots)
    actual = fit_study(study.select([3, 0, 2, 1])).columns
    for name in ("log2_ratio", "statistic", "q_value"):
        np.testing.assert_allclose(actual[name], expected[name][spots], atol=1e-3)


@pytest.mark.parametrize("missing_share", [0, 0.15])
def test_any_change_test_on_null_data_is_calibrated(missing_share):
    rng, _, noise, intensity = simulate_values(1, range(12), 6000)
    noise[rng.random(noise.shape) < missing_share] = np.nan
    study = gibbscal.Study.from_single_channel(intensity + noise, list("abcd") * 3, log2=True)
    (result,) = gibbscal.Mixture().fit_contrasts(study, any_change=True, seed=1, threads=1).values()
    p_values = result.columns["p_value"]
    p_values = p_values[~np.isnan(p_values)]
    assert 0.035 < np.mean(p_values < 0.05) < 0.065
    assert 0.005 < np.mean(p_values < 0.01) < 0.015
