"""Serialise the data that the page's scripts read, within a size limit."""

import base64
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from markupsafe import Markup

from gibbscal._utils.typing import Ints
from gibbscal.data.spot_matching import is_unlabelled
from gibbscal.plots.array_groups import group_arrays
from gibbscal.plots.chart import Chart, Points
from gibbscal.plots.labels import find_name_headers
from gibbscal.report.tables import SpotTable
from gibbscal.results.result import Result

MAX_SPOTS = 65_000
MAX_TABLE_BYTES = 7_000_000
MAX_ARRAY_VALUES = 2_250_000  # 6 MB in base64
ROWS_PER_PAGE = 15
_SIZE_SAMPLE_COUNT = 300
_PLOTTED_SPOT_RANK = 5_000
_VALUE_SCALE, _MISSING_VALUE = 100, -32768  # values are 16-bit integers, in units of 0.01 log2


@dataclass(frozen=True)
class PageData:
    """The JSON text, and how many spots have table rows in it."""

    json_text: Markup
    spot_count: int


def build_page_data(
    result: Result, tables: Sequence[SpotTable], charts: Iterable[Chart]
) -> PageData:
    """Serialise the spots that rank highest in any of `tables` or are drawn in `charts`.

    `result` supplies the annotation and the arrays, which all of a page's tables share.
    """
    metadata, groups = result.metadata, group_arrays(result)
    arrays = metadata.arrays
    spots = _prioritise_spots(len(metadata.ids), tables, charts)[:MAX_SPOTS]
    if len(spots) > 2 * _SIZE_SAMPLE_COUNT:
        sample = spots[:: len(spots) // _SIZE_SAMPLE_COUNT]
        sample_text = _encode_json(_serialise_tables(result, tables, sample))
        sample_size = len(sample_text.encode("utf-8", "backslashreplace"))
        spots = spots[: MAX_TABLE_BYTES * len(sample) // sample_size]
    values = groups.get_values(spots[: MAX_ARRAY_VALUES // len(arrays.names)]).T
    integers = np.clip(np.rint(values * _VALUE_SCALE), _MISSING_VALUE + 1, -_MISSING_VALUE - 1)
    integers = np.nan_to_num(integers, nan=_MISSING_VALUE).astype("<i2")
    content = _serialise_tables(result, tables, spots) | {
        "rowsPerPage": ROWS_PER_PAGE,
        "arrayNoun": arrays.terms.array,
        "valueScale": _VALUE_SCALE,
        "missingValue": _MISSING_VALUE,
        "values": base64.b64encode(integers.tobytes()).decode(),
    }
    return PageData(_encode_json(content), len(spots))


def _prioritise_spots(
    spot_count: int, tables: Sequence[SpotTable], charts: Iterable[Chart]
) -> Ints:
    ranks = np.full(spot_count, spot_count)
    for table in tables:
        np.minimum.at(ranks, table.spots, np.arange(len(table.spots)))
    for layer in (layer for chart in charts for layer in chart.layers):
        if isinstance(layer, Points) and layer.keys is not None:
            np.minimum.at(ranks, layer.keys, _PLOTTED_SPOT_RANK)
    return np.argsort(ranks, kind="stable")


def _serialise_tables(result: Result, tables: Sequence[SpotTable], spots: Ints) -> dict[str, Any]:
    """Return the labels of `spots`, and each table's rows among them."""
    is_included = np.zeros(len(result.metadata.ids), bool)
    is_included[spots] = True
    labels = [column.format_cells(spots) for column in tables[0].label_columns]
    # Per spot, the index of the label column that names it. Name columns directly follow the id.
    name_columns = np.zeros(len(spots), np.uint8)
    name_headers = find_name_headers(column.title for column in tables[0].label_columns)
    for index in range(len(name_headers), 0, -1):
        name_columns[[not is_unlabelled(cell.strip()) for cell in labels[index]]] = index
    serialised_tables = []
    for table in tables:
        rows = table.spots[is_included[table.spots]]
        # A number never holds the separator, and a joined string is smaller than a list.
        columns = [
            (column.kind, column.format_cells(rows))
            if column.kind == "call"
            else (column.kind, "|".join(column.format_cells(rows)))
            for column in table.value_columns
        ]
        serialised_tables.append({"spots": rows.tolist(), "columns": columns})
    return {
        "spots": spots.tolist(),
        "labels": labels,
        "nameColumns": (name_columns + ord("0")).tobytes().decode(),
        "tables": serialised_tables,
    }


def _encode_json(content: object) -> Markup:
    """Return JSON without "<", so that it cannot close or comment out its script element."""
    text = json.dumps(content, ensure_ascii=False, separators=(",", ":"))
    return Markup(text.replace("<", "\\u003c"))
