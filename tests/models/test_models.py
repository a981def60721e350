"""Properties of every model: reproducibility, degenerate genes and parameter overrides."""

from dataclasses import replace

import numpy as np
import pytest

import gibbscal
from gibbscal.stats.decision_rule import compute_q_values

SHORT_RUN = {"seed": 3, "warmup": 100, "draws": 300}
for_each_model = pytest.mark.parametrize(
    "model_type", gibbscal.MODELS.values(), ids=gibbscal.MODELS
)


@pytest.fixture(scope="module")
def simulation():
    return gibbscal.simulate(600, seed=1)


def fit_model(model, study, **settings):
    return model.fit(study, "LPS", "resting", **SHORT_RUN | settings)


def select_spots(study, spots):
    parts = {"ids": study.ids[spots], "foreground": study.foreground[..., spots]}
    parts["annotation"] = {key: text[spots] for key, text in study.annotation.items()}
    for name in ("background", "flagged", "saturated"):
        if getattr(study, name) is not None:
            parts[name] = getattr(study, name)[..., spots]
    return replace(study, **parts)


@for_each_model
def test_fit_simulated_study_converges_and_calls_true_changes(model_type, simulation):
    result = model_type().fit(simulation.study, "LPS", "resting", seed=1)
    called, changed = result.columns["called"], simulation.truth != 0
    assert result.converged
    assert np.sum(called & changed) > 0.5 * changed.sum()
    assert np.sum(called & ~changed) < 0.05 * np.sum(~changed)
    estimates = result.columns["log2_ratio"][called & changed]
    assert np.array_equal(np.sign(estimates), np.sign(simulation.truth[called & changed]))


@for_each_model
def test_fit_other_threads_store_or_keep_gives_same_draws(model_type, simulation, tmp_path):
    keep = ["variance"]
    if hasattr(model_type, "carry_posterior"):
        keep += ["array_effect", "ratio_mean", "gene_effect", "ratio_variance"]
    baseline = fit_model(model_type(), simulation.study, threads=1)
    full = fit_model(
        model_type(), simulation.study, threads=3, keep=keep, store=tmp_path / "chains.h5"
    )
    for name in baseline.posterior.stored:
        assert np.array_equal(baseline.draws(name), full.draws(name))
    model = model_type(gibbscal.calibrate(simulation.study))  # which samples its calibration once
    for name in keep:
        single = fit_model(model, simulation.study, keep=[name])
        assert np.array_equal(single.draws(name), full.draws(name), equal_nan=True)
    assert not np.array_equal(baseline.draws(), fit_model(model, simulation.study, seed=4).draws())


@for_each_model
def test_fit_permuted_spots_and_arrays_gives_same_table(model_type, simulation):
    spots = np.random.default_rng(0).permutation(600)
    shuffled = select_spots(simulation.study, spots).select([4, 1, 3, 0, 2])
    first, second = (
        fit_model(model_type(), simulation.study).columns,
        fit_model(model_type(), shuffled).columns,
    )
    for name in ("log2_ratio", "lower", "called", "variance"):
        np.testing.assert_allclose(second[name], first[name][spots], atol=1e-6)


@for_each_model
def test_fit_degenerate_genes_keeps_rows_and_other_estimates(model_type, simulation):
    values = simulation.study.foreground.copy()
    values[..., 0] = 1000.0  # constant
    values[..., 1] = np.nan
    values[3, 1, 2] = 1e30  # an outlier in the comparison,
    values[0, 0, 3] = 1e-30  # and one in the calibration
    values[:3, :, 4] = np.nan
    values[4, :, 5] = 0
    study = replace(simulation.study, foreground=values, flagged=None)
    clean = fit_model(model_type(), replace(simulation.study, flagged=None), draws=1000).columns
    result = fit_model(model_type(), study, draws=1000)
    table = result.columns
    assert table["id"].tolist() == study.ids.tolist()
    assert table["status"][1] == "missing on every array"
    assert not table["called"][:2].any()
    assert np.isfinite(table["log2_ratio"][[0, 2, 3, 4]]).all()
    assert np.isfinite(result.draws()).all()
    assert (
        np.nanmax(np.abs(table["log2_ratio"] - clean["log2_ratio"])[6:] / (clean["sd"][6:] + 0.05))
        < 0.6
    )
    assert np.nanmedian(table["upper"] - table["lower"]) == pytest.approx(
        np.nanmedian(clean["upper"] - clean["lower"]), rel=0.1
    )


