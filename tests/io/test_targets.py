"""The targets sheet, and an SDRF in its role."""

import pytest

from gibbscal.exceptions import InputError
from gibbscal.io import read
from tests.io import sample_files
from tests.io.sample_files import (
    build_rows,
    format_clean_text,
    read_as_kind,
    read_pair,
    write_file,
)

VALUES = build_rows({"id": sample_files.IDS, "x": sample_files.CY3, "y": sample_files.CY5})
SDRF = """\
Source Name\tCharacteristics [sex]\tProtocol REF\tProtocol REF\tLabel\tHybridization Name\t\
Array Data File\tFactor Value [genotype]
mouse 1\tmale\tP-1\tP-2\tCy5\thyb 1\tscan 1.gpr\tmut
mouse 2\tmale\tP-1\tP-2\tCy3\thyb 1\tscan 1.gpr\twt
mouse 3\tfemale\tP-1\tP-2\tCyanine 3\thyb 2\tscan 2.gpr\tmut
mouse 4\tfemale\tP-1\tP-2\tCyanine 5\thyb 2\tscan 2.gpr\twt
"""


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("two", "one", r"line 3: the array 'one' is already on line 2"),
        ("two", "ONE", r"line 3: the array 'ONE' repeats 'one'"),
        ("two\tmutée", "two\t", r"line 3, column 'Cy3': '' is empty"),
        ("two\tmutée", "two\tMutée", r"line 2, column 'Cy5': .* only in letter case"),
        ("Cy5", "Sample", r"needs the columns Cy3 and Cy5"),
        ("Array", "Slide", r"not a targets sheet"),
    ],
)
def test_read_invalid_targets_name_location(old, new, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read_as_kind("targets", tmp_path, format_clean_text("targets").replace(old, new))


@pytest.mark.parametrize(
    "sheet",
    [
        "sample,condition\nx,a\ny,b\n",
        "sample,batch,Group\nx,1,a\ny,2,b\n",
        "SampleID,genotype\nx,a\ny,b\n",
        '"","condition"\n"x","a"\n"y","b"\n',
        "condition\tbatch\nx\ta\t1\ny\tb\t1\n",
        "Array,Condition\nx,a\ny,b\n",
    ],
)
def test_read_condition_sheet_names_arrays_and_samples(sheet, tmp_path):
    study = read_pair(tmp_path, sheet, VALUES)
    assert (study.arrays, study.samples) == (("x", "y"), (("a",), ("b",)))


def test_read_other_columns_are_covariates(tmp_path):
    study = read_pair(tmp_path, "Array,Sample,Age,Site\nx,a,031,\ny,b,4.5,north\n", VALUES)
    assert study.covariates == {"Age": ("031", "4.5"), "Site": ("", "north")}


@pytest.mark.parametrize("key", ["Array", "sample"])
def test_read_sample_columns_are_joined(key, tmp_path):
    sheet = f"{key},Genotype,Time\nx,KO,2h\ny,WT,4h\n"
    study = read_pair(tmp_path, sheet, VALUES, sample_columns=["time", "Genotype"])
    assert study.samples == (("2h_KO",), ("4h_WT",))
    with pytest.raises(InputError, match="no column 'Dose'"):
        read_pair(tmp_path, sheet, VALUES, sample_columns=["Time", "Dose"])


@pytest.mark.parametrize(
    ("sample_columns", "expected"),
    [
        (["Sample", "RIN"], (("ref_9", "a_5"), ("b_2", "ref_9"))),
        (["Sample", "Time"], (("ref_2h", "a_2h"), ("b_4h", "ref_4h"))),
        (["Time"], (("ref", "2h"), ("4h", "ref"))),
    ],
)
def test_read_sample_columns_with_two_channels_join_by_channel(sample_columns, expected, tmp_path):
    sheet = "Array,Cy3,Cy5,RIN.Cy3,RIN.Cy5,Time\none,ref,a,9,5,2h\ntwo,b,ref,2,9,4h\n"
    study = read_as_kind("targets", tmp_path, sheet, sample_columns=sample_columns)
    assert study.samples == expected
    assert list(study.covariates) == ["RIN.Cy3", "RIN.Cy5", "Time"]


def test_read_repeated_array_numbers_use_file_names(tmp_path):
    sheet = "SlideNumber,Array,FileName,Sample\n1,1,x.txt,a\n2,1,y.txt,b\n"
    study = read_pair(tmp_path, sheet, VALUES)
    assert (study.arrays, study.covariates["Array"]) == (("x", "y"), ("1", "1"))


def read_sdrf(directory, text):
    write_file(directory / "scan_1.gpr", sample_files.build_genepix())
    write_file(
        directory / "scan 2.gpr", sample_files.change_first_value(sample_files.build_genepix())
    )
    return read(write_file(directory / "study.sdrf.txt", text))


def test_read_sdrf_pairs_rows_by_label(tmp_path):
    study = read_sdrf(tmp_path, SDRF)
    assert (study.arrays, study.samples) == (("scan 1", "scan 2"), (("wt", "mut"), ("mut", "wt")))
    assert study.covariates["sex"] == ("male", "female")


def test_read_sdrf_with_missing_channel_names_line(tmp_path):
    with pytest.raises(InputError, match=r"line 4: the assay 'hyb 2' has the labels 'Cyanine 3'"):
        read_sdrf(tmp_path, SDRF.rpartition("mouse 4")[0])


def test_read_single_channel_sdrf_joins_factors(tmp_path):
    sdrf = [
        ["Source Name", "Assay Name", "Array Data File", "Factor Value[a]", "Factor Value[b]"],
        ["s1", "x", "matrix.txt", "KO", "2"],
        ["s2", "y", "matrix.txt", "WT", "4"],
    ]
    study = read_pair(tmp_path, sdrf, VALUES)
    assert (study.arrays, study.samples) == (("x", "y"), (("KO_2",), ("WT_4",)))


def test_read_covariate_with_decimal_commas_has_points(tmp_path):
    study = read_pair(tmp_path, "Array;Sample;Age;Dose\nx;a;3,5;1,000\ny;b;41;2\n", VALUES)
    assert study.covariates == {"Age": ("3.5", "41"), "Dose": ("1,000", "2")}


def test_read_composed_and_decomposed_accents_are_one_sample(tmp_path):
    study = read_pair(tmp_path, "Array,Sample\nx,mut\u00e9\ny,mute\u0301\n", VALUES)
    assert study.samples == (("mut\u00e9",),) * 2


def test_read_light_and_medium_columns_of_plain_table_are_covariates(tmp_path):
    study = read_pair(tmp_path, "Array,Sample,Light,Medium\nx,a,on,MS\ny,b,off,LB\n", VALUES)
    assert (study.channels, list(study.covariates)) == (("Sample",), ["Light", "Medium"])
