"""Plots of the quality of individual arrays."""

import math

import numpy as np

from gibbscal._utils.statistics import compute_column_means, compute_medians
from gibbscal._utils.typing import Floats, Ints
from gibbscal._utils.validation import format_names
from gibbscal.exceptions import InputError
from gibbscal.plots import primitives
from gibbscal.plots.array_groups import ArraySource, get_array_data, group_arrays
from gibbscal.plots.chart import Axis, Chart, Lines, Raster, ReferenceLine, compute_range
from gibbscal.plots.labels import format_ratio_title
from gibbscal.plots.matplotlib_renderer import Axes, draw_chart
from gibbscal.plots.style import BLUE, DIVERGING_COLOURS, LIGHT_GREY, ORANGE
from gibbscal.results.metadata import ArrayData

MAX_DENSITY_ARRAYS = 100
_MAX_AVERAGED_ARRAYS = 16
_BLOCKS_PER_ROW = 4  # as on most print heads
_MAX_CELLS_PER_SPOT = 30


def array_ma(
    result: ArraySource, ax: Axes | None = None, *, array: int | str = 0, normalised: bool = True
) -> Axes:
    """Plot one array's log-ratios against intensity, with their running median.

    With one channel, the ratios are to the average array.

    Parameters
    ----------
    result : Result or ArrayData
        A finished fit, or its arrays.
    ax : Axes, optional
        The axes to draw on. Defaults to those of a new figure.
    array : int or str
        The array's index or name.
    normalised : bool
        Whether to plot the values after normalisation. Both stages have the same y limits.
    """
    arrays = get_array_data(result)
    return draw_chart(build_array_ma_chart(arrays, _find_array(arrays, array), normalised), ax)


def build_array_ma_chart(
    arrays: ArrayData, index: int, is_normalised: bool, max_points: int = primitives.MAX_POINTS
) -> Chart:
    """Describe the plot of `array_ma` for the array at `index`."""
    stages = [compute_log_ratios(arrays, stage, index) for stage in (False, True)]
    m, a = stages[is_normalised]
    x, x_axis = primitives.build_intensity_axis(a)
    limit = 1.05 * max(compute_range(np.abs(values))[1] for values, _ in stages)
    scatter = primitives.build_scatter(x, m, max_count=max_points)
    layers = (scatter, ReferenceLine("y"), primitives.build_running_median(x, m))
    return Chart(x_axis, Axis(format_ratio_title(arrays), (-limit, limit)), layers)


def densities(result: ArraySource, ax: Axes | None = None, *, normalised: bool = True) -> Axes:
    """Plot the density of log2 intensity for each channel of at most 100 evenly spaced arrays.

    Parameters
    ----------
    result : Result or ArrayData
        A finished fit, or its arrays.
    ax : Axes, optional
        The axes to draw on. Defaults to those of a new figure.
    normalised : bool
        Whether to plot the values after normalisation.
    """
    return draw_chart(build_density_chart(get_array_data(result), normalised), ax)


