"""Self-contained HTML pages for results, calibrations and quality checks, and notebook views."""

from gibbscal.report.html import (
    render_notebook_view,
    render_power_plot,
    render_quality_report,
    render_report,
)

__all__ = [
    "render_notebook_view",
    "render_power_plot",
    "render_quality_report",
    "render_report",
]
