"""Read one scanner file, and the GAL file that names its spots."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from gibbscal._utils.cautions import Caution
from gibbscal._utils.typing import Bools, File, Ints, Texts
from gibbscal.data.conversion import LAYOUT_COLUMNS
from gibbscal.exceptions import InputError
from gibbscal.io import arrow
from gibbscal.io.column_parsing import Columns
from gibbscal.io.delimited import open_table
from gibbscal.io.input_file import read_input_file
from gibbscal.io.scanner_formats import (
    COMMON_ROLES,
    FORMATS,
    get_named_foregrounds,
    identify_format,
    map_columns,
)
from gibbscal.io.table import has_any_header


@dataclass(frozen=True)
class Spots:
    """The identity of each spot, in a file's row order."""

    file: str
    checksum: str
    ids: Texts
    layout: Ints | None
    annotation: Mapping[str, Texts]
    control: Bools | None


@dataclass(frozen=True)
class Scan:
    """One file's measurements."""

    spots: Spots
    statistic: str
    tags: Sequence[str]  # the format's names of the channels, such as wavelengths
    fields: dict[str, NDArray[Any] | None]  # by their names in `Study`
    cautions: tuple[Caution, ...]


def read_scan(
    path: Path,
    channel_roles: Sequence[str],
    statistic: str | None,
    overrides: Mapping[str, str],
    first: Spots | None = None,
) -> Scan:
    """Read a scanner file as `map_columns` describes, reusing the `first` file's ids if it can."""
    input_file = read_input_file(path)
    if headers := get_named_foregrounds(overrides, channel_roles):
        table = open_table(input_file, lambda row: all(has_any_header(row, [h]) for h in headers))
        problem = f"no header row with {' and '.join(map(repr, headers))}"
    else:
        table = open_table(input_file, lambda row: identify_format(row) is not None)
        problem = (
            f"no header of a known format ({', '.join(dict.fromkeys(f.name for f in FORMATS))}). "
            "For another format, name its columns: --column cy3=HEADER --column cy5=HEADER"
        )
    if table is None:
        raise InputError(f"{path} has {problem}.")
    mapping = map_columns(table, channel_roles, statistic, overrides)
    roles = mapping.roles
    columns = table.read_columns(
        [*roles.values(), *mapping.flags, *mapping.saturation],
        [index for indices in mapping.measurements.values() for index in indices],
    )
    fields: dict[str, NDArray[Any] | None] = {
        name: np.stack([columns.parse_numbers(index) for index in indices]) if indices else None
        for name, indices in mapping.measurements.items()
    }
    flags = [mapping.scanner_format.is_flagged(columns.parse_codes(i)) for i in mapping.flags]
    saturation = [columns.parse_codes(index) > 0 for index in mapping.saturation]
    fields["flagged"] = np.any(flags, axis=0) if flags else None
    fields["saturated"] = np.any(saturation, axis=0) if saturation else None
    fields["pixels"] = columns.parse_numbers(roles["pixels"]) if "pixels" in roles else None
    spots = _parse_spots(columns, roles, input_file.checksum, first)
    return Scan(spots, mapping.statistic, mapping.tags, fields, mapping.cautions)


def read_gal(path: File) -> Spots:
    """Read the spot labels of a GenePix array list."""
    input_file = read_input_file(path)
    table = open_table(
        input_file, lambda row: all(has_any_header(row, [h]) for h in LAYOUT_COLUMNS)
    )
    roles = table.find_columns(COMMON_ROLES) if table else {}
    if table is None or not roles.keys() & {"probe", "name"}:
        raise InputError(f"{path} is not a GAL file: it needs Block, Row, Column and ID or Name.")
    columns = table.read_columns(roles.values(), allow_short_rows=True)
    return _parse_spots(columns, roles, input_file.checksum)


def format_position_ids(layout: Ints) -> Texts:
    """Return ids such as b1_r2_c3, which no spreadsheet converts to a date or a time."""
    block, row, column = (arrow.build_number_array(values).cast(pa.string()) for values in layout.T)
    b, r, c, separator = arrow.build_text_array(["b", "_r", "_c", ""])
    ids = pc.binary_join_element_wise(b, block, r, row, c, column, separator)
    return arrow.convert_to_objects(ids)


def _parse_layout(columns: Columns, roles: Mapping[str, int]) -> Ints | None:
    if "row" not in roles or "column" not in roles:
        return None
    if "block" in roles:
        block = columns.parse_positions(roles["block"])
    elif "id" in roles and "number" not in roles:
        return None
    else:
        block = np.ones(len(columns.lines), dtype=np.int64)
    if "block_row" in roles:
        block += (columns.parse_positions(roles["block_row"]) - 1) * block.max()
    if "field" in roles:  # ImaGene numbers the blocks of each named field from 1
        block += (
            np.unique(columns.parse_texts(roles["field"]), return_inverse=True)[1] * block.max()
        )
    row, column = (columns.parse_positions(roles[role]) for role in ("row", "column"))
    return np.stack([block, row, column], axis=1)


def _parse_spots(
    columns: Columns, roles: Mapping[str, int], checksum: str, first: Spots | None = None
) -> Spots:
    layout = _parse_layout(columns, roles)
    if "id" not in roles and "number" in roles:
        numbers = arrow.build_number_array(columns.parse_positions(roles["number"]))
        ids = arrow.convert_to_objects(numbers.cast(pa.string()))
    elif "id" not in roles and layout is not None:
        if first and first.layout is not None and np.array_equal(layout, first.layout):
            ids = first.ids
        else:
            ids = format_position_ids(layout)
    elif (index := roles.get("id", roles.get("probe"))) is not None:
        ids = columns.parse_ids(index)
    else:
        raise InputError(
            f"{columns.name} has no columns that identify its spots. Name them with --column: "
            "block, row and column, or id."
        )
    if not first or ids is not first.ids:
        columns.require_unique(ids.tolist(), "spot")
    annotation = columns.parse_annotation({r: roles[r] for r in ("probe", "name") if r in roles})
    control = columns.parse_control_types(roles["control"]) if "control" in roles else None
    return Spots(columns.name, checksum, ids, layout, annotation, control)
