"""JAGS ran the channel-level models as written, with nothing rotated or integrated out."""

import json
from pathlib import Path

import numpy as np
import pytest

import gibbscal
from tests.exact.monte_carlo_error import assert_means

JAGS = json.loads((Path(__file__).parents[1] / "fixtures" / "jags_channel.json").read_text())
NO_NORMALISATION = gibbscal.Preprocessing(normalise="none")
NAMES = {
    "tau": "log2_ratio",
    "log_s2": "variance",
    "gamma": "gene_effect",
    "delta": "dye_effect",
    "mu_gamma": "gene_mean",
    "log_v_gamma": "gene_variance",
    "mu_s": "log_variance_mean",
    "log_v_s": "log_variance_spread",
    "delta_calibration": "calibration_dye_effect",
    "mu_gamma_calibration": "calibration_gene_mean",
    "log_v_gamma_calibration": "calibration_gene_variance",
}
KEEP = ("variance", "gene_effect")


def load_study():
    cy3, cy5 = (
        np.array(JAGS["calibration"][dye] + JAGS["comparison"][dye], dtype=float)
        for dye in ("cy3", "cy5")
    )
    samples = [("c", "c")] * 3 + [("c", "t")[::sign] for sign in map(int, JAGS["comparison"]["d"])]
    return gibbscal.Study.from_arrays(cy3, cy5, samples, log2=True)


def assert_matches_jags(posterior, references):
    assert len(references.keys() & NAMES.keys()) >= 5
    for symbol in references.keys() & NAMES.keys():
        draws = posterior.draws(NAMES[symbol]).astype(np.float64)
        draws = np.log(draws) if symbol.startswith("log_") else draws
        jags = {key: np.array(value) for key, value in references[symbol].items()}
        assert_means(draws, jags["mean"], symbol, jags["mean_mcse"], independent=False)
        squares, error = (draws - jags["mean"]) ** 2, 2 * jags["sd"] * jags["sd_mcse"]
        assert_means(squares, jags["sd"] ** 2, f"{symbol}'s variance", error, independent=False)
        if "p_up" in jags:
            common = (jags["p_up"] > 0.02) & (jags["p_up"] < 0.98)
            p_up, error = jags["p_up"][common], jags["p_up_mcse"][common]
            assert_means(draws[..., common] > 0, p_up, "p_up", error, independent=False)


def test_calibration_posterior_matches_jags(kernels):
    calibration = gibbscal.calibrate(load_study(), NO_NORMALISATION, draws=10_000)
    assert_matches_jags(calibration.posterior(KEEP), JAGS["models"]["calibration"])


@pytest.mark.parametrize("name", ["hierarchical", "tseng-anova", "hierarchical-loess", "joint"])
def test_channel_model_posterior_matches_jags(kernels, name):
    model_class = gibbscal.MODELS.get(name, gibbscal.Hierarchical)
    plug_ins = {key: JAGS["plug_ins"][key] for key in model_class.uses}
    model = model_class(
        preprocessing=NO_NORMALISATION, plug_ins=plug_ins, carry_posterior=name == "joint"
    )
    result = model.fit(load_study(), "t", "c", seed=1, draws=10_000, keep=KEEP)
    assert_matches_jags(result.posterior, JAGS["models"][name])
