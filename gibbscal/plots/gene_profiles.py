"""Plots of individual genes' values on every array."""

import numpy as np

from gibbscal._utils.validation import validate_integer
from gibbscal.exceptions import InputError
from gibbscal.plots import primitives
from gibbscal.plots.array_groups import group_arrays
from gibbscal.plots.chart import Axis, Bars, Chart, Layer, Raster, ReferenceLine, compute_range
from gibbscal.plots.labels import build_spot_labels, find_name_headers
from gibbscal.plots.matplotlib_renderer import Axes, draw_chart
from gibbscal.plots.ranking import rank_spots, select_top_spots
from gibbscal.plots.style import DIVERGING_COLOURS
from gibbscal.results.result import Result

_HEATMAP_GENE_COUNT = 20


def gene_values(result: Result, ax: Axes | None = None, *, gene: str | None = None) -> Axes:
    """Plot one gene's normalised value on every array. Hollow markers are negated dye swaps.

    Parameters
    ----------
    result : Result
        A finished fit.
    ax : Axes, optional
        The axes to draw on. Defaults to those of a new figure.
    gene : str, optional
        A spot's id, or a gene name, which selects its top-ranked spot. Defaults to the top gene.
    """
    metadata, order = result.metadata, rank_spots(result)
    if gene is not None:
        names = [metadata.annotation[key] for key in find_name_headers(metadata.annotation)]
        matches = (order.compress(column.take(order) == gene) for column in (metadata.ids, *names))
        if not len(order := np.concatenate(list(matches))):
            raise InputError(f"No spot has the id or name {gene!r}.")
    return draw_chart(build_gene_value_chart(result, int(order[0])), ax)


def build_gene_value_chart(result: Result, spot: int) -> Chart:
    """Describe the plot of `gene_values` for the spot at the index `spot`."""
    groups = group_arrays(result)
    values = groups.get_values(np.array([spot]))[:, 0]
    layers = groups.build_markers(np.argsort(groups.order).astype(float), values)
    if has_ratios := len(groups.arrays.channels) == 2:
        layers.insert(0, ReferenceLine("y"))
    y_axis = Axis("Normalised log2 ratio" if has_ratios else "Normalised log2 value")
    return Chart(groups.build_axis(), y_axis, layers, groups.legend, "arrays")


def heatmap(result: Result, ax: Axes | None = None, *, top: int = _HEATMAP_GENE_COUNT) -> Axes:
    """Plot a heat map of the top-ranked genes on every array.

    Each gene's mean is subtracted, unless the arrays compare the samples directly.

    Parameters
    ----------
    result : Result
        A finished fit.
    ax : Axes, optional
        The axes to draw on. Defaults to those of a new figure.
    top : int
        The number of genes.
    """
    return draw_chart(build_heatmap_chart(result, validate_integer("top", top, 1, 1000)), ax)


def build_heatmap_chart(result: Result, gene_count: int = _HEATMAP_GENE_COUNT) -> Chart:
    """Describe the plot of `heatmap`."""
    groups, spots = group_arrays(result), select_top_spots(result, gene_count)
    values = groups.get_values(spots)[groups.order].T
    if not groups.is_direct:
        values = values - np.nanmean(values, axis=1, keepdims=True)
    sort_key = -result.columns["log2_ratio"][spots]
    if result.metadata.contrast.is_any_change:  # similar profiles become neighbours
        sort_key = np.linalg.svd(np.nan_to_num(values), full_matrices=False).U[:, 0]
    rows = np.argsort(sort_key, kind="stable")
    limit = float(f"{compute_range(np.abs(values), 0.03)[1]:.2g}")
    layers: list[Layer] = [Raster(values[rows], (-limit, limit), DIVERGING_COLOURS)]
    edges = np.cumsum([0, *np.bincount(groups.group_indices)]) - 0.5
    has_groups = len(groups.names) > 1
    for index in range(len(groups.names) if has_groups else 0):
        left, right = edges[index : index + 2, None]
        layers.append(Bars(left, right, np.array([-1.3]), groups.get_colour(index), -0.7))
    labels = build_spot_labels(result.metadata, spots[rows])
    y_axis = Axis(
        "", (len(spots) - 0.5, -1.3 if has_groups else -0.5), categories=dict(enumerate(labels))
    )
    scale = primitives.build_scale_legend((-limit, limit), DIVERGING_COLOURS, "z.2g")
    return Chart(groups.build_axis(), y_axis, layers, groups.legend, scale_legend=scale)
