"""A declarative description of a plot, which Matplotlib and the report's SVG renderer both draw.

Coordinates are in data units. Sizes and widths are in typographic points.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from gibbscal._utils.typing import Floats, Ints
from gibbscal.plots.style import BLACK, GREY

MAX_LABEL_LENGTH = 26
_MARGIN_FRACTION = 0.05

# A text, or alternative texts in order of preference for a font that lacks some glyphs.
type Label = str | Sequence[str]
type Limits = tuple[float, float]


@dataclass(frozen=True)
class Axis:
    """An axis. `limits` defaults to the data's range; `categories` replaces the numeric ticks."""

    title: str = ""
    limits: Limits | None = None
    is_log: bool = False
    categories: Mapping[float, Label] | None = None


@dataclass(frozen=True)
class Points:
    """Round markers. `keys` holds the index of the spot or array that each one represents."""

    x: Floats
    y: Floats
    colour: str = GREY
    size: float = 5.0
    opacity: float = 1.0
    keys: Ints | None = None


@dataclass(frozen=True)
class Lines:
    """Polylines. `x` and `y` broadcast to the shape (line, vertex)."""

    x: ArrayLike
    y: ArrayLike
    colour: str = BLACK
    width: float = 1.0
    opacity: float = 1.0

    def stack_vertices(self) -> Floats:
        """Return the vertices with the shape (line, vertex, 2)."""
        return np.stack(np.broadcast_arrays(*np.atleast_2d(self.x, self.y)), axis=-1)


@dataclass(frozen=True)
class Bars:
    """Vertical bars from `baseline` to `y`, between the x coordinates `left` and `right`."""

    left: Floats
    right: Floats
    y: Floats
    colour: str
    baseline: float = 0.0


@dataclass(frozen=True)
class Raster:
    """A matrix on a colour scale, with the cell (row, column) centred at x=column, y=row."""

    values: Floats
    limits: Limits
    colours: Sequence[str]


@dataclass(frozen=True)
class Text:
    """A label, centred vertically on `y`. It may extend beyond the axes."""

    x: float
    y: float
    label: Label
    alignment: Literal["left", "center", "right"] = "center"
    colour: str = BLACK


@dataclass(frozen=True)
class ReferenceLine:
    """A dashed line across the plot, at `value` on the named axis."""

    axis: Literal["x", "y"]
    value: float = 0.0


type Layer = Points | Lines | Bars | Raster | Text | ReferenceLine


@dataclass(frozen=True)
class Chart:
    """Two axes, the layers in drawing order, and a legend of (label, colour) pairs."""

    x_axis: Axis
    y_axis: Axis
    layers: Sequence[Layer]
    legend: Sequence[tuple[Label, str]] = ()
    key_type: Literal["spots", "arrays"] = "spots"  # what `Points.keys` indexes
    scale_legend: Sequence[tuple[Label, str]] = ()  # the stops of a raster's colour scale

    def compute_limits(self, name: Literal["x", "y"]) -> Limits:
        """Return the explicit limits of the axis `name`, or the data's range with a margin."""
        axis = self.x_axis if name == "x" else self.y_axis
        if axis.limits is not None:
            return axis.limits
        coordinates: list[ArrayLike] = [[]]
        for layer in self.layers:
            match layer:
                case Bars() if name == "x":
                    coordinates += [layer.left, layer.right]
                case Points() | Lines() | Bars():
                    coordinates.append(getattr(layer, name))
                case ReferenceLine() if layer.axis == name:
                    coordinates.append(layer.value)
        values = np.concatenate([np.ravel(part) for part in coordinates])
        is_positive = values > 0
        low, high = compute_range(np.log(values[is_positive]) if axis.is_log else values)
        margin = _MARGIN_FRACTION * (high - low)
        low, high = low - margin, high + margin
        return (float(np.exp(low)), float(np.exp(high))) if axis.is_log else (low, high)


def select_finite(values: Floats) -> Floats:
    """Return the finite entries of `values`, flattened."""
    return values[np.isfinite(values)]


def compute_range(values: Floats, tail_fraction: float = 0.0) -> Limits:
    """Return a non-empty range of the finite `values`, less `tail_fraction` at each end."""
    if not len(finite := select_finite(values)):
        return 0.0, 1.0
    low, high = float(finite.min()), float(finite.max())
    if tail_fraction:
        low, high = np.quantile(finite, [tail_fraction, 1 - tail_fraction]).tolist()
    return (low, high) if high - low > 1e-6 else (low - 0.5, low + 0.5)


def format_label(label: Label) -> str:
    """Return a text unchanged, or the first alternative on one line of limited length."""
    if isinstance(label, str):
        return label
    text = " ".join(label[0].split())
    return text if len(text) <= MAX_LABEL_LENGTH else f"{text[: MAX_LABEL_LENGTH - 1]}…"


def estimate_text_width(text: str) -> float:
    """Return the approximate width of `text` in ems, for a wide sans-serif font."""
    return sum(1.0 if c >= "\u2e80" else 0.7 if c.isupper() else 0.61 for c in text)


def compute_log_ticks(limits: Limits) -> Floats:
    """Return at most about seven round values within the `limits` of a logarithmic axis."""
    low, high = limits
    steps = (1,) if high > 100 * low else (1, 2, 5) if high > 8 * low else (1, 1.5, 2, 3, 5, 7)
    first, last = int(np.floor(np.log10(low))), int(np.ceil(np.log10(high)))
    ticks = np.outer(10.0 ** np.arange(first, last + 1, (last - first) // 8 + 1), steps).ravel()
    return ticks[(ticks >= low) & (ticks <= high)]
