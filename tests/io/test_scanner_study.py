"""What is read from each scanner format, and how files are matched and refused."""

import gzip
import hashlib

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gibbscal.exceptions import InputError
from gibbscal.io import convert, read
from tests.io import sample_files
from tests.io.sample_files import (
    format_clean_text,
    format_text,
    get_study_values,
    read_as_kind,
    write_file,
    write_scan_targets,
)


def drop_columns(rows, *parts):
    indices = [n for n, header in enumerate(rows[0]) if not any(part in header for part in parts)]
    return [[row[n] for n in indices] for row in rows]


def rename_columns(rows, **headers):
    return [[headers.get(header, header) for header in rows[0]], *rows[1:]]


@pytest.mark.parametrize("kind", ["genepix", "agilent", "spot"])
def test_read_each_format_gives_measurements(kind, tmp_path):
    study = read_as_kind(kind, tmp_path, format_clean_text(kind))
    assert_array_equal(study.foreground, [[sample_files.CY3, sample_files.CY5]])
    assert_array_equal(study.background, [[sample_files.CY3_BG, sample_files.CY5_BG]])
    assert_array_equal(study.flagged, [sample_files.FLAGGED])


def test_read_genepix_gives_position_ids_and_labels(tmp_path):
    study = read_as_kind("genepix", tmp_path, format_clean_text("genepix"))
    assert study.ids.tolist() == sample_files.IDS
    assert_array_equal(study.layout, sample_files.LAYOUT)
    assert study.annotation["probe"].tolist() == sample_files.PROBES
    assert study.annotation["name"].tolist() == sample_files.NAMES
    assert_array_equal(study.saturated, [sample_files.SATURATED])


def test_read_agilent_gives_feature_numbers_and_controls(tmp_path):
    study = read_as_kind("agilent", tmp_path, format_clean_text("agilent"))
    assert study.ids.tolist() == [str(number) for number in range(1, 13)]
    assert study.control.tolist() == [True, True, *[False] * 10]
    assert_array_equal(study.saturated, [sample_files.SATURATED])


def test_read_median_foreground_keeps_mean(tmp_path):
    study = read_as_kind("genepix", tmp_path, sample_files.build_genepix(), foreground="median")
    assert_array_equal(study.foreground[0, 0], sample_files.CY3 + sample_files.MEDIAN)
    assert_array_equal(study.mean_foreground[0, 0], sample_files.CY3)


@pytest.mark.parametrize(
    ("options", "statistic"),
    [
        ({}, "mean"),
        ({"foreground": "median"}, "median"),
        ({"columns": {"cy3": "F532 Mean - B532", "cy5": "F635 Mean - B635"}}, None),
    ],
)
def test_read_known_foreground_records_statistic(tmp_path, options, statistic):
    assert (
        read_as_kind("genepix", tmp_path, sample_files.build_genepix(), **options).statistic
        == statistic
    )


def test_read_good_flag_is_not_flagged(tmp_path):
    rows = sample_files.build_genepix()
    rows[1][-1] = "100"
    assert_array_equal(read_as_kind("genepix", tmp_path, rows).flagged, [sample_files.FLAGGED])


@pytest.mark.parametrize(
    ("green", "red", "title"),
    [
        ("543", "633", ""),
        ("532 nm", "635 nm", ""),
        ("Cy3", "Cy5", ""),
        ("2", "1", '"Wavelengths=635\t532"\n'),
        ("1", "2", '"Wavelengths=532\t635"\n'),
    ],
)
def test_read_shorter_wavelength_is_cy3(green, red, title, tmp_path):
    study = read_as_kind(
        "genepix", tmp_path, title + format_text(sample_files.build_genepix(green, red))
    )
    assert_array_equal(study.foreground, [[sample_files.CY3, sample_files.CY5]])
    assert_array_equal(study.background, [[sample_files.CY3_BG, sample_files.CY5_BG]])


def test_read_unused_channels_are_ignored(tmp_path):
    header, *rows = sample_files.build_genepix("543", "633")
    rows = [[*header, "F3 Mean", "F4 Mean"], *([*row, "0", "0"] for row in rows)]
    assert_array_equal(
        read_as_kind("genepix", tmp_path, rows).foreground, [[sample_files.CY3, sample_files.CY5]]
    )


def test_read_three_wavelengths_require_named_columns(tmp_path):
    header, *rows = sample_files.build_genepix("543", "633")
    rows = [[*header, "F488 Mean"], *([*row, "500"] for row in rows)]
    with pytest.raises(InputError, match="488, 543, 633"):
        read_as_kind("genepix", tmp_path, rows)
    study = read_as_kind(
        "genepix", tmp_path, rows, columns={"cy3": "F543 Mean", "cy5": "F633 Mean"}
    )
    assert_array_equal(study.background, [[sample_files.CY3_BG, sample_files.CY5_BG]])


