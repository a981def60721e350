"""A table with a known header, and the lookup of its columns."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from gibbscal.exceptions import InputError
from gibbscal.io.column_parsing import Columns

COMMENT_PATTERN = "^(#|REMARK)"

type Headers = tuple[str, ...]  # alternative spellings of one column's header, best first


@lru_cache(maxsize=1 << 14)
def normalise_header(header: str) -> str:
    """Remove case, spaces and punctuation: 'F635 Median' becomes 'f635median'."""
    return re.sub(r"[\W_]+", "", header.casefold())


def normalise_array_name(name: str) -> str:
    """Remove case and unify separators, keeping the signs that tell 'b7+' from 'b7-'."""
    return re.sub(r"[\s._]+", ".", unicodedata.normalize("NFC", name).casefold())


def has_any_header(row: Iterable[str], headers: Iterable[str]) -> bool:
    """Return whether a row contains one of `headers`."""
    return not set(map(normalise_header, headers)).isdisjoint(map(normalise_header, row))


@dataclass(frozen=True)
class Table:
    """A table whose columns are loaded on request."""

    name: str
    header: Sequence[str]
    # Takes the column indices, those of the measurements, and whether short rows are allowed.
    load_columns: Callable[[Sequence[int], Sequence[int], bool], Columns]
    preamble: Sequence[str] = ()  # the lines above the header
    delimiter: str = "\t"
    _indices: dict[Callable[[str], str], dict[str, list[int]]] = field(
        default_factory=dict, init=False
    )

    def find_column(
        self, *headers: str, key: Callable[[str], str] = normalise_header
    ) -> int | None:
        """Return the index of the first of `headers` that the table has, compared by `key`."""
        if key not in self._indices:
            self._indices[key] = {}
            for index, header in enumerate(self.header):
                self._indices[key].setdefault(key(header), []).append(index)
        for header in headers:
            matches = self._indices[key].get(key(header), [])
            matches = [index for index in matches if self.header[index] == header] or matches
            if len(matches) > 1:
                raise InputError(
                    f"{self.name} has the column {self.header[matches[0]]!r} more than once "
                    f"(columns {matches[0] + 1} and {matches[1] + 1})."
                )
            if matches:
                return matches[0]
        return None

    def require_column(self, *headers: str) -> int:
        """Return `find_column` of `headers`, or raise InputError."""
        if (column := self.find_column(*headers)) is None:
            raise InputError(f"{self.name} has no column {headers[0]!r}.")
        return column

    def find_columns(self, headers_by_key: Mapping[str, Headers]) -> dict[str, int]:
        """Return the index for each key whose column the table has."""
        return {
            key: column
            for key, headers in headers_by_key.items()
            if (column := self.find_column(*headers)) is not None
        }

    def read_columns(
        self,
        indices: Iterable[int | None],
        measurements: Sequence[int] = (),
        allow_short_rows: bool = False,
    ) -> Columns:
        """Load columns, without empty rows, comment rows and a last row of totals.

        Parameters
        ----------
        indices : iterable of int or None
            The columns to load besides `measurements`. None is ignored.
        measurements : sequence of int
            The numeric columns, which determine the decimal mark.
        allow_short_rows : bool
            Whether a row may end before the last numeric column.
        """
        loaded = sorted({0, *measurements, *(index for index in indices if index is not None)})
        columns = self.load_columns(loaded, measurements, allow_short_rows)
        is_data = np.zeros(len(columns.lines), dtype=bool)
        for index in loaded[1:]:
            is_data |= columns.find_filled(index)
            if is_data.all():
                break
        else:
            is_comment = columns.find_matches(0, COMMENT_PATTERN)
            is_data |= columns.find_filled(0) & ~is_comment
        if not is_data.any():
            raise InputError(f"{self.name} has a header but no rows.")
        return columns.select_rows(is_data).drop_totals_row()
