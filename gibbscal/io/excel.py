"""Convert the worksheets of an Excel workbook to tab-separated text."""

import io
import zipfile
import zlib

from python_calamine import CalamineError, CalamineWorkbook

from gibbscal.exceptions import InputError
from gibbscal.io import limits

_ESCAPES = str.maketrans({"\t": " ", "\n": " ", "\r": "", '"': '""'})


def read_worksheets(name: str, content: bytes) -> tuple[bytes, ...]:
    """Return each worksheet as UTF-8 text with a line per row."""
    if content.startswith(b"PK"):
        _check_archive(name, content)
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheets = [
            book.get_sheet_by_name(title, load_merged_cells=False) for title in book.sheet_names
        ]
        cell_count = sum((sheet.end[0] + 1) * (sheet.end[1] + 1) for sheet in sheets if sheet.end)
        limits.check_limit(name, cell_count, limits.MAX_CELLS, "cells")
        grids = [sheet.to_python(skip_empty_area=False) for sheet in sheets]
    except CalamineError as error:
        raise InputError(f"{name} is not a readable Excel workbook: {error}.") from None
    return tuple(
        "".join("\t".join(map(_format_cell, row)) + "\n" for row in grid).encode() for grid in grids
    )


def _check_archive(name: str, content: bytes) -> None:
    """Check an .xlsx file's size, then its checksums, which the parser ignores."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            size = sum(member.file_size for member in archive.infolist())
            limits.check_decompressed_size(name, size, len(content))
            is_damaged = archive.testzip() is not None
    except InputError:
        raise
    except zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError:
        is_damaged = True
    if is_damaged:
        raise InputError(f"{name} is not a readable Excel workbook: it is damaged.")


def _format_cell(cell: object) -> str:
    if isinstance(cell, float):
        return str(cell).removesuffix(".0")
    text = str(cell).translate(_ESCAPES)
    return f'"{text}"' if '"' in text else text
