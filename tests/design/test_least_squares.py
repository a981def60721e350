import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gibbscal.design import fit_least_squares


def build_matrix(kind, rng):
    treatment = np.tile([0.0, 1.0], 6)[:, None]
    blocks = np.repeat(np.eye(6), 2, axis=0)
    ones = np.ones((12, 1))
    columns = {
        "paired": [treatment, blocks],
        "centred blocks": [2 * treatment - 1, ones, (blocks - 1 / 6)[:, 1:]],
        "numeric": [treatment, ones, rng.normal(size=(12, 2)) * [1e4, 1e-3]],
        "loop": [(np.eye(12)[:, :6] - np.eye(12, k=-1)[:, :6] + np.eye(12, k=-6)[:, :6]), ones],
        "redundant": [treatment, 1 - treatment, ones, 0 * ones],
    }
    return np.hstack(columns[kind])


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("kind", ["paired", "centred blocks", "numeric", "loop", "redundant"])
def test_fit_least_squares_with_missing_values_matches_pseudoinverse(kind, is_weighted):
    rng = np.random.default_rng(0)
    matrix = build_matrix(kind, rng)
    values = rng.normal(size=(12, 330))
    # The first tiles are complete, so that they reuse a factorisation.
    values[rng.random(values.shape) < np.linspace(-0.9, 1, 330)] = np.nan
    weights = rng.uniform(0.2, 5, 12) if is_weighted else np.ones(12)
    contrasts = np.vstack([np.eye(matrix.shape[1])[:2], matrix[0] - matrix[1]])
    fit = fit_least_squares(matrix, values, contrasts, weights, covariance=True)
    assert np.isnan(fit.estimate).any()
    for gene, column in enumerate(values.T):
        is_observed = ~np.isnan(column)
        root = np.sqrt(weights[is_observed])
        scales = np.abs(matrix).max(axis=0).clip(1e-9)
        x, y = matrix[is_observed] / scales * root[:, None], column[is_observed] * root
        inverse = np.linalg.pinv(x, rtol=1e-10)
        rows = contrasts / scales @ inverse
        errors = np.abs(rows @ x - contrasts / scales).max(axis=1)
        is_estimable = errors < 1e-8 * np.abs(contrasts / scales).max(axis=1)
        expected = np.where(np.outer(is_estimable, is_estimable), rows @ rows.T, np.nan)
        residuals = y - x @ inverse @ y
        close = {"rtol": 1e-6, "atol": 1e-9}
        assert_allclose(fit.estimate[:, gene], np.where(is_estimable, rows @ y, np.nan), **close)
        assert_allclose(fit.unscaled_covariance[gene], expected, **close)
        assert_allclose(fit.unscaled_variance[:, gene], np.diag(expected), **close)
        assert_allclose(fit.residuals[is_observed, gene], residuals / root, **close)
        assert_allclose(fit.rss[gene], residuals @ residuals, **close)
        assert fit.df[gene] == is_observed.sum() - round(np.trace(inverse @ x))
    assert_array_equal(np.isnan(fit.residuals), np.isnan(values))


def test_fit_least_squares_swap_and_self_self_matches_hand_calculation():
    matrix = np.array([[0.0, 1], [0, 1], [1, 1], [-1, 1]])
    fit = fit_least_squares(matrix, np.array([[0.1], [0.3], [1.4], [-0.6]]), np.eye(2))
    assert_allclose(fit.estimate[:, 0], [1, 0.3])
    assert_allclose(fit.unscaled_variance[:, 0], [0.5, 0.25])
    assert_allclose([fit.rss[0], fit.df[0]], [0.06, 2])
    assert fit.unscaled_covariance is None


def test_fit_least_squares_exact_fit_has_zero_rss():
    matrix = np.array([[0.0, 1], [0, 1], [1, 1], [-1, 1]])
    values = np.array([[0.1, 0.1, 0.8, -0.6], [1e-16, 0, -2e-16, 0], [0.1, 0.1001, 0.8, -0.6]]).T
    assert_array_equal(fit_least_squares(matrix, values, np.eye(2)).rss > 0, [False, False, True])


def test_fit_least_squares_zero_weight_counts_as_missing():
    values = np.array([[1.0], [3.0], [100.0]])
    fit = fit_least_squares(np.ones((3, 1)), values, np.eye(1), np.array([1, 1, 0]))
    assert_allclose([fit.estimate[0, 0], fit.rss[0], fit.df[0]], [2, 2, 1])


def test_fit_least_squares_mismatched_shapes_raise():
    with pytest.raises(ValueError, match="do not agree"):
        fit_least_squares(np.ones((3, 1)), np.zeros((4, 2)), np.eye(1))
