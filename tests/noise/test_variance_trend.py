"""The variance trend on data simulated from its own model."""

import numpy as np
import pytest

from gibbscal.noise.variance_trend import fit_variance_trend


@pytest.mark.parametrize("prior_df", [2, 5, 12])
def test_variance_trend_recovers_parameters_from_masked_genes(prior_df):
    rng, count = np.random.default_rng(1), 8000
    basis, df = rng.uniform(-1, 1, (2, count)), rng.choice([2.0, 4.5, 8.0], count)
    log_scale, mask = -3 + np.array([1, -0.5]) @ basis, rng.random(count) < 0.9
    rss = np.exp(log_scale) * prior_df / rng.chisquare(prior_df, count) * rng.chisquare(df)
    trend = fit_variance_trend(np.where(mask, rss, 1e3), df, basis, mask)
    assert trend.prior_df == pytest.approx(prior_df, rel=0.2)
    np.testing.assert_allclose(trend.log_scale, log_scale, atol=0.15)
