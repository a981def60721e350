"""Parse columns as text, numbers or codes, with errors that name the file, line and column."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gibbscal._utils.typing import Bools, Floats, Ints, Texts
from gibbscal.exceptions import InputError
from gibbscal.io import arrow
from gibbscal.io.arrow import convert_to_floats, match_pattern

MISSING_PATTERN = r"(?i)^(|na|n/a|n\.a\.|<na>|-?nan|null|none|error|filtered|-|\.|#[a-z/0]+[!?]?)$"
_NUMBER_PATTERN = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$|(?i)^(nan|[-+]?inf(inity)?)$"
_SHORT_INTEGER_PATTERN = r"^[1-9]\d{0,2}$"
_GROUPING_SPACES = "[ '\u2019\u00a0\u202f\u2009]"
_ESCAPED_FORMULA_PATTERN = r"^'('*\s*[-=+@])"
TRUE_WORDS = ("true", "t", "yes", "y", "wahr", "vrai")
FALSE_WORDS = ("false", "f", "no", "n", "falsch", "faux")
_TRUE_PATTERN, _FALSE_PATTERN = (f"(?i)^({'|'.join(w)})$" for w in (TRUE_WORDS, FALSE_WORDS))
_NOT_CONTROL_PATTERN = r"(?i)^(0([.,]0*)?|false|falsch|faux|no|na|n/a|none|)$"
_MAX_POSITION = 2**31 - 1
_MIN_ROWS_ABOVE_TOTALS = 4


@dataclass(frozen=True)
class Columns:
    """Some columns of a table, by index."""

    name: str
    header: Sequence[str]
    raw_cells: Mapping[int, pa.Array]  # untrimmed text, or a data frame's numbers
    lines: Ints  # each row's line in the file, or its number in a data frame
    line_noun: str = "line"
    # The measurement columns, from which the decimal mark is inferred. Without any, it is a point.
    locale_columns: Sequence[int] = ()
    suggests_decimal_comma: bool = False  # judged from the delimiter and from other columns
    _trimmed_cells: dict[int, pa.Array] = field(default_factory=dict, init=False)

    def format_location(self, row: int) -> str:
        """Return the file name and line of a row."""
        return f"{self.name}, {self.line_noun} {self.lines[row]}"

    def raise_cell_error(self, column: int, row: int, problem: str) -> NoReturn:
        """Raise an InputError that quotes a cell."""
        value = self.get_cells(column)[row].as_py()
        raise InputError(
            f"{self.format_location(row)}, column {self.header[column]!r}: "
            f"{value[:60]!r} {problem}."
        )

    def require_valid(self, column: int, is_valid: Bools, problem: str) -> None:
        """Raise InputError for the first cell where `is_valid` is False."""
        if not is_valid.all():
            self.raise_cell_error(column, int(np.argmin(is_valid)), problem)

    def require_unique(self, keys: Sequence[str], noun: str) -> None:
        """Raise an InputError that names both lines if two rows have the same key."""
        if len(set(keys)) == len(keys):
            return
        first_rows: dict[str, int] = {}
        for row, key in enumerate(keys):
            if first_rows.setdefault(key, row) != row:
                raise InputError(
                    f"{self.format_location(row)}: the {noun} {key!r} is already on "
                    f"{self.line_noun} {self.lines[first_rows[key]]}. Each must be unique."
                )

    def select_rows(self, is_selected: Bools) -> Columns:
        """Return the rows where `is_selected` is True."""
        if is_selected.all():
            return self
        indices = arrow.build_number_array(np.flatnonzero(is_selected))
        raw_cells = {column: cells.take(indices) for column, cells in self.raw_cells.items()}
        return replace(self, raw_cells=raw_cells, lines=self.lines[is_selected])

    def drop_totals_row(self) -> Columns:
        """Return the rows without a last one that holds only the sums of the measurements."""
        row_count, has_total = len(self.lines), False
        for column in self.locale_columns if row_count > _MIN_ROWS_ABOVE_TOTALS else ():
            values = self.parse_numbers(column)
            with np.errstate(over="ignore", invalid="ignore"):
                if abs(np.nansum(values[:-1]) - values[-1]) > 1e-5 * abs(values[-1]):
                    return self
            has_total |= abs(values[-1]) > 0
        return self.select_rows(np.arange(row_count) < row_count - has_total)

    def get_cells(self, column: int) -> pa.Array:
        """Return a column as text, without surrounding spaces and quotes."""
        if column not in self._trimmed_cells:
            cells = self.raw_cells[column]
            if cells.type != pa.string():
                cells = pc.replace_substring_regex(cells.cast(pa.string()), "^nan$", "")
            cells = pc.utf8_trim_whitespace(cells)
            if arrow.contains_byte(cells, b'"'):
                cells = pc.replace_substring_regex(cells, r'^"\s*([^"]*?)\s*"$', r"\1")
            self._trimmed_cells[column] = cells
        return self._trimmed_cells[column]

    def find_filled(self, column: int) -> Bools:
        """Return whether each cell has any text."""
        return arrow.convert_to_mask(pc.binary_length(self.get_cells(column)))

    def find_matches(self, column: int, pattern: str) -> Bools:
        """Return whether each cell contains a match of an RE2 `pattern`."""
        return match_pattern(self.get_cells(column), pattern)

    def parse_texts(self, column: int) -> Texts:
        """Return a column as strings, without the apostrophe that escapes a formula."""
        cells = self.get_cells(column)
        if arrow.contains_byte(cells, b"'"):
            cells = pc.replace_substring_regex(cells, _ESCAPED_FORMULA_PATTERN, r"\1")
        return arrow.convert_to_objects(cells)

    def parse_ids(self, column: int) -> Texts:
        """Return a column of unique, non-empty labels."""
        self.require_valid(column, self.find_filled(column), "is empty, but every row needs an id")
        ids = self.parse_texts(column)
        self.require_unique(ids.tolist(), "id")
        return ids

    def parse_annotation(self, columns_by_key: Mapping[str, int]) -> dict[str, Texts]:
        """Return the text of each of these columns that is not empty."""
        return {
            key: self.parse_texts(column)
            for key, column in columns_by_key.items()
            if self.find_filled(column).any()
        }

    def parse_control_types(self, column: int) -> Bools:
        """Return whether each cell of a ControlType column marks a control probe."""
        return ~self.find_matches(column, _NOT_CONTROL_PATTERN)

    def parse_numbers(self, column: int) -> Floats:
        """Return a column as finite numbers, with NaN for NA, Error and the like."""
        try:
            values = convert_to_floats(self.raw_cells[column])
            is_integer = not self.suggests_decimal_comma and (values == np.floor(values)).all()
            if not is_integer and self._uses_decimal_comma:  # 1.234 is then above a thousand
                values = self._parse_formatted_numbers(column, self.get_cells(column))
        except pa.ArrowInvalid:
            values = self._parse_formatted_numbers(column, self.get_cells(column))
        self.require_valid(column, ~np.isinf(values), "is infinite. Mark a missing value as NA")
        return values

    def parse_codes(self, column: int) -> Floats:
        """Return a column of numbers or Booleans, with 0 for false and for missing."""
        try:
            values = convert_to_floats(self.raw_cells[column])
        except pa.ArrowInvalid:
            cells = self.get_cells(column)
            for pattern, text in (("[ %]+$", ""), (_TRUE_PATTERN, "1"), (_FALSE_PATTERN, "0")):
                cells = pc.replace_substring_regex(cells, pattern, text)
            values = self._parse_formatted_numbers(column, cells)
        return np.nan_to_num(values)

    def parse_positions(self, column: int) -> Ints:
        """Return a column of non-negative integers."""
        values = self.parse_numbers(column)
        is_valid = (values >= 0) & (values <= _MAX_POSITION) & (values == np.floor(values))
        self.require_valid(column, is_valid, "is not an integer position")
        return values.astype(np.int64)

    def _parse_formatted_numbers(self, column: int, cells: pa.Array) -> Floats:
        """Parse text that has missing-value words, decimal commas or thousands separators."""
        cells = pc.replace_substring_regex(cells, MISSING_PATTERN, "nan")
        if not self._uses_decimal_comma:
            try:
                return convert_to_floats(cells)
            except pa.ArrowInvalid:
                pass
        cells = pc.replace_substring(pc.utf8_trim(cells, "'"), "\u2212", "-")
        is_valid = np.ones(len(cells), dtype=bool)
        if self.locale_columns:
            mark, grouping = (",", r"\.") if self._uses_decimal_comma else (r"\.", ",")
            separators = f"({grouping}|{_GROUPING_SPACES})"
            is_grouped = match_pattern(cells, _build_grouped_pattern(separators, rf"({mark}\d*)?"))
            is_valid = is_grouped | ~match_pattern(cells, separators)
            cells = pc.replace_substring(
                pc.replace_substring_regex(cells, separators, ""), ",", "."
            )
        is_valid &= match_pattern(cells, _NUMBER_PATTERN)
        context = " in a file with decimal commas" if self._uses_decimal_comma else ""
        self.require_valid(column, is_valid, f"is not a number{context}")
        return convert_to_floats(cells)

    @cached_property
    def _uses_decimal_comma(self) -> bool:
        """Whether the measurements have decimal commas, which 1,234 alone never decides."""
        ambiguous_cell, ambiguous_mark = None, None
        for mark, pattern in ((".", r"\."), (",", ",")):
            for column in self.locale_columns:
                if not arrow.contains_byte(self.raw_cells[column], mark.encode()):
                    continue
                has_mark = self.find_matches(column, rf"\d{pattern}\d+([eE][-+]?\d+)?'?$")
                if (has_mark & ~self.find_matches(column, _build_grouped_pattern(pattern))).any():
                    return mark == ","
                if has_mark.any():
                    ambiguous_cell, ambiguous_mark = (column, int(np.argmax(has_mark))), mark
        # 1.234 beside 567 may be an integer too. Among nothing but decimals it is not.
        integers = (self.find_matches(c, _SHORT_INTEGER_PATTERN).any() for c in self.locale_columns)
        if ambiguous_cell and (
            ambiguous_mark == "," or self.suggests_decimal_comma or any(integers)
        ):
            self.raise_cell_error(
                *ambiguous_cell,
                "could have a decimal mark or a thousands separator. Save the file with no "
                "thousands separators, and with more or fewer than three decimals",
            )
        return False


def _build_grouped_pattern(separator: str, suffix: str = "") -> str:
    """Return the pattern of a number whose thousands are separated by `separator`."""
    return rf"^[-+]?[1-9]\d{{0,2}}({separator}\d{{3}})+{suffix}$"