@pytest.mark.parametrize(("kind", "red"), [("genepix", "635"), ("agilent", "rMedian")])
def test_read_one_channel_file_with_two_channel_targets_raises(kind, red, tmp_path):
    with pytest.raises(InputError, match=r"scan1\.txt is a one-channel"):
        read_as_kind(kind, tmp_path, drop_columns(sample_files.ROWS[kind](), red))


def test_read_scan_with_row_names_shifts_header(tmp_path):
    header, *rows = sample_files.build_spot()
    numbered = [header, *([str(n), *row] for n, row in enumerate(rows, 1))]
    assert_array_equal(
        read_as_kind("spot", tmp_path, numbered).foreground, [[sample_files.CY3, sample_files.CY5]]
    )


def test_read_scanalyze_remarks_are_skipped(tmp_path):
    columns = {"HEADER": ["SPOT"] * 12} | sample_files.build_position_columns("GRID", "ROW", "COL")
    header, *rows = sample_files.build_rows(
        columns | {"CH1I": sample_files.CY3, "CH2I": sample_files.CY5}
    )
    study = read_as_kind("scan", tmp_path, [header, ["REMARK", "SOFTWARE", "made up"], *rows])
    assert study.ids.tolist() == sample_files.IDS
    assert_array_equal(study.foreground, [[sample_files.CY3, sample_files.CY5]])


