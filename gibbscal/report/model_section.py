"""Build the specialists' charts of the noise, the convergence and the model's fit."""

from dataclasses import dataclass

import numpy as np

from gibbscal.calibration.plug_in_estimates import CalibrationEstimates
from gibbscal.plots import calibration, diagnostics
from gibbscal.plots.chart import Chart
from gibbscal.plots.labels import build_spot_labels
from gibbscal.results.metadata import ArrayData
from gibbscal.results.result import Result
from gibbscal.results.text_summary import format_convergence

_DIAGNOSTIC_COLUMNS = ("rhat", "gelman_rubin", "ess_bulk", "ess_tail")


@dataclass(frozen=True, eq=False)
class ConvergenceSection:
    """The inputs of one run's part of convergence.html."""

    summary: str
    charts: dict[str, Chart]
    rows: list[tuple[str, dict[str, float]]]  # the shared parameters, then the worst genes


def build_calibration_charts(
    arrays: ArrayData, estimates: CalibrationEstimates, result: Result | None = None
) -> dict[str, Chart]:
    """Return the charts of the self-self arrays, keyed by the name of their plot function."""
    intensity, variance = estimates.intensity, estimates.sample_variance
    return {
        "self_self": calibration.build_self_self_chart(arrays, estimates),
        "variances": calibration.build_variance_chart(estimates, result),
        "dye_bias": calibration.build_dye_bias_chart(intensity, estimates.dye_bias, arrays),
        "variance_trend": calibration.build_variance_trend_chart(intensity, variance),
    }


def build_noise_charts(result: Result) -> dict[str, Chart]:
    """Return the charts of the calibration or, without one, of the fitted noise."""
    arrays = result.metadata.arrays
    if (estimates := result.metadata.baseline) is not None:
        return build_calibration_charts(arrays, estimates, result)
    variance_chart = calibration.build_variance_trend_chart(*calibration.get_variance(result))
    charts = {"variance_trend": variance_chart}
    if (intensity_and_bias := calibration.get_dye_bias(result)) is not None:
        charts["dye_bias"] = calibration.build_dye_bias_chart(*intensity_and_bias, arrays)
    return charts


def build_convergence_section(result: Result, is_detailed: bool) -> ConvergenceSection:
    """Return the traces and one predictive check, or every chart if `is_detailed`."""
    charts = {"traces": diagnostics.build_trace_chart(result, list(result.shared))}
    check = diagnostics.run_bounded_predictive_check(result)
    has_residuals = np.isfinite(check["residual_sd"].observed[0]).any()
    statistics = ["residual_sd", "estimate"] if has_residuals else ["estimate"]
    for name in statistics if is_detailed else statistics[:1]:
        charts[name] = diagnostics.build_predictive_chart(result, name, check[name])
    if is_detailed:
        charts["convergence"] = diagnostics.build_convergence_chart(result)
    means = result.columns.get("shrunk_log2_ratio", result.columns["log2_ratio"])  # of the draws
    rows, spots = list(result.shared.items()), diagnostics.find_worst_spots(result)
    for spot, label in zip(spots, build_spot_labels(result.metadata, spots), strict=True):
        row = {key: result.columns[key][spot] for key in _DIAGNOSTIC_COLUMNS}
        rows.append((label[0], row | {"mean": means[spot]}))
    return ConvergenceSection(format_convergence(result), charts, rows)
