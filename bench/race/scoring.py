"""One ESS estimator for every engine, and the check that two engines sample one posterior."""

import numpy as np

import gibbscal
from bench.race.problem import VARIANCES

MAX_CHECKED_GENES = 5000  # for the variances' ESS and the agreement check. Genes are unordered
_MAX_Z = 4


def compute_slowest_ess(draws):
    """Return the 1st percentile of bulk and tail ESS over the columns of (draw, parameter) values.

    For the calibration's two parameters, that is the smaller ESS.
    """
    diagnostics = gibbscal.diagnose(draws[None])
    return {
        kind: float(np.quantile(diagnostics[f"ess_{kind}"], 0.01, method="lower"))
        for kind in ("bulk", "tail")
    }


def estimate_moments(draws):
    """Return each column's mean and log mean absolute deviation, with Monte Carlo errors.

    An SD's error would need a fourth moment, which the posterior of `tseng` lacks.
    """
    summary = gibbscal.diagnose(draws[None])
    deviation = gibbscal.diagnose(np.abs(draws - draws.mean(axis=0))[None])
    log_deviation = (np.log(deviation["mean"]), deviation["mcse"] / deviation["mean"])
    return {"mean": (summary["mean"], summary["mcse"]), "deviation": log_deviation}


def score_chain(draws, seconds):
    """Return the moments of draws["target"], and the ESS per second of it and of the variances."""
    ess = compute_slowest_ess(draws["target"])
    if variances := [draws[name][:, :MAX_CHECKED_GENES] for name in VARIANCES if name in draws]:
        ess["variances"] = min(min(compute_slowest_ess(values).values()) for values in variances)
    return {
        "rates": {kind: value / seconds for kind, value in ess.items()},
        "moments": estimate_moments(draws["target"][:, :MAX_CHECKED_GENES]),
    }


def check_agreement(first, second):
    """Return True if Monte Carlo error explains the differences of two `estimate_moments` results.

    1% of the z-scores may be extreme, since errors are poorly estimated where mixing is slow.
    """
    for name in first:
        (estimate, error), (other_estimate, other_error) = np.array([first[name], second[name]])
        z = (estimate - other_estimate) / np.hypot(error, other_error)
        margin = _MAX_Z / np.sqrt(len(z))
        is_centred = np.sqrt(np.mean(z**2)) < 1.2 + margin and abs(z.mean()) < 0.1 + margin
        if not (is_centred and np.mean(abs(z) > _MAX_Z) <= 0.01):
            return False
    return True
