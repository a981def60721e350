"""Render a chart as SVG: far quicker than Matplotlib, and the page's script can query it.

Markers are zero-length subpaths with round caps, in relative integer coordinates. charts.js
decodes them, with the `data-spots` or `data-arrays` attribute, to identify the nearest marker.
"""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from markupsafe import Markup, escape
from numpy.typing import ArrayLike
from PIL import Image

from gibbscal._utils.typing import Floats, Ints
from gibbscal.plots.chart import (
    Bars,
    Chart,
    Label,
    Layer,
    Limits,
    Lines,
    Points,
    Raster,
    ReferenceLine,
    Text,
    compute_log_ticks,
    estimate_text_width,
    format_label,
)
from gibbscal.plots.style import BLACK, GREY, MISSING_COLOUR, WHITE

# Lengths are in user units, of which there are two to a CSS pixel at the nominal size.
_UNITS_PER_PIXEL, _UNITS_PER_POINT = 2, 2.7
_FONT_SIZE, _LINE_HEIGHT = 23, 34
_COLOUR_LEVELS = 41
_OVERLAID_PATHS = 4  # opacity accumulates between paths, but not within one
_TEXT_ANCHORS = {"left": "start", "center": "middle", "right": "end"}


@dataclass(frozen=True)
class _Scale:
    """A mapping from data `limits` to the user-unit interval from `start` to `end`."""

    limits: Limits
    is_log: bool
    start: float
    end: float

    def map_values(self, values: ArrayLike) -> Ints:
        """Return the user-unit coordinates of `values`; NaN maps far outside the interval."""
        data, limits = np.asarray(values, float), np.array(self.limits)
        if self.is_log:
            data, limits = np.log(np.maximum(data, 1e-300)), np.log(limits)
        fraction = (data - limits[0]) / (limits[1] - limits[0])
        fraction = np.fmax(fraction, -10).clip(max=10)
        return np.rint(self.start + fraction * (self.end - self.start)).astype(np.intp)


