"""The plain table: a row per spot, and columns such as `<array>.Cy3.fg` or `<array>`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gibbscal._utils.cautions import Caution
from gibbscal._utils.typing import Bools, Floats
from gibbscal.data.conversion import LAYOUT_COLUMNS
from gibbscal.data.spot_matching import stack_optional_rows
from gibbscal.data.study import Study, split_log_ratios
from gibbscal.data.value_checks import MIN_SPOTS_TO_INFER_SCALE
from gibbscal.exceptions import InputError
from gibbscal.io import limits
from gibbscal.io.column_parsing import MISSING_PATTERN, Columns
from gibbscal.io.delimited import HeaderTest
from gibbscal.io.table import Headers, Table, has_any_header, normalise_array_name, normalise_header
from gibbscal.io.targets import Targets

ID_HEADERS = ("id", "ID_REF")
# The suffix of a column's header for each field of a study.
_CHANNEL_SUFFIXES = {"foreground": "fg", "background": "bg", "mean_foreground": "mean"}
_ARRAY_SUFFIXES = {"flagged": "flag", "saturated": "saturated", "pixels": "pixels"}
_ANNOTATION_KEYS = {
    "name": "name",
    **dict.fromkeys(("probe", "probeid", "probename"), "probe"),
    **dict.fromkeys(("peptides", "peptidecount", "npeptides"), "peptides"),
}
_GOOD_FLAG = 100  # GenePix's code for a spot marked good
_BOOLEAN_PATTERN = r"(?i)^(true|false|yes|no|wahr|falsch|vrai|faux|-?[01]([.,]0*)?|na|)$"
_POSITION_PATTERN = r"^\d{1,9}([.,]0)?$"
_FRACTION_PATTERN = r"^[-+]?\d+[.,]\d+([eE][-+]?\d+)?$"
_MIN_NEGATIVE_SHARE_OF_LOG_RATIOS = 0.1

type _ColumnsByField = dict[str, list[tuple[int, ...] | None]]  # field -> array -> its columns


@dataclass(frozen=True)
class ValueOptions:
    """What the values of a table are."""

    log2: bool = False
    ratios: bool = False
    quantity: str | None = None
    log_base: float | None = None  # of values that have both signs, where the format implies it


def is_flagged(codes: Floats) -> Bools:
    """Return whether each flag code marks a bad spot."""
    return (codes != 0) & (codes != _GOOD_FLAG)


def has_both_signs(ratios: Floats) -> bool:
    """Return whether too many ratios are negative for them to be on the linear scale."""
    return bool((ratios < 0).sum() > _MIN_NEGATIVE_SHARE_OF_LOG_RATIOS * np.isfinite(ratios).sum())


def build_header_tests(targets: Targets) -> tuple[HeaderTest, HeaderTest]:
    """Return a test for a valid header, and a weaker one that leads to a specific error."""
    rows_by_key = {
        normalise_array_name(name): row
        for row in range(len(targets.locations))
        for name in targets.get_names(row)
    }

    def count_arrays(row: Sequence[str]) -> int:
        if sum(map(bool, row)) < 2 or row[0].startswith("!"):
            return 0
        stems = {key.rsplit(".", n)[0] for key in map(normalise_array_name, row) for n in range(3)}
        return len({rows_by_key[stem] for stem in stems & rows_by_key.keys()})

    def is_header(row: Sequence[str]) -> bool:
        has_ids = not row[0] or has_any_header(row, ID_HEADERS)
        return count_arrays(row) >= (1 if has_ids else len(targets.locations))

    def is_incomplete_header(row: Sequence[str]) -> bool:
        return count_arrays(row) > 0 or (len(row) > 1 and has_any_header(row, ID_HEADERS))

    return is_header, is_incomplete_header


def find_channel_pairs(table: Table, sheet: Table) -> list[tuple[str, ...]]:
    """Return the two columns of the sheet that the table's headers name as channels, if two do."""
    parts = [normalise_array_name(h).removesuffix(".fg").rpartition(".") for h in table.header]
    suffixes = {suffix for array, _, suffix in parts if array}
    pair = tuple(h for h in sheet.header if h and normalise_array_name(h) in suffixes)
    return [pair] if len(pair) == 2 else []


