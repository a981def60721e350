"""Tables as they are written."""

import csv
import gzip

import numpy as np
import pytest

from gibbscal.exceptions import InputError, StorageError
from gibbscal.io import table_writer, write_table


def write_and_parse(directory, columns, **options):
    write_table(directory / "out.tsv", columns, **options)
    with (directory / "out.tsv").open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file, delimiter="\t"))


def test_write_table_each_dtype_has_fixed_spelling(tmp_path):
    columns = {"x": [0.1, np.nan], "n": [3, -4], "ok": [True, False], "text": ["é", None]}
    expected = [list(columns), ["0.1", "3", "TRUE", "é"], ["NA", "-4", "FALSE", "NA"]]
    assert write_and_parse(tmp_path, columns) == expected


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", "'=1"])
def test_write_table_formula_is_escaped(text, tmp_path):
    assert write_and_parse(tmp_path, {text: [text]}) == [[f"'{text}"], [f"'{text}"]]


@pytest.mark.parametrize("text", ["-", "-1.5", 'a "b"', "a\tb", "a\nb", "5' end"])
def test_write_table_other_text_is_unchanged(text, tmp_path):
    assert write_and_parse(tmp_path, {"text": [text]})[1] == [text]


def test_write_table_precision_counts_significant_digits(tmp_path):
    rng = np.random.default_rng(1)
    values = rng.normal(size=500) * 10.0 ** rng.integers(-40, 40, 500)
    cells = [row[0] for row in write_and_parse(tmp_path, {"x": values}, precision=4)[1:]]
    assert list(map(float, cells)) == [float(f"{value:.4g}") for value in values]


def test_write_table_several_chunks_keep_all_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(table_writer, "_CHUNK_CELL_COUNT", 7)
    monkeypatch.setattr(table_writer, "_MIN_CHUNK_ROW_COUNT", 1)
    rows = write_and_parse(tmp_path, {"n": range(20), "text": [f"é{n}" for n in range(20)]})
    assert rows[1:] == [[str(n), f"é{n}"] for n in range(20)]


def test_write_table_gz_suffix_compresses(tmp_path):
    write_table(tmp_path / "out.tsv.gz", {"n": [1]})
    assert gzip.decompress((tmp_path / "out.tsv.gz").read_bytes()) == b"n\n1\n"


@pytest.mark.parametrize("name", ["absent/out.tsv", "."])
def test_write_table_unwritable_path_leaves_no_file(name, tmp_path):
    with pytest.raises(StorageError, match="Cannot write"):
        write_table(tmp_path / name, {"n": [1]})
    assert not list(tmp_path.iterdir())


def test_write_table_unequal_lengths_raise(tmp_path):
    with pytest.raises(InputError, match="one length"):
        write_table(tmp_path / "out.tsv", {"a": [1], "b": [1, 2]})


def test_write_table_special_character_quotes_only_its_row(tmp_path):
    write_table(tmp_path / "out.tsv", {"text": ["a", 'b "c"', "d"], "x": [1.5, np.nan, 2]})
    assert (tmp_path / "out.tsv").read_text() == 'text\tx\na\t1.5\n"b ""c"""\tNA\nd\t2\n'
