"""Present in-memory columns and data frames as tables. Numeric columns stay numeric."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from gibbscal._utils.typing import Ints
from gibbscal.data.conversion import convert_to_texts, get_columns
from gibbscal.exceptions import InputError
from gibbscal.io import arrow
from gibbscal.io.column_parsing import Columns
from gibbscal.io.table import Table


def build_memory_table(
    name: str, named_columns: Iterable[tuple[str, Any]], lines: Ints | None = None
) -> Table:
    """Return a table of (header, values) pairs, whose rows came from `lines` if from a file."""
    pairs = list(named_columns)
    header = [column_header.strip() for column_header, _ in pairs]
    row_counts = {len(values) if hasattr(values, "__len__") else 0 for _, values in pairs}
    if len(row_counts) != 1 or not (row_count := row_counts.pop()):
        raise InputError(f"{name} needs rows, and columns of one length.")

    def load_columns(indices: Sequence[int], *_: object) -> Columns:
        cells = {index: _convert_column(pairs[index][1]) for index in indices}
        if lines is None:
            return Columns(name, header, cells, np.arange(1, row_count + 1), "row")
        return Columns(name, header, cells, lines)

    return Table(name, header, load_columns)


def open_frame(name: str, frame: Any) -> Table:
    """Return a data frame as a table. A pandas index with a name or with text is a column."""
    pairs = get_columns(name, frame)
    if hasattr(frame, "iloc"):
        index, headers = frame.index, [header for header, _ in pairs]
        if index.nlevels > 1:
            pairs[:0] = [
                (str(n or ""), index.get_level_values(i)) for i, n in enumerate(index.names)
            ]
        elif index.name is not None and str(index.name) not in headers:
            pairs.insert(0, (str(index.name), index))
        elif index.dtype.kind == "O" and "" not in headers:
            pairs.insert(0, ("", index))
    return build_memory_table(name, pairs)


def _convert_column(values: Any) -> pa.Array:
    array = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
    if array.dtype.kind in "fiu" and array.ndim == 1:
        return arrow.build_number_array(array.astype(float) if array.dtype.kind == "f" else array)
    return arrow.build_text_array(convert_to_texts(array).tolist())
