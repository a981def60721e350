"""Posteriors by quadrature in double precision, from the raw values."""

import numpy as np
from scipy import stats
from scipy.special import ndtr

CUTS = (0.0, 0.3)  # P(tau > cut) is checked at each


def summarise_normal_mixture(weight, mean, variance):
    weight = weight / weight.sum()
    centre = np.sum(weight * mean)
    spread = np.sum(weight * (variance + (mean - centre) ** 2))
    with np.errstate(divide="ignore", invalid="ignore"):
        tails = [np.nan_to_num(ndtr((mean - cut) / np.sqrt(variance))) for cut in CUTS]
    return {"mean": centre, "variance": spread, "tails": [np.sum(weight * t) for t in tails]}


def compute_normal_log_density(x, mean, variance):
    return -((x - mean) ** 2) / (2 * variance) - np.log(variance) / 2


def compute_statistics(m, d, delta=0.0):
    observed = ~np.isnan(m)
    n, y = observed.sum(), np.mean(d[observed] * (m[observed] - delta))
    return n, y, np.sum((m[observed] - delta) ** 2) - n * y**2


def integrate_tseng(m, d, k, w):
    n, y, rss = compute_statistics(m, d)
    df = k + n - 1
    tau = stats.t(df, y, np.sqrt((k * w + rss) / (df * n)))
    log_r = stats.loggamma(df / 2).mean()
    return {
        "mean": y,
        "variance": tau.var(),
        "tails": tau.sf(CUTS),
        "log_variance": np.log((k * w + rss) / 2) - log_r,
    }


def integrate_channel(m, a, d, shared, plug_ins, shape, scale):
    n, y, rss = compute_statistics(m, d, shared["dye_effect"])
    x, z = np.meshgrid(np.linspace(-11, 6, 110), np.linspace(-9, 16, 150), sparse=True)
    s2, v = np.exp(x), np.exp(z)
    prior = plug_ins["v_tau"] + v
    density = (
        compute_normal_log_density(x, plug_ins["mu_s"], plug_ins["v_s"])
        - shape * z
        - scale / v
        - (n - 1) / 2 * x
        - rss / (4 * s2)
        + compute_normal_log_density(y, plug_ins["mu_tau"], prior + 2 * s2 / n)
        + compute_normal_log_density(
            np.nanmean(a), shared["gene_mean"], shared["gene_variance"] + s2 / (2 * n)
        )
    )
    weight = np.exp(density - density.max())
    variance = 1 / (n / (2 * s2) + 1 / prior)
    mean = variance * (y * n / (2 * s2) + plug_ins["mu_tau"] / prior)
    x, z = np.broadcast_arrays(x, z)
    return summarise_normal_mixture(weight, mean, variance) | {
        "log_variance": np.average(x, weights=weight),
        "log_ratio_variance": np.average(z, weights=weight),
    }


def integrate_calibration(m, a, shared):
    """Return grids of mu_s and log v_s, and the unnormalised posterior density on them."""
    x = np.linspace(-12, 5, 400)[:, None]
    n, rss = np.sum(~np.isnan(m), axis=0), np.nansum((m - shared["dye_effect"]) ** 2, axis=0)
    level_variance = shared["gene_variance"] + np.exp(x) / (2 * n)
    likelihood = np.exp(
        -n / 2 * x
        - rss / (4 * np.exp(x))
        + compute_normal_log_density(np.nanmean(a, axis=0), shared["gene_mean"], level_variance)
    )
    mu_s, log_v_s = np.meshgrid(np.linspace(-4, -2.2, 70), np.linspace(-2, 1.4, 70))
    prior = np.exp(compute_normal_log_density(x.T, mu_s[..., None], np.exp(log_v_s)[..., None]))
    density = np.log(prior @ likelihood).sum(axis=2)
    density += -(mu_s**2) / 2e4 - 0.001 * (log_v_s + np.exp(-log_v_s))
    return mu_s, log_v_s, np.exp(density - density.max())
