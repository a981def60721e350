"""Plots of the agreement between the methods of a comparison."""

import numpy as np

from gibbscal.exceptions import InputError
from gibbscal.plots.chart import Axis, Bars, Chart, Layer, Lines, Points, Text, compute_range
from gibbscal.plots.matplotlib_renderer import Axes, draw_chart
from gibbscal.plots.primitives import build_scatter
from gibbscal.plots.style import BLACK, BLUE, LIGHT_GREY, ORANGE, SKY_BLUE
from gibbscal.results.model_comparison import Comparison

MAX_COMBINATIONS = 12


def overlap(comparison: Comparison, ax: Axes | None = None) -> Axes:
    """Plot how many genes exactly each combination of methods calls (the paper's Figure 5).

    Parameters
    ----------
    comparison : Comparison
        The result of `compare`.
    ax : Axes, optional
        The axes to draw on. Defaults to those of a new figure.
    """
    return draw_chart(build_overlap_chart(comparison), ax)


def build_overlap_chart(comparison: Comparison) -> Chart:
    """Describe the plot of `overlap`."""
    methods = comparison.methods
    bits = 1 << np.arange(len(methods))
    counts = np.bincount(bits @ np.array([table["called"] for table in methods.values()]))
    counts[0] = 0
    bitmasks = np.argsort(-counts, kind="stable")[: min(MAX_COMBINATIONS, np.count_nonzero(counts))]
    x, rows = np.arange(len(bitmasks), dtype=float), -1.0 - np.arange(len(methods))
    max_height = 1.1 * len(methods)
    layers: list[Layer] = [Text(1.5, max_height / 2, "No method calls a gene")]
    if len(bitmasks):
        heights = max_height * counts[bitmasks] / counts.max()
        is_member = (bitmasks[:, None] & bits) > 0
        member_rows = np.where(is_member, rows, np.nan)
        ends = np.column_stack([np.nanmin(member_rows, axis=1), np.nanmax(member_rows, axis=1)])
        all_x, all_y = np.meshgrid(x, rows, indexing="ij")
        layers = [
            Bars(x - 0.33, x + 0.33, heights, BLUE),
            *(Text(i, heights[i] + 0.45, f"{n:,}") for i, n in enumerate(counts[bitmasks])),
            Points(all_x[~is_member], all_y[~is_member], LIGHT_GREY, 7),
            Lines(x[:, None], ends, width=1.5),
            Points(all_x[is_member], all_y[is_member], BLACK, 7),
        ]
    names = dict(zip(rows.tolist(), methods, strict=True))
    return Chart(
        Axis("", (-0.6, max(len(bitmasks), 4) - 0.4), categories={}),
        Axis("", (rows[-1] - 0.6, max_height + 1), categories=names),
        layers,
    )


def agreement(
    comparison: Comparison, ax: Axes | None = None, *, x: str = "hierarchical", y: str = "tseng"
) -> Axes:
    """Plot two methods' log2 ratios, coloured by which of them calls the gene.

    Parameters
    ----------
    comparison : Comparison
        The result of `compare`.
    ax : Axes, optional
        The axes to draw on. Defaults to those of a new figure.
    x, y : str
        The methods on the horizontal and vertical axes.
    """
    return draw_chart(build_agreement_chart(comparison, x, y), ax)


def build_agreement_chart(comparison: Comparison, x_method: str, y_method: str) -> Chart:
    """Describe the plot of `agreement`."""
    methods = comparison.methods
    if unknown := [name for name in (x_method, y_method) if name not in methods]:
        raise InputError(f"There is no method {unknown[0]!r}. Choose from: {', '.join(methods)}.")
    x, y = methods[x_method]["log2_ratio"], methods[y_method]["log2_ratio"]
    x_called, y_called = methods[x_method]["called"], methods[y_method]["called"]
    classes = [
        ("both", BLACK, x_called & y_called),
        (f"{x_method} only", SKY_BLUE, x_called & ~y_called),
        (f"{y_method} only", ORANGE, y_called & ~x_called),
    ]
    diagonal, is_uncalled = compute_range(np.concatenate([x, y])), ~x_called & ~y_called
    layers: list[Layer] = [Lines(diagonal, diagonal), build_scatter(x[is_uncalled], y[is_uncalled])]
    for _, colour, mask in classes:
        spots = np.flatnonzero(mask)
        layers.append(build_scatter(x[spots], y[spots], colour, keys=spots, is_emphasised=True))
    legend = [(f"{mask.sum():,} {name}", colour) for name, colour, mask in classes]
    x_axis, y_axis = Axis(f"log2 ratio by {x_method}"), Axis(f"log2 ratio by {y_method}")
    return Chart(x_axis, y_axis, layers, legend)
