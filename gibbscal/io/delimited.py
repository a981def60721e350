"""Find the header of delimited text, and parse the rows under it with Arrow."""

import io
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.csv

from gibbscal.exceptions import InputError
from gibbscal.io import arrow, limits
from gibbscal.io.column_parsing import Columns
from gibbscal.io.input_file import InputFile
from gibbscal.io.table import COMMENT_PATTERN, Table

_DELIMITERS = "\t;,|"
_MAX_PREAMBLE_LINES = 5_000  # a GAL file has a line for each block above its header
_MAX_TITLE_LINES = 500  # of those, lines that are not key=value records
_MAX_LINE_BYTES = 1 << 22
_MAX_LINES_IN_CELL = 20
_SAMPLE_ROW_COUNT = 20
_NUMBER = re.compile(r"[-+]?[\d.,]*\d([eE][-+]?\d+)?")
_COMMA_FRACTION = re.compile(r"-?0,\d+")
# Scanner and GEO files enclose their table in marker lines.
_BEGIN_MARKER = re.compile(r"(?i)\W*(begin\s(raw\s)?data|\w+_table_begin)\b")
_END_MARKER = re.compile(rb'(?i)\n[\t ,;"]*(?:end\W\W?(?:raw\W\W?)?data\b|!\w+_table_end)')
_QUOTED_CELL = re.compile(rb'"(?:[^"]++|"")*+"')

type HeaderTest = Callable[[Sequence[str]], bool]


def open_table(input_file: InputFile, *tests: HeaderTest) -> Table | None:
    """Return the table under the first row that a test accepts, trying the tests in order."""
    for is_header in tests:
        # A title that is split at its spaces can pass for a header, so spaces are tried last.
        for delimiters in (_DELIMITERS, " "):
            tables = [_find_table(input_file, t, is_header, delimiters) for t in input_file.texts]
            if len(tables := [table for table in tables if table]) > 1:
                raise InputError(
                    f"{input_file.name} has {len(tables)} worksheets with such a table; keep one."
                )
            if tables:
                return tables[0]
    return None


def split_line(line: str, delimiter: str) -> list[str]:
    """Return the cells of one line, without surrounding spaces and quotes."""
    line = line.rstrip("\n")
    if delimiter == " ":
        line, delimiter = _convert_spaces_to_tabs(line.encode()).decode(), "\t"
    cells = line.split(delimiter)
    if '""' in line or any(delimiter in part for part in line.split('"')[1::2]):
        text = _repair_quotes(line.encode() + b"\n", delimiter, 0)[0]
        row = _parse_rows(text, delimiter, len(cells), range(len(cells)))
        cells = [column[0].as_py() for column in row.columns if not column.null_count]
    return [cell.strip().strip("\"'").strip() for cell in cells]


def _find_table(
    input_file: InputFile, text: bytes, is_header: HeaderTest, delimiters: str
) -> Table | None:
    name, stream = input_file.name, io.BytesIO(text)
    preamble: list[str] = []
    title_count = 0
    while len(preamble) < _MAX_PREAMBLE_LINES and stream.tell() < _MAX_LINE_BYTES:
        line = stream.readline(_MAX_LINE_BYTES).decode(errors="replace")
        title_count += "=" not in line[:40]
        if not line or title_count > _MAX_TITLE_LINES:
            break
        candidates = [delimiter for delimiter in delimiters if delimiter in line] or ["\t"]
        for delimiter in [] if delimiters == " " and "\t" in line.strip() else candidates:
            limits.check_limit(name, line.count(delimiter) + 1, limits.MAX_COLUMNS, "columns")
            if is_header(header := split_line(line, delimiter)):
                first_line = input_file.first_line + len(preamble) + 1
                body = _extract_body(name, text, stream.tell(), preamble)
                return _Body(name, body, first_line, delimiter).build_table(header, preamble)
        preamble.append(line)
    return None


def _extract_body(name: str, text: bytes, start: int, preamble: Sequence[str]) -> bytes:
    """Return the text from `start` to the end marker, if a begin marker precedes the header."""
    if not any(map(_BEGIN_MARKER.match, preamble)):
        return text[start:]
    if not (end_marker := _END_MARKER.search(text, start - 1)):
        raise InputError(f"{name} is truncated: its table has a begin marker but no end marker.")
    return text[start : end_marker.start() + 1]


