"""Input past the limits is refused before it fills the memory."""

import gzip
import tracemalloc
import zipfile

import openpyxl
import pytest

from gibbscal.exceptions import InputError
from gibbscal.io import limits, read
from tests.io import sample_files
from tests.io.sample_files import TABLE_FORMATS, read_as_kind, write_file


def measure_refusal(path):
    tracemalloc.start()
    try:
        with pytest.raises(InputError) as error_info:
            read(path)
        return str(error_info.value), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_read_oversized_file_raises_without_reading(tmp_path):
    with (tmp_path / "huge.txt").open("wb") as file:
        file.truncate(limits.MAX_FILE_BYTES + 1)
    message, peak = measure_refusal(tmp_path / "huge.txt")
    assert "more than 2,000,000,000 bytes" in message
    assert peak < 1e6


def test_read_extreme_compression_raises_early(tmp_path):
    path = write_file(tmp_path / "packed.gz", gzip.compress(b"1\t" * 5_000_000) * 1_000)
    message, peak = measure_refusal(path)
    assert "decompresses to more than 200 times its size" in message
    assert peak < 150e6


def test_read_oversized_workbook_raises_before_parsing(tmp_path):
    with zipfile.ZipFile(tmp_path / "book.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", bytes(limits.MIN_BYTES_FOR_RATIO_CHECK + 1))
    with pytest.raises(InputError, match="decompresses to more than"):
        read(tmp_path / "book.xlsx")


def test_read_workbook_with_distant_cell_raises(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = "x"
    book.save(tmp_path / "book.xlsx")
    with pytest.raises(InputError, match="limit"):
        read(tmp_path / "book.xlsx")


@pytest.mark.parametrize(
    ("limit", "size", "unit"),
    [
        ("MAX_SPOTS", 12, "rows"),
        ("MAX_ARRAYS", 2, "arrays"),
        ("MAX_COLUMNS", 10, "columns"),
        ("MAX_VALUES", 24, "measurements"),
    ],
)
def test_read_size_at_limit_passes_and_above_raises(limit, size, unit, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, limit, size)
    assert read_as_kind("table", tmp_path, sample_files.build_table()).foreground.shape == (
        2,
        2,
        12,
    )
    monkeypatch.setattr(limits, limit, size - 1)
    with pytest.raises(InputError, match=f"more than {size - 1} {unit}"):
        read_as_kind("table", tmp_path, sample_files.build_table())


@pytest.mark.parametrize("name", TABLE_FORMATS)
@pytest.mark.parametrize(("limit", "size"), [("MAX_SPOTS", 12), ("MAX_VALUES", 24)])
def test_read_table_format_above_limit_raises(name, limit, size, tmp_path, monkeypatch):
    targets, format_file = TABLE_FORMATS[name]
    text = format_file([sample_files.CY3, sample_files.CY5])
    monkeypatch.setattr(limits, limit, size)
    assert sample_files.read_pair(tmp_path, targets, text).foreground.size == 24
    monkeypatch.setattr(limits, limit, size - 1)
    with pytest.raises(InputError, match=f"more than {size - 1}"):
        sample_files.read_pair(tmp_path, targets, text)


def test_read_wide_header_over_many_short_rows_raises(tmp_path):
    text = "Array\tSample" + "\tx" * 50_000 + "\n" + "a\n" * 2_000
    with pytest.raises(InputError, match="absent cells"):
        read(write_file(tmp_path / "sheet", text))
