"""The plot of predicted power."""

import numpy as np

from gibbscal.planning import PowerEstimate
from gibbscal.plots.chart import Axis, Chart, Layer, Lines, Points, ReferenceLine
from gibbscal.plots.matplotlib_renderer import Axes, draw_chart
from gibbscal.plots.style import CATEGORY_COLOURS

_TARGET_POWER_PERCENT = 80


def power(estimate: PowerEstimate, ax: Axes | None = None) -> Axes:
    """Plot the share of changed genes found against the number of arrays, by fold change.

    Parameters
    ----------
    estimate : PowerEstimate
        The result of `estimate_power`.
    ax : Axes, optional
        The axes to draw on. Defaults to those of a new figure.
    """
    return draw_chart(build_power_chart(estimate), ax)


def build_power_chart(estimate: PowerEstimate) -> Chart:
    """Describe the plot of `power`."""
    array_counts, first_indices = np.unique(estimate.array_counts, return_index=True)
    x = np.arange(len(array_counts), dtype=float)
    layers: list[Layer] = [ReferenceLine("y", _TARGET_POWER_PERCENT)]
    legend = []
    for index, fold_change in enumerate(estimate.fold_changes):
        colour = CATEGORY_COLOURS[index % len(CATEGORY_COLOURS)]
        y = 100 * estimate.power[index, first_indices]
        layers += [Lines(x, y, colour, 1.6), Points(x, y, colour)]
        legend.append((f"{fold_change:g}-fold", colour))
    settings = f"{estimate.changed_share * 100:g}% changed, FDR {estimate.fdr * 100:g}%"
    ticks = {float(position): f"{count:g}" for position, count in enumerate(array_counts)}
    x_axis = Axis(f"Arrays in the comparison ({settings})", (-0.3, len(x) - 0.7), categories=ticks)
    return Chart(x_axis, Axis("Changed genes found, %", (-3, 103)), layers, legend)