@dataclass(frozen=True)
class _Body:
    """The text under a header."""

    name: str
    text: bytes
    first_line: int
    delimiter: str

    def build_table(self, header: list[str], preamble: list[str]) -> Table:
        lines = (
            line.decode(errors="replace")
            for line in islice(io.BytesIO(self.text), _MAX_PREAMBLE_LINES)
            if line.strip(b"\t\n ,;|") and line.count(self.delimiter.encode()) < limits.MAX_COLUMNS
        )
        rows = (split_line(line, self.delimiter) for line in islice(lines, _SAMPLE_ROW_COUNT))
        sample = [row for row in rows if not re.match(COMMENT_PATTERN, row[0])]
        header = _add_row_name_header(self.name, header, sample)
        load_columns = partial(self._load_columns, header, sample)
        return Table(self.name, header, load_columns, preamble, self.delimiter)

    def _load_columns(
        self,
        header: list[str],
        sample: list[list[str]],
        indices: Sequence[int],
        measurements: Sequence[int],
        allow_short_rows: bool,
    ) -> Columns:
        text, delimiter = self.text, self.delimiter
        line_count = text.count(b"\n") + (not text.endswith(b"\n"))
        limits.check_limit(self.name, line_count, limits.MAX_SPOTS, "rows")
        if not text.endswith(b"\n"):
            text += b"\n"
        if delimiter == " ":
            text, delimiter = _convert_spaces_to_tabs(text), "\t"
        text, continuations = _repair_quotes(text, delimiter, len(header))
        lines = np.delete(np.arange(line_count), continuations) + self.first_line
        last_named = _count_named_columns(header) - 1
        # Editors drop empty cells at the end of a line, which is harmless only after the numbers.
        numeric = (i for i in range(last_named, -1, -1) if _is_numeric_column(sample, i))
        last_required = 0 if allow_short_rows else max([next(numeric, 0), *measurements])

        def raise_length_error(row: int, cause: str) -> None:
            line = next(islice(io.BytesIO(text), int(lines[row]) - self.first_line, None))
            raise InputError(
                f"{self.name}, line {lines[row]}: the row has "
                f"{len(split_line(line[:_MAX_LINE_BYTES].decode(errors='replace'), delimiter))} "
                f"cells, but the header has {last_named + 1}. The file may have {cause}."
            )

        def parse_body(column_count: int) -> tuple[dict[int, pa.ChunkedArray], int]:
            """Return the columns, and the length of the longest row that has surplus cells."""
            long_rows: list[pyarrow.csv.InvalidRow] = []
            limits.check_limit(self.name, column_count, limits.MAX_COLUMNS, "columns")
            padding_count = line_count * column_count - len(text)
            limits.check_limit(self.name, padding_count, limits.MAX_CELLS, "absent cells")
            included = {*indices, last_named, last_required}
            try:
                table = _parse_rows(text, delimiter, column_count, included, long_rows)
            except pa.ArrowInvalid as error:
                raise InputError(f"{self.name} cannot be parsed: {error}.") from None
            for row in long_rows:
                surplus = row.text.rsplit(delimiter, row.actual_columns - column_count)[1:]
                if "".join(surplus).replace('""', "").strip():
                    raise_length_error(row.number - 1, f"a stray {self.delimiter!r}")
            max_length = max((row.actual_columns for row in long_rows), default=0)
            return {int(name): table[name] for name in table.column_names}, max_length

        cells, max_length = parse_body(len(header))
        if max_length:  # empty cells beyond the header are harmless, but Arrow must expect them
            cells, _ = parse_body(max_length)
        for index, chunks in cells.items():  # one at a time, so that only one column is held twice
            cells[index] = chunks.combine_chunks()
        is_truncated, is_short = (
            arrow.convert_to_mask(cells[i].is_null()) for i in (last_required, last_named)
        )
        empty_text = arrow.build_text_array([""])[0]
        for index in [index for index in cells if cells[index].null_count]:
            cells[index] = cells[index].fill_null(empty_text)
        columns = Columns(
            self.name,
            header,
            cells,
            lines,
            locale_columns=measurements,
            suggests_decimal_comma=self.delimiter == ";"
            or any(_COMMA_FRACTION.fullmatch(cell) for row in sample for cell in row),
        )
        if not is_short.any():
            return columns
        is_comment = is_short & columns.find_matches(0, COMMENT_PATTERN)
        is_filled = np.any([columns.find_filled(index) for index in cells], axis=0)
        for row in np.flatnonzero(is_truncated & is_filled & ~is_comment).tolist():
            raise_length_error(row, "been truncated")
        return columns.select_rows(~is_comment)


