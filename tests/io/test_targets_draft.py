"""The drafts that `gibbscal targets` writes."""

import anndata
import numpy as np
import pandas as pd
import pytest

from gibbscal.cli import run_command
from gibbscal.exceptions import InputError
from gibbscal.io import read
from gibbscal.io.drafts import remove_replicate_numbers
from tests.io import sample_files
from tests.io.sample_files import build_maxquant, build_series_matrix, write_file

RNG = np.random.default_rng(1)
LOG_RATIOS = RNG.normal(0, 1, 300) + RNG.normal(0, 0.7, (4, 300))
INTENSITIES = np.exp2(10 + LOG_RATIOS)
ALTERNATING = LOG_RATIOS * [[1], [-1], [1], [-1]]


@pytest.fixture
def draft_sheet(tmp_path, capsys):
    """A function from file contents by name to the sheet's columns and the printed message."""

    def draft_sheet(**contents):
        paths = [str(write_file(tmp_path / name, content)) for name, content in contents.items()]
        assert run_command(["targets", *paths, "--out", str(tmp_path / "out/sheet.tsv")]) == 0
        sheet = pd.read_csv(tmp_path / "out/sheet.tsv", sep="\t", dtype=str, na_filter=False)
        return sheet.to_dict("list"), capsys.readouterr().out

    return draft_sheet


def build_two_channel_matrix(values, first_labels=("Cy5",) * 4, titles="abcd"):
    return build_series_matrix(
        values,
        title=titles,
        source_name_ch1=["mut"] * 4,
        source_name_ch2=["wt"] * 4,
        label_ch1=first_labels,
        label_ch2=["Cy3" if label == "Cy5" else "Cy5" for label in first_labels],
    )


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (
            ["liver1", "liver2", "ko, rep 1", "ko (biological replicate 2)"],
            ["liver"] * 2 + ["ko"] * 2,
        ),
        (["6A_1", "6A_10", "6B_R1", "6B_R2"], ["6A", "6A", "6B", "6B"]),
        (["s1", "s2", "s3"], None),
        (["A4", "C2", "C3", "D9", "G12"], None),
    ],
)
def test_remove_replicate_numbers_gives_groups_or_none(names, expected):
    assert remove_replicate_numbers(names) == expected


def test_targets_series_matrix_infers_samples_and_keeps_characteristics(draft_sheet, tmp_path):
    matrix = build_series_matrix(
        INTENSITIES,
        title=["wt rep1", "wt rep2", "ko rep1", "ko rep2"],
        characteristics_ch1=["sex: f", "sex: m", "sex: f", "age: 3"],
    )
    sheet, message = draft_sheet(matrix=matrix)
    assert sheet["Sample"] == ["wt", "wt", "ko", "ko"]
    assert "Sample is inferred" in message
    assert "--log2" not in message
    study = read(tmp_path / "out/sheet.tsv", tmp_path / "matrix")
    assert study.covariates["sex"] == ("f", "m", "f", "")


def test_targets_listed_swaps_with_matching_signs_are_filled(draft_sheet):
    sheet, message = draft_sheet(matrix=build_two_channel_matrix(ALTERNATING, ["Cy5", "Cy3"] * 2))
    assert (sheet["Cy3"], sheet["Cy5"]) == (["wt", "mut"] * 2, ["mut", "wt"] * 2)
    assert "Note" not in sheet
    assert "--ratios --log2" in message


@pytest.mark.parametrize(
    ("values", "titles"),
    [(ALTERNATING, "abcd"), (LOG_RATIOS, ["1", "1 dye swap", "2", "2 dye swap"])],
)
def test_targets_unlisted_swaps_are_left_empty(values, titles, draft_sheet, tmp_path):
    sheet, message = draft_sheet(matrix=build_two_channel_matrix(values, titles=titles))
    assert sheet["Cy5"] == ["mut", "", "mut", ""]
    assert "left empty for GSM2, GSM4" in message
    with pytest.raises(InputError, match="line 3, column 'Cy3'"):
        read(tmp_path / "out/sheet.tsv", tmp_path / "matrix")


