"""Plots of how the arrays resemble one another."""

import numpy as np

from gibbscal._utils.statistics import compute_column_means
from gibbscal._utils.typing import Floats
from gibbscal.plots import primitives
from gibbscal.plots.array_groups import ArrayGroups, ArraySource, group_arrays
from gibbscal.plots.chart import Axis, Chart, Layer, Raster, Text, compute_range
from gibbscal.plots.label_layout import lay_out_labels
from gibbscal.plots.labels import build_array_labels
from gibbscal.plots.matplotlib_renderer import Axes, draw_chart
from gibbscal.plots.style import BLACK, DIVERGING_COLOURS, SEQUENTIAL_COLOURS, WHITE
from gibbscal.results.result import Result

_MAX_MATRIX_VALUES = 2_000_000
_MAX_ANNOTATED_ARRAYS = 8


def pca(result: ArraySource, ax: Axes | None = None) -> Axes:
    """Plot the arrays on their first two principal components. Hollow markers are dye swaps.

    Parameters
    ----------
    result : Result or ArrayData
        A finished fit, or its arrays.
    ax : Axes, optional
        The axes to draw on. Defaults to those of a new figure.
    """
    return draw_chart(build_pca_chart(result), ax)


def build_pca_chart(source: ArraySource) -> Chart:
    """Describe the plot of `pca`. Missing values are replaced by their gene's mean."""
    groups = group_arrays(source)
    values = _sample_values(source, groups)
    centred = np.nan_to_num(values - compute_column_means(values))
    gram = np.pad(centred @ centred.T / max(values.shape[1], 1), (0, 1))  # one array has rank 0
    eigenvalues, eigenvectors = np.linalg.eigh(gram)
    variances = eigenvalues[:-3:-1].clip(min=0)
    scores = eigenvectors[:-1, :-3:-1] * np.sqrt(variances)
    x, y = (scores * np.where(scores[0] > 0, -1, 1)).T  # an eigenvector's sign is arbitrary
    axes, limits = [], []
    for number, (coordinates, variance) in enumerate(zip((x, y), variances, strict=True), 1):
        low, high = compute_range(coordinates)
        limits.append((low - 0.1 * (high - low), high + 0.1 * (high - low)))
        share = variance / max(np.trace(gram), 1e-30)
        axes.append(Axis(f"Component {number} ({share:.0%} of variance)", limits[-1]))
    # With many arrays, only the most distant from their own group are labelled.
    indices = groups.group_indices
    group_x, group_y = (np.bincount(indices, v) / np.bincount(indices) for v in (x, y))
    distances = np.hypot(x - group_x[indices], y - group_y[indices])
    labelled = np.argsort(-distances)[: len(x) if len(x) <= _MAX_ANNOTATED_ARRAYS else 4]
    labels = build_array_labels(groups.arrays, labelled)
    layers = groups.build_markers(x, y) + lay_out_labels(x, y, labelled, labels, limits)
    return Chart(axes[0], axes[1], layers, groups.legend, "arrays")


def correlations(result: ArraySource, ax: Axes | None = None) -> Axes:
    """Plot the correlation of each pair of arrays' normalised values, with dye swaps negated.

    Parameters
    ----------
    result : Result or ArrayData
        A finished fit, or its arrays.
    ax : Axes, optional
        The axes to draw on. Defaults to those of a new figure.
    """
    return draw_chart(build_correlation_chart(result), ax)


def build_correlation_chart(source: ArraySource) -> Chart:
    """Describe the plot of `correlations`."""
    groups = group_arrays(source)
    matrix = _compute_correlations(_sample_values(source, groups)[groups.order])
    np.fill_diagonal(matrix, np.nan)
    colours: tuple[str, ...] = DIVERGING_COLOURS
    limits = (-1.0, 1.0)
    if (low := compute_range(matrix)[0]) > 0.5:
        colours, limits = SEQUENTIAL_COLOURS, (min(low, 0.997), 1.0)
    layers: list[Layer] = [Raster(matrix, limits, colours)]
    format_spec = "z.3f" if low > 0.9 else "z.2f"
    if len(matrix) <= _MAX_ANNOTATED_ARRAYS:
        is_dark = np.abs(matrix) > (0.7 if limits[0] < 0 else np.mean(limits))
        for row, column in np.argwhere(np.isfinite(matrix)).tolist():
            colour = WHITE if is_dark[row, column] else BLACK
            layers.append(Text(column, row, f"{matrix[row, column]:{format_spec}}", colour=colour))
    scale = primitives.build_scale_legend(limits, colours, format_spec)
    return Chart(groups.build_axis(), groups.build_axis(True), layers, scale_legend=scale)


def _sample_values(source: ArraySource, groups: ArrayGroups) -> Floats:
    """Return the oriented values of a bounded number of evenly spaced, analysed spots."""
    array_count, spot_count = groups.arrays.m.shape
    is_used = source.metadata.analysed if isinstance(source, Result) else np.ones(spot_count, bool)
    max_count = _MAX_MATRIX_VALUES // array_count
    return groups.get_values(primitives.subsample_columns(np.flatnonzero(is_used), max_count))


def _compute_correlations(values: Floats) -> Floats:
    """Return Pearson's correlation of each pair of rows, over the columns finite in both."""
    mask = np.isfinite(values).astype(np.float32)
    centred = np.nan_to_num(values - compute_column_means(values.T)[:, None])
    with np.errstate(divide="ignore", invalid="ignore"):
        counts, sums = mask @ mask.T, centred @ mask.T
        squares = centred**2 @ mask.T - sums**2 / counts
        return (centred @ centred.T - sums * sums.T / counts) / np.sqrt(squares * squares.T)