def read_intensity_table(
    table: Table,
    targets: Targets,
    options: ValueOptions,
    annotation_headers: Mapping[str, Headers] | None = None,
) -> dict[str, Any]:
    """Return the arguments of `Study` for the arrays that `targets` lists.

    Parameters
    ----------
    table : Table
        The values.
    targets : Targets
        The arrays to read.
    options : ValueOptions
        The scale of the values.
    annotation_headers : mapping, optional
        The annotation columns, by key. Default: every column that holds no measurements.
    """
    has_channels = len(targets.channels) == 2 and _has_channel_columns(table, targets)
    if has_channels and options.ratios:
        raise InputError(f"{table.name} has a column for each channel, so omit --ratios.")
    arrays, indices_by_field = _find_array_columns(table, targets, has_channels)
    indices = {
        name: [index for row in rows for index in row or ()]
        for name, rows in indices_by_field.items()
    }
    array_indices = {index for group in indices.values() for index in group}
    others = [i for i in _find_annotation_columns(table, targets) if i not in array_indices]
    measurements = [index for name in _CHANNEL_SUFFIXES for index in indices[name]]
    id_index = table.find_column(*ID_HEADERS)
    if annotation_headers is not None:
        others = list(table.find_columns(annotation_headers).values())
    columns = table.read_columns([id_index, *array_indices, *others], measurements)
    limits.check_study_size(table.name, len(arrays), len(columns.lines))

    if not has_channels:
        # The columns of arrays that the targets omit have no marked header, but they have decimals.
        others = [index for index in others if not _has_fractions(columns, index)]
    if id_index is None:
        has_row_names = not table.header[0] and columns.find_filled(0).any()
        if not has_row_names and not others:
            raise InputError(f"{table.name} needs a first column with a unique id for each row.")
        id_index = 0 if has_row_names else others[0]
    fields = {"ids": columns.parse_ids(id_index), "arrays": arrays, "log2": options.log2}
    fields |= targets.get_study_fields()
    for name, rows in indices_by_field.items():
        parsed_rows = (row and _parse_field(columns, name, row) for row in rows)
        fields[name] = stack_optional_rows(parsed_rows, len(rows), name)  # type: ignore[arg-type]
    if annotation_headers is None:
        fields |= _parse_spot_columns(table, columns, [i for i in others if i != id_index])
    else:
        fields["annotation"] = columns.parse_annotation(table.find_columns(annotation_headers))
    return fields if has_channels else _interpret_ratios(table.name, fields, targets, options)


def build_table_columns(study: Study) -> dict[str, NDArray[Any]]:
    """Return a study as the columns that `read_intensity_table` reads back."""
    columns: dict[str, NDArray[Any]] = {"id": study.ids, **study.annotation}
    if study.layout is not None:
        columns.update(zip(LAYOUT_COLUMNS, study.layout.T, strict=True))
    if study.control is not None:
        columns["control"] = study.control
    for row, array in enumerate(study.arrays):
        for index, channel in enumerate(study.channels):
            stem = array if len(study.channels) == 1 else f"{array}.{channel}"
            for name, suffix in _CHANNEL_SUFFIXES.items():
                if (values := getattr(study, name)) is not None:
                    columns[f"{stem}.{suffix}"] = values[row, index]
        for name, suffix in _ARRAY_SUFFIXES.items():
            if (values := getattr(study, name)) is not None:
                columns[f"{array}.{suffix}"] = values[row]
    return columns


def _has_channel_columns(table: Table, targets: Targets) -> bool:
    """Return False if the first array has one column of its own and none for its channels."""
    find_column = partial(table.find_column, key=normalise_array_name)
    names = targets.get_names(0)
    stems = [f"{name}.{channel}" for name in names for channel in targets.channels]
    if find_column(*stems, *(f"{stem}.fg" for stem in stems)) is not None:
        return True
    suffixes = [f".{normalise_array_name(c)}{fg}" for c in targets.channels for fg in ("", ".fg")]
    return find_column(*names) is None and any(
        normalise_array_name(header).endswith(tuple(suffixes)) for header in table.header
    )


def _find_array_columns(
    table: Table, targets: Targets, has_channels: bool
) -> tuple[tuple[str, ...], _ColumnsByField]:
    """Return each array's name in the table, and the indices of its columns."""
    find_column = partial(table.find_column, key=normalise_array_name)

    def find_channels(array: str, suffix: str = "fg") -> tuple[int, ...] | None:
        stems = [f"{array}.{channel}" for channel in targets.channels] if has_channels else [array]
        matches = [find_column(f"{stem}.{suffix}", *[stem] * (suffix == "fg")) for stem in stems]
        indices = tuple(index for index in matches if index is not None)
        if 0 < len(indices) < len(stems):
            absent = f"{stems[matches.index(None)]}.{suffix}"
            raise InputError(f"{table.name} has no column {absent!r} to go with the other channel.")
        return indices or None

    example = f"{{}}.{targets.channels[0]}.fg" if has_channels else "{}"
    arrays = targets.match_arrays(
        table.name, find_channels, "array", f"which has no column '{example}'"
    )
    indices: _ColumnsByField = {
        name: [find_channels(array, suffix) for array in arrays]
        for name, suffix in _CHANNEL_SUFFIXES.items()
    }
    for name, suffix in _ARRAY_SUFFIXES.items():
        matches = [find_column(f"{array}.{suffix}", f"{array}.{suffix}s") for array in arrays]
        indices[name] = [None if index is None else (index,) for index in matches]
    return tuple(arrays), indices