def test_targets_listed_swaps_with_same_sign_are_reported(draft_sheet):
    _, message = draft_sheet(matrix=build_two_channel_matrix(LOG_RATIOS, ["Cy5", "Cy3"] * 2))
    assert "dye swaps for GSM2, GSM4, but their values keep the same sign" in message


def test_targets_unrelated_arrays_are_not_taken_for_swaps(draft_sheet):
    noise = np.random.default_rng(2).normal(0, 1, (4, 300))
    assert draft_sheet(matrix=build_two_channel_matrix(noise))[0]["Cy5"] == ["mut"] * 4


def test_targets_soft_files_give_dyes_and_subsets(draft_sheet):
    sheet, _ = draft_sheet(family=sample_files.format_family(LOG_RATIOS))
    assert (sheet["Cy3"], sheet["Cy5"]) == (["pool"] * 4, ["mutant"] * 4)
    sheet, _ = draft_sheet(dataset=sample_files.format_dataset(INTENSITIES[:2]))
    assert (sheet["agent"], sheet["Title"]) == (["", "treated"], ["first", ""])


def test_targets_reporter_channels_mark_unused_labels(draft_sheet):
    values = INTENSITIES * [[1], [0.01], [1], [1]]
    table = build_maxquant({f"Reporter intensity {n}": row for n, row in enumerate(values, 1)})
    sheet, message = draft_sheet(table=table)
    assert (sheet["Array"][0], sheet["Sample"]) == ("channel1", [""] * 4)
    assert "little signal: channel2." in message


def test_targets_sdrf_file_names_are_relative_to_sheet(draft_sheet):
    sdrf = "Source Name\tAssay Name\tArray Data File\na\t1\tx.txt\nb\t2\ty.txt\n"
    expected = {"Array": ["1", "2"], "FileName": ["../x.txt", "../y.txt"], "Sample": ["a", "b"]}
    assert draft_sheet(sdrf=sdrf)[0] == expected


def test_targets_scanner_files_are_listed_or_paired(draft_sheet):
    sheet, _ = draft_sheet(a=sample_files.build_genepix(), b=sample_files.format_smd())
    assert sheet == {"FileName": ["../a", "../b"], "Cy3": ["", "pool"], "Cy5": ["", "tumour"]}
    sheet, _ = draft_sheet(a_Cy5=sample_files.format_imagene(), a_Cy3=sample_files.format_imagene())
    assert (sheet["FileNameCy3"], sheet["FileNameCy5"]) == (["../a_Cy3"], ["../a_Cy5"])


def test_targets_h5ad_draft_reads_with_its_file(draft_sheet, tmp_path):
    obs = pd.DataFrame({"batch": [1, 2, 1, 2]}, index=["a_1", "a_2", "b_1", "b_2"])
    anndata.AnnData(INTENSITIES, obs).write_h5ad(tmp_path / "data.h5ad")
    draft_sheet(copy=(tmp_path / "data.h5ad").read_bytes())
    study = read(tmp_path / "out/sheet.tsv", tmp_path / "data.h5ad")
    np.testing.assert_array_equal(study.foreground[:, 0], INTENSITIES)
    assert (study.samples[2], study.covariates) == (("b",), {"batch": ("1", "2", "1", "2")})


def test_targets_edited_sheet_or_input_is_not_replaced(draft_sheet, tmp_path):
    draft_sheet(scan=sample_files.build_genepix())
    sheet = write_file(tmp_path / "out/sheet.tsv", "labelled by the user")
    for out in (sheet, tmp_path / "scan"):
        content = out.read_bytes()
        assert run_command(["targets", str(tmp_path / "scan"), "--out", str(out)]) == 2
        assert out.read_bytes() == content


def test_targets_precursor_report_is_not_a_protein_table(tmp_path, capsys):
    path = write_file(tmp_path / "report", "Protein.Group,Protein.Ids,Precursor.Id,RT\nP,P,AK2,1\n")
    assert run_command(["targets", str(path), "--out", str(tmp_path / "sheet")]) == 2
    assert "is not a GEO file, an SDRF, a protein table" in capsys.readouterr().err
