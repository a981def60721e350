"""Studies and assertions for comparing a fit that has fixed shared parameters with quadrature."""

from functools import cache

import numpy as np

import gibbscal
from tests.exact import quadrature
from tests.exact.monte_carlo_error import assert_means, estimate_mean_and_error

GENE_COUNT = 270  # one full and one partial block
DESIGNS = {"balanced": [1, -1], "unbalanced": [1, 1, 1, -1], "incomplete": [1, -1, 1, -1, 1]}
NO_NORMALISATION = {
    "preprocessing": gibbscal.Preprocessing(normalise="none"),
    "trust_targets": True,
}
RUN = {"seed": 1, "chains": 2, "warmup": 200, "draws": 15_000, "threads": 1}


@cache
def simulate_study(design, self_self=0, change_sd=2):
    """A fifth of the genes change, some by enough to make their posteriors bimodal."""
    rng = np.random.default_rng(len(design))
    d = np.array(DESIGNS[design] + [0] * self_self, dtype=float)
    sd = np.exp(rng.normal(-3.2, 1, GENE_COUNT) / 2)
    tau = rng.normal(0, change_sd, GENE_COUNT) * (rng.random(GENE_COUNT) < 0.2)
    m = 0.25 + d[:, None] * tau + np.sqrt(2) * sd * rng.normal(size=(len(d), GENE_COUNT))
    a = rng.normal(9, 0.3, GENE_COUNT) + rng.normal(0, 0.3, m.shape)
    if design == "incomplete":
        missing = rng.random(m.shape) < 0.4
        missing[: 2 if self_self else 1] = False
        m[missing] = a[missing] = np.nan
    samples = [{1: "ct", -1: "tc", 0: "cc"}[sign] for sign in d]
    ids = rng.permutation(GENE_COUNT)  # unsorted, to exercise output_indices
    study = gibbscal.Study.from_log_ratios(m, [tuple(pair) for pair in samples], a, ids=ids)
    return study, m, a, d, rng.uniform(0.03, 0.2, GENE_COUNT)


def assert_posterior(result, references):
    expected = {
        key: np.array([reference[key] for reference in references]) for key in references[0]
    }
    tau = result.draws()
    assert_means(tau, expected["mean"], "mean")
    assert_means((tau - expected["mean"]) ** 2, expected["variance"], "variance")
    for cut, tail in zip(quadrature.CUTS, expected["tails"].T, strict=True):
        is_common, is_above = (tail > 0.02) & (tail < 0.98), tau > cut
        assert_means(is_above, tail, f"P(tau > {cut})", where=is_common)
        assert np.abs(is_above.mean(axis=(0, 1)) - tail)[~is_common].max() < 0.008
    for name in [name for name in ("variance", "ratio_variance") if f"log_{name}" in expected]:
        logs, log_means = np.log(result.draws(name)), expected[f"log_{name}"]
        # In tseng, neighbouring genes have correlated Monte Carlo errors, so their mean is tested.
        assert_means(logs, log_means, f"log {name}", independent="log_ratio_variance" in expected)
        assert_means(logs.mean(axis=2), log_means.mean(), f"mean log {name}", independent=False)

    table = result.columns
    np.testing.assert_allclose(table["log2_ratio"], tau.mean(axis=(0, 1), dtype=float), atol=1e-9)
    np.testing.assert_allclose(table["sd"], tau.std((0, 1), float, ddof=1), rtol=1e-6)
    np.testing.assert_allclose(table["p_up"], (tau > 0).mean(axis=(0, 1)), atol=1e-9)
    np.testing.assert_allclose(
        table["variance"], estimate_mean_and_error(result.draws("variance"))[0]
    )