def _find_annotation_columns(table: Table, targets: Targets) -> list[int]:
    """Return the named columns without the suffix of a measurement."""
    suffixes = [*_CHANNEL_SUFFIXES.values(), *_ARRAY_SUFFIXES.values(), "flags", *targets.channels]
    endings = tuple(f".{normalise_array_name(suffix)}" for suffix in suffixes)
    return [
        index
        for index, header in enumerate(table.header)
        if header and not normalise_array_name(header).endswith(endings)
    ]


def _has_fractions(columns: Columns, index: int) -> bool:
    if normalise_header(columns.header[index]) in (*_ANNOTATION_KEYS, *LAYOUT_COLUMNS, "control"):
        return False
    fraction_count = columns.find_matches(index, _FRACTION_PATTERN).sum()
    return bool(fraction_count > (~columns.find_matches(index, MISSING_PATTERN)).sum() / 2)


def _parse_field(columns: Columns, name: str, indices: Sequence[int]) -> NDArray[Any]:
    if name in _CHANNEL_SUFFIXES:
        return np.stack([columns.parse_numbers(index) for index in indices])
    if name == "pixels":
        return columns.parse_numbers(indices[0])
    codes = columns.parse_codes(indices[0])
    return is_flagged(codes) if name == "flagged" else codes != 0


def _parse_spot_columns(table: Table, columns: Columns, indices: list[int]) -> dict[str, Any]:
    """Return the `control`, `layout` and `annotation` in the columns at `indices`."""

    def find_matching(header: str, pattern: str) -> int | None:
        index = table.find_column(header)
        is_loaded = index is not None and index in indices
        return index if is_loaded and columns.find_matches(index or 0, pattern).all() else None

    fields: dict[str, Any] = {"annotation": {}}
    if (control := find_matching("control", _BOOLEAN_PATTERN)) is not None:
        fields["control"] = columns.parse_codes(control) != 0
    elif (control := find_matching("ControlType", "")) is not None:
        fields["control"] = columns.parse_control_types(control)
    matches = [find_matching(header, _POSITION_PATTERN) for header in LAYOUT_COLUMNS]
    layout = [index for index in matches if index is not None and None not in matches]
    if layout:
        fields["layout"] = np.stack([columns.parse_positions(index) for index in layout], axis=1)
    for index in indices:
        if index != control and index not in layout:
            header = table.header[index]
            key = _ANNOTATION_KEYS.get(normalise_header(header), header)
            key = f"{key}.{index + 1}" if key in fields["annotation"] else key
            fields["annotation"][key] = columns.parse_texts(index)
    return fields


def _interpret_ratios(
    name: str, fields: dict[str, Any], targets: Targets, options: ValueOptions
) -> dict[str, Any]:
    """Convert a column per array to log2 ratios, if that is what the columns hold."""
    values, has_two_channels = fields["foreground"][:, 0], len(fields["channels"]) == 2
    if not (options.ratios or has_two_channels or options.log_base):
        return fields
    is_logged = has_both_signs(values)
    if not options.ratios and not is_logged:
        if not has_two_channels:
            return fields
        raise InputError(
            f"The targets have two channels, but {name} has one column for each array. Pass "
            "--ratios if those are ratios, or give the targets a Sample column for intensities."
        )
    cautions = []
    if is_logged and not options.log2:
        if options.log_base is None:
            raise InputError(
                f"{name} has one column for each array, and many of the values "
                "are negative. Pass --ratios --log2 if they are log2 ratios."
            )
        values = values * np.log2(options.log_base)
        message = (
            f"The values of {name} were read as log-ratios of base {options.log_base:.3g}. Check "
            "this against its description; --log2 states that the base is 2."
        )
        cautions = [Caution("log-base", message)]
    elif not options.log2:
        values = np.log2(np.where(values > 0, values, np.nan))
    if values.shape[1] >= MIN_SPOTS_TO_INFER_SCALE and not (values < 0).any():
        expected = (
            "negative, as about half of all log-" if options.log2 else "below 1, as half of all "
        )
        raise InputError(f"No value in {name} is {expected}ratios are. Check --ratios and --log2.")
    values = np.where(targets.find_inverted()[:, None], -values, values)
    return fields | {
        "foreground": split_log_ratios(values) if has_two_channels else values[:, None],
        "background": None,
        "mean_foreground": None,
        "log2": True,
        "ratios": True,
        "cautions": tuple(cautions),
    }
