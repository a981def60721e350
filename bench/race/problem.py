"""The posteriors that every engine is given: three self-self arrays and one dye swap.

Symbols are those of the models' page. This module imports only NumPy.
"""

import numpy as np

CALIBRATION = "calibration"
MODELS = ("hierarchical", "tseng-anova", "hierarchical-loess", "tseng", CALIBRATION)
DRAW_COUNTS = {2887: 2000, 45_000: 500}  # of the one chain that every engine runs, by gene count
WITH_DYE_EFFECT = (CALIBRATION, "hierarchical", "tseng-anova")
SIGNS = np.array([0, 0, 0, 1, -1])
VARIANCES = ("variance", "ratio_variance")  # s2 or r, and v
NOISE = {"mu_s": -3.5, "v_s": 0.81}


def simulate_arrays(model, gene_count):
    """Return m and a, each (array, gene). The loess models get arrays with no dye effect."""
    rng = np.random.default_rng(gene_count)
    shape = (len(SIGNS), gene_count)
    s2 = rng.lognormal(NOISE["mu_s"], NOISE["v_s"] ** 0.5, gene_count)
    tau = rng.choice([-1, 0, 1], gene_count, p=[0.015, 0.97, 0.015]) * rng.uniform(
        0.7, 3, gene_count
    )
    m = rng.normal(0.3 * (model in WITH_DYE_EFFECT) + np.outer(SIGNS, tau), np.sqrt(2 * s2))
    a = rng.normal(10, 1.5, gene_count) + rng.normal(0, np.sqrt(0.25 + s2 / 2), shape)
    return m, a


def compute_plug_ins(m):
    """Return the plug-in hyperparameters of the self-self arrays."""
    t = m[SIGNS == 0] - m[SIGNS == 0].mean()
    k, s = len(t), t.var(axis=0, ddof=1)
    nu = 2 + s.mean() ** 2 / s.var(ddof=1)
    values = {"mu_tau": t.mean(), "v_tau": t.mean(axis=0).var(ddof=1), "k": k, **NOISE}
    values |= {"nu": nu, "beta": s.mean() * (nu - 1)}
    return {name: float(x) for name, x in values.items()} | {"w": ((k - 1) * s + s.mean()) / k}


def compute_statistics(model, m, a):
    """Return sufficient statistics and constants. `shape` and `scale` are an inverse gamma's."""
    used = (SIGNS == 0) == (model == CALIBRATION)
    plug_ins, m, d = compute_plug_ins(m), m[used], SIGNS[used, None]
    n, y, mbar = len(m), (d * m).mean(axis=0), m.mean(axis=0)
    values = {"n": n, "genes": len(y), "mbar": mbar, "abar": a[used].mean(axis=0)}
    if model == CALIBRATION:
        return values | {"rss": ((m - mbar) ** 2).sum(axis=0)}
    k, w = plug_ins["k"], plug_ins["w"]
    shape, scale = {
        "tseng": ((k + n - 1) / 2, (k * w + n * mbar**2) / 2),  # of r, with tau integrated out
        "tseng-anova": (k / 2, k * w / 2),
    }.get(model, (plug_ins["nu"], np.full_like(w, plug_ins["beta"])))
    return values | plug_ins | {"y": y, "shape": shape, "scale": scale}