def test_read_unknown_format_uses_named_columns(tmp_path):
    columns = {"Meta row": [1] * 12} | sample_files.build_position_columns(
        "Meta col", "Spot row", "Spot col"
    )
    rows = sample_files.build_rows(
        columns | {"Ref": sample_files.CY3, "Test": sample_files.CY5, "Flags": [3] * 12}
    )
    text = format_text([["BEGIN DATA"], *rows, ["END DATA"], ["BEGIN FILTER"], ["low", "1"]], ",")
    with pytest.raises(InputError, match="--column cy3=HEADER"):
        read_as_kind("scan", tmp_path, text)
    roles = ["block_row", "block", "row", "column", "cy3", "cy5"]
    study = read_as_kind("scan", tmp_path, text, columns=dict(zip(roles, rows[0], strict=False)))
    assert study.ids.tolist() == sample_files.IDS
    assert_array_equal(study.foreground, [[sample_files.CY3, sample_files.CY5]])
    assert study.flagged is None


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"green": "ID"}, "not a column role"),
        ({"cy3": "F532 Mean"}, "both of the columns"),
        ({"flag": "Quality"}, "no column 'Quality'"),
    ],
)
def test_read_invalid_column_roles_raise(columns, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read_as_kind("genepix", tmp_path, sample_files.build_genepix(), columns=columns)


@pytest.mark.parametrize("kind", ["genepix", "agilent", "spot"])
def test_read_reordered_file_matches_spot_ids(kind, tmp_path):
    header, *rows = sample_files.ROWS[kind]()
    study = read(
        write_scan_targets(
            tmp_path, sample_files.change_first_value([header, *rows]), [header, *reversed(rows)]
        )
    )
    assert_array_equal(study.foreground[1], [sample_files.CY3, sample_files.CY5])
    assert_array_equal(study.flagged[1], sample_files.FLAGGED)


def test_read_file_with_fewer_spots_raises(tmp_path):
    with pytest.raises(InputError, match=r"scan2\.txt .* truncated.* 'b2_r2_c3'"):
        read(
            write_scan_targets(
                tmp_path, sample_files.build_genepix(), sample_files.build_genepix()[:-1]
            )
        )


def test_read_different_probes_raise(tmp_path):
    other = rename_columns(sample_files.build_genepix(), ID="Name", Name="ID")
    with pytest.raises(InputError, match="not of the same platform: spot 'b1_r1_c1'"):
        read(write_scan_targets(tmp_path, sample_files.build_genepix(), other))


def test_read_mixed_statistics_raise(tmp_path):
    with pytest.raises(InputError, match="--foreground"):
        read(
            write_scan_targets(
                tmp_path,
                sample_files.build_genepix(),
                drop_columns(sample_files.build_genepix(), "Mean"),
            )
        )


def test_read_repeated_spot_names_both_lines(tmp_path):
    with pytest.raises(InputError, match=r"line 14: the spot 'b1_r1_c1' is already on line 2"):
        read_as_kind(
            "genepix", tmp_path, [*sample_files.build_genepix(), sample_files.build_genepix()[1]]
        )


def test_read_truncated_file_names_line(tmp_path):
    with pytest.raises(InputError, match=r"scan1\.txt, line 17: .* truncated"):
        read_as_kind("genepix", tmp_path, format_clean_text("genepix")[:-30])


def test_read_truncated_archive_raises(tmp_path):
    with pytest.raises(InputError, match=r"scan1\.txt is truncated"):
        read_as_kind(
            "genepix", tmp_path, gzip.compress(format_clean_text("genepix").encode())[:-20]
        )


def test_read_only_gal_in_directory_names_spots(tmp_path):
    header, *rows = sample_files.build_gal()
    write_file(tmp_path / "print.GAL", [*sample_files.PREAMBLES["gal"], header, *reversed(rows)])
    assert (
        read_as_kind("spot", tmp_path, sample_files.build_spot()).annotation["name"].tolist()
        == sample_files.NAMES
    )


def test_read_gal_of_other_layout_raises(tmp_path):
    with pytest.raises(InputError, match="another layout"):
        read_as_kind("gal", tmp_path, sample_files.build_gal()[:-1])


@pytest.mark.parametrize(
    "file_name", ["scans/one.1.gpr", r"scans\ONE.1.GPR", r"C:\lab\study\one.1.gpr", "one.1.gpr.gz"]
)
def test_read_file_name_variant_is_located(file_name, tmp_path):
    (tmp_path / "scans").mkdir()
    compressed = gzip.compress(format_clean_text("genepix").encode())
    write_file(tmp_path / ("scans" if "scans" in file_name else "") / "one.1.gpr.gz", compressed)
    rows = [["Names", "experiment Cy3", "experiment Cy5"], [file_name, "b7 -", "b7 +"]]
    study = read(write_file(tmp_path / "sheet.txt", rows))
    assert study.arrays[0].lower() == "one.1"
    assert study.samples == (("b7 -", "b7 +"),)
    assert study.checksums[file_name] == hashlib.sha256(compressed).hexdigest()


def test_read_file_listed_twice_names_both_lines(tmp_path):
    rows = [["Array", "FileName", "Cy3", "Cy5"], *([name, "one.gpr", "a", "b"] for name in "xy")]
    with pytest.raises(InputError, match="line 3: the array 'one' is already on line 2"):
        read(write_file(tmp_path / "sheet.txt", rows))


def test_read_missing_file_names_line(tmp_path):
    targets = write_scan_targets(tmp_path, sample_files.build_spot(), sample_files.build_spot())
    (tmp_path / "scan2.txt").unlink()
    with pytest.raises(InputError, match=r"line 3: there is no file 'scan2\.txt'"):
        read(targets)


@pytest.mark.parametrize("kind", ["genepix", "agilent", "spot"])
@pytest.mark.parametrize("out", ["table.tsv", "table.tsv.gz"])
def test_convert_output_reads_as_same_study(kind, out, tmp_path):
    targets = write_scan_targets(
        tmp_path,
        format_clean_text(kind),
        sample_files.change_first_value(sample_files.ROWS[kind]()),
    )
    convert(targets, tmp_path / out)
    assert get_study_values(read(targets, tmp_path / out)) == get_study_values(read(targets))


def test_convert_sheet_without_samples_writes_table(tmp_path):
    write_file(tmp_path / "one.gpr", sample_files.build_genepix())
    convert(write_file(tmp_path / "files.txt", "FileName\none.gpr\n"), tmp_path / "table.tsv")
    assert "\tone.Cy3.fg\t" in (tmp_path / "table.tsv").read_text(encoding="utf-8")


@pytest.mark.parametrize("out", ["targets.txt", "scan1.txt"])
def test_convert_output_is_input_raises(out, tmp_path):
    with pytest.raises(InputError, match="Cannot write"):
        convert(write_scan_targets(tmp_path, sample_files.build_genepix()), tmp_path / out)


def test_read_thread_count_does_not_change_study(tmp_path):
    targets = write_scan_targets(
        tmp_path, *(format_clean_text("genepix").replace("300.25", f"{n}00") for n in range(4))
    )
    assert np.array_equal(read(targets, threads=1).foreground, read(targets, threads=3).foreground)


def test_read_one_file_under_two_names_names_both(tmp_path):
    header, *rows = sample_files.build_genepix()
    with pytest.raises(InputError, match="'scan1' and 'scan2' have identical values"):
        read(write_scan_targets(tmp_path, [header, *rows], [header, *reversed(rows)]))


@pytest.mark.parametrize(("kind", "red"), [("genepix", "635"), ("agilent", "rMedian")])
def test_read_one_colour_file_gives_single_channel_and_converts(kind, red, tmp_path):
    write_file(tmp_path / "one.txt", drop_columns(sample_files.ROWS[kind](), red))
    targets = write_file(tmp_path / "sheet", "FileName,Sample\none.txt,a\n")
    study = read(targets)
    assert_array_equal(study.foreground, [[sample_files.CY3]])
    assert_array_equal(study.background, [[sample_files.CY3_BG]])
    convert(targets, tmp_path / "table.tsv")
    assert get_study_values(read(targets, tmp_path / "table.tsv")) == get_study_values(study)


def test_read_two_colour_file_with_sample_column_requires_signal_role(tmp_path):
    write_file(tmp_path / "one.txt", sample_files.build_agilent())
    targets = write_file(tmp_path / "sheet", "FileName,Sample\none.txt,a\n")
    with pytest.raises(InputError, match="--column signal='gMedianSignal'"):
        read(targets)
    study = read(targets, columns={"signal": "rMedianSignal"})
    assert_array_equal(study.foreground, [[sample_files.CY5]])
    assert_array_equal(study.background, [[sample_files.CY5_BG]])


def read_channel_files(directory, cy3, cy5):
    write_file(directory / "slide_cy3.txt", cy3)
    write_file(directory / "slide_cy5.txt", cy5)
    sheet = "FileNameCy3,FileNameCy5,Cy3,Cy5\nslide_cy3.txt,slide_cy5.txt,a,b\n"
    return read(write_file(directory / "sheet", sheet))


def test_read_genepix_file_per_channel_checks_wavelengths(tmp_path):
    green, red = (drop_columns(sample_files.build_genepix(), tag) for tag in ("635", "532"))
    study = read_channel_files(tmp_path, green, [red[0], *reversed(red[1:])])
    assert study.arrays == ("slide",)
    assert_array_equal(study.foreground, [[sample_files.CY3, sample_files.CY5]])
    with pytest.raises(InputError, match="wavelength of the other dye"):
        read_channel_files(tmp_path, red, green)
    with pytest.raises(InputError, match="one channel is listed twice"):
        read_channel_files(tmp_path, green, green)


@pytest.mark.parametrize(("method", "offset"), [("auto", 1), ("fixed circle", 0)])
def test_read_imagene_background_follows_segmentation_method(method, offset, tmp_path):
    study = read_channel_files(
        tmp_path,
        sample_files.format_imagene(sample_files.CY3, method, np.zeros(12, int)),
        sample_files.format_imagene(sample_files.CY5, method, 3 * sample_files.FLAGGED),
    )
    assert study.ids.tolist() == sample_files.IDS
    assert_array_equal(study.foreground, [[sample_files.CY3, sample_files.CY5]])
    assert_array_equal(study.background, [[sample_files.CY3_BG + offset] * 2])
    assert_array_equal(study.flagged, [sample_files.FLAGGED])


@pytest.mark.parametrize("cy3_channel", [1, 2])
@pytest.mark.parametrize("columns", [None, {"cy3": "Ch2 Mean", "cy5": "Ch1 Mean", "flag": "Flags"}])
def test_read_scanarray_uses_declared_dyes_and_flag_codes(cy3_channel, columns, tmp_path):
    text = sample_files.format_scanarray(cy3_channel)
    study = read_as_kind("scan", tmp_path, text, columns=columns)
    assert study.ids.tolist() == sample_files.IDS
    assert_array_equal(study.foreground, [[sample_files.CY3, sample_files.CY5]])
    assert_array_equal(study.background, [[sample_files.CY3_BG, sample_files.CY5_BG]])
    assert_array_equal(study.flagged, [sample_files.FLAGGED])
    assert [c.code for c in study.cautions] == ["declared-dyes"] * bool(
        columns and cy3_channel == 1
    )


def test_read_scanarray_without_end_marker_raises(tmp_path):
    with pytest.raises(InputError, match=r"scan1\.txt is truncated"):
        read_as_kind("scan", tmp_path, sample_files.format_scanarray(1).partition("END DATA")[0])


@pytest.mark.parametrize(
    "headers",
    [
        ("CH{}I_MEAN", "CH{}B_MEDIAN", "FLAG"),
        ("Ch{} Intensity (Mean)", "Ch{} Background (Median)", "Spot Flag"),
    ],
)
def test_read_smd_both_spellings_give_measurements(headers, tmp_path):
    study = read_as_kind("scan", tmp_path, sample_files.format_smd(*headers))
    assert_array_equal(study.foreground, [[sample_files.CY3, sample_files.CY5]])
    assert_array_equal(study.background, [[sample_files.CY3_BG, sample_files.CY5_BG]])
    assert_array_equal(study.flagged, [sample_files.FLAGGED])