@for_each_model
def test_fit_log_ratios_only_calls_true_changes(model_type):
    rng = np.random.default_rng(0)
    m = rng.normal(0, 0.2, (5, 200))
    m[3:, :10] += [[2], [-2]]
    study = gibbscal.Study.from_log_ratios(m, [("c", "c")] * 3 + [("c", "t"), ("t", "c")])
    result = model_type().fit(study, "t", "c", seed=1)
    assert result.columns["called"][:10].all()
    assert result.columns["called"][10:].sum() <= 10
    variance = np.median(result.columns["variance"])
    assert 0.01 < variance < 0.07  # 0.04 for a log-ratio, and half of that for a channel


def test_hierarchical_plug_ins_match_formulas():
    rng = np.random.default_rng(0)
    m = 0.3 + rng.normal(0, 0.1, 300) + rng.normal(size=(6, 300)) * rng.uniform(0.1, 0.3, 300)
    samples = [("c", "c")] * 4 + [("c", "t"), ("t", "c")]
    study = gibbscal.Study.from_log_ratios(m, samples, rng.normal(9, 1, m.shape))
    result = gibbscal.Hierarchical(centre=False).fit(study, "t", "c", **SHORT_RUN)
    t = m[:4] - result.shared["calibration.dye_effect"]["mean"]
    s = t.var(axis=0, ddof=1)
    nu = 2 + s.mean() ** 2 / s.var(ddof=1)
    assert result.metadata.plug_ins == pytest.approx(
        {
            "mu_s": result.shared["calibration.log_variance_mean"]["mean"],
            "v_s": result.shared["calibration.log_variance_spread"]["mean"],
            "mu_tau": t.mean(),
            "v_tau": t.mean(axis=0).var(ddof=1),
            "nu": nu,
            "beta": s.mean() * (nu - 1),
        }
    )
    np.testing.assert_allclose(result.metadata.baseline.shrunk_variance, (3 * s + s.mean()) / 4)
    assert result.metadata.baseline.plug_ins["k"] == 4


def test_fit_control_spots_do_not_affect_shared_parameters(simulation):
    control = np.arange(600) < 60
    values = simulation.study.foreground.copy()
    values[..., control] *= np.exp(np.random.default_rng(0).normal(0, 1.5, (5, 2, 60)))
    marked = replace(simulation.study, foreground=values, control=control)
    without = select_spots(simulation.study, np.flatnonzero(~control))
    with_controls, without_controls = (
        fit_model(gibbscal.Mixture(), study, draws=2000) for study in (marked, without)
    )
    summaries = [
        result.shared["log_variance_spread"] for result in (with_controls, without_controls)
    ]
    assert abs(summaries[0]["mean"] - summaries[1]["mean"]) < 0.5 * summaries[1]["sd"]
    assert np.mean(with_controls.columns["status"][control] == "ok") > 0.9


def test_chain_overrides_set_priors_fixed_and_initial_values(simulation):
    study = simulation.study
    model = gibbscal.Hierarchical(
        priors={"dye_effect": (2.0, 1e-10)},
        fixed={"gene_mean": 7.0},
        start={"variance": np.arange(1, 601), "gene_variance": 50},
    )
    chain = model.chain(study, "LPS", "resting", seed=1)
    rows = np.flatnonzero(np.isin(study.ids, chain.ids))
    assert np.array_equal(chain.state["variance"], rows + 1)
    assert chain.state["gene_variance"] == 50
    state = chain.step(20).state
    assert state["gene_mean"] == 7
    assert state["dye_effect"] == pytest.approx(2, abs=0.001)
    assert "gene_mean" not in fit_model(model, study).shared


