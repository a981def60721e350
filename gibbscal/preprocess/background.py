"""The normal + exponential background model, fitted by exact maximum likelihood.

Foreground minus background is modelled as N(mean, sd^2) noise plus an exponential signal, and is
replaced by the expected signal (Silver, Ritchie and Smyth 2009, Biostatistics 10:352).
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import erfcx, log_ndtr

from gibbscal._utils.typing import Floats

_MIN_DISTINCT_VALUES = 4
_MAX_LOG_SD = 12  # bounds the SD relative to its initial value, so that the likelihood is finite


def compute_expected_signal(net_intensities: Floats) -> Floats:
    """Return the expected signal, which is positive, for each value of one channel.

    Parameters
    ----------
    net_intensities : ndarray
        Foreground minus background on the linear scale, with NaN for missing values.
    """
    observed = ~np.isnan(net_intensities)
    values, indices, counts = np.unique(
        net_intensities[observed], return_inverse=True, return_counts=True
    )
    if len(values) < _MIN_DISTINCT_VALUES:
        return net_intensities
    mean, sd, signal_mean = _fit_parameters(values, counts / counts.sum())
    # An SD below the spacing of the lowest values is not identifiable. The likelihood then peaks
    # at sd = 0, which would make the logarithm of the lowest value an outlier.
    sd = max(sd, signal_mean / counts.sum())
    z = (values - mean) / sd - sd / signal_mean
    signal = net_intensities.copy()
    signal[observed] = (sd * np.maximum(z + _compute_inverse_mills_ratio(z), 1e-9))[indices]
    return signal


def _compute_inverse_mills_ratio(z: Floats) -> Floats:
    """Return the normal density over the normal distribution function, stable in both tails."""
    return np.sqrt(2 / np.pi) / erfcx(-z / np.sqrt(2))


def _fit_parameters(values: Floats, weights: Floats) -> tuple[float, float, float]:
    """Return the maximum-likelihood noise mean, noise SD and signal mean."""
    origin = values[np.clip(np.searchsorted(np.cumsum(weights), 0.05), 1, len(values) - 2)]
    below = values < origin
    unit = np.sqrt(np.average((values[below] - origin) ** 2, weights=weights[below]))
    x = (values - origin) / unit
    mean, log_sd, log_signal = minimize(
        _compute_cost,
        [0.0, 0.0, np.log(max(np.sum(weights * x), 1.0))],
        args=(x, weights),
        method="L-BFGS-B",
        jac=True,
        bounds=[(x[0] - 1, x[-1]), (-_MAX_LOG_SD, _MAX_LOG_SD), (-_MAX_LOG_SD, None)],
        options={"ftol": 1e-15, "gtol": 1e-9},
    ).x
    return origin + unit * mean, unit * np.exp(log_sd), unit * np.exp(log_signal)


def _compute_cost(parameters: Floats, x: Floats, weights: Floats) -> tuple[float, Floats]:
    """Return the negative log-likelihood and its gradient at (mean, log SD, log signal mean)."""
    # With u = (x - mean) / sd and r = sd / signal, a value's log-likelihood is
    # r^2/2 - u r - log(signal) + log Phi(u - r).
    mean, log_sd, log_signal = parameters
    sd, r = np.exp([log_sd, log_sd - log_signal])
    u = (x - mean) / sd
    slopes = weights * _compute_inverse_mills_ratio(u - r)
    h, hu, ur = slopes.sum(), np.sum(slopes * u), np.sum(weights * u) * r
    log_likelihood = np.sum(weights * log_ndtr(u - r)) - ur + r * r / 2 - log_signal
    gradient = np.array([(r - h) / sd, r * r - hu - h * r, ur - 1 - r * r + h * r])
    return -float(log_likelihood), -gradient
