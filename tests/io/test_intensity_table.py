"""The plain table of values."""

import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gibbscal.exceptions import InputError
from tests.io import sample_files
from tests.io.sample_files import (
    build_rows,
    format_clean_text,
    format_text,
    read_as_kind,
    read_pair,
    write_file,
)


def test_read_table_gives_values_and_text_ids(tmp_path):
    study = read_as_kind("table", tmp_path, sample_files.build_table())
    assert study.ids.tolist() == sample_files.PROBES
    assert study.samples == (("wild type", "mutée"), ("mutée", "wild type"))
    assert_array_equal(
        study.foreground,
        [[sample_files.CY3, sample_files.CY5], [2 * sample_files.CY3, 2 * sample_files.CY5]],
    )
    assert_array_equal(study.background[1], [sample_files.CY3_BG, sample_files.CY5_BG])


def test_read_unlisted_arrays_are_not_annotation(tmp_path):
    study = read_as_kind("targets", tmp_path, sample_files.build_targets()[:2])
    assert study.arrays == ("one",)
    assert list(study.annotation) == ["name"]


@pytest.mark.parametrize(("first", "second"), [("Light", "Heavy"), ("N14", "N15")])
def test_read_other_channel_names_are_recognised(first, second, tmp_path):
    table = build_rows(
        {
            "id": sample_files.IDS,
            f"run.{second}": sample_files.CY5,
            f"run.{first}": sample_files.CY3,
        }
    )
    study = read_pair(tmp_path, [["Array", first, second], ["run", "a", "b"]], table)
    assert study.channels == (first, second)
    assert study.background is None
    assert_array_equal(study.foreground, [[sample_files.CY3, sample_files.CY5]])


def test_read_single_channel_keeps_replicates(tmp_path):
    targets = [["Array", "Sample", "Replicate"], ["x", "a", "1"], ["y", "b", ""]]
    table = build_rows(
        {
            "id": sample_files.IDS,
            "y": sample_files.CY5,
            "x": sample_files.CY3,
            "unused": sample_files.CY3,
        }
    )
    study = read_pair(tmp_path, targets, table)
    assert (study.channels, study.replicates, study.annotation) == (("Sample",), ("1", ""), {})
    assert_array_equal(study.foreground, [[sample_files.CY3], [sample_files.CY5]])


def test_read_r_row_names_are_ids(tmp_path):
    header, *rows = sample_files.build_table()
    assert read_as_kind("table", tmp_path, [header[1:], *rows]).ids.tolist() == sample_files.PROBES


@pytest.mark.parametrize("save", [format_text, sample_files.build_workbook])
def test_read_row_names_under_padded_header_raise(save, tmp_path):
    header, *rows = sample_files.build_table()
    padded = [[*header, ""], *([str(n), *row] for n, row in enumerate(rows))]
    with pytest.raises(InputError, match="column 11 has numbers but no header"):
        read_as_kind("table", tmp_path, save(padded))


@pytest.mark.parametrize("blank", [0, 4])
def test_read_totals_row_is_dropped(blank, tmp_path):
    rows = sample_files.build_table()
    totals = np.array([row[2:] for row in rows[1:]], dtype=float).sum(axis=0)
    last = ["Total", "", *[""] * blank, *totals[blank:]]
    assert read_as_kind("table", tmp_path, [*rows, last]).ids.tolist() == sample_files.PROBES