def build_density_chart(arrays: ArrayData, is_normalised: bool) -> Chart:
    """Describe the plot of `densities`."""
    m, a = (
        primitives.subsample_columns(primitives.subsample_columns(values.T, MAX_DENSITY_ARRAYS).T)
        for values in _get_stage(arrays, is_normalised)
    )
    channels = [a] if len(arrays.channels) == 1 else [a - m / 2, a + m / 2]
    pooled = primitives.subsample_columns(np.hstack(channels).ravel())
    edges = primitives.compute_bin_edges(pooled, a.shape[1] // 4, 0.0002)
    curves = np.array([[primitives.compute_histogram(v, edges, True) for v in c] for c in channels])
    x, opacity = primitives.compute_bin_centres(edges), float(np.clip(4 / len(a), 0.25, 0.85))
    colours = (BLUE, ORANGE)[: len(channels)]
    return Chart(
        Axis("log2 intensity"),
        Axis("Density", (0, 1.05 * compute_range(curves)[1])),
        [Lines(x, y, colour, 1, opacity) for y, colour in zip(curves, colours, strict=True)],
        list(zip(arrays.channels, colours, strict=True)) if len(channels) == 2 else (),
    )


def spatial(
    result: ArraySource, ax: Axes | None = None, *, array: int | str = 0, normalised: bool = False
) -> Axes:
    """Plot one array's log-ratios, less their median, at the spots' positions on the slide.

    Parameters
    ----------
    result : Result or ArrayData
        A finished fit, or its arrays.
    ax : Axes, optional
        The axes to draw on. Defaults to those of a new figure.
    array : int or str
        The array's index or name.
    normalised : bool
        Whether to plot the values after normalisation.
    """
    arrays = get_array_data(result)
    return draw_chart(build_spatial_chart(arrays, _find_array(arrays, array), normalised), ax)


def build_spatial_chart(arrays: ArrayData, index: int, is_normalised: bool = False) -> Chart:
    """Describe the plot of `spatial` for the array at `index`."""
    if (cells := compute_grid_cells(arrays)) is None:
        raise InputError("A spatial image needs each spot's block, row and column on a grid.")
    m = compute_log_ratios(arrays, is_normalised, index)[0]
    m = m - compute_medians(m)
    height, width = (cells.max(axis=1) + 1).tolist()
    image = np.full((height, width), np.nan, np.float32)
    image[tuple(cells)] = m
    limit = float(f"{compute_range(np.abs(primitives.subsample_columns(m)), 0.02)[1]:.2g}")
    return Chart(
        Axis("", (-0.5, width - 0.5), categories={}),
        Axis("", (height - 0.5, -0.5), categories={}),
        [Raster(image, (-limit, limit), DIVERGING_COLOURS)],
        scale_legend=primitives.build_scale_legend((-limit, limit), DIVERGING_COLOURS[::2], "z.2g"),
    )


def array_weights(result: ArraySource, ax: Axes | None = None) -> Axes:
    """Plot the weight that the model gave each array. The weights have a mean of 1.

    Parameters
    ----------
    result : Result or ArrayData
        A finished fit, or its arrays.
    ax : Axes, optional
        The axes to draw on. Defaults to those of a new figure.
    """
    return draw_chart(build_weight_chart(result), ax)


def build_weight_chart(source: ArraySource) -> Chart:
    """Describe the plot of `array_weights`."""
    groups = group_arrays(source)
    if (weights := groups.arrays.weights) is None:
        raise InputError("This result has no array weights: only the mixture model estimates them.")
    x = np.argsort(groups.order).astype(float)
    stems = Lines(x[:, None], weights[:, None] * [0, 1], LIGHT_GREY, 1.5)
    layers = [stems, ReferenceLine("y", 1), *groups.build_markers(x, weights)]
    y_axis = Axis("Weight", (0, 1.1 * max(compute_range(weights)[1], 1)))
    return Chart(groups.build_axis(), y_axis, layers, groups.legend, "arrays")


def compute_grid_cells(arrays: ArrayData) -> Ints | None:
    """Return the spots' image rows and columns, or None if the layout is unknown or not a grid.

    Scanner files do not record the arrangement of blocks, so they are set in rows, one cell apart.
    """
    if arrays.layout is None:
        return None
    block, row, column = (arrays.layout - arrays.layout.min(axis=0)).T
    block_count, height, width = (int(values.max()) + 1 for values in (block, row, column))
    if block_count * height * width > _MAX_CELLS_PER_SPOT * len(block):
        return None
    is_standard = block_count > _BLOCKS_PER_ROW and block_count % _BLOCKS_PER_ROW == 0
    blocks_per_row = _BLOCKS_PER_ROW if is_standard else math.ceil(math.sqrt(block_count))
    block_row, block_column = np.divmod(block, blocks_per_row)
    return np.array([block_row * (height + 1) + row, block_column * (width + 1) + column])


def compute_log_ratios(
    arrays: ArrayData, is_normalised: bool, rows: int | slice, spot_step: int = 1
) -> tuple[Floats, Floats]:
    """Return the log-ratios and intensities of the arrays in `rows`, at every `spot_step` spots."""
    m, a = (values[:, ::spot_step] for values in _get_stage(arrays, is_normalised))
    if len(arrays.channels) == 2:
        return m[rows], a[rows]
    average = compute_column_means(primitives.subsample_columns(m.T, _MAX_AVERAGED_ARRAYS).T)
    return m[rows] - average, (m[rows] + average) / 2


def _get_stage(arrays: ArrayData, is_normalised: bool) -> tuple[Floats, Floats]:
    return (arrays.m, arrays.a) if is_normalised else (arrays.raw_m, arrays.raw_a)


def _find_array(arrays: ArrayData, array: int | str) -> int:
    if array in arrays.names:
        return arrays.names.index(array)
    if isinstance(array, str) or array not in range(len(arrays.names)):
        noun = arrays.terms.array
        raise InputError(
            f"There is no {noun} {array!r}. The {noun}s are: {format_names(arrays.names)}."
        )
    return array
