"""Plots of the genes' estimated changes and the evidence for them."""

import numpy as np

from gibbscal._utils.typing import Bools, Floats
from gibbscal._utils.validation import validate_integer
from gibbscal.exceptions import InputError
from gibbscal.plots import primitives
from gibbscal.plots.chart import (
    Axis,
    Chart,
    Label,
    Layer,
    Lines,
    Points,
    ReferenceLine,
    compute_range,
)
from gibbscal.plots.label_layout import lay_out_labels
from gibbscal.plots.labels import build_spot_labels
from gibbscal.plots.matplotlib_renderer import Axes, draw_chart
from gibbscal.plots.ranking import compute_z_scores, select_top_spots
from gibbscal.plots.style import DOWN_COLOUR, GREY, LIGHT_GREY, SKY_BLUE, UP_COLOUR
from gibbscal.results.result import Result

_LABEL_COUNT, _INTERVAL_COUNT = 12, 20
_UNCOVERED_POINT_COUNT = 200  # the top-ranked points, which labels avoid
_MIN_P_VALUE, _MIN_Q_VALUE = 1e-300, 1e-20  # a q-value without a p-value may underflow to zero


def volcano(result: Result, ax: Axes | None = None, *, top: int = _LABEL_COUNT) -> Axes:
    """Plot each gene's evidence of a change against its measured log2 ratio.

    Parameters
    ----------
    result : Result
        A finished fit.
    ax : Axes, optional
        The axes to draw on. Defaults to those of a new figure.
    top : int
        The number of top-ranked genes to label, by gene name where the annotation has one.
    """
    return draw_chart(build_volcano_chart(result, validate_integer("top", top, 0, 100)), ax)


def build_volcano_chart(result: Result, label_count: int = _LABEL_COUNT) -> Chart:
    """Describe the plot of `volcano`."""
    columns = result.columns
    x = columns["unshrunk_log2_ratio"]
    threshold = None
    if "p_value" in columns:
        y, y_title = -np.log10(np.maximum(columns["p_value"], _MIN_P_VALUE)), "-log10 p-value"
        threshold = y[columns["called"]].min() if columns["called"].any() else None
    elif result.controls_fdr:
        y, y_title = -np.log10(np.maximum(columns["q_value"], _MIN_Q_VALUE)), "-log10 q-value"
        threshold = -np.log10(result.rule.fdr)
    else:
        y, y_title = compute_z_scores(result), "|posterior mean| / SD"
    max_x, max_y = 1.12 * compute_range(np.abs(x))[1], max(compute_range(y)[1], 2)
    x_limits = (0 if result.metadata.contrast.is_any_change else -max_x, max_x)
    y_limits = (-0.02 * max_y, 1.08 * max_y)
    layers, legend = _build_call_layers(result, x, y)
    if threshold is not None:
        layers.append(ReferenceLine("y", threshold))
    visible_spots = select_top_spots(result, _UNCOVERED_POINT_COUNT)
    spots = visible_spots[:label_count]
    uncalled_spots = spots[~columns["called"][spots]]
    layers.append(Points(x[uncalled_spots], y[uncalled_spots], GREY, 3.5))
    labels = build_spot_labels(result.metadata, spots, is_unique=False)
    layers += lay_out_labels(
        x[visible_spots], y[visible_spots], np.arange(len(spots)), labels, (x_limits, y_limits)
    )
    x_axis = Axis(_format_effect_title(result), x_limits)
    return Chart(x_axis, Axis(f"Evidence ({y_title})", y_limits), layers, legend)


def ma(result: Result, ax: Axes | None = None) -> Axes:
    """Plot each gene's measured log2 ratio against its intensity.

    Parameters
    ----------
    result : Result
        A finished fit.
    ax : Axes, optional
        The axes to draw on. Defaults to those of a new figure.
    """
    return draw_chart(build_ma_chart(result), ax)


def build_ma_chart(result: Result) -> Chart:
    """Describe the plot of `ma`."""
    x, x_axis = primitives.build_intensity_axis(result.columns["mean_intensity"])
    layers, legend = _build_call_layers(result, x, result.columns["unshrunk_log2_ratio"])
    return Chart(x_axis, Axis(_format_effect_title(result)), [*layers, ReferenceLine("y")], legend)


