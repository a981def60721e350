"""Convert a MAGE-TAB sample and data relationship file (SDRF) to a targets sheet."""

import re
from collections.abc import Sequence

from gibbscal.data.study import DYES
from gibbscal.exceptions import InputError
from gibbscal.io.column_parsing import Columns
from gibbscal.io.dataframe import build_memory_table
from gibbscal.io.dyes import identify_dye
from gibbscal.io.table import Table, normalise_header
from gibbscal.io.targets import SDRF_ASSAY_HEADERS, SDRF_FILE_HEADERS, rename_reserved_header

_LABEL_HEADERS = ("Label", "Comment[label]")
_MATERIAL_HEADERS = ("Source Name", "Sample Name", "Extract Name")
_ATTRIBUTE_HEADER = re.compile(r"(?i)(factor ?value|characteristics) *\[ *(.+?) *\].*")

type _Cells = Sequence[str]  # one for each row of the SDRF
type _Assay = dict[str, list[int]]  # channel -> its rows; "" is a single channel


def convert_sdrf(table: Table) -> Table:
    """Return a sheet with a row per assay, whose samples are named by the factor values."""
    columns = table.read_columns(range(len(table.header)), allow_short_rows=True)
    cells = [columns.parse_texts(index).tolist() for index in range(len(table.header))]

    def find_cells(headers: Sequence[str]) -> list[_Cells]:
        # An SDRF repeats headers freely, so every column with each header is a candidate.
        keys = list(map(normalise_header, table.header))
        candidates = (
            column
            for header in map(normalise_header, headers)
            for key, column in zip(keys, cells, strict=True)
            if key == header
        )
        return [column for column in candidates if any(column)]

    files = next(iter(find_cells(SDRF_FILE_HEADERS)), None)
    labels = next(iter(find_cells(_LABEL_HEADERS)), [""] * len(columns.lines))
    names = next(iter(find_cells(SDRF_ASSAY_HEADERS)), files or [""] * len(labels))
    # Some files give every row one label, and name the dye only in the labelled extract.
    for extracts in find_cells(["Labeled Extract Name"])[: len(set(labels)) == 1]:
        if {identify_dye(extract) for extract in extracts} == set(DYES):
            labels = extracts
    assays = _group_rows(columns, names, labels)
    channels = list(next(iter(assays.values())))

    def collect_cells(column: _Cells, channel: str) -> list[str]:
        """Return a cell per assay. The rows of a pooled sample are joined with "+"."""
        return ["+".join(sorted({column[r] for r in rows[channel]})) for rows in assays.values()]

    attributes: dict[str, _Cells] = {}
    factors = []
    for header, column in zip(table.header, cells, strict=True):
        if (match := _ATTRIBUTE_HEADER.fullmatch(header)) and len(set(column)) > 1:
            attributes[rename_reserved_header(match[2])] = column
            factors += [column] if match[1].casefold().startswith("factor") else []
    materials = find_cells(_MATERIAL_HEADERS) or [labels]
    material = next((column for column in materials if len(set(column)) > 1), materials[0])
    samples = [
        "_".join(filter(None, (factor[row] for factor in factors))) or material[row]
        for row in range(len(labels))
    ]

    sheet: dict[str, _Cells] = {"Array": list(assays)}
    if files:
        sheet |= _merge_channels("FileName", {c: collect_cells(files, c) for c in channels}, "")
        if len(set(sheet.get("FileName", assays))) < len(assays):
            sheet["Data file"] = sheet.pop("FileName")  # one matrix that holds several assays
    sheet |= {channel or "Sample": collect_cells(samples, channel) for channel in channels}
    for header, column in attributes.items():
        sheet |= _merge_channels(header, {c: collect_cells(column, c) for c in channels})
    first_rows = [rows[channels[0]][0] for rows in assays.values()]
    return build_memory_table(table.name, sheet.items(), columns.lines[first_rows])


def _group_rows(columns: Columns, names: _Cells, labels: _Cells) -> dict[str, _Assay]:
    rows_by_name: dict[str, list[int]] = {}
    for row, name in enumerate(names):
        if not name:
            raise InputError(f"{columns.format_location(row)}: the row has no assay name.")
        rows_by_name.setdefault(name, []).append(row)
    if all(len({labels[row] for row in rows}) == 1 for rows in rows_by_name.values()):
        return {name: {"": rows} for name, rows in rows_by_name.items()}
    assays = {}
    for name, rows in rows_by_name.items():
        assays[name] = {dye: [r for r in rows if identify_dye(labels[r]) == dye] for dye in DYES}
        if not all(assays[name].values()) or sum(map(len, assays[name].values())) < len(rows):
            raise InputError(
                f"{columns.format_location(rows[0])}: the assay {name!r} has the labels "
                f"{', '.join(repr(labels[row]) for row in rows)}, but needs Cy3 and Cy5."
            )
    return assays


def _merge_channels(
    header: str, cells_by_channel: dict[str, list[str]], separator: str = " "
) -> dict[str, list[str]]:
    """Return one column if the channels agree on every assay, or else one for each channel."""
    first, *others = cells_by_channel.values()
    if all(other == first for other in others):
        return {header: first}
    return {f"{header}{separator}{channel}": cells for channel, cells in cells_by_channel.items()}
