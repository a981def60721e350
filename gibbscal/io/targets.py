"""The targets sheet: which sample is in which channel of which array."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import PureWindowsPath

import numpy as np

from gibbscal._utils.typing import Bools
from gibbscal.data.study import DYES, SINGLE_CHANNEL
from gibbscal.exceptions import InputError
from gibbscal.io import limits
from gibbscal.io.column_parsing import FALSE_WORDS, TRUE_WORDS
from gibbscal.io.delimited import open_table
from gibbscal.io.dyes import remove_dye
from gibbscal.io.input_file import InputFile
from gibbscal.io.table import Table, has_any_header

FILE_HEADERS = ("FileName", "FileNames", "File", "Files", "Names")
INVERTED_HEADER = "Inverted"
SDRF_ASSAY_HEADERS = ("Hybridization Name", "Assay Name", "Scan Name")
SDRF_FILE_HEADERS = ("Array Data File", "Derived Array Data File", "Comment[data file]")
_CHANNEL_FILE_HEADERS = {dye: (f"FileName{dye}", f"File{dye}", f"{dye}FileName") for dye in DYES}
_ARRAY_HEADERS = ("Array", "Arrays", "ArrayName")
# In a sheet with none of those columns, the first of these with unique cells names the arrays.
_IDENTIFIER_HEADERS = (
    *("Sample", "SampleID", "SampleName", "Run", "RawFile", "Experiment"),
    *("GEO accession", "Accession", "GSM", "ID", "Name"),
)
_CONDITION_HEADERS = ("Condition", "Group", "Target", "Treatment")
# Each pair is the shorter wavelength or the lighter label, then the other.
_CHANNEL_PAIRS = (DYES, ("Light", "Heavy"), ("Green", "Red"))
_RESERVED_HEADERS = (
    *(*FILE_HEADERS, *_ARRAY_HEADERS, *SINGLE_CHANNEL, *DYES),
    *("Replicate", "Replicates", "Title", "Source", "Note", INVERTED_HEADER),
)


@dataclass(frozen=True)
class Targets:
    """The rows of a targets sheet. Each tuple but `channels` has an item per array."""

    name: str
    locations: tuple[str, ...]  # the file and line, for messages
    arrays: tuple[str, ...] | None
    files: tuple[tuple[str, ...], ...] | None  # one file, or one for each channel
    channels: tuple[str, ...]  # empty if the sheet names no samples
    samples: tuple[tuple[str, ...], ...]
    replicates: tuple[str, ...] | None
    covariates: dict[str, tuple[str, ...]]

    def get_names(self, row: int) -> list[str]:
        """Return the names that an array may have in a table, best first."""
        names = [self.arrays[row]] if self.arrays else []
        if self.files and self.files[row][0]:
            names += [derive_array_name(*self.files[row]), self.files[row][0]]
        return names

    def match_arrays[T](
        self, table_name: str, find_array: Callable[[str], T | None], noun: str, example: str
    ) -> dict[str, T]:
        """Return each array's name in a table, and the columns that `find_array` gives for it.

        Parameters
        ----------
        table_name : str
            The table of values.
        find_array : callable
            Takes a name, and returns hashable column indices or None.
        noun : str
            What messages call an array.
        example : str
            The advice for an array that is absent, with "{}" for its name.
        """
        names_by_match: dict[T, str] = {}
        for row, location in enumerate(self.locations):
            names = self.get_names(row)
            for name in names:
                if (match := find_array(name)) is not None:
                    break
            else:
                raise InputError(
                    f"{location}: the {noun} {names[0]!r} is not in {table_name}, "
                    f"{example.replace('{}', names[0])}."
                )
            if match in names_by_match:
                raise InputError(
                    f"{location}: the {noun} {name!r} repeats {names_by_match[match]!r}."
                )
            names_by_match[match] = name
        return {name: match for match, name in names_by_match.items()}

    def find_inverted(self) -> Bools:
        """Return whether each array's ratio is Cy3 / Cy5, as the column Inverted says."""
        columns = (c for h, c in self.covariates.items() if has_any_header([h], [INVERTED_HEADER]))
        cells = [cell.casefold() for cell in next(columns, [""] * len(self.locations))]
        for location, cell in zip(self.locations, cells, strict=True):
            if cell not in (*TRUE_WORDS, *FALSE_WORDS, "1", "0", ""):
                raise InputError(f"{location}: {INVERTED_HEADER} is {cell!r}, not TRUE or FALSE.")
        return np.isin(cells, (*TRUE_WORDS, "1"))

    def get_study_fields(self) -> dict[str, object]:
        """Return the arguments of `Study` that the sheet determines."""
        return {n: getattr(self, n) for n in ("channels", "samples", "replicates", "covariates")}