@pytest.mark.parametrize(
    ("model", "settings", "message"),
    [
        (gibbscal.Mixture(fixed={"lambda": 1}), {}, "has inflation"),
        (gibbscal.Mixture(fixed={"inflation": -1}), {}, "inflation must be between"),
        (gibbscal.Mixture(fixed={"weights": [0.5, 0.5]}), {}, "weights needs"),
        (gibbscal.Mixture(priors={"inflation": (3, 1)}), {}, "lower and a higher"),
        (gibbscal.Mixture(start={"variance": "big"}), {}, "variance needs"),
        (gibbscal.Hierarchical(priors={"gene_variance": (0, 1)}), {}, "prior of gene_variance"),
        (gibbscal.Hierarchical(plug_ins={"k": 3}), {}, "plug_ins names 'k'"),
        (gibbscal.Tseng(plug_ins={"k": np.nan}), {}, "k must be between"),
        (gibbscal.Tseng(), {"keep": ["gene_effect"]}, "no parameter 'gene_effect'"),
        (gibbscal.Mixture(), {"fdr": 5}, "between 0 and 1"),
        (gibbscal.Mixture(), {"min_fold_change": 0.5}, "1 or more"),
        (gibbscal.Mixture(), {"draws": 2.5}, "draws must be an integer"),
    ],
)
def test_fit_invalid_setting_raises(simulation, model, settings, message):
    with pytest.raises(gibbscal.InputError, match=message):
        fit_model(model, simulation.study, **settings)


def test_fit_carry_posterior_samples_variance_plug_ins(simulation):
    plugged = fit_model(gibbscal.Hierarchical(), simulation.study)
    carried = fit_model(gibbscal.Hierarchical(carry_posterior=True), simulation.study)
    assert "log_variance_mean" not in plugged.shared
    assert carried.shared["log_variance_mean"]["sd"] > 0.01
    assert not {"mu_s", "v_s"} & set(carried.metadata.plug_ins)


def test_compute_q_values_ties_share_the_cumulative_mean():
    p_null = np.array([0.5, 0.0, 0.1, 0.1, 1.0])
    np.testing.assert_allclose(compute_q_values(p_null), [0.7 / 4, 0, 0.2 / 3, 0.2 / 3, 1.7 / 5])


def test_with_rule_min_fold_change_counts_small_effects_as_null(simulation):
    result = fit_model(gibbscal.Mixture(), simulation.study)
    strict = result.with_rule(min_fold_change=3)
    called = strict.columns["called"]
    assert np.all(np.abs(simulation.truth[called]) > np.log2(3))
    assert strict.columns["p_small"][called].max() < 0.05
    assert np.nanmin(strict.columns["p_small"][simulation.truth == 0]) > 0.9
    assert 0 < strict.columns["called"].sum() < result.columns["called"].sum()

    table = fit_model(gibbscal.Tseng(), simulation.study, min_fold_change=2, interval=0.8).columns
    assert np.array_equal(table["called"], (table["lower"] > 1) | (table["upper"] < -1))


def test_diagnostics_hierarchical_lists_genes_shared_and_calibration(simulation):
    result = fit_model(gibbscal.Hierarchical(), simulation.study)
    table = result.diagnostics()
    assert {"dye_effect", "calibration.log_variance_spread"} < set(table.index)
    assert table.notna().all(axis=None)
    gene = result.genes[7]
    single = gibbscal.diagnose(result.draws(gene=gene))
    row = table.loc[f"log2_ratio[{gene}]"]
    assert row.to_dict() == pytest.approx({name: float(single[name]) for name in row.index})
    assert result.gelman_rubin().between(0.99, 1.05).all()


def test_table_annotation_name_collision_gets_prefix(simulation):
    text = simulation.study.ids
    study = replace(simulation.study, annotation={"sd": text, "status": text})
    table = fit_model(gibbscal.Tseng(), study).table()
    assert table["annotation.sd"].tolist() == table["annotation.status"].tolist() == list(text)
    assert table["sd"].dtype == float
