from itertools import product
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gibbscal.exceptions import InputError
from gibbscal.stats.sam import compute_sam

NAN = np.nan
SAMR = np.genfromtxt(
    Path(__file__).parents[1] / "fixtures/samr_answers.tsv", delimiter="\t", names=True
)


def generate_noise(row_count, gene_count):
    return np.random.default_rng(0).normal(size=(row_count, gene_count))


@pytest.mark.parametrize(
    ("case", "row_count", "gene_count"), [("five", 5, 520), ("pair", 2, 520), ("few", 4, 60)]
)
def test_compute_sam_complete_data_matches_samr(case, row_count, gene_count):
    expected = SAMR[:gene_count]
    result = compute_sam(np.stack([expected[f"row{row + 1}"] for row in range(row_count)]), seed=0)
    assert result.s0 == pytest.approx(expected[f"{case}_s0"][0], rel=1e-6)
    assert_allclose(result.statistic, expected[f"{case}_statistic"], rtol=1e-6)
    assert_allclose(result.p_value, np.minimum(expected[f"{case}_p"], 1), rtol=1e-6)
    assert_array_equal(result.called, expected[f"{case}_p"] <= 0.01)


def test_compute_sam_missing_values_uses_observed_values():
    values = generate_noise(4, 30)
    values[0, ::3] = values[2, ::4] = NAN
    result = compute_sam(values, seed=0)

    def compute_error(x):
        return np.nanstd(x, axis=0, ddof=1) / np.sqrt(np.isfinite(x).sum(axis=0))

    def compute_magnitude(x):
        return np.abs(np.nanmean(x, axis=0)) / (compute_error(x) + result.s0)

    assert_allclose(result.estimate, np.nanmean(values, axis=0))
    assert_allclose(result.standard_error, compute_error(values))
    null = np.ravel(
        [compute_magnitude(values * np.c_[list(flip)]) for flip in product((1, -1), repeat=4)]
    )
    larger = (1 + np.sign(null[:, None] - compute_magnitude(values))).mean(axis=0) / 2
    assert_allclose(result.p_value, np.minimum(larger + 1 / 30, 1))


def test_compute_sam_fewer_than_two_values_gives_nan():
    values = generate_noise(3, 40)
    result = compute_sam(np.c_[[9, NAN, NAN], [NAN] * 3, values], seed=0)
    for field in (result.estimate, result.standard_error, result.statistic, result.p_value):
        assert np.isnan(field[:2]).all()
    assert not result.called[:2].any()
    assert_array_equal(result.p_value[2:], compute_sam(values, seed=0).p_value)
    assert not compute_sam(values[:1], seed=0).called.any()


@pytest.mark.parametrize("gene_count", [50, 600])
def test_compute_sam_constant_gene_gives_finite_statistic(gene_count):
    result = compute_sam(np.c_[[0.0] * 3, [5.1] * 3, generate_noise(3, gene_count)], seed=0)
    assert result.statistic[0] == 0
    assert np.isfinite(result.statistic).all()
    assert np.argmin(result.p_value) == 1


def test_compute_sam_sampled_flips_give_seeded_uniform_p_values():
    values = generate_noise(20, 4000)
    first, repeated, other = (compute_sam(values, seed=seed).p_value for seed in (1, 1, 2))
    assert_array_equal(first, repeated)
    assert not np.array_equal(first, other)
    assert_allclose(np.sort(first), np.linspace(0, 1, 4000), atol=1.95 / np.sqrt(4000))


def test_compute_sam_small_chunks_give_same_p_values(monkeypatch):
    values = generate_noise(6, 100)
    expected = compute_sam(values, seed=0).p_value
    monkeypatch.setattr("gibbscal.stats.sam._CHUNK_VALUE_COUNT", 300)
    assert_array_equal(compute_sam(values, seed=0).p_value, expected)


def test_compute_sam_identical_rows_raises():
    with pytest.raises(InputError, match="same log-ratio"):
        compute_sam(np.array([[1.0, 2.0], [1.0, 2.0]]), seed=0)
