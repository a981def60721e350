"""The log densities that NumPyro and nutpie sample, and the exact draw of tau that follows.

gamma, mu_g and tau are integrated out. Each parameter is sampled in units of its approximate
posterior SD, and names that start with `log_` are the logs of variances.
"""

import numpy as np

from bench.race.problem import CALIBRATION, VARIANCES, WITH_DYE_EFFECT


def get_parameter_scales(model, data):
    """Return each parameter's approximate posterior mean and SD."""
    if model == "tseng":
        return {"log_r": (np.log(data["w"]), 0.8)}
    gene_count, mbar, abar = data["genes"], data["mbar"], data["abar"]
    error = gene_count**-0.5
    scales = {"mu_gamma": (abar.mean(), abar.std() * error)}
    scales["log_v_gamma"] = (np.log(abar.var()), 1.4 * error)
    if model in WITH_DYE_EFFECT:
        scales["delta"] = (mbar.mean(), mbar.std() * error)
    if model == CALIBRATION:
        level = np.log(np.median(data["rss"]) / (2 * data["n"] - 2)) + 0.4
        scales |= {"mu_s": (level, 1.4 * error), "log_v_s": (0.0, 3 * error)}
        return scales | {"half_centred": (np.full(gene_count, level / 2), 0.7)}
    scales["log_s2"] = (np.full(gene_count, data["mu_s"]), 0.7)
    return scales | {"log_v": (np.log(data["scale"] / data["shape"]), 0.7)}


def get_scored_names(model):
    """Return the parameters that `compute_scored_draws` reads."""
    return {CALIBRATION: ("mu_s", "log_v_s"), "tseng": ("log_r",)}.get(model, ("log_s2", "log_v"))


def compute_log_density(model, data, raw, backend):
    """`backend` is jax.numpy or pytensor.tensor."""

    def log_normal(x, mean, variance):
        return -(backend.log(variance) + (x - mean) ** 2 / variance) / 2

    def log_inverse_gamma(log_x, shape, scale):
        return -shape * log_x - scale * backend.exp(-log_x)

    def log_vague_prior(mean, log_variance):
        return log_inverse_gamma(log_variance, 0.001, 0.001) - mean**2 / 2e4

    x = {
        name: value + sd * raw[name]
        for name, (value, sd) in get_parameter_scales(model, data).items()
    }
    if model == "tseng":
        return backend.sum(log_inverse_gamma(x["log_r"], data["shape"], data["scale"]))
    n, delta = data["n"], x.get("delta", 0.0)
    shared = log_vague_prior(x["mu_gamma"], x["log_v_gamma"]) - delta**2 / 2e4
    rss = n * (data["mbar"] - delta) ** 2
    if model == CALIBRATION:
        standard = (x["half_centred"] - x["mu_s"] / 2) * backend.exp(-x["log_v_s"] / 4)
        log_s2 = x["mu_s"] + backend.exp(x["log_v_s"] / 2) * standard
        s2, rss = backend.exp(log_s2), rss + data["rss"]
        shared += log_vague_prior(x["mu_s"], x["log_v_s"]) - data["genes"] * x["log_v_s"] / 4
        gene = -(standard**2 + n * log_s2) / 2
    else:
        log_s2 = x["log_s2"]
        s2, v = backend.exp(log_s2), backend.exp(x["log_v"])
        gene = -((log_s2 - data["mu_s"]) ** 2 / data["v_s"] + (n - 1) * log_s2) / 2
        gene -= data["shape"] * x["log_v"] + data["scale"] / v
        gene += log_normal(data["y"], data["mu_tau"], data["v_tau"] + v + 2 / n * s2)
    gene += log_normal(data["abar"], x["mu_gamma"], backend.exp(x["log_v_gamma"]) + s2 / (2 * n))
    return shared + backend.sum(gene - rss / (4 * s2))


def compute_scored_draws(model, data, raw, rng):
    """Return float32 (draw, parameter) values: tau, or the calibration's mu_s and v_s."""
    x = {}
    for name, (value, sd) in get_parameter_scales(model, data).items():
        if name in get_scored_names(model):
            x[name] = np.float32(value) + np.float32(sd) * np.asarray(raw[name], np.float32)
    if model == CALIBRATION:
        return np.stack([x["mu_s"], np.exp(x["log_v_s"])], axis=1)
    mean = np.float32(data["y"])
    if model == "tseng":
        variance = np.exp(x["log_r"]) / data["n"]
    else:
        noise, prior = np.exp(x["log_s2"]) * (2 / data["n"]), np.exp(x["log_v"]) + data["v_tau"]
        shrinkage = prior / (prior + noise)
        mean, variance = data["mu_tau"] + shrinkage * (mean - data["mu_tau"]), shrinkage * noise
    return mean + np.sqrt(variance) * rng.standard_normal(variance.shape, np.float32)


def compute_variance_draws(model, data, raw):
    """Return monotone functions of the per-gene variances, which have equal bulk and tail ESS."""
    if model != CALIBRATION:
        return dict(zip(VARIANCES, (raw[name] for name in get_scored_names(model)), strict=False))
    scales = get_parameter_scales(model, data)
    mu_s, log_v_s = (
        scales[name][0] + scales[name][1] * raw[name][:, None] for name in ("mu_s", "log_v_s")
    )
    half_centred = scales["half_centred"][0] + scales["half_centred"][1] * raw["half_centred"]
    return {"variance": mu_s + np.exp(log_v_s / 4) * (half_centred - mu_s / 2)}
