"""Scatter, trend and histogram layers whose size is bounded for any number of genes."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gibbscal._utils.typing import Floats, Ints
from gibbscal.plots.chart import Axis, Bars, Label, Lines, Points, compute_range, select_finite
from gibbscal.plots.style import GREY, VERMILION

MAX_POINTS = 12_000
MAX_SUMMARY_VALUES = 20_000
_MAX_TREND_BINS, _MIN_POINTS_PER_TREND_BIN = 20, 15


def subsample_columns[T: np.generic](
    values: NDArray[T], max_count: int = MAX_SUMMARY_VALUES
) -> NDArray[T]:
    """Return a view of at most `max_count` evenly spaced entries along the last axis."""
    return values[..., :: max(1, -(-values.shape[-1] // max_count))]


def has_intensities(intensity: Floats) -> bool:
    """Return False if `intensity` is constant, as it is in a study given as log-ratios."""
    finite = select_finite(intensity)
    return bool(len(finite) and np.ptp(finite) > 1e-6)


def build_intensity_axis(intensity: Floats) -> tuple[Floats, Axis]:
    """Return x coordinates and their axis: `intensity`, or the row numbers if it is constant."""
    if has_intensities(intensity):
        return intensity, Axis("Mean log2 intensity")
    return np.arange(1.0, len(intensity) + 1), Axis("Row of the input")


def build_category_axis(labels: Sequence[Label], is_reversed: bool = False) -> Axis:
    """Return an axis with `labels` at 0, 1, 2...; a reversed y axis runs from top to bottom."""
    low, high = -0.5, max(len(labels), 1) - 0.5
    return Axis("", (high, low) if is_reversed else (low, high), categories=dict(enumerate(labels)))


def build_scatter(
    x: Floats,
    y: Floats,
    colour: str = GREY,
    *,
    keys: Ints | None = None,
    is_emphasised: bool = False,
    log_axes: str = "",
    max_count: int = MAX_POINTS,
) -> Points:
    """Return the finite points, thinned above `max_count`. `log_axes` is "", "x", "y" or "xy"."""
    with np.errstate(divide="ignore", invalid="ignore"):
        scaled_x, scaled_y = (np.log(v) if n in log_axes else v for n, v in (("x", x), ("y", y)))
    indices = np.flatnonzero(np.isfinite(scaled_x) & np.isfinite(scaled_y))
    count = len(indices)
    size, opacity = (4.5, 0.8) if count < 100 else (3.2, 0.6) if count < 1000 else (2.2, 0.4)
    if is_emphasised:
        size, opacity = min(size + 0.5, 4.5), opacity + 0.2
    if count > max_count:
        indices = indices[_thin_points(scaled_x[indices], scaled_y[indices], max_count)]
    selected_keys = None if keys is None else keys[indices]
    return Points(x[indices], y[indices], colour, size, opacity, selected_keys)


def _thin_points(x: Floats, y: Floats, max_count: int) -> Ints:
    """Index an even sample, for the density, and one point per occupied grid cell, for outliers."""
    grid_size = int(1.5 * max_count**0.5)
    cells = np.zeros(len(x), np.int32)
    for values in (x, y):
        low, high = compute_range(values)
        offsets = (values - low) * ((grid_size - 1) / (high - low))
        cells = cells * grid_size + offsets.astype(np.int32)
    index_by_cell = np.full(grid_size**2, -1)
    index_by_cell[cells] = np.arange(len(x))
    sample = np.linspace(0, len(x) - 1, max_count // 2).astype(np.intp)
    index_by_cell[cells[sample]] = -1
    outliers = index_by_cell[index_by_cell >= 0]
    return np.concatenate([sample, outliers])


def build_running_median(x: Floats, y: Floats) -> Lines:
    """Return the medians of `y` in the bins of `x` that hold enough points."""
    is_finite = np.isfinite(x) & np.isfinite(y)
    x, y = subsample_columns(x[is_finite]), subsample_columns(y[is_finite])
    order = np.argsort(x)
    edges = np.linspace(*compute_range(x), min(len(x) // 100 + 3, _MAX_TREND_BINS) + 1)
    bins = np.split(order, np.searchsorted(x[order], edges[1:-1]))
    bins = [indices for indices in bins if len(indices) >= _MIN_POINTS_PER_TREND_BIN]
    median_x, median_y = ([np.median(values[indices]) for indices in bins] for values in (x, y))
    return Lines(median_x, median_y, VERMILION, 1.6)


def compute_bin_edges(values: Floats, sample_size: int, tail_fraction: float = 0.0) -> Floats:
    """Return even edges over the range of `values`, for about sqrt(`sample_size`) bins."""
    bin_count = int(np.clip(np.sqrt(sample_size), 6, 70))
    return np.linspace(*compute_range(values, tail_fraction), bin_count + 1)


def compute_bin_centres(edges: Floats) -> Floats:
    """Return the midpoints of consecutive `edges`."""
    return (edges[:-1] + edges[1:]) / 2


def compute_histogram(values: Floats, edges: Floats, is_density: bool = False) -> Floats:
    """Return the counts, or the density, of the finite `values` between evenly spaced `edges`."""
    finite = select_finite(values)
    counts = np.histogram(finite, len(edges) - 1, (edges[0], edges[-1]))[0]
    return counts / (max(len(finite), 1) * (edges[1] - edges[0]) if is_density else 1)


def build_histogram_bars(edges: Floats, heights: Floats, colour: str) -> Bars:
    """Return adjacent bars of `heights` between consecutive `edges`."""
    return Bars(edges[:-1], edges[1:], heights, colour)


def build_scale_legend(
    limits: tuple[float, float], colours: Sequence[str], format_spec: str
) -> list[tuple[Label, str]]:
    """Return a legend entry for each stop of a colour scale."""
    stops = np.linspace(*limits, len(colours))
    return [(format(stop, format_spec), c) for stop, c in zip(stops, colours, strict=True)]
