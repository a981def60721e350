"""Random tables come back as written, and damaged files are read correctly or refused."""

import gzip
import os
import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from gibbscal.exceptions import InputError
from gibbscal.io import read, write_table
from tests.io import sample_files
from tests.io.sample_files import (
    ROWS,
    TABLE_FORMATS,
    format_clean_text,
    format_text,
    read_as_kind,
    write_file,
)

# Raise it for a longer pass: GIBBSCAL_FUZZ=5000 pytest tests/io/test_reader_properties.py
EXAMPLE_COUNT = int(os.environ.get("GIBBSCAL_FUZZ", "60"))
SEEDED = settings(max_examples=EXAMPLE_COUNT, derandomize=True, database=None, deadline=None)
FRAGMENTS = [
    b"\t",
    b"\n",
    b"\r",
    b'"',
    b",",
    b";",
    b" ",
    b"#",
    b"-",
    b"\0",
    b"\xff",
    b"1e999",
    b"NA",
]

# A quoted cell with a whole row's tabs and a line break cannot be told from a stray quote.
labels = st.text("ab01E.-=+@',;#|é害 \t\n\"", min_size=1, max_size=6).filter(
    lambda text: text == text.strip() and text[0] != '"' and text.count("\t") < 2
)
values = st.floats(-1e12, 1e12) | st.integers(0, 65535).map(float) | st.just(np.nan)
spots = st.dictionaries(labels, st.tuples(values, values), min_size=1, max_size=4)


def read_one_array(path):
    return read(write_file(path.parent / "targets.txt", sample_files.build_targets()[:2]), path)


@SEEDED
@given(spots)
def test_write_table_random_cells_round_trip(tmp_path_factory, spots):
    path = tmp_path_factory.getbasetemp() / "written.tsv"
    cy3, cy5 = np.transpose(list(spots.values()))
    write_table(path, {"id": list(spots), "one.Cy3": cy3, "one.Cy5": cy5})
    study = read_one_array(path)
    assert study.ids.tolist() == list(spots)
    assert_array_equal(study.foreground, [[cy3, cy5]])


@SEEDED
@given(
    st.lists(st.integers(-(10**7), 10**7), min_size=2, max_size=2),
    st.integers(0, 4),
    st.sampled_from("\t;,"),
    st.sampled_from([(".", ""), (",", ""), (".", ","), (",", "."), (",", " ")]),
)
def test_read_number_in_any_locale_is_exact_or_raises(
    tmp_path_factory, digits, decimals, delimiter, marks
):
    numbers = [number / 10**decimals for number in digits]
    spelling = str.maketrans(dict(zip(".,", marks, strict=True)))
    cells = [f"{number:,.{decimals}f}".translate(spelling) for number in numbers]
    text = format_text([["id", "one.Cy3", "one.Cy5"], ["a", *cells]], delimiter)
    try:
        study = read_one_array(write_file(tmp_path_factory.getbasetemp() / "locale.txt", text))
    except InputError as error:
        assert "line 2" in str(error)
    else:
        # Outside a semicolon file, a lone 1.234 is taken to have a decimal point.
        if marks[1] != "." or decimals or delimiter == ";":
            assert study.foreground.ravel().tolist() == numbers


def damage_content(content, rng):
    for _ in range(rng.randint(1, 4)):
        start = rng.randrange(len(content) + 1)
        fragment = rng.choice([*FRAGMENTS, b"", rng.randbytes(2), content[start : start + 40]])
        content = content[:start] + fragment + content[start + rng.choice([0, 0, 1, 5, 60]) :]
    return content


@pytest.mark.parametrize("kind", ROWS)
def test_read_damaged_file_keeps_most_values_or_names_file(kind, tmp_path):
    rng = random.Random(1)
    content = format_clean_text(kind).encode()
    expected = read_as_kind(kind, tmp_path, content).foreground[0, 0]
    forms = [
        content,
        content,
        format_text(ROWS[kind](), ";").encode(),
        gzip.compress(content, mtime=0),
    ]
    for _ in range(EXAMPLE_COUNT):
        try:
            study = read_as_kind(kind, tmp_path, damage_content(rng.choice(forms), rng))
        except InputError as error:
            assert ".txt" in str(error)
        else:
            # Each of at most four edits reaches two rows, so the other four rows are intact.
            assert np.isin(expected, study.foreground[:, 0]).sum() >= 4
            assert np.isin(study.foreground[:, 0], [expected, 2 * expected]).mean() >= 1 / 3


