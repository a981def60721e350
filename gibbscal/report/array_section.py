"""Build the charts and statistics of the sections on the arrays."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from gibbscal._utils.statistics import MAD_TO_SD, compute_quantiles
from gibbscal._utils.typing import Floats, Ints
from gibbscal.plots import array_quality
from gibbscal.plots.array_groups import ArrayGroups, ArraySource, get_array_data, group_arrays
from gibbscal.plots.array_similarity import build_correlation_chart, build_pca_chart
from gibbscal.plots.chart import Chart
from gibbscal.plots.primitives import MAX_SUMMARY_VALUES, has_intensities
from gibbscal.results.metadata import ArrayData

MAX_DETAILED_ARRAYS = 6
_MAX_SUMMARISED_VALUES = 4_000_000
_MAX_PANEL_POINTS = 4_000
_MAX_COVARIATES = 4


@dataclass(frozen=True, eq=False)
class ArraySection:
    """The inputs of arrays.html. Mappings of charts are keyed by title."""

    groups: ArrayGroups
    shifts: Floats  # per array: the median log-ratio before normalisation
    spreads: Floats  # per array: the robust SD of the log-ratios after it
    removed: dict[str, Ints]  # the filter rules whose counts differ between arrays
    covariates: dict[str, tuple[str, ...]]  # the targets' columns that group the arrays
    pca: Chart | None
    correlations: Chart | None
    weights: Chart | None
    densities: dict[str, Chart]
    panels: dict[int, dict[str, Chart]]  # by array index
    has_layout: bool


def build_array_section(
    source: ArraySource, flagged_arrays: Collection[str], is_normalised: bool = True
) -> ArraySection:
    """Return the section's content. `flagged_arrays` are the first to be plotted individually."""
    arrays = get_array_data(source)
    array_count = len(arrays.names)
    shifts, spreads = _summarise_arrays(arrays, False)[0], _summarise_arrays(arrays, True)[1]
    stages = {"Before normalisation": False, "After normalisation": True}
    if not is_normalised:
        stages = {"Not normalised": True}
    has_layout = array_quality.compute_grid_cells(arrays) is not None
    panels = {}
    for index in _select_detailed_arrays(arrays, spreads, flagged_arrays):
        panels[index] = {
            title: array_quality.build_array_ma_chart(arrays, index, stage, _MAX_PANEL_POINTS)
            for title, stage in stages.items()
        }
        if has_layout:
            panels[index]["On the slide"] = array_quality.build_spatial_chart(arrays, index)
    return ArraySection(
        groups=group_arrays(source),
        shifts=shifts,
        spreads=spreads,
        removed={rule: counts for rule, counts in arrays.removed.items() if np.ptp(counts)},
        covariates=_select_covariates(arrays),
        pca=build_pca_chart(source) if array_count > 2 else None,
        correlations=build_correlation_chart(source) if array_count > 1 else None,
        weights=None if arrays.weights is None else array_quality.build_weight_chart(source),
        densities={
            title: array_quality.build_density_chart(arrays, stage)
            for title, stage in stages.items()
            if has_intensities(arrays.a[0])
        },
        panels=panels,
        has_layout=has_layout,
    )


def _select_covariates(arrays: ArrayData) -> dict[str, tuple[str, ...]]:
    covariates = [
        (header, cells)
        for header, cells in arrays.covariates.items()
        if 1 < len(set(cells)) < len(cells)
    ]
    return dict(covariates[:_MAX_COVARIATES])


def _summarise_arrays(arrays: ArrayData, is_normalised: bool) -> Floats:
    """Return the medians and robust SDs of the arrays' log-ratios, from a sample of spots."""
    array_count, spot_count = arrays.m.shape
    sample_size = min(MAX_SUMMARY_VALUES, _MAX_SUMMARISED_VALUES // array_count)
    step = -(-spot_count // sample_size)
    ratios = array_quality.compute_log_ratios(arrays, is_normalised, slice(None), step)[0]
    lower, median, upper = compute_quantiles(ratios, 0.25, 0.5, 0.75)
    return np.array([median, MAD_TO_SD * (upper - lower) / 2])


def _select_detailed_arrays(
    arrays: ArrayData, spreads: Floats, flagged_arrays: Collection[str]
) -> list[int]:
    """Return the flagged arrays, and others at even ranks from the largest spread down."""
    order = np.argsort(-spreads).tolist()
    flagged = [i for i in order if arrays.names[i] in flagged_arrays][:MAX_DETAILED_ARRAYS]
    others = [i for i in order if i not in flagged]
    ranks = np.linspace(0, len(others) - 1, min(len(others), MAX_DETAILED_ARRAYS - len(flagged)))
    return sorted(flagged + [others[round(rank)] for rank in ranks])
