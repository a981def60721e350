import numpy as np
import pytest
from scipy import stats

from gibbscal._core import create_generator


def create_seeded_generator():
    return create_generator(np.random.SeedSequence(7))


@pytest.mark.parametrize(
    ("name", "x", "ulps"),
    [
        ("exp", np.linspace(-60, 60, 400_001), 1.5),
        ("exp2", np.linspace(-86, 86, 400_001), 1.5),
        ("log", np.exp(np.linspace(-85, 85, 400_001)), 3),
        ("log", np.linspace(0.5, 2, 400_001), 3),
        ("sin", np.linspace(-np.pi / 2, np.pi / 2, 400_001), 3),
    ],
)
def test_vector_function_is_within_ulp_bound_of_numpy(kernels, name, x, ulps):
    x = x.astype(np.float32)
    expected = getattr(np, name)(x.astype(np.float64))
    error = np.abs(kernels.evaluate_function(name, x) - expected)
    assert np.max(error / np.spacing(np.abs(expected).astype(np.float32))) <= ulps


def test_vector_exp2m1_has_small_relative_error_near_zero_too(kernels):
    x = np.geomspace(1e-20, 86, 400_001, dtype=np.float32)
    expected = np.expm1(np.log(2) * x.astype(np.float64))
    np.testing.assert_allclose(kernels.evaluate_function("exp2m1", x), expected, rtol=3e-7)
    assert 2.0**85 < kernels.evaluate_function("exp2m1", np.float32([1e30]))[0] < 2.0**87


def test_vector_cos_has_small_absolute_error(kernels):
    x = np.linspace(-np.pi / 2, np.pi / 2, 400_001, dtype=np.float32)
    assert np.abs(kernels.evaluate_function("cos", x) - np.cos(x.astype(np.float64))).max() < 2.5e-7


def test_vector_exp_of_extreme_values_is_clamped(kernels):
    x = np.array([-np.inf, -1e30, 1e30, np.inf], dtype=np.float32)
    np.testing.assert_allclose(
        kernels.evaluate_function("exp", x), np.exp([-60, -60, 60, 60]), rtol=1e-6
    )


def test_generator_lanes_match_numpy_sfc64(kernels):
    state = create_seeded_generator()
    words = np.concatenate([kernels.draw_variates(state, "words", 3) for _ in range(2)]).reshape(
        -1, 32
    )
    for lane, start in enumerate(create_seeded_generator().view(np.uint64).reshape(4, -1).T[:32]):
        reference = np.random.SFC64(0)
        reference.state = reference.state | {"state": {"state": start}}
        assert np.array_equal(words[:, lane], reference.random_raw(len(words)))


@pytest.mark.parametrize(
    ("name", "shape", "distribution"),
    [
        ("uniforms", 1, stats.uniform()),
        ("normals", 1, stats.norm()),
        *(("gammas", shape, stats.gamma(shape)) for shape in (0.5, 0.6, 1, 1.2, 2.5, 4, 500)),
    ],
)
def test_variates_match_their_distribution_including_tails(kernels, name, shape, distribution):
    assert_distribution(
        kernels.draw_variates(create_seeded_generator(), name, 8000, shape), distribution
    )


@pytest.mark.parametrize("shapes", [(1, 1.5, 3, 3.5), (2, 2.5, 0.5, 4), (1, 2, 3, 130)])
def test_gammas_with_mixed_shapes_match_their_distributions(kernels, shapes):
    draws = kernels.draw_variates(create_seeded_generator(), "gammas", 16_000, shapes).reshape(
        -1, len(shapes)
    )
    for column, shape in zip(draws.T, shapes, strict=True):
        assert_distribution(column, stats.gamma(shape))


def assert_distribution(draws, distribution):
    tail = np.array([1e-5, 1e-4, 1e-3, 1e-2])
    levels = np.concatenate([[0], tail, np.linspace(0.05, 0.95, 19), 1 - tail[::-1], [1]])
    counts = np.bincount(np.searchsorted(distribution.ppf(levels[1:-1]), draws))
    assert stats.chisquare(counts, np.diff(levels) * len(draws)).pvalue > 1e-6


def test_normals_within_a_block_are_uncorrelated(kernels):
    normals = kernels.draw_variates(create_seeded_generator(), "normals", 20_000).reshape(
        20_000, -1
    )
    for values in (normals, np.abs(normals)):
        correlations = np.corrcoef(values.T)[np.triu_indices(normals.shape[1], 1)]
        assert np.abs(correlations).max() < 6 / np.sqrt(len(normals))