def derive_array_name(*files: str) -> str:
    """Name an array after its file, or its channels' files: 'a/b.1.spot.gz' gives 'b.1'."""
    name = PureWindowsPath(files[0]).name
    name = re.sub(r"(?i)(?<=.)(\.(?!gz$)([a-z]{2,5}|d))?(\.gz)?$", "", name, count=1)
    return name if len(files) == 1 else remove_dye(name)


def rename_reserved_header(header: str) -> str:
    """Return a header for copied metadata that is not taken for one of the sheet's own."""
    return f"{header} attribute" if has_any_header([header], _RESERVED_HEADERS) else header


def is_sdrf_header(row: Sequence[str]) -> bool:
    """Return whether `row` is the header of a MAGE-TAB SDRF."""
    return has_any_header(row, ["Source Name"]) and has_any_header(
        row, SDRF_ASSAY_HEADERS + SDRF_FILE_HEADERS
    )


def open_targets(input_file: InputFile, sample_columns: Sequence[str] = ()) -> Table:
    """Return the table of a targets sheet or an SDRF."""
    keys = [*FILE_HEADERS, *_ARRAY_HEADERS, *_CHANNEL_FILE_HEADERS["Cy3"]]
    labels = [header for pair in _CHANNEL_PAIRS for header in _list_channel_headers(pair[0])]
    labels += [*SINGLE_CHANNEL, *_CONDITION_HEADERS, "Heavy", *sample_columns]

    def build_test(*header_sets: Iterable[str]) -> Callable[[Sequence[str]], bool]:
        return lambda row: len(row) > 1 and all(has_any_header(row, s) for s in header_sets)

    table = open_table(
        input_file,
        lambda row: is_sdrf_header(row) or build_test(keys, labels)(row),
        lambda row: sum(map(bool, row)) > 1 and has_any_header(row, keys),
        build_test([*_CONDITION_HEADERS, *sample_columns]),
        build_test(_IDENTIFIER_HEADERS),
        lambda row: has_any_header(["".join(row)], keys),
    )
    if table is None:
        raise InputError(
            f"{input_file.name} is not a targets sheet: no row has the header FileName (or Array) "
            "beside Cy3 and Cy5 (or Sample). `gibbscal targets` drafts one from the data files."
        )
    return table


def _normalise_label(cell: str) -> str:
    """Unify spaces and accents, whose variants would look like one name and count as two."""
    return unicodedata.normalize("NFC", " ".join(cell.split()))


def _convert_decimal_commas(cells: tuple[str, ...]) -> tuple[str, ...]:
    """Give a numeric column decimal points, unless its commas could all separate thousands."""
    is_numeric = all(re.fullmatch(r"(-?\d+(,\d+)?|NA)?", cell) for cell in cells)
    if is_numeric and any(re.search(r",(?!\d{3}$)|^-?0,", cell) for cell in cells):
        return tuple(cell.replace(",", ".") for cell in cells)
    return cells


def _list_channel_headers(channel: str) -> tuple[str, ...]:
    return channel, f"experiment {channel}", f"{channel} sample"


