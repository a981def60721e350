"""Group arrays by their samples, and orient dye swaps so that replicates are comparable."""

from dataclasses import dataclass

import numpy as np

from gibbscal._utils.typing import Floats, Ints
from gibbscal.plots.chart import Axis, Label, Layer, Points
from gibbscal.plots.labels import build_array_labels
from gibbscal.plots.primitives import build_category_axis
from gibbscal.plots.style import CATEGORY_COLOURS, WHITE
from gibbscal.results.metadata import ArrayData
from gibbscal.results.result import Result

MAX_LABELLED_ARRAYS = 32
_MAX_LEGEND_ENTRIES = 16

type ArraySource = Result | ArrayData


@dataclass(frozen=True, eq=False)
class ArrayGroups:
    """Arrays grouped by sample or, with two channels, by the pair of samples that they compare."""

    arrays: ArrayData
    names: list[str]  # per group
    group_indices: Ints  # per array
    signs: Floats  # per array: -1 if its log-ratios are negated to match its group's name
    is_direct: bool  # two channels with no common reference, so that zero means no change

    @property
    def order(self) -> Ints:
        """The arrays' indices, by group and then by orientation."""
        return np.lexsort((-self.signs, self.group_indices))

    @property
    def legend(self) -> list[tuple[Label, str]]:
        """An entry per group, or none if there are too many."""
        if len(self.names) > _MAX_LEGEND_ENTRIES:
            return []
        return [((name, f"group {i + 1}"), self.get_colour(i)) for i, name in enumerate(self.names)]

    def get_colour(self, group_index: int) -> str:
        """Return the colour of a group."""
        return CATEGORY_COLOURS[group_index % len(CATEGORY_COLOURS)]

    def get_values(self, spots: Ints) -> Floats:
        """Return the oriented, normalised values of `spots`, with the shape (array, spot)."""
        return self.arrays.m[:, spots] * self.signs[:, None]

    def build_axis(self, is_reversed: bool = False) -> Axis:
        """Return an axis of the arrays in `order`, with their names unless there are too many."""
        count = len(self.signs)
        axis = build_category_axis(build_array_labels(self.arrays, self.order), is_reversed)
        if count <= MAX_LABELLED_ARRAYS:
            return axis
        return Axis(f"{count:,} {self.arrays.terms.array}s, by group", axis.limits, categories={})

    def build_markers(self, x: Floats, y: Floats) -> list[Layer]:
        """Return a marker per array in its group's colour. Negated arrays' markers are hollow."""
        size = 7.0 if len(x) <= MAX_LABELLED_ARRAYS else 4.5
        colour_indices = self.group_indices % len(CATEGORY_COLOURS)
        styles = [(colour_indices == i, colour, size) for i, colour in enumerate(CATEGORY_COLOURS)]
        return [
            Points(x[mask], y[mask], colour, marker_size, keys=np.flatnonzero(mask))
            for mask, colour, marker_size in [*styles, (self.signs < 0, WHITE, size / 2)]
            if mask.any()
        ]


def get_array_data(source: ArraySource) -> ArrayData:
    """Return the arrays of a result, or `source` itself."""
    return source.metadata.arrays if isinstance(source, Result) else source


def group_arrays(source: ArraySource) -> ArrayGroups:
    """Return the groups. A ratio's denominator is the common reference, or else the control."""
    arrays = get_array_data(source)
    contrast = source.metadata.contrast if isinstance(source, Result) else None
    treatment, control = (contrast.treatment, contrast.control) if contrast else ((), ())
    samples = list(dict.fromkeys(sample for row in arrays.samples for sample in row))
    pairs = {frozenset(row) for row in arrays.samples if len(set(row)) == 2}
    references = frozenset.intersection(*pairs) - set(treatment) if len(pairs) > 1 else frozenset()
    samples.sort(key=lambda name: (name not in references, name not in control, name in treatment))
    rank_by_sample = {sample: rank for rank, sample in enumerate(samples)}
    ranks = np.array([[rank_by_sample[sample] for sample in row] for row in arrays.samples])
    array_keys = [" / ".join(samples[rank] for rank in row[::-1]) for row in np.sort(ranks)]
    index_by_name = {name: index for index, name in enumerate(dict.fromkeys(array_keys))}
    group_indices = np.array([index_by_name[name] for name in array_keys])
    signs = np.where(ranks[:, -1] < ranks[:, 0], -1, 1).astype(np.float32)
    is_direct = len(arrays.channels) == 2 and not references - set(control)
    return ArrayGroups(arrays, list(index_by_name), group_indices, signs, is_direct)
