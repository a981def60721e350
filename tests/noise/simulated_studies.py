"""Simulated studies with known effects, and the scores of a fit against them."""

import numpy as np

import gibbscal

SWAPS = (1, -1, 1, -1)


def simulate_values(seed, signs=SWAPS, gene_count=2000, share=0.1, size=1.5, up_share=0.5):
    """Return the generator, each gene's effect, and (array, gene) noise and intensity."""
    rng = np.random.default_rng(seed)
    direction = np.where(rng.random(gene_count) < up_share, 1, -1)
    effect = size * direction * (rng.permutation(gene_count) < share * gene_count)
    sd = 0.3 * np.sqrt(8 / rng.chisquare(8, gene_count))
    noise = sd * rng.normal(size=(len(signs), gene_count))
    return rng, effect, noise, np.tile(rng.normal(10, 1.5, gene_count), (len(signs), 1))


def build_two_channel(effect, noise, intensity, signs=SWAPS, **details):
    """Return a study in which a sign of 0 is a self-self array."""
    samples = [tuple({1: "ct", -1: "tc", 0: "cc"}[sign]) for sign in signs]
    m = np.outer(signs, effect) + noise
    return gibbscal.Study.from_log_ratios(m, samples, intensity, **details)


def build_single_channel(effect, noise, intensity, **details):
    """Return a study whose odd arrays are treated."""
    is_treated = np.arange(len(noise)) % 2
    values = intensity + np.outer(is_treated - 0.5, effect) + noise
    samples = ["ct"[index] for index in is_treated]
    return gibbscal.Study.from_single_channel(values, samples, log2=True, **details)


def fit_study(study, **options):
    return gibbscal.Mixture(**options).fit(study, "t", "c", seed=1, threads=1)


def count_calls(columns, effect):
    """Return the numbers of true calls, false calls and changed genes. A wrong sign is false."""
    is_true = columns["called"] & (columns["log2_ratio"] * effect > 0)
    return np.array([is_true.sum(), columns["called"].sum() - is_true.sum(), np.sum(effect != 0)])


def assert_calls(counts, min_power, max_false_share=0.08):
    """Check the pooled output of `count_calls` for several studies."""
    true_count, false_count, changed_count = np.sum(counts, axis=0)
    assert false_count <= max_false_share * (true_count + false_count), (true_count, false_count)
    assert true_count >= min_power * changed_count, (true_count, changed_count)


def count_study_calls(effect, noise, intensity, build=build_two_channel, **details):
    return count_calls(fit_study(build(effect, noise, intensity, **details)).columns, effect)
