"""Define the rows and columns of the report's searchable tables."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from gibbscal._utils.typing import Ints, Texts
from gibbscal.design import ONLY_IN_PREFIX
from gibbscal.plots.labels import find_name_headers
from gibbscal.plots.ranking import rank_spots
from gibbscal.results.gene_table import Table
from gibbscal.results.metadata import FitMetadata
from gibbscal.results.model_comparison import Comparison
from gibbscal.results.result import Result

MAX_ANNOTATION_COLUMNS = 8
_MAX_CELL_LENGTH = 200


@dataclass(frozen=True)
class Column:
    """A column whose cells are formatted on demand, for the spots at the given indices."""

    title: str
    kind: Literal["text", "call", "number", "estimate"]  # an estimate has a * if it is called
    format_cells: Callable[[Ints], list[str]]


@dataclass(frozen=True, eq=False)
class SpotTable:
    """A table of `spots`, in that order. `label_columns` are the same in all of a page's tables."""

    spots: Ints
    label_columns: list[Column]
    value_columns: list[Column]

    @property
    def columns(self) -> list[Column]:
        """Every column, from left to right."""
        return self.label_columns + self.value_columns

    def format_rows(self, row_count: int) -> list[tuple[str, ...]]:
        """Return the cells of the first `row_count` rows."""
        spots = self.spots[:row_count]
        return list(zip(*(column.format_cells(spots) for column in self.columns), strict=True))


def build_gene_table(result: Result) -> SpotTable:
    """Return the table of every spot, with the strongest evidence first."""
    columns, level = result.columns, f"{result.rule.interval * 100:g}%"
    is_any_change = result.metadata.contrast.is_any_change
    direction = "changed" if is_any_change else np.where(columns["log2_ratio"] > 0, "up", "down")
    status = np.where(result.metadata.analysed, "", columns["status"])
    calls = np.where(columns["called"], direction, status)
    numeric_columns = [
        ("Largest log2 difference" if is_any_change else "log2 ratio", "log2_ratio", ".2f", True),
        (f"{level} lower", "lower", ".2f", not is_any_change),
        (f"{level} upper", "upper", ".2f", not is_any_change),
        ("Statistic", "statistic", ".1f", is_any_change),
        ("p-value", "p_value", ".2g", "p_value" in columns),
        ("q-value", "q_value", ".2g", result.controls_fdr),
        ("P(up)", "p_up", ".3f", not result.controls_fdr),
        ("Measured", "unshrunk_log2_ratio", ".2f", "p_value" not in columns),
        ("Intensity", "mean_intensity", ".1f", True),
    ]
    value_columns = [Column("Call", "call", partial(_format_texts, calls))] + [
        Column(title, "number", partial(_format_numbers, columns[key], format_spec))
        for title, key, format_spec, is_shown in numeric_columns
        if is_shown
    ]
    return SpotTable(rank_spots(result), _build_label_columns(result.metadata), value_columns)


def build_one_sided_table(result: Result) -> SpotTable:
    """Return the table of proteins measured on one side of the contrast only, brightest first."""
    metadata = result.metadata
    statuses = [status for status in result.left_out if status.startswith(ONLY_IN_PREFIX)]
    spots = np.flatnonzero(np.isin(metadata.status, statuses))
    intensity = np.full(len(metadata.ids), np.nan)
    intensity[spots] = np.nanmean(metadata.arrays.a[:, spots], axis=0)
    value_columns = [
        Column("Seen", "call", partial(_format_texts, metadata.status)),
        Column("Intensity", "number", partial(_format_numbers, intensity, ".1f")),
    ]
    spots = spots[np.argsort(-intensity[spots])]
    return SpotTable(spots, _build_label_columns(metadata), value_columns)


def build_joint_table(comparison: Comparison) -> SpotTable:
    """Return the paper's Table 1: each method's estimate for every gene that any method calls."""
    metadata, methods = comparison.metadata, comparison.methods
    spot_by_id = {spot_id: spot for spot, spot_id in enumerate(metadata.ids.tolist())}
    spots = np.array([spot_by_id[spot_id] for spot_id in comparison.columns["id"]], np.intp)
    call_counts = np.sum([table["called"] for table in methods.values()], axis=0)
    value_columns = [
        Column("Called by", "number", partial(_format_numbers, call_counts, ".0f"))
    ] + [
        Column(name, "estimate", partial(_format_estimates, table))
        for name, table in methods.items()
    ]
    return SpotTable(spots, _build_label_columns(metadata), value_columns)


def _build_label_columns(metadata: FitMetadata) -> list[Column]:
    headers = list(dict.fromkeys([*find_name_headers(metadata.annotation), *metadata.annotation]))
    headers = [header for header in headers if any(metadata.annotation[header])]
    columns = [("id", metadata.ids)]
    columns += [(key, metadata.annotation[key]) for key in headers[:MAX_ANNOTATION_COLUMNS]]
    return [Column(title, "text", partial(_format_texts, values)) for title, values in columns]


def _format_texts(values: Texts, spots: Ints) -> list[str]:
    return [
        text if len(text) <= _MAX_CELL_LENGTH else f"{text[:_MAX_CELL_LENGTH]}…"
        for text in values[spots].tolist()
    ]


def _format_numbers(values: NDArray[Any], format_spec: str, spots: Ints) -> list[str]:
    """Format NaN as an empty cell, and a negative zero without its sign."""
    format_spec = f"z{format_spec}"
    return [format(v, format_spec) if v == v else "" for v in values[spots].tolist()]


def _format_estimates(table: Table, spots: Ints) -> list[str]:
    parts = (_format_numbers(table[key], ".2f", spots) for key in ("log2_ratio", "lower", "upper"))
    return [
        mean and f"{mean}{'*' * is_called}\n({lower}, {upper})"
        for mean, lower, upper, is_called in zip(
            *parts, table["called"][spots].tolist(), strict=True
        )
    ]