class TargetsSheet:
    """The cells of a targets sheet.

    Parameters
    ----------
    table : Table
        The sheet.
    channels : pair of str, optional
        The two sample columns. Default: a known pair of channels, or Sample.
    sample_columns : sequence of str
        Columns whose cells, joined with "_", name each sample.
    """

    def __init__(
        self, table: Table, channels: Sequence[str] | None, sample_columns: Sequence[str]
    ) -> None:
        self.table, self.channels, self.sample_columns = table, channels, sample_columns
        self.columns = table.read_columns(range(len(table.header)), allow_short_rows=True)
        self.row_count = len(self.columns.lines)
        limits.check_limit(table.name, self.row_count, limits.MAX_ARRAYS, "arrays")
        self.labels = [
            tuple(map(_normalise_label, self.columns.parse_texts(index)))
            for index in range(len(table.header))
        ]
        self.unused: list[int] = []  # the named columns that no `_take_` method has consumed

    def read_targets(
        self, other_pairs: Sequence[Sequence[str]] = (), require_samples: bool = True
    ) -> Targets:
        """Interpret the columns.

        Parameters
        ----------
        other_pairs : sequence of pairs of str
            Channel names that the table of values suggests.
        require_samples : bool
            Whether a missing sample column or name is an error.
        """
        self.unused = [index for index, header in enumerate(self.table.header) if header]
        files = self._take_files()
        arrays = self._take_arrays(files)
        channels, samples = self._take_samples(other_pairs, require_samples)
        replicates = self.table.find_column("Replicate", "Replicates")
        return Targets(
            name=self.table.name,
            locations=tuple(map(self.columns.format_location, range(self.row_count))),
            arrays=arrays,
            files=files,
            channels=channels,
            samples=tuple(zip(*samples, strict=True)) or ((),) * self.row_count,
            replicates=None if replicates is None else self.labels[replicates],
            covariates={
                self.table.header[i]: _convert_decimal_commas(self.labels[i]) for i in self.unused
            },
        )

    def _take_column(self, index: int, required: bool = True) -> tuple[str, ...]:
        if required and not all(self.labels[index]):
            self.columns.raise_cell_error(
                index, self.labels[index].index(""), "is empty. Fill it in, or delete the row"
            )
        self.unused = [other for other in self.unused if other != index]
        return self.labels[index]

    def _take_files(self) -> tuple[tuple[str, ...], ...] | None:
        indices = list(self.table.find_columns(_CHANNEL_FILE_HEADERS).values())
        if len(indices) == 1:
            raise InputError(f"{self.table.name} needs both FileNameCy3 and FileNameCy5.")
        if not indices and (index := self.table.find_column(*FILE_HEADERS)) is not None:
            indices = [index]
        required = self.table.find_column(*_ARRAY_HEADERS) is None
        return tuple(zip(*(self._take_column(i, required) for i in indices), strict=True)) or None

    def _take_arrays(self, files: Sequence[Sequence[str]] | None) -> tuple[str, ...] | None:
        index = self.table.find_column(*_ARRAY_HEADERS)
        if index is None and files is None:
            candidates = [self.table.find_column(header) for header in _IDENTIFIER_HEADERS]
            candidates += [0] if not self.table.header[0] and all(self.labels[0]) else []
            present = [candidate for candidate in candidates if candidate is not None]
            if not present:
                raise InputError(f"{self.table.name} needs an Array or a FileName column.")
            index = min(present, key=lambda candidate: not self._is_unique(candidate))
        if files and all(row[0] for row in files) and (index is None or not self._is_unique(index)):
            # Array numbers that repeat across slides become a covariate.
            self.columns.require_unique([derive_array_name(*row) for row in files], "array")
            return None
        assert index is not None
        self.columns.require_unique(self._take_column(index), "array")
        return self.labels[index]

    def _take_samples(
        self, other_pairs: Sequence[Sequence[str]], required: bool
    ) -> tuple[tuple[str, ...], list[tuple[str, ...]]]:
        channels, sample_columns = self.channels, self.sample_columns
        names, indices = self._find_channels(channels, other_pairs, required)
        if sample_columns and required:
            return self._join_columns(sample_columns, names, indices)
        if not indices and not channels and (index := self._find_sample_column()) is not None:
            names, indices = SINGLE_CHANNEL, [index]
        if required and not indices:
            raise self._build_channel_error(channels or DYES)
        samples = [self._take_column(index, required) for index in indices]
        spellings: dict[str, str] = {}
        for index in indices if required else ():
            for row, label in enumerate(self.labels[index]):
                if (other := spellings.setdefault(label.casefold(), label)) != label:
                    self.columns.raise_cell_error(
                        index,
                        row,
                        f"differs from {other!r} only in letter case. Spell one sample one way, "
                        "and give different samples different names",
                    )
        return names, samples

    def _is_unique(self, index: int) -> bool:
        return len(set(self.labels[index])) == self.row_count

    def _find_channels(
        self, channels: Sequence[str] | None, other_pairs: Sequence[Sequence[str]], required: bool
    ) -> tuple[tuple[str, ...], list[int]]:
        matches = []
        for pair in [channels] if channels else [*_CHANNEL_PAIRS, *other_pairs]:
            indices = self.table.find_columns({name: _list_channel_headers(name) for name in pair})
            if len(indices) == 2:
                matches.append((tuple(pair), list(indices.values())))
            elif indices and required and pair == DYES:
                raise self._build_channel_error(DYES)
        filled = [match for match in matches if all(any(self.labels[i]) for i in match[1])]
        if required and {"Light", "Medium", "Heavy"} <= {n for pair, _ in filled for n in pair}:
            raise InputError(
                f"{self.table.name} names the samples of three labels, but a fit compares two. "
                "Choose them, as in --channels Light Heavy."
            )
        return next(iter(filled or matches), ((), []))

    def _find_sample_column(self) -> int | None:
        for header in (*SINGLE_CHANNEL, *_CONDITION_HEADERS):
            if (index := self.table.find_column(header)) in self.unused:
                return index
        # The only other column of a sheet such as `sample,genotype` is the condition.
        has_key = has_any_header(self.table.header, FILE_HEADERS + _ARRAY_HEADERS)
        return self.unused[0] if len(self.unused) == 1 and not has_key else None

    def _join_columns(
        self, headers: Sequence[str], channels: tuple[str, ...], indices: Sequence[int]
    ) -> tuple[tuple[str, ...], list[tuple[str, ...]]]:
        """Name the samples from `headers`: by channel, or else beside a common reference."""
        rows = list(zip(*map(self._take_column, indices), strict=True))
        covariates = self.unused

        def find_parts(channel: str) -> list[int]:
            own = _list_channel_headers(channel) if channel else ()
            return [
                self.table.require_column(
                    *own * (header.casefold() == "sample"), f"{header} {channel}".strip(), header
                )
                for header in headers
            ]

        def join_labels(channel: str) -> tuple[str, ...]:
            labels = list(map(self._take_column, find_parts(channel)))
            self.unused = covariates
            return tuple(map("_".join, zip(*labels, strict=True)))

        pair = channels or DYES
        if (channels and has_any_header(headers, SINGLE_CHANNEL)) or has_any_header(
            self.table.header, [header + pair[0] for header in headers]
        ):
            return pair, [join_labels(channel) for channel in pair]
        if not channels:
            return SINGLE_CHANNEL, [join_labels("")]
        if len(references := set(rows[0]).intersection(*rows)) != 1:
            raise InputError(
                f"{self.table.name} has two channels and no common reference, so --sample-columns "
                f"needs a column for each, such as '{headers[0]} {pair[0]}' and "
                f"'{headers[0]} {pair[1]}', or the name Sample for the channels' own columns."
            )
        renamed = [
            [label if label in references else joined for label in row]
            for row, joined in zip(rows, join_labels(""), strict=True)
        ]
        return channels, list(zip(*renamed, strict=True))

    def _build_channel_error(self, pair: Sequence[str]) -> InputError:
        return InputError(
            f"{self.table.name} needs the columns {' and '.join(pair)} (or Sample alone for one "
            f"channel), but has {', '.join(filter(None, self.table.header))}. Name other columns "
            "with --channels or --sample-columns."
        )