def render_svg(chart: Chart, width: int = 510, plot_height: int = 290) -> Markup:
    """Return `chart` as an svg element, `width` pixels wide, with a plot area of `plot_height`."""
    x_limits, y_limits = chart.compute_limits("x"), chart.compute_limits("y")
    x_ticks, y_ticks = (
        {position: format_label(label) for position, label in axis.categories.items()}
        if axis.categories is not None
        else _format_ticks(limits, axis.is_log, count)
        for axis, limits, count in (
            (chart.x_axis, x_limits, width // 70),
            (chart.y_axis, y_limits, plot_height // 45),
        )
    )
    texts = [layer for layer in chart.layers if isinstance(layer, Text)]
    total_width = _UNITS_PER_PIXEL * width
    left = 16 + _measure_width(*y_ticks.values())
    if chart.y_axis.title:
        left = max(left, 58) + _LINE_HEIGHT
    overhanging = [format_label(text.label) for text in texts if text.x > max(x_limits)]
    right = total_width - 28 - _measure_width(*overhanging)
    label_width = _measure_width(*x_ticks.values())
    is_rotated = bool(chart.x_axis.categories) and (label_width + 8) * len(x_ticks) > right - left
    legend, top = _render_legend(chart.legend, min(left, 110), total_width, 16)
    bottom = top + _UNITS_PER_PIXEL * plot_height
    height = bottom + 12 + (label_width if is_rotated else _LINE_HEIGHT * bool(x_ticks))
    height += _LINE_HEIGHT * bool(chart.x_axis.title)
    title_y = height - 18
    scale_legend, height = _render_legend(chart.scale_legend, left, total_width, height + 22)
    x_scale = _Scale(x_limits, chart.x_axis.is_log, left, right)
    y_scale = _Scale(y_limits, chart.y_axis.is_log, bottom, top)

    area = f"{left} {top} {right - left} {bottom - top}"
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {total_width} {height}" '
        f'width="{width}" font-size="{_FONT_SIZE}" fill="{BLACK}" '
        'font-family="system-ui, Helvetica, Arial, sans-serif">',
        f'<rect width="100%" height="100%" fill="{WHITE}"/>',
        legend + scale_legend,
        f'<svg class="plot-area" x="{left}" y="{top}" width="{right - left}" '
        f'height="{bottom - top}" viewBox="{area}" fill="none" stroke-linecap="round">',
        *(_render_layer(layer, x_scale, y_scale, chart.key_type) for layer in chart.layers),
        '</svg><g class="y-ticks">',
    ]
    for y, label in zip(y_scale.map_values(list(y_ticks)), y_ticks.values(), strict=True):
        parts.append(_render_text(left - 12, y, label, "end"))
        if chart.y_axis.categories is None:
            parts.append(f'<path d="M{left} {y}h-7" stroke="{GREY}" stroke-width="2"/>')
    parts.append("</g>")
    for x, label in zip(x_scale.map_values(list(x_ticks)), x_ticks.values(), strict=True):
        if is_rotated:
            parts.append(_render_text(x, bottom + 10, label, "end", is_rotated=True))
        else:
            parts.append(_render_text(x, bottom + 24, label))
        if chart.x_axis.categories is None:
            parts.append(f'<path d="M{x} {bottom}v7" stroke="{GREY}" stroke-width="2"/>')
    for axis, spine in ((chart.x_axis, f"H{right}"), (chart.y_axis, f"V{top}")):
        if axis.categories is None:
            parts.append(f'<path d="M{left} {bottom}{spine}" stroke="{GREY}" stroke-width="2"/>')
    parts.append(_render_text((left + right) // 2, title_y, chart.x_axis.title))
    parts.append(_render_text(16, (top + bottom) // 2, chart.y_axis.title, is_rotated=True))
    for text in texts:
        x, y = int(x_scale.map_values(text.x)), int(y_scale.map_values(text.y))
        element = _render_text(x, y, format_label(text.label), _TEXT_ANCHORS[text.alignment])
        parts.append(f'<g class="label" fill="{text.colour}">{element}</g>')
    return Markup("".join([*parts, "</svg>"]))


def _format_ticks(limits: Limits, is_log: bool, max_count: int) -> dict[float, str]:
    if is_log:
        ticks = compute_log_ticks(limits)
    else:
        low, high = sorted(limits)
        min_step = (high - low) / max(max_count, 5)
        steps = 10 ** np.floor(np.log10(min_step)) * np.array([1, 2, 5, 10])
        step = steps[steps >= min_step * (1 - 1e-9)][0]
        ticks = step * np.arange(np.ceil(low / step - 1e-9), np.floor(high / step + 1e-9) + 1)
    return {tick: f"{tick:z,g}" for tick in ticks.tolist()}


def _measure_width(*texts: str) -> int:
    """Estimate the width of the longest of `texts`; the reader's font is not known."""
    return round(_FONT_SIZE * max(map(estimate_text_width, texts), default=0))


def _render_text(
    x: float, y: float, text: str, anchor: str = "middle", is_rotated: bool = False
) -> str:
    rotation = f' transform="rotate(-90 {x} {y})"' if is_rotated else ""
    element = f'<text x="{x}" y="{y}" dy=".35em" text-anchor="{anchor}"{rotation}>'
    return f"{element}{escape(text)}</text>" if text else ""


def _render_legend(
    entries: Sequence[tuple[Label, str]], left: int, right: int, y: int
) -> tuple[str, int]:
    """Return the legend's elements, wrapped into rows, and the y coordinate below them."""
    parts, x = [], left
    for label, colour in entries:
        text = format_label(label)
        entry_width = 46 + _measure_width(text)
        if x > left and x + entry_width > right + 20:
            x, y = left, y + _LINE_HEIGHT
        outline = f'stroke="{GREY}" stroke-opacity=".5"'
        parts.append(f'<circle cx="{x + 9}" cy="{y}" r="8" fill="{colour}" {outline}/>')
        parts.append(_render_text(x + 26, y, text, "start"))
        x += entry_width
    return "".join(parts), y + 28 if parts else y - 4


def _render_layer(layer: Layer, x_scale: _Scale, y_scale: _Scale, key_type: str) -> str:
    match layer:
        case Points():
            return _render_points(layer, x_scale, y_scale, key_type)
        case Lines(_, _, colour, width, opacity):
            paths = []
            for line in layer.stack_vertices():
                x, y = line[np.isfinite(line).all(axis=1)].T
                if len(x):
                    steps = _encode_steps(x_scale.map_values(x), y_scale.map_values(y), "%d %d ")
                    paths.append(f'<path d="m{steps}"/>')
            stroke = _format_stroke(colour, width, opacity)
            return f'<g {stroke} stroke-linejoin="round">{"".join(paths)}</g>'
        case Bars(left, right, heights, colour, baseline):
            base = y_scale.map_values(baseline)
            corners = (
                x_scale.map_values(left),
                y_scale.map_values(heights),
                x_scale.map_values(right),
            )
            path = "".join(f"M{a} {base}V{y}H{b}V{base}" for a, y, b in zip(*corners, strict=True))
            return f'<path d="{path}" fill="{colour}"/>'
        case Raster(values):
            x, x_end = x_scale.map_values([-0.5, values.shape[1] - 0.5])
            y, y_end = y_scale.map_values([-0.5, values.shape[0] - 0.5])
            # Nearest-neighbour scaling would drop cells of a matrix finer than the pixels.
            is_magnified = y_end - y >= _UNITS_PER_PIXEL * len(values)
            return (
                f'<image x="{x}" y="{y}" width="{x_end - x}" height="{y_end - y}" '
                f'style="image-rendering:{"pixelated" if is_magnified else "auto"}" '
                f'preserveAspectRatio="none" href="data:image/png;base64,{_encode_png(layer)}"/>'
            )
        case ReferenceLine(axis, value):
            path = (
                f"M{x_scale.map_values(value)} {y_scale.start}V{y_scale.end}"
                if axis == "x"
                else f"M{x_scale.start} {y_scale.map_values(value)}H{x_scale.end}"
            )
            stroke = _format_stroke(BLACK, 0.6, 0.6)
            return f'<path class="reference" d="{path}" {stroke} stroke-dasharray="8 8"/>'
    return ""  # Text is drawn outside the clipped plot area


def _render_points(points: Points, x_scale: _Scale, y_scale: _Scale, key_type: str) -> str:
    # A marker whose y is missing lies outside the plot area, from where a script can move it.
    indices = np.flatnonzero(np.isfinite(points.x))
    path_count = min(len(indices), _OVERLAID_PATHS if points.opacity < 1 else 1)
    paths = []
    for start in range(path_count):
        subset = indices[start::path_count]
        subset = subset[np.argsort(points.x[subset])]  # sorted steps have fewer digits
        x, y = x_scale.map_values(points.x[subset]), y_scale.map_values(points.y[subset])
        keys = ""
        if points.keys is not None:
            keys = f' data-{key_type}="{" ".join(map(str, points.keys[subset].tolist()))}"'
        paths.append(f'<path d="{_encode_steps(x, y, "m%d %dh0")}"{keys}/>')
    return f"<g {_format_stroke(points.colour, points.size, points.opacity)}>{''.join(paths)}</g>"


def _encode_steps(x: Ints, y: Ints, template: str) -> str:
    """Format each vertex's offset from the previous one, the first from the origin."""
    steps = np.diff(np.column_stack([x, y]), axis=0, prepend=0)
    return template * len(steps) % tuple(steps.ravel().tolist())


def _format_stroke(colour: str, width: float, opacity: float) -> str:
    scaled_width = width * _UNITS_PER_POINT
    return f'stroke="{colour}" stroke-width="{scaled_width:.3g}" stroke-opacity="{opacity:.2g}"'


def _encode_png(raster: Raster) -> str:
    """Return a base64 palette image with one pixel per cell."""
    stops = np.array([list(bytes.fromhex(colour[1:])) for colour in raster.colours])
    positions = np.linspace(0, len(stops) - 1, _COLOUR_LEVELS)
    palette: Floats = np.column_stack([np.interp(positions, range(len(stops)), c) for c in stops.T])
    levels = np.rint(np.interp(raster.values, raster.limits, (0, _COLOUR_LEVELS - 1)))
    image = Image.fromarray(np.nan_to_num(levels, nan=_COLOUR_LEVELS).astype(np.uint8))
    image.putpalette(palette.astype(np.uint8).tobytes() + bytes.fromhex(MISSING_COLOUR[1:]))
    buffer = io.BytesIO()
    image.save(buffer, "PNG", compress_level=3)
    return base64.b64encode(buffer.getvalue()).decode()
