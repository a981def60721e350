"""A file as people save it gives the same study as a clean one."""

import csv
import gzip
import random
import re

import pytest

from gibbscal.exceptions import InputError
from tests.io.sample_files import (
    PREAMBLES,
    ROWS,
    build_workbook,
    format_clean_text,
    format_text,
    get_study_values,
    read_as_kind,
)

MEASUREMENT = re.compile(r"\d+\.(25|5)|\d{4,}")


def map_cells(change, rows):
    return [[change(cell) for cell in row] for row in rows]


def map_numbers(change, rows):
    return map_cells(lambda cell: change(cell) if MEASUREMENT.fullmatch(cell) else cell, rows)


def shuffle_items(items):
    return random.Random(1).sample(list(items), len(items))


def use_decimal_commas(rows):
    return map_numbers(lambda cell: cell.replace(".", ","), rows)


def format_european(cell):
    return f"{float(cell):,}".translate(str.maketrans(",.", ".,"))


VARIANTS = {
    "commas": lambda rows: format_text(rows, ","),
    "semicolons": lambda rows: format_text(rows, ";"),
    "semicolons and decimal commas": lambda rows: format_text(use_decimal_commas(rows), ";"),
    "tabs and decimal commas": use_decimal_commas,
    "thousands commas": lambda rows: map_numbers(lambda cell: f"{float(cell):,}", rows),
    "thousands points": lambda rows: format_text(map_numbers(format_european, rows), ";"),
    "exponents": lambda rows: map_numbers(lambda cell: f"{float(cell):.7E}", rows),
    "spaces, as R writes": lambda rows: format_text(rows, " ", quoting=csv.QUOTE_ALL),
    "BOM": lambda rows: format_text(rows).encode("utf-8-sig"),
    "UTF-16": lambda rows: format_text(rows).encode("utf-16"),
    "UTF-16, big-endian": lambda rows: ("\ufeff" + format_text(rows)).encode("utf-16-be"),
    "Latin-1": lambda rows: format_text(rows).encode("latin-1"),
    "CRLF": lambda rows: format_text(rows).replace("\n", "\r\n"),
    "bare CR": lambda rows: format_text(rows).replace("\n", "\r"),
    "no last line end": lambda rows: format_text(rows).rstrip("\n"),
    "gzip": lambda rows: gzip.compress(format_text(rows).encode()),
    "workbook": lambda rows: build_workbook(map_numbers(float, rows)),
    "title rows": lambda rows: [
        ["Array file with id for Cy3 and Cy5, 3 May"],
        [],
        ["By", "me"],
        *rows,
    ],
    "empty rows": lambda rows: [rows[0], [], rows[1], [""] * len(rows[0]), *rows[2:], [], []],
    "comment rows": lambda rows: [*rows[:2], ["# rescanned"], *rows[2:]],
    "empty columns": lambda rows: [["", *row, "", ""] for row in rows],
    "a tab after each row": lambda rows: [rows[0], *([*row, ""] for row in rows[1:])],
    "stray spaces": lambda rows: map_cells(lambda cell: f" {cell}\u00a0 ", rows),
    "all quoted": lambda rows: format_text(rows, quoting=csv.QUOTE_ALL),
    "quoted twice": lambda rows: map_cells(lambda cell: f'"{cell}"', rows),
    "upper-case headers": lambda rows: [*map_cells(str.upper, rows[:1]), *rows[1:]],
    "lower-case headers": lambda rows: [*map_cells(str.lower, rows[:1]), *rows[1:]],
    "shuffled rows": lambda rows: [rows[0], *shuffle_items(rows[1:])],
    "shuffled columns": lambda rows: [shuffle_items(row) for row in rows],
}


@pytest.fixture(scope="module", params=ROWS)
def clean(request, tmp_path_factory):
    kind = request.param
    return kind, get_study_values(
        read_as_kind(kind, tmp_path_factory.mktemp(kind), format_clean_text(kind))
    )


