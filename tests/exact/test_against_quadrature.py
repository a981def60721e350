"""With the shared parameters fixed, each gene's posterior is known without sampling."""

from functools import cache

import numpy as np
import pytest
from scipy.stats import chi2, kstest, t

import gibbscal
from gibbscal.kernel_inputs import channel
from tests.exact import quadrature
from tests.exact.fixed_hyperparameters import (
    DESIGNS,
    GENE_COUNT,
    NO_NORMALISATION,
    RUN,
    assert_posterior,
    simulate_study,
)
from tests.exact.monte_carlo_error import MAX_Z, assert_means

SHARED = {"dye_effect": 0.25, "gene_mean": 9.0, "gene_variance": 0.05}
PLUG_INS = {"mu_s": -3.2, "v_s": 0.9, "mu_tau": 0.05, "v_tau": 0.02, "nu": 2.6, "beta": 0.1, "k": 7}


@cache
def integrate_paper_model(name, design, change_sd):
    _, m, a, d, w = simulate_study(design, change_sd=change_sd)
    k, genes = PLUG_INS["k"], range(GENE_COUNT)
    if name == "tseng":
        return [quadrature.integrate_tseng(m[:, g], d, k, w[g]) for g in genes]
    shared = SHARED | ({"dye_effect": 0} if name == "hierarchical-loess" else {})
    shared_prior = (PLUG_INS["nu"], PLUG_INS["beta"])
    priors = [(k / 2, k * w[g] / 2) if name == "tseng-anova" else shared_prior for g in genes]
    return [
        quadrature.integrate_channel(m[:, g], a[:, g], d, shared, PLUG_INS, *priors[g])
        for g in genes
    ]


def create_paper_model(name, w):
    model_class = gibbscal.MODELS[name]
    fixed = [
        key for key in SHARED if name != "tseng" and (model_class.anova or key != "dye_effect")
    ]
    return model_class(
        plug_ins={key: {**PLUG_INS, "w": w}[key] for key in model_class.uses},
        fixed={key: SHARED[key] for key in fixed},
        assume_no_dye_bias=True,
        **NO_NORMALISATION,
    )


def assert_paper_model_matches_quadrature(name, design, change_sd=2):
    study, *_, w = simulate_study(design, change_sd=change_sd)
    model = create_paper_model(name, w)
    keep = ["variance"] if name == "tseng" else ["variance", "ratio_variance"]
    assert_posterior(
        model.fit(study, "t", "c", keep=keep, **RUN), integrate_paper_model(name, design, change_sd)
    )


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("name", ["hierarchical", "tseng", "tseng-anova", "hierarchical-loess"])
def test_paper_model_with_fixed_shared_parameters_matches_quadrature(kernels, name, design):
    assert_paper_model_matches_quadrature(name, design)


def test_channel_model_with_only_lazy_blocks_matches_quadrature(monkeypatch):
    """Lazy blocks have no move between modes, so this study has only small changes."""
    order = np.random.default_rng(0).permutation(GENE_COUNT)
    monkeypatch.setattr(channel, "_order_by_sensitivity", lambda *_: (order, 2))
    assert_paper_model_matches_quadrature("tseng-anova", "unbalanced", change_sd=0.3)


def test_calibration_variance_prior_matches_quadrature(kernels):
    """Each s2 is integrated out at each point of a grid over mu_s and log v_s."""
    study, m, a, d, _ = simulate_study("incomplete", self_self=3)
    m, a = m[d == 0], a[d == 0]
    m, a = (values[:, ~np.isnan(m).all(axis=0)] for values in (m, a))
    calibration = gibbscal.calibrate(
        study, NO_NORMALISATION["preprocessing"], draws=25_000, fixed=SHARED
    )
    posterior = calibration.posterior(keep=())
    transport = posterior.store.load_chain(0).fields["shared"]["transport"]
    assert transport["accepted_count"] > 0.7 * transport["proposal_count"] > 0

    mu_s, log_v_s, weight = quadrature.integrate_calibration(m, a, SHARED)
    draws = (posterior.draws("log_variance_mean"), np.log(posterior.draws("log_variance_spread")))
    for grid, values in zip((mu_s, log_v_s), draws, strict=True):
        mean = np.average(grid, weights=weight)
        for power in (1, 2, 3):
            expected = np.average((grid - mean) ** power, weights=weight)
            assert_means((values - mean) ** power, expected, f"moment {power}", independent=False)