def _parse_rows(
    text: bytes,
    delimiter: str,
    column_count: int,
    indices: Sequence[int] | set[int],
    long_rows: list[pyarrow.csv.InvalidRow] | None = None,
) -> pa.Table:
    """Parse columns as text. Short rows are padded with nulls; long rows go to `long_rows`."""

    def collect_long_row(row: pyarrow.csv.InvalidRow) -> str:
        if long_rows is not None:
            long_rows.append(row)
        return "skip"

    has_wide_rows = text.count(b"\n", 0, _MAX_LINE_BYTES // 16) < 256
    return pyarrow.csv.read_csv(
        pa.BufferReader(text),
        pyarrow.csv.ReadOptions(
            column_names=list(map(str, range(column_count))),
            use_threads=False,
            # A row must fit in a block, but smaller blocks are faster.
            block_size=_MAX_LINE_BYTES if has_wide_rows else _MAX_LINE_BYTES // 4,
        ),
        pyarrow.csv.ParseOptions(
            delimiter=delimiter,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=collect_long_row,
            pad_short_rows=True,
        ),
        pyarrow.csv.ConvertOptions(
            check_utf8=False,
            default_column_type=pa.string(),
            include_columns=list(map(str, indices)),
        ),
    )


def _convert_spaces_to_tabs(text: bytes) -> bytes:
    """Replace each run of spaces that is between cells and outside quotes."""
    parts = re.split(
        rb'((?<![^ \n])"(?:[^"\n]++|"")*+")', re.sub(rb"(?m)^ +|(?<! ) ++$", b"", text)
    )
    parts[::2] = [re.sub(rb" +", b"\t", part) for part in parts[::2]]
    return b"".join(parts)


def _repair_quotes(text: bytes, delimiter: str, column_count: int) -> tuple[bytes, list[int]]:
    """Remove stray opening quotes. Also return the indices of lines that continue a cell."""
    if b'"' not in text:
        return text, []
    mark = delimiter.encode()
    inside_cell = rb"[^%b\n]" % re.escape(mark)
    if mark + b' "' in text:  # Arrow recognises a quote only as a cell's first character
        text = re.sub(
            rb'(?<!%b)(?:(%b)| ++(?="))' % (inside_cell, _QUOTED_CELL.pattern), rb"\1", text
        )
    single_line_cells = re.compile(rb'(?:[^"]++|(?<=%b)"|"(?:[^"\n]++|"")*+")*+' % inside_cell)
    parts: list[bytes] = []
    continuations: list[int] = []
    start = line_index = 0
    while (match := single_line_cells.match(text, start)) and (end := match.end()) < len(text):
        parts.append(text[start:end])
        line_index += parts[-1].count(b"\n")
        cell = quoted[0] if (quoted := _QUOTED_CELL.match(text, end)) else b""
        break_count = cell.count(b"\n")
        # A quote is stray if it is never closed, or if it encloses a row's worth of cells.
        if 0 < break_count <= _MAX_LINES_IN_CELL and cell.count(mark) < max(column_count - 1, 2):
            parts.append(cell)
            continuations += range(line_index + 1, line_index + break_count + 1)
            line_index += break_count
            start = end + len(cell)
        else:
            parts.append(b" ")
            start = end + 1
    return b"".join([*parts, text[start:]]), continuations


def _add_row_name_header(name: str, header: list[str], sample: list[list[str]]) -> list[str]:
    """Prepend an empty header if the rows start with row names, as R writes them."""
    if not sample or len({row[0] for row in sample}) < len(sample):
        return header
    if all(len(row) == len(header) + 1 for row in sample) and header[-1]:
        return ["", *header] if any(row[-1] for row in sample) else header
    # A spreadsheet pads the header of such a file, which leaves it over the wrong columns.
    named_count = _count_named_columns(header)
    if all(len(row) < named_count for row in sample):
        shifted = [
            i for i in range(1, named_count) if not header[i] and _is_numeric_column(sample, i)
        ]
        if shifted:
            raise InputError(f"{name}: column {shifted[0] + 1} has numbers but no header.")
    if header[0] and named_count < len(header) and _is_numeric_column(sample, named_count):
        raise InputError(
            f"{name}: column {named_count + 1} has numbers but no header. If the rows start with "
            "row names, move the headers one column right. Otherwise give that column a header."
        )
    return header


def _count_named_columns(header: Sequence[str]) -> int:
    return max((index for index, name in enumerate(header) if name), default=0) + 1


def _is_numeric_column(sample: list[list[str]], index: int) -> bool:
    number_count = sum(bool(_NUMBER.fullmatch(row[index])) for row in sample if len(row) > index)
    return number_count > len(sample) / 2
