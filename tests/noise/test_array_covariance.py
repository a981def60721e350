"""Generalised least squares against a dense computation."""

import numpy as np

from gibbscal.noise.array_covariance import fit_array_covariance


def test_covariance_fit_with_missing_values_matches_dense_computation():
    rng = np.random.default_rng(1)
    matrix = np.column_stack([np.ones(8), np.arange(8) % 2])
    values = rng.normal(size=(8, 8)) @ rng.normal(size=(8, 500))
    residuals = values - matrix @ np.linalg.lstsq(matrix, values)[0]
    model = fit_array_covariance(matrix, residuals, np.zeros(8, bool))
    dense = np.diag(model.base_variance * model.variances) + model.loadings @ model.loadings.T
    values[2:][rng.random((6, 500)) < 0.3] = np.nan
    contrast = np.eye(1, 2 + len(model.score_contrasts), 1)
    fit, estimate = model.fit_genes(values, contrast), model.estimate_contrasts(values, contrast)
    for gene, is_observed in enumerate(~np.isnan(values.T)):
        weighted = matrix[is_observed].T @ np.linalg.inv(dense[np.ix_(is_observed, is_observed)])
        covariance = np.linalg.inv(weighted @ matrix[is_observed])
        expected = covariance[1] @ weighted @ values[is_observed, gene]
        np.testing.assert_allclose([fit.estimate[0, gene], estimate[0, gene]], expected, atol=1e-6)
        np.testing.assert_allclose(fit.unscaled_variance[0, gene], covariance[1, 1], rtol=1e-6)