def test_read_last_row_without_values_is_kept(tmp_path):
    study = read_as_kind("table", tmp_path, [*sample_files.build_table(), ["lost", *[""] * 9]])
    assert study.ids.tolist() == [*sample_files.PROBES, "lost"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("711.25", "about 7", r"line 3, column 'one.Cy3.fg': 'about 7' is not a number"),
        ("711.25", "inf", r"line 3, column 'one.Cy3.fg': 'inf' is infinite"),
        ("711.25", "711,25", r"line 3, column 'one.Cy3.fg': '711,25' is not a number"),
        ("711.25", "711\t25", r"line 3: the row has 11 cells"),
        ("\t711.25", "", r"line 3: the row has 9 cells"),
        ("\n001", "\np0", r"line 8: the id 'p0' is already on line 3"),
        ("\n001", "\n", r"line 3, column 'id': '' is empty"),
        ("two.Cy5.fg", "two.Cy3.fg", r"'two.Cy3.fg' more than once \(columns 7 and 9\)"),
        ("two.Cy5.bg", "other", r"no column 'two.Cy5.bg'"),
        ("two.", "three.", r"line 3: the array 'two' is not in"),
    ],
)
def test_read_invalid_table_names_location(old, new, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read_as_kind("table", tmp_path, format_clean_text("table").replace(old, new))


@pytest.mark.parametrize(("value", "delimiter"), [("1,234", "\t"), ("1.234", ";"), ("1.234", "\t")])
def test_read_ambiguous_number_raises(value, delimiter, tmp_path):
    table = format_text([["id", "one.Cy3", "one.Cy5"], ["a", "500", value]], delimiter)
    with pytest.raises(InputError, match=r"line 2, .* decimal mark or a thousands separator"):
        read_pair(tmp_path, sample_files.build_targets()[:2], table)


def test_read_decimal_comma_in_other_column_makes_points_ambiguous(tmp_path):
    table = [["id", "one.Cy3", "one.Cy5", "ratio"], ["a", "41.000", "7.347", "0,179"]]
    with pytest.raises(InputError, match="decimal mark or a thousands separator"):
        read_pair(tmp_path, sample_files.build_targets()[:2], table)


@pytest.mark.parametrize("others", [["8.000", "9.100"], ["8", "9.1"]])
def test_read_three_decimals_with_evidence_are_decimals(others, tmp_path):
    table = [["id", "one.Cy3", "one.Cy5"], ["a", "7.347", "10.125"], ["b", *others]]
    study = read_pair(tmp_path, sample_files.build_targets()[:2], table, log2=True)
    assert_array_equal(study.foreground, [[[7.347, 8], [10.125, 9.1]]])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"II*\0\x08\0", "binary data"),
        (sample_files.build_table()[:1], "no rows"),
    ],
)
def test_read_file_without_table_raises(content, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read_as_kind("table", tmp_path, content)


def test_read_text_table_imports_no_slow_module(tmp_path):
    files = (
        write_file(tmp_path / "t.txt", sample_files.build_targets()),
        write_file(tmp_path / "v.txt", sample_files.build_table()),
    )
    program = """
import sys
from gibbscal.preprocess import Preprocessing
from gibbscal.preprocess import prepare
from gibbscal.io import read
from gibbscal.io import write_table
prepared = prepare(read(*sys.argv[1:3]), Preprocessing(background="none"), "loess")
write_table(sys.argv[3], {"id": prepared.ids, "m": prepared.m[0], "c": prepared.control}, 6)
print(sorted({"pandas", "scipy", "python_calamine"} & set(sys.modules)))
"""
    command = [sys.executable, "-c", program, *files, tmp_path / "out.tsv"]
    assert subprocess.check_output(command, text=True).strip() == "[]"


@pytest.mark.parametrize("header", ["gene", "ID_REF", "Probe Set ID", "#symbol"])
def test_read_any_first_header_is_id(header, tmp_path):
    text = format_clean_text("table").replace("id\t", f"{header}\t")
    study = read_as_kind("table", tmp_path, text)
    assert study.ids.tolist() == sample_files.PROBES
    assert list(study.annotation) == ["name"]


def test_read_scanner_headers_give_control_probe_and_peptides(tmp_path):
    header, *rows = sample_files.build_table()
    rows = [[*row, str([1, -1, 0][n % 3]), f"A_{n // 2}", "2"] for n, row in enumerate(rows)]
    study = read_as_kind(
        "table", tmp_path, [[*header, "ControlType", "ProbeName", "Peptides"], *rows]
    )
    assert study.control.tolist() == [True, True, False] * 4
    assert study.annotation["probe"][:3].tolist() == ["A_0", "A_0", "A_1"]
    assert study.peptide_counts.tolist() == [2] * 12


LOG_RATIOS = np.random.default_rng(1).normal(0, 0.5, (2, 40)).round(4)
SINGLE_CHANNEL_TARGETS = [["Array", "Sample"], ["one", "a"], ["two", "b"]]


def read_values(directory, targets, values, **options):
    columns = {"id": range(40), "one": list(map(str, values[0])), "two": list(map(str, values[1]))}
    return read_pair(directory, targets, build_rows(columns), **options)


@pytest.mark.parametrize(
    ("values", "options"),
    [
        (LOG_RATIOS, {"ratios": True, "log2": True}),
        (LOG_RATIOS, {"log2": True}),
        (np.exp2(LOG_RATIOS), {"ratios": True}),
    ],
)
def test_read_ratios_are_log2_ratios_for_both_kinds_of_targets(values, options, tmp_path):
    paired = read_values(tmp_path, sample_files.build_targets(), values, **options)
    single = read_values(tmp_path, SINGLE_CHANNEL_TARGETS, values, **options)
    assert paired.ratios and paired.log2 and single.ratios and single.log2
    np.testing.assert_allclose(np.diff(paired.foreground, axis=1)[:, 0], LOG_RATIOS, atol=1e-12)
    np.testing.assert_allclose(single.foreground[:, 0], LOG_RATIOS, atol=1e-12)


def test_read_log2_intensities_are_not_ratios(tmp_path):
    assert not read_values(tmp_path, SINGLE_CHANNEL_TARGETS, LOG_RATIOS + 8, log2=True).ratios


def test_read_inverted_column_negates_ratio(tmp_path):
    targets = "Array,Cy3,Cy5,Inverted\none,a,b,\ntwo,b,a,TRUE\n"
    study = read_values(tmp_path, targets, LOG_RATIOS, ratios=True, log2=True)
    assert_array_equal(2 * study.foreground[:, 1], LOG_RATIOS * [[1], [-1]])
    with pytest.raises(InputError, match="line 3: Inverted is 'maybe'"):
        read_values(tmp_path, targets.replace("TRUE", "maybe"), LOG_RATIOS, log2=True)


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (LOG_RATIOS, {"ratios": True}, "Pass --ratios --log2"),
        (np.exp2(LOG_RATIOS), {"ratios": True, "log2": True}, "No value .* is negative"),
        (np.exp2(LOG_RATIOS + 9), {"ratios": True}, "No value .* is below 1"),
        (np.exp2(LOG_RATIOS), {}, "Pass --ratios if"),
    ],
)
def test_read_ratios_on_other_scale_raise(values, options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read_values(tmp_path, sample_files.build_targets(), values, **options)


def test_read_identical_columns_name_both_arrays(tmp_path):
    with pytest.raises(InputError, match="'one' and 'two' have identical values"):
        read_values(tmp_path, SINGLE_CHANNEL_TARGETS, LOG_RATIOS[[0, 0]], log2=True)
