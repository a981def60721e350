"""Render the templates."""

import math
import platform
from functools import cache
from typing import Any

import jinja2
import numpy as np

from gibbscal._version import __version__
from gibbscal.calibration.calibration import Calibration
from gibbscal.planning import PowerEstimate
from gibbscal.plots.power_curves import build_power_chart
from gibbscal.quality import QualityAssessment
from gibbscal.report.fit_page import build_fit_context, build_notebook_context
from gibbscal.report.study_pages import build_calibration_context, build_quality_context
from gibbscal.report.svg_renderer import render_svg
from gibbscal.results.metadata import ArrayData
from gibbscal.results.outcome import Outcome


def render_report(outcome: Outcome | Calibration) -> bytes:
    """Return the report as UTF-8 HTML.

    Parameters
    ----------
    outcome : Result, ContrastResults, Comparison or Calibration
        The subject of the report.
    """
    if isinstance(outcome, Calibration):
        return _render_page("calibration.html", build_calibration_context(outcome))
    return _render_page("fit.html", build_fit_context(outcome))


def render_quality_report(assessment: QualityAssessment, arrays: ArrayData | None) -> bytes:
    """Return the page of `gibbscal qc` as UTF-8 HTML.

    Parameters
    ----------
    assessment : QualityAssessment
        The result of `check_quality`.
    arrays : ArrayData or None
        The normalised arrays to plot, or None if the study cannot be normalised.
    """
    return _render_page("quality.html", build_quality_context(assessment, arrays))


def render_power_plot(estimate: PowerEstimate) -> bytes:
    """Return the plot of `plots.power` as an SVG file.

    Parameters
    ----------
    estimate : PowerEstimate
        The result of `estimate_power`.
    """
    return render_svg(build_power_chart(estimate), 640, 340).encode()


def render_notebook_view(outcome: Outcome) -> str:
    """Return an HTML fragment with the counts, warnings and top genes, without scripts or plots.

    Parameters
    ----------
    outcome : Result, ContrastResults or Comparison
        The subject of the view.
    """
    return _get_environment().get_template("notebook.html").render(build_notebook_context(outcome))


def _render_page(template_name: str, context: dict[str, Any]) -> bytes:
    page = _get_environment().get_template(template_name).render(context)
    # A file name that was not valid text holds lone surrogates, which UTF-8 cannot encode.
    return page.encode("utf-8", "backslashreplace")


def _format_number(value: float, format_spec: str = ".3g") -> str:
    return "" if math.isnan(value) else format(value, format_spec)


@cache
def _get_environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("gibbscal.report"),
        autoescape=True,
        optimized=False,  # each template renders once, so compile time dominates
        extensions=["jinja2.ext.do"],
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "format_count": "{:,.0f}".format,
        "format_number": _format_number,
        "render_svg": render_svg,
    }
    software = f"Python {platform.python_version()} and NumPy {np.__version__}"
    environment.globals.update(software=f"gibbscal {__version__}, with {software}", zip=zip)
    return environment