def intervals(result: Result, ax: Axes | None = None, *, top: int = _INTERVAL_COUNT) -> Axes:
    """Plot the estimates and intervals of the top-ranked genes.

    Parameters
    ----------
    result : Result
        A finished fit.
    ax : Axes, optional
        The axes to draw on. Defaults to those of a new figure.
    top : int
        The number of genes.
    """
    return draw_chart(build_interval_chart(result, validate_integer("top", top, 1, 1000)), ax)


def build_interval_chart(result: Result, gene_count: int = _INTERVAL_COUNT) -> Chart:
    """Describe the plot of `intervals`."""
    columns, spots = result.columns, select_top_spots(result, gene_count)
    spots = spots[np.argsort(-columns["log2_ratio"][spots], kind="stable")]
    rows = np.arange(len(spots), dtype=float)
    ends = np.column_stack([columns["lower"][spots], columns["upper"][spots]])
    x_limits = Chart(Axis(), Axis(), [Lines(ends, 0), ReferenceLine("x")]).compute_limits("x")
    layers: list[Layer] = [Lines(x_limits, rows[:, None], LIGHT_GREY, 0.4), ReferenceLine("x")]
    for _, colour, mask in _split_by_call(result):
        if len(group := spots[is_member := mask[spots]]):
            layers.append(Lines(ends[is_member], rows[is_member, None], colour, 1.6))
            layers.append(Points(columns["log2_ratio"][group], rows[is_member], colour, keys=group))
    x_axis = Axis(f"log2 ratio, with its {result.rule.interval * 100:g}% interval", x_limits)
    labels = build_spot_labels(result.metadata, spots)
    return Chart(x_axis, primitives.build_category_axis(labels, is_reversed=True), layers)


def p_values(result: Result, ax: Axes | None = None) -> Axes:
    """Plot the histogram of p-values, with the level expected if no gene changed.

    Parameters
    ----------
    result : Result
        A finished fit.
    ax : Axes, optional
        The axes to draw on. Defaults to those of a new figure.
    """
    return draw_chart(build_p_value_chart(result), ax)


def build_p_value_chart(result: Result) -> Chart:
    """Describe the plot of `p_values`."""
    if "p_value" not in result.columns:
        raise InputError(f"This {result.metadata.model} result has no p_value column.")
    edges = np.linspace(0, 1, 21 if result.counts["analysed"] < 2000 else 51)
    counts = primitives.compute_histogram(result.columns["p_value"], edges)
    y_title = f"{result.metadata.arrays.terms.gene.title()}s"
    y_axis = Axis(y_title, (0, 1.05 * float(counts.max(initial=1))))
    bars = primitives.build_histogram_bars(edges, counts, SKY_BLUE)
    return Chart(Axis("p-value", (0, 1)), y_axis, [bars, ReferenceLine("y", float(counts.mean()))])


def _format_effect_title(result: Result) -> str:
    if result.metadata.contrast.is_any_change:
        return "Largest log2 difference between samples"
    return "log2 ratio" if "p_value" in result.columns else "Measured log2 ratio"


def _split_by_call(result: Result) -> list[tuple[str, str, Bools]]:
    """Return the (name, colour, mask) of each class of spots, in drawing order."""
    is_called, is_up = result.columns["called"], result.columns["log2_ratio"] > 0
    uncalled = ("not called", GREY, result.metadata.analysed & ~is_called)
    if result.metadata.contrast.is_any_change:
        return [uncalled, ("changed", UP_COLOUR, is_called)]
    return [
        uncalled,
        ("down", DOWN_COLOUR, is_called & ~is_up),
        ("up", UP_COLOUR, is_called & is_up),
    ]


def _build_call_layers(
    result: Result, x: Floats, y: Floats
) -> tuple[list[Layer], list[tuple[Label, str]]]:
    classes = _split_by_call(result)
    layers: list[Layer] = [
        primitives.build_scatter(
            x[mask], y[mask], colour, keys=np.flatnonzero(mask), is_emphasised=colour != GREY
        )
        for _, colour, mask in classes
    ]
    return layers, [(f"{mask.sum():,} {name}", colour) for name, colour, mask in classes[::-1]]
