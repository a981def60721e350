"""Plots of the noise in the self-self arrays, or else in the replicates."""

import numpy as np

from gibbscal._utils.typing import Floats
from gibbscal.calibration.plug_in_estimates import CalibrationEstimates
from gibbscal.exceptions import InputError
from gibbscal.plots import primitives
from gibbscal.plots.chart import Axis, Chart, Lines, ReferenceLine, compute_range, select_finite
from gibbscal.plots.matplotlib_renderer import Axes, draw_chart
from gibbscal.plots.style import BLACK, SKY_BLUE
from gibbscal.results.metadata import ArrayData
from gibbscal.results.result import Result

_MIN_SD = 1e-5  # smaller values are rounding error, and would stretch a logarithmic axis
_MAX_HISTOGRAM_VALUES = 1_000_000


def self_self(result: Result, ax: Axes | None = None) -> Axes:
    """Plot the self-self log-ratios, less the overall dye effect (the paper's Figure 1).

    Parameters
    ----------
    result : Result
        A finished fit.
    ax : Axes, optional
        The axes to draw on. Defaults to those of a new figure.
    """
    return draw_chart(build_self_self_chart(result.metadata.arrays, _get_estimates(result)), ax)


def build_self_self_chart(arrays: ArrayData, estimates: CalibrationEstimates) -> Chart:
    """Describe the plot of `self_self`."""
    dye_effect = estimates.posterior.means["dye_effect"] if estimates.posterior else 0.0
    m = primitives.subsample_columns(arrays.m, _MAX_HISTOGRAM_VALUES // len(arrays.m))
    values = select_finite(m[arrays.self_self]) - dye_effect
    edges = primitives.compute_bin_edges(values, len(values), 0.001)
    density = primitives.compute_histogram(values, edges, is_density=True)
    x, sd = np.linspace(edges[0], edges[-1], 200), float(values.std())
    normal = np.exp(-(((x - values.mean()) / sd) ** 2) / 2) / (sd * np.sqrt(2 * np.pi))
    bars = primitives.build_histogram_bars(edges, density, SKY_BLUE)
    return Chart(
        Axis("Normalised self-self log2 ratio"),
        Axis("Density", (0, 1.05 * float(max(density.max(), normal.max())))),
        [bars, Lines(x, normal, width=1.2), ReferenceLine("x")],
        [("observed", SKY_BLUE), (f"normal with the same SD, {sd:.2g}", BLACK)],
    )


def variances(result: Result, ax: Axes | None = None) -> Axes:
    """Plot each gene's Bayesian against its empirical Bayes variance (the paper's Figure 2).

    Both are of one log-ratio. The first is the calibration model's, or else the fitted model's.

    Parameters
    ----------
    result : Result
        A finished fit.
    ax : Axes, optional
        The axes to draw on. Defaults to those of a new figure.
    """
    return draw_chart(build_variance_chart(_get_estimates(result), result), ax)


def build_variance_chart(estimates: CalibrationEstimates, result: Result | None) -> Chart:
    """Describe the plot of `variances`. `result` is needed if `estimates` has no posterior."""
    if estimates.posterior is not None:
        bayesian = 2 * estimates.posterior.variance["mean"]
    else:
        assert result is not None
        bayesian = _get_fitted_variance(result)
    empirical = np.where(np.isnan(estimates.sample_variance), np.nan, estimates.shrunk_variance)
    diagonal = compute_range(empirical)
    return Chart(
        Axis("Empirical Bayes variance", is_log=True),
        Axis("Bayesian variance", is_log=True),
        [primitives.build_scatter(empirical, bayesian, log_axes="xy"), Lines(diagonal, diagonal)],
    )


def dye_bias(result: Result, ax: Axes | None = None) -> Axes:
    """Plot each gene's mean self-self log-ratio, or else its fitted dye term, against intensity.

    Parameters
    ----------
    result : Result
        A finished fit.
    ax : Axes, optional
        The axes to draw on. Defaults to those of a new figure.
    """
    if (intensity_and_bias := get_dye_bias(result)) is None:
        raise InputError("Dye bias can be estimated only from self-self arrays or a dye swap.")
    return draw_chart(build_dye_bias_chart(*intensity_and_bias, result.metadata.arrays), ax)


def get_dye_bias(result: Result) -> tuple[Floats, Floats] | None:
    """Return each spot's intensity and dye bias, or None if the design cannot estimate the bias."""
    if (estimates := result.metadata.baseline) is not None:
        return estimates.intensity, estimates.dye_bias
    bias = result.metadata.columns.get("dye_bias")
    if bias is None or np.isnan(bias).all():
        return None
    return result.columns["mean_intensity"], bias


def build_dye_bias_chart(intensity: Floats, bias: Floats, arrays: ArrayData) -> Chart:
    """Describe the plot of `dye_bias`."""
    x, x_axis = primitives.build_intensity_axis(intensity)
    scatter, median = primitives.build_scatter(x, bias), primitives.build_running_median(x, bias)
    y_axis = Axis(f"{arrays.terms.channel.title()} bias, log2")
    return Chart(x_axis, y_axis, [scatter, ReferenceLine("y"), median])


def variance_trend(result: Result, ax: Axes | None = None) -> Axes:
    """Plot each gene's SD over the self-self arrays, or else its fitted SD, against intensity.

    Parameters
    ----------
    result : Result
        A finished fit.
    ax : Axes, optional
        The axes to draw on. Defaults to those of a new figure.
    """
    return draw_chart(build_variance_trend_chart(*get_variance(result)), ax)


def get_variance(result: Result) -> tuple[Floats, Floats]:
    """Return each spot's intensity and its self-self variance, or else its fitted variance."""
    if (estimates := result.metadata.baseline) is not None:
        return estimates.intensity, estimates.sample_variance
    return result.columns["mean_intensity"], _get_fitted_variance(result)


def build_variance_trend_chart(intensity: Floats, variance: Floats) -> Chart:
    """Describe the plot of `variance_trend`."""
    sd = np.sqrt(np.where(variance > _MIN_SD**2, variance, np.nan))
    x, x_axis = primitives.build_intensity_axis(intensity)
    # With few arrays, some SDs are near zero by chance, so the lowest 1% is clipped.
    low, high = np.exp([compute_range(np.log(sd), 0.01)[0], compute_range(np.log(sd))[1]])
    return Chart(
        x_axis,
        Axis("SD between replicates, log2", (low / 1.5, high * 1.2), is_log=True),
        [primitives.build_scatter(x, sd, log_axes="y"), primitives.build_running_median(x, sd)],
    )


def _get_estimates(result: Result) -> CalibrationEstimates:
    if result.metadata.baseline is None:
        raise InputError("This plot needs a fit that used two or more self-self arrays.")
    return result.metadata.baseline


def _get_fitted_variance(result: Result) -> Floats:
    """Return the posterior mean variance of one array's value; a channel's is half a ratio's."""
    channel_count = 2 if result.posterior.store.state_layout.family == "channel" else 1
    return channel_count * result.columns["variance"]
