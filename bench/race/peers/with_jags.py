"""JAGS through rjags, on sufficient statistics, with gamma and mu_g integrated out.

Names that start with `p` are precisions.
"""

import re
import subprocess
from pathlib import Path

import numpy as np

from bench.process import create_scratch_directory
from bench.race.problem import CALIBRATION, WITH_DYE_EFFECT

_WARMUP = 500
_DYE = "delta ~ dnorm(0, 1.0E-4)"
_CHANNELS = """
mu_gamma ~ dnorm(0, 1.0E-4)
p_gamma ~ dgamma(0.001, 0.001)
for (g in 1:genes) {
  abar[g] ~ dnorm(mu_gamma, 1 / (1 / p_gamma + 1 / (2 * n * p[g])))
  mbar[g] ~ dnorm(delta, n / 2 * p[g])
}"""
_CALIBRATION = """
mu_s ~ dnorm(0, 1.0E-4)
p_s ~ dgamma(0.001, 0.001)
kept[1] <- mu_s
kept[2] <- 1 / p_s
for (g in 1:genes) {
  log_s2[g] ~ dnorm(mu_s, p_s)
  p[g] <- exp(-log_s2[g])
  quarter_rss[g] ~ dgamma((n - 1) / 2, p[g])
}"""
_COMPARISON = """
for (g in 1:genes) {
  p[g] ~ dlnorm(-mu_s, 1 / v_s)
  p_v[g] ~ dgamma(shape, scale[g])
  kept[g] ~ dnorm(mu_tau, 1 / (v_tau + 1 / p_v[g]))
  y[g] ~ dnorm(kept[g], n / 2 * p[g])
}"""
_TSENG = """
for (g in 1:genes) {
  p[g] ~ dgamma(shape, scale[g])
  kept[g] ~ dnorm(0, 1.0E-4)
  y[g] ~ dnorm(kept[g], n * p[g])
}"""
_SCRIPT = """
suppressMessages(library(rjags))
load_all <- function(path) sapply(dir(path), simplify = FALSE, function(name) {
  readBin(file.path(path, name), "double", file.size(file.path(path, name)) / 8)
})
sweeps <- as.integer(commandArgs(TRUE))
start <- c(load_all("start"), .RNG.name = "base::Mersenne-Twister", .RNG.seed = 1)
model <- jags.model("model.bug", load_all("data"), start, n.adapt = 0, quiet = TRUE)
update(model, sweeps[1], progress.bar = "none")
invisible(adapt(model, 0, end.adaptation = TRUE))
usage <- system.time(trace <- jags.samples(model, "kept", sweeps[2], progress.bar = "none"))
writeBin(c(usage[[1]] + usage[[2]], trace$kept), "output")
"""


def get_version():
    """Return JAGS's version, or None if R cannot load it."""
    command = ["Rscript", "-e", "cat(format(rjags::jags.version()))"]
    try:
        return subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL)
    except OSError, subprocess.CalledProcessError:
        return None


def _build_model(model, data):
    """Return the model's code, its data and its initial values."""
    genes = np.ones(data["genes"])
    if model == "tseng":
        return _TSENG, data, {"p": 20 * genes, "kept": data["y"]}
    start = {"mu_gamma": data["abar"].mean(), "p_gamma": 1 / data["abar"].var()}
    if model in WITH_DYE_EFFECT:
        code, start["delta"] = _DYE + _CHANNELS, data["mbar"].mean()
    else:
        code, data = _CHANNELS, data | {"delta": 0}
    if model == CALIBRATION:
        start |= {"mu_s": -3, "p_s": 1, "log_s2": -3 * genes}
        return code + _CALIBRATION, data | {"quarter_rss": data["rss"] / 4}, start
    start |= {"p": 20 * genes, "p_v": data["shape"] / data["scale"], "kept": data["y"]}
    return code + _COMPARISON, data, start


def sample_chain(model, data, draw_count):
    code, data, start = _build_model(model, data)
    with create_scratch_directory() as directory:
        Path(directory, "model.bug").write_text(f"model {{\n{code}\n}}\n")
        Path(directory, "run.R").write_text(_SCRIPT)
        for kind, values in (("data", data), ("start", start)):
            Path(directory, kind).mkdir()
            for name in values.keys() & re.findall(r"\w+", code):
                np.asarray(values[name], np.float64).tofile(Path(directory, kind, name))
        subprocess.run(
            ["Rscript", "run.R", str(_WARMUP), str(draw_count)], cwd=directory, check=True
        )
        output = np.fromfile(Path(directory, "output"))
    return {"target": output[1:].reshape(draw_count, -1)}, float(output[0])
