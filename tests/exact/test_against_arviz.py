import arviz as az
import numpy as np
import pytest
from scipy.signal import lfilter

import gibbscal


def simulate_traces(chains, draws):
    """Return independent, autocorrelated, antithetic, heavy-tailed, unmixed and tied columns."""
    rng = np.random.default_rng(draws)

    def simulate_ar1(correlation):
        return lfilter([1], [1, -correlation], rng.normal(size=(chains, draws)))

    offsets = np.arange(chains)[:, None]
    columns = [simulate_ar1(correlation) for correlation in (0, 0, 0.5, 0.9, 0.99, -0.5)]
    columns += [
        rng.standard_cauchy((chains, draws)),
        simulate_ar1(0.3) + offsets,
        simulate_ar1(0.3) * (1 + offsets),
        simulate_ar1(0.6).round(),
        1000 + simulate_ar1(0.2),
        simulate_ar1(0) * (simulate_ar1(0.7) > 1.5),
        (2 + simulate_ar1(0)) * (simulate_ar1(0.7) > -1),
    ]
    return np.stack(columns, axis=2).astype(np.float32)


@pytest.mark.parametrize(
    ("chains", "draws"), [(4, 2000), (4, 501), (4, 100), (2, 100), (1, 1000), (3, 12_000)]
)
def test_diagnose_on_varied_traces_matches_arviz(kernels, chains, draws):
    values = simulate_traces(chains, draws)
    actual = gibbscal.diagnose(values)
    dataset = az.convert_to_dataset(values.astype(np.float64))
    if chains > 1:
        np.testing.assert_allclose(actual["rhat"], az.rhat(dataset)["x"], atol=1e-3)
        classic = az.rhat(dataset, method="identity")["x"]
        np.testing.assert_allclose(actual["gelman_rubin"], classic, atol=1e-6)
    np.testing.assert_allclose(actual["ess_bulk"], az.ess(dataset, method="bulk")["x"], rtol=0.01)
    tail = az.ess(dataset, method="tail", prob=(0.05, 0.95))  # its default changed in ArviZ 1
    np.testing.assert_allclose(actual["ess_tail"], tail["x"], rtol=0.01)
    np.testing.assert_allclose(actual["mcse"], az.mcse(dataset)["x"], rtol=0.005)
    quantiles = np.quantile(values.astype(np.float64), [0.025, 0.975], axis=(0, 1))
    np.testing.assert_allclose([actual["lower"], actual["upper"]], quantiles, rtol=1e-9)


@pytest.mark.parametrize(("chains", "draws"), [(4, 100), (2, 333), (8, 1000)])
def test_binned_ranks_on_random_columns_match_exact_ranks(chains, draws):
    """The columns differ in location, scale, skew, tail weight and fraction of exact zeros."""
    rng, shape = np.random.default_rng(draws), (chains, draws, 60)
    values = rng.standard_t(rng.uniform(2, 20, 60), shape) + rng.normal(0, 0.1, (chains, 1, 60))
    values = np.where(rng.random(60) < 0.3, np.exp(values / 2), values) + rng.normal(0, 2, 60)
    values *= 10 ** rng.uniform(-4, 4, 60) * (rng.random(shape) > rng.uniform(-1, 0.95, 60))
    values = values.astype(np.float32)
    actual, dataset = gibbscal.diagnose(values), az.convert_to_dataset(values.astype(np.float64))
    np.testing.assert_allclose(actual["rhat"], az.rhat(dataset)["x"], atol=1e-3)
    quantiles = np.quantile(values.astype(np.float64), [0.025, 0.975], axis=(0, 1))
    np.testing.assert_allclose([actual["lower"], actual["upper"]], quantiles, rtol=1e-9)


def test_diagnose_on_constant_chains_fails_only_if_they_differ(kernels):
    values = np.zeros((4, 100, 3))
    values[:, :, 1] = 2.5
    values[0, :, 2] = 1
    actual = gibbscal.diagnose(values)
    assert actual["rhat"][:2].tolist() == [1, 1]
    assert actual["ess_bulk"][:2].tolist() == [400, 400]
    assert actual["rhat"][2] > 100


@pytest.mark.parametrize("values", [np.zeros(5), np.zeros((4, 3)), np.full((4, 9), np.nan)])
def test_diagnose_on_invalid_draws_raises_input_error(values):
    with pytest.raises(gibbscal.InputError, match="finite draws"):
        gibbscal.diagnose(values)
