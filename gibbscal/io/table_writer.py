"""Write tab-separated tables with Arrow."""

import gzip
import re
from collections.abc import Mapping
from itertools import batched, pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
from numpy.typing import ArrayLike, NDArray

from gibbscal._utils.atomic_write import write_atomically
from gibbscal._utils.output_guard import write_output
from gibbscal._utils.parallel import map_in_threads
from gibbscal._utils.typing import File, Floats
from gibbscal.exceptions import InputError
from gibbscal.io import arrow

_CHUNK_CELL_COUNT = 150_000
_MIN_CHUNK_ROW_COUNT = 1000  # for wide tables, where each column of a chunk has a fixed cost
_CHUNKS_PER_WRITE = 8
_MAX_EXACT_POWER_OF_TEN = 22  # in a double
_FORMULA = re.compile(r"'*\s*[-=+@]")
_SIGNED_NUMBER = re.compile(r"[-+]+|[-+](\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_NEEDS_QUOTES_PATTERN = r'["\t\n\r]'


def write_table(
    path: File,
    columns: Mapping[str, ArrayLike],
    precision: int | None = None,
    *,
    kind: str | None = None,
    header: bool = True,
    threads: int | None = 1,
) -> None:
    """Write a tab-separated table atomically.

    NaN is written as NA, and Booleans as TRUE and FALSE. Text that a spreadsheet would evaluate
    as a formula gets a leading apostrophe, which the readers remove.

    Parameters
    ----------
    path : str or path-like
        The output file, which is gzipped if its name ends in ".gz".
    columns : mapping of str to array-like
        One-dimensional columns of equal length, by header.
    precision : int, optional
        The number of significant digits of floats. Default: all.
    kind : str, optional
        The kind of output for `write_output`, which then refuses to replace any other file.
    header : bool
        Whether to write the header line.
    threads : int or None
        The number of threads that format rows. None is one for each available CPU.
    """
    arrays = [np.asarray(values) for values in columns.values()]
    if len({values.shape for values in arrays}) != 1 or arrays[0].ndim != 1:
        raise InputError("A table needs columns that are one-dimensional and of one length.")
    chunk_rows = max(_MIN_CHUNK_ROW_COUNT, _CHUNK_CELL_COUNT // len(arrays))
    is_compressed = str(path).endswith(".gz")

    def format_chunk(start: int) -> pa.Buffer:
        chunks = (values[start : start + chunk_rows] for values in arrays)
        return _format_rows([_convert_column(chunk, precision) for chunk in chunks])

    with (
        write_atomically(path) if kind is None else write_output(path, kind) as temporary_path,
        temporary_path.open("wb") as raw,
        gzip.GzipFile("", "wb", 1, raw, mtime=0) if is_compressed else raw as stream,
    ):
        if header:
            stream.write(_format_rows([_convert_column(np.array([n], object)) for n in columns]))
        for starts in batched(
            range(0, len(arrays[0]), chunk_rows), _CHUNKS_PER_WRITE, strict=False
        ):
            stream.writelines(map_in_threads(format_chunk, starts, threads))


def _format_rows(columns: list[pa.Array]) -> pa.Buffer:
    """Format rows, quoting text only in those that need it: Arrow quotes all text or none."""
    table = pa.Table.from_arrays(columns, names=[""] * len(columns))
    needs_quotes = np.zeros(len(table), dtype=bool)
    for cells in columns:
        if cells.type == pa.string():
            needs_quotes |= arrow.match_pattern(cells, _NEEDS_QUOTES_PATTERN)
    sink = pa.BufferOutputStream()
    for start, stop in pairwise([0, *np.flatnonzero(np.diff(needs_quotes)) + 1, len(table)]):
        options = pyarrow.csv.WriteOptions(
            include_header=False,
            delimiter="\t",
            null_string="NA",
            quoting_style="needed" if needs_quotes[start] else "none",
        )
        pyarrow.csv.write_csv(table.slice(start, stop - start), sink, options)
    return sink.getvalue()


def _convert_column(values: NDArray[Any], precision: int | None = None) -> pa.Array:
    if values.dtype.kind == "b":
        indices = arrow.build_number_array(values.astype(np.uint8))
        return arrow.build_text_array(["FALSE", "TRUE"]).take(indices)
    if values.dtype.kind == "f" and precision is not None:
        values = _round_significant(values.astype(np.float64), precision)
    if values.dtype.kind in "fiu":
        return arrow.build_number_array(values, ~np.isnan(values))
    texts = ["NA" if value is None else str(value) for value in values.tolist()]
    cells = arrow.build_text_array(texts)
    suspect_rows = np.flatnonzero(arrow.match_pattern(cells, r"^[-=+@'\s\pZ]"))
    for row in suspect_rows:
        if _FORMULA.match(texts[row]) and not _SIGNED_NUMBER.fullmatch(texts[row]):
            texts[row] = f"'{texts[row]}"
    return arrow.build_text_array(texts) if len(suspect_rows) else cells


def _round_significant(values: Floats, digits: int) -> Floats:
    """Return the doubles nearest to `values` at `digits` significant digits."""
    is_scalable = np.isfinite(values) & (values != 0)
    decimals = digits - 1 - np.floor(np.log10(np.abs(np.where(is_scalable, values, 1.0))))
    is_exact = (decimals >= 0) & (decimals <= _MAX_EXACT_POWER_OF_TEN)
    scale = 10.0 ** np.where(is_exact, decimals, 0)
    rounded = np.rint(values * scale) / scale
    rounded[~is_exact] = [float(f"{value:.{digits}g}") for value in values[~is_exact].tolist()]
    return rounded