@pytest.mark.parametrize("design", ["balanced", "incomplete"])
@pytest.mark.parametrize("k", [0.7, 3, 400])
def test_tseng_for_any_prior_df_matches_joint_posterior(kernels, design, k):
    """Moments may be infinite, so the distribution functions of tau and of r given tau are used."""
    study, m, _, d, w = simulate_study(design)
    n, oriented = np.isfinite(m).sum(axis=0), d[:, None] * m
    model = gibbscal.Tseng(plug_ins={"k": k, "w": w}, assume_no_dye_bias=True, **NO_NORMALISATION)
    result = model.fit(study, "t", "c", keep=["variance"], **RUN | {"draws": 500, "thin": 37})
    tau, r = (result.draws(name).reshape(-1, GENE_COUNT) for name in ("log2_ratio", "variance"))
    df, squares = k + n - 1, k * w + n * np.nanvar(oriented, axis=0)
    deviation = tau - np.nanmean(oriented, axis=0)
    ratio_levels = t.cdf(deviation / np.sqrt(squares / (df * n)), df)
    variance_levels = chi2.cdf((squares + n * deviation**2) / r, df + 1)
    for count in np.unique(n):  # at this thinning the draws are practically independent
        for levels in (ratio_levels, variance_levels):
            assert kstest(levels[:, n == count].ravel(), "uniform").pvalue > 1e-6
    assert_means(((ratio_levels - 0.5) ** 2 * (variance_levels - 0.5))[None], 0, "dependence")


@pytest.mark.parametrize("name", ["tseng", "hierarchical"])
def test_paper_model_with_fixed_shared_parameters_has_independent_genes(name):
    """The signs of any two genes agree in half of the draws, as precisely as in a random sample."""
    study, *_, w = simulate_study("balanced")
    tau = create_paper_model(name, w).fit(study, "t", "c", **RUN | {"draws": 4000}).draws()
    tau = tau.reshape(-1, GENE_COUNT)
    for values in (tau, np.abs(tau - np.median(tau, axis=0))):
        signs = np.sign(values - np.median(values, axis=0))
        z = (signs.T @ signs)[np.triu_indices(GENE_COUNT, 1)] / np.sqrt(len(tau))
        assert z.std() < 1.5
        assert np.abs(z).max() < 1.5 * MAX_Z


def test_derived_parameters_follow_their_conditionals(kernels):
    study, _, a, _, _ = simulate_study("incomplete")
    plug_ins = {key: PLUG_INS[key] for key in gibbscal.Hierarchical.uses}
    model = gibbscal.Hierarchical(
        plug_ins=plug_ins, fixed=SHARED, assume_no_dye_bias=True, **NO_NORMALISATION
    )
    keep = ["array_effect", "ratio_mean", "gene_effect", "variance", "ratio_variance"]
    result = model.fit(study, "t", "c", keep=keep, **RUN | {"draws": 500})
    alpha, mu, gamma, s2, v, tau = map(result.draws, [*keep, "log2_ratio"])
    n, abar = np.sum(~np.isnan(a), axis=0), np.nanmean(a, axis=0)

    def assert_standard(z, label):
        assert_means(z, 0, label)
        assert_means(z**2, 1, f"{label} squared")

    assert np.array_equal(np.isnan(alpha[0, 0]), np.isnan(a))
    np.testing.assert_allclose(np.nansum(alpha, axis=2), 0, atol=1e-4)
    error = (alpha[:, :, 0] - (a[0] - abar))[..., n > 1]
    assert_standard(error / np.sqrt(s2 / 2 * (1 - 1 / n))[..., n > 1], "alpha")
    precision = 1 / v + 1 / PLUG_INS["v_tau"]
    weighted = tau / v + PLUG_INS["mu_tau"] / PLUG_INS["v_tau"]
    assert_standard((mu - weighted / precision) * np.sqrt(precision), "mu")
    precision = 2 * n / s2 + 1 / SHARED["gene_variance"]
    weighted = 2 * n / s2 * abar + SHARED["gene_mean"] / SHARED["gene_variance"]
    assert_standard((gamma - weighted / precision) * np.sqrt(precision), "gamma")
