"""Draw a chart with Matplotlib, which is imported on first use."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

from gibbscal.plots.chart import (
    Bars,
    Chart,
    Label,
    Layer,
    Lines,
    Points,
    Raster,
    ReferenceLine,
    Text,
    compute_log_ticks,
    format_label,
)
from gibbscal.plots.style import BLACK, GREY, MISSING_COLOUR

if TYPE_CHECKING:
    import matplotlib.axes
    from matplotlib.legend import Legend

type Axes = matplotlib.axes.Axes  # evaluated lazily, so that signatures need no Matplotlib

_FONT_SIZE = 8.5
# User-supplied text must not be parsed as mathtext or TeX.
_TEXT_PROPERTIES: dict[str, Any] = {"parse_math": False, "usetex": False, "fontsize": _FONT_SIZE}
_MAX_LEGEND_COLUMNS = 4


def draw_chart(chart: Chart, ax: Axes | None) -> Axes:
    """Draw `chart` on `ax`, or on a new figure that pyplot does not manage, and return the axes."""
    if ax is None:
        from matplotlib.figure import Figure

        ax = Figure(figsize=(6, 4.2), layout="constrained").add_subplot()
    for layer in chart.layers:
        _draw_layer(ax, layer)
    _draw_axes(ax, chart)
    if chart.scale_legend:
        scale = _draw_legend(ax, chart.scale_legend[::-1], loc="upper left", bbox_to_anchor=(1, 1))
        if chart.legend:  # the next legend would replace this one
            ax.add_artist(scale).set_clip_on(False)
    if chart.legend:
        column_count = min(len(chart.legend), _MAX_LEGEND_COLUMNS)
        _draw_legend(ax, chart.legend, loc="lower left", bbox_to_anchor=(0, 1), ncols=column_count)
    return ax


def _draw_layer(ax: Axes, layer: Layer) -> None:
    from matplotlib.collections import LineCollection
    from matplotlib.colors import LinearSegmentedColormap

    match layer:
        case Points(x, y, colour, size, opacity):
            ax.plot(x, y, "o", c=colour, ms=size, mew=0, alpha=opacity, rasterized=len(x) > 1000)
        case Lines(_, _, colour, width, opacity):
            vertices = list(layer.stack_vertices())
            ax.add_collection(LineCollection(vertices, colors=colour, lw=width, alpha=opacity))
        case Bars(left, right, y, colour, baseline):
            ax.bar(left, y - baseline, right - left, baseline, align="edge", color=colour, lw=0)
        case Raster(values, (low, high), colours):
            scale = LinearSegmentedColormap.from_list("", colours).with_extremes(bad=MISSING_COLOUR)
            ax.imshow(values, scale, vmin=low, vmax=high, aspect="auto", interpolation="nearest")
        case Text(x, y, label, alignment, colour):
            _draw_text(ax, x, y, label, ha=alignment, va="center", color=colour)
        case ReferenceLine(axis, value):
            draw_line = ax.axvline if axis == "x" else ax.axhline
            draw_line(value, color=BLACK, linewidth=0.7, linestyle=(0, (4, 3)), alpha=0.6)


def _draw_axes(ax: Axes, chart: Chart) -> None:
    ax.spines[["top", "right"]].set_visible(False)
    ax.tick_params(labelsize=_FONT_SIZE, length=3, color=GREY)
    name: Literal["x", "y"]
    for name, side, axis in (("x", "bottom", chart.x_axis), ("y", "left", chart.y_axis)):
        target, limits = getattr(ax, f"{name}axis"), chart.compute_limits(name)
        ax.set(**{f"{name}scale": "log" if axis.is_log else "linear", f"{name}lim": limits})
        ax.spines[side].set(visible=axis.categories is None, color=GREY)
        target.set_label_text(axis.title, None, **_TEXT_PROPERTIES).set_fontsize(_FONT_SIZE + 1)
        if axis.categories is not None:
            target.set_ticks([])
        elif axis.is_log:
            target.set_ticks(compute_log_ticks(limits))
            target.set_ticks([], minor=True)
            target.set_major_formatter("{x:g}")
        else:
            ax.locator_params(name, nbins=6, steps=[1, 2, 5, 10])
    for x, label in (chart.x_axis.categories or {}).items():
        properties = {"ha": "center", "va": "top", "rotation": 0 if isinstance(label, str) else 90}
        _draw_text(ax, x, -0.015, label, transform=ax.get_xaxis_transform(), **properties)
        ax.xaxis.labelpad = 2 * _FONT_SIZE
    for y, label in (chart.y_axis.categories or {}).items():
        _draw_text(
            ax, -0.015, y, label, transform=ax.get_yaxis_transform(), ha="right", va="center"
        )


def _draw_text(ax: Axes, x: float, y: float, label: Label, **properties: Any) -> None:
    ax.text(x, y, _select_renderable_text(label), **properties, **_TEXT_PROPERTIES)


def _draw_legend(ax: Axes, entries: Sequence[tuple[Label, str]], **position: Any) -> Legend:
    from matplotlib.lines import Line2D

    legend = ax.legend(
        [
            Line2D([], [], color=colour, marker="o", ms=6, mec=GREY, mew=0.3, ls="")
            for _, colour in entries
        ],
        [""] * len(entries),  # set below: Matplotlib omits labels with a leading underscore
        **position,
        frameon=False,
        fontsize=_FONT_SIZE,
        borderaxespad=0,
        handlelength=0.8,
        handletextpad=0.4,
        columnspacing=1.2,
    )
    for text, (label, _) in zip(legend.get_texts(), entries, strict=True):
        text.set(text=_select_renderable_text(label), **_TEXT_PROPERTIES)
    return legend


def _select_renderable_text(label: Label) -> str:
    """Return the first alternative whose glyphs are all in the default font, or else the last."""
    from matplotlib.font_manager import FontProperties, findfont, get_font

    if isinstance(label, str):
        return label
    font = get_font(findfont(FontProperties()))
    texts = [format_label([alternative]) for alternative in label]
    return next((t for t in texts if all(font.get_char_index(ord(c)) for c in t)), texts[-1])