@pytest.mark.parametrize("variant", VARIANTS)
def test_read_saved_variant_gives_same_study(clean, variant, tmp_path):
    kind, expected = clean
    assert (
        get_study_values(read_as_kind(kind, tmp_path, VARIANTS[variant](ROWS[kind]()))) == expected
    )


def test_read_padded_preamble_gives_same_study(clean, tmp_path):
    kind, expected = clean
    rows = [*PREAMBLES.get(kind, []), *ROWS[kind]()]
    padded = [row + [""] * (20 - len(row)) for row in rows]
    assert (
        get_study_values(read_as_kind(kind, tmp_path, format_text(use_decimal_commas(padded), ";")))
        == expected
    )


@pytest.mark.parametrize("kind", ["genepix", "agilent", "spot"])
def test_read_integers_with_decimal_point_give_same_study(kind, tmp_path):
    rows = map_cells(lambda cell: re.sub(r"^([1-9]\d*)$", r"\1.0", cell), ROWS[kind]())
    assert get_study_values(read_as_kind(kind, tmp_path, rows)) == get_study_values(
        read_as_kind(kind, tmp_path, ROWS[kind]())
    )


@pytest.mark.parametrize("name", ["害咀巴稠", "Größe ½", 'the 5" end', '"unclosed'])
def test_read_unusual_text_is_unchanged(name, tmp_path):
    text = format_clean_text("genepix").replace("\tg0\t", f"\t{name}\t")
    names = read_as_kind("genepix", tmp_path, text).annotation["name"]
    assert len(names) == 12
    assert names[5].strip('"') == name.strip('"')


def test_read_multiline_quoted_cell_is_one_cell(tmp_path):
    rows = ROWS["table"]()
    rows[3][1] = name = "kinase, small,\nputative, maybe"
    assert read_as_kind("table", tmp_path, format_text(rows, ",")).annotation["name"][2] == name


def test_read_two_stray_quotes_keep_rows_between(tmp_path):
    text = format_clean_text("table").replace("\tg0\t", '\t"g0\t').replace("\tg1\t", '\tg1"\t')
    assert len(read_as_kind("table", tmp_path, text).ids) == 12


@pytest.mark.parametrize("mark", ["Error", "NA", "n/a", "NaN", "", "#DIV/0!", "#N/A"])
@pytest.mark.parametrize("kind", ["genepix", "table"])
def test_read_missing_value_word_is_nan(kind, mark, tmp_path):
    expected = get_study_values(read_as_kind(kind, tmp_path, format_clean_text(kind)))
    expected["foreground"] = expected["foreground"].replace(" 711.25,", " nan,")
    expected["foreground"] = expected["foreground"].replace("[711.25,", "[nan,")
    text = format_clean_text(kind).replace("\t711.25\t", f"\t{mark}\t")
    assert "nan" in expected["foreground"]
    assert get_study_values(read_as_kind(kind, tmp_path, text)) == expected


def test_read_error_after_multiline_cell_names_physical_line(tmp_path):
    rows = ROWS["table"]()
    rows[1][1], rows[3][2] = "two\nlines", "oops"
    with pytest.raises(InputError, match=r"line 5, column 'one\.Cy3\.fg'"):
        read_as_kind("table", tmp_path, rows)


def test_read_space_before_quoted_cell_keeps_cell_whole(tmp_path):
    text = format_text(ROWS["table"](), ",", quoting=csv.QUOTE_ALL).replace('","', '", "')
    assert read_as_kind("table", tmp_path, text).annotation["name"][1] == "kinase, putative"


def test_read_empty_cells_beyond_header_in_one_row_are_ignored(tmp_path):
    rows = ROWS["table"]()
    expected = get_study_values(read_as_kind("table", tmp_path, rows))
    rows[5] += ["", " ", ""]
    assert get_study_values(read_as_kind("table", tmp_path, rows)) == expected