@pytest.mark.parametrize("name", TABLE_FORMATS)
def test_read_table_format_random_values_round_trip(name, tmp_path):
    rng = np.random.default_rng(1)
    targets, format_file = TABLE_FORMATS[name]
    for _ in range(EXAMPLE_COUNT // 6):
        values = np.exp(rng.uniform(4, 25, (2, rng.integers(4, 30))))
        values[:, 1:][rng.random(values[:, 1:].shape) < 0.2] = np.nan
        text = format_file(values).replace("\tnan", rng.choice(["\t", "\tNA", "\tnull", "\tNaN"]))
        text = text.replace("\n", rng.choice(["\n", "\r\n"]))
        study = sample_files.read_pair(tmp_path, targets, text)
        assert_array_equal(study.foreground[:, 0], values)


@pytest.mark.parametrize("name", TABLE_FORMATS)
def test_read_table_format_damaged_keeps_most_values_or_names_file(name, tmp_path):
    rng = random.Random(1)
    targets, format_file = TABLE_FORMATS[name]
    values = np.stack([sample_files.CY3, sample_files.CY5])
    content = format_file(values).encode()
    for _ in range(EXAMPLE_COUNT):
        try:
            study = sample_files.read_pair(tmp_path, targets, damage_content(content, rng))
        except InputError as error:
            assert "v.txt" in str(error)
        else:
            assert np.isin(values[0], study.foreground[0]).sum() >= 4


@pytest.mark.parametrize("name", ["series matrix", "data set", "family"])
def test_read_geo_file_truncated_anywhere_raises(name, tmp_path):
    targets, format_file = TABLE_FORMATS[name]
    text = format_file(np.stack([sample_files.CY3, sample_files.CY5]))
    for end in range(1, len(text) - 1, 17):
        with pytest.raises(InputError, match=r"v\.txt"):
            sample_files.read_pair(tmp_path, targets, text[:end])


@pytest.mark.parametrize("format_file", [sample_files.format_scanarray, sample_files.format_smd])
def test_read_scanner_format_damaged_keeps_most_values_or_names_file(format_file, tmp_path):
    rng = random.Random(1)
    for _ in range(EXAMPLE_COUNT):
        try:
            study = read_as_kind("scan", tmp_path, damage_content(format_file().encode(), rng))
        except InputError as error:
            assert ".txt" in str(error)
        else:
            assert np.isin(sample_files.CY3, study.foreground[0, 0]).sum() >= 4


@pytest.mark.parametrize("kind", ["genepix", "agilent", "spot", "table"])
def test_read_one_damaged_row_leaves_other_rows_unchanged(kind, tmp_path):
    rng = random.Random(1)
    intact = read_as_kind(kind, tmp_path, format_clean_text(kind))
    for _ in range(EXAMPLE_COUNT):
        lines = format_text(ROWS[kind]()).encode().splitlines()
        damaged_row = rng.randrange(12)
        lines[damaged_row + 1] = damage_content(lines[damaged_row + 1], rng)
        try:
            study = read_as_kind(kind, tmp_path, b"\n".join(lines))
        except InputError:
            continue
        values = dict(zip(study.ids, study.foreground.T, strict=True))
        for spot in set(range(12)) - {damaged_row}:
            assert_array_equal(values[intact.ids[spot]], intact.foreground.T[spot])


def test_read_scan_truncated_before_last_cell_raises(tmp_path):
    intact = format_clean_text("genepix").encode()
    for end in range(0, intact.rindex(b"\t"), 23):
        with pytest.raises(InputError, match=r"scan2\.txt"):
            read(sample_files.write_scan_targets(tmp_path, intact, intact[:end]))


def test_read_damaged_workbook_is_unchanged_or_raises(tmp_path):
    rng = random.Random(1)
    intact = sample_files.build_workbook(sample_files.build_table())
    for _ in range(EXAMPLE_COUNT):
        start = rng.randrange(4, len(intact))
        try:
            study = read_as_kind("table", tmp_path, intact[:start] + b"?" + intact[start + 1 :])
        except InputError as error:
            assert "table.txt" in str(error)
        else:
            assert_array_equal(study.foreground[0], [sample_files.CY3, sample_files.CY5])
