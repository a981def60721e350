"""Studies built in memory."""

from dataclasses import replace

import anndata
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

from gibbscal.calibration.calibration import calibrate, open_calibration
from gibbscal.data.study import Study, concatenate_studies
from gibbscal.exceptions import InputError

VALUES = 100.0 + np.arange(60).reshape(2, 30)
SAMPLES = [("a", "a"), ("a", "b")]


def build_example(values=VALUES, samples=SAMPLES, **details):
    return Study.from_arrays(values, 2 * values, samples, **details)


def test_self_self_same_sample_twice_is_true():
    assert build_example().self_self.tolist() == [True, False]


def test_from_log_ratios_with_mean_intensity_gives_channels():
    m, a = np.array([[1.0, -2.0]]), np.array([[8.0, 9.0]])
    built = Study.from_log_ratios(m, [("a", "b")], a)
    assert built.log2
    assert_allclose(built.foreground, [[[7.5, 10], [8.5, 8]]])


def test_from_arrays_masked_value_is_nan():
    assert np.isnan(build_example(np.ma.masked_equal(VALUES, 100)).foreground[0, :, 0]).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"values": VALUES.T}, "Transpose"),
        ({"values": np.log2(VALUES)}, "look logged"),
        ({"log2": True}, "cannot be log2"),
        ({"values": np.where(VALUES == 131, np.inf, VALUES)}, "'array2' .* infinite .* '2'"),
        ({"ids": ["x"] * 30}, "'x' occurs 30 times"),
        ({"arrays": ["x", "x"]}, "array name 'x'"),
        ({"values": VALUES[[0, 0]]}, "'array1' and 'array2' have identical values"),
        ({"samples": [("a", np.nan), ("a", "b")]}, "missing name for the array 'array1'"),
        ({"samples": [("a", "b"), (pd.NA, "b")]}, "missing name for the array 'array2'"),
        ({"samples": None}, "samples needs 2 entries"),
        ({"ids": [None, *range(29)]}, "missing name at index 0"),
        ({"arrays": 2}, "arrays must be a sequence"),
        ({"channels": None}, "channels must be two names"),
        ({"background": 5}, "background must be"),
        ({"annotation": ["name"]}, "annotation must be a data frame or a mapping"),
        ({"covariates": {"age": [1]}}, "covariates.'age'. has the shape"),
        ({"control": ["no"] * 30}, "control must hold only numbers"),
        ({"layout": np.full((30, 3), np.nan)}, "layout must hold an integer"),
        ({"flaged": VALUES}, "'flaged' is not a keyword"),
        ({"flagged": [True]}, "flagged has the shape"),
    ],
)
def test_from_arrays_invalid_argument_raises(options, message):
    with pytest.raises(InputError, match=message):
        build_example(**options)


def test_select_mask_keeps_fields_aligned():
    selected = build_example(flagged=VALUES > 150, replicates=["r1", "r2"]).select([False, True])
    assert (selected.arrays, selected.replicates) == (("array2",), ("r2",))
    assert selected.samples == (("a", "b"),)
    assert_array_equal(selected.flagged, VALUES[1:] > 150)


def test_join_reordered_spots_matches_ids_and_fills_fields():
    backwards = VALUES[:, ::-1]
    other = build_example(backwards + 1, ids=range(30, 0, -1), arrays="xy", flagged=backwards > 150)
    joined = build_example().join(other)
    assert_array_equal(joined.foreground[2:, 0], joined.foreground[:2, 0] + 1)
    assert_array_equal(joined.flagged, [*np.zeros((2, 30), bool), *(VALUES > 150)])


def test_join_different_statistic_raises():
    joined = build_example().join(replace(build_example(VALUES + 1, arrays="xy"), statistic="mean"))
    assert joined.statistic == "mean"
    with pytest.raises(InputError, match=r"mean in one .* median in the other"):
        joined.join(replace(build_example(arrays="vw"), statistic="median"))


def test_join_to_study_saved_calibration_of_other_statistic_raises(tmp_path):
    calibrate(replace(build_example(), statistic="median")).save(tmp_path / "baseline")
    with pytest.raises(InputError, match="same --foreground"):
        open_calibration(tmp_path / "baseline").join_to_study(
            replace(build_example(), statistic="mean")
        )


def test_join_other_platform_raises():
    with pytest.raises(InputError, match="not of the same platform"):
        build_example().join(build_example(ids=range(30), arrays="xy"))


def test_join_identical_array_raises_but_calibration_counts_it_once():
    study = build_example()
    with pytest.raises(InputError, match="'array1' and 'x' have identical values"):
        study.join(build_example(arrays="xy"))
    assert len(concatenate_studies(study, build_example(arrays="xy")).arrays) == 4
    assert calibrate(study).join_to_study(study).arrays == study.arrays


def test_covariates_after_join_and_select_follow_arrays():
    first = build_example(covariates={"age": [30, 41.5]})
    second = build_example(VALUES + 1, arrays="xy", covariates=pd.DataFrame({"site": ["n", None]}))
    selected = first.join(second).select([2, 1])
    assert selected.covariates == {"age": ("", "41.5"), "site": ("n", "")}


@pytest.mark.parametrize("dtype", [int, float, str])
def test_from_arrays_annotation_gives_layout_and_peptide_counts(dtype):
    positions = np.indices((2, 3, 5)).reshape(3, -1) + 1
    annotation = dict(zip(("block", "row", "column"), positions.astype(dtype), strict=True))
    study = build_example(annotation=annotation | {"peptides": [None, *range(1, 30)]})
    assert_array_equal(study.layout, positions.T)
    assert_array_equal(study.peptide_counts, [np.nan, *range(1, 30)])


FRAME = pd.DataFrame(VALUES, index=["x", "y"], columns=[f"g{index}" for index in range(30)])


def test_from_arrays_labelled_inputs_are_aligned():
    reversed_frame = FRAME.iloc[::-1, ::-1]
    study = Study.from_arrays(
        FRAME,
        (2 * reversed_frame).rename(index=lambda name: f"{name}.Cy5"),
        pd.DataFrame({"Cy5": ["b", "a"], "Cy3": ["a", "a"]}, index=["y", "x"]),
        flagged=reversed_frame > 150,
        control=reversed_frame.loc["x"] == 100,
        covariates={"age": pd.Series({"y": 2, "x": 1})},
    )
    assert (study.arrays, study.ids[0], study.samples) == (("x", "y"), "g0", tuple(SAMPLES))
    assert_array_equal(study.foreground[:, 1], 2 * VALUES)
    assert_array_equal(study.flagged, VALUES > 150)
    assert (np.flatnonzero(study.control).tolist(), study.covariates) == ([0], {"age": ("1", "2")})


def test_from_arrays_different_labels_raise():
    with pytest.raises(InputError, match="spot labels of cy5 do not match those of cy3"):
        Study.from_arrays(FRAME, FRAME.rename(columns={"g3": "other"}), SAMPLES)


@pytest.mark.parametrize("convert", [pl.DataFrame, pa.table])
def test_from_arrays_polars_and_arrow_columns_are_aligned(convert):
    cy3, cy5 = (convert(frame.to_dict("list")) for frame in (FRAME, 2 * FRAME.iloc[:, ::-1]))
    study = Study.from_arrays(cy3, cy5, convert({"Cy3": ["a", "a"], "Cy5": ["a", "b"]}))
    assert_array_equal(study.foreground, build_example().foreground)
    assert study.samples == tuple(SAMPLES)


@pytest.mark.parametrize("missing", [np.nan, None, pd.NA])
def test_from_single_channel_missing_markers_are_nan_or_false(missing):
    values = VALUES.astype(object)
    values[0, 0] = missing
    study = Study.from_single_channel(
        values,
        np.array([1, 2]),
        log2=np.False_,
        control=[True, *[missing] * 29],
        flagged=np.full((2, 30), missing),
    )
    assert np.isnan(study.foreground).sum() == study.control.sum() == 1
    assert not study.flagged.any()
    assert study.samples == (("1",), ("2",))


@pytest.mark.parametrize(("offset", "expected"), [(0, True), (8, False)])
def test_from_single_channel_values_around_zero_are_ratios(offset, expected):
    values = np.random.default_rng(1).normal(offset, 1, (2, 30))
    assert Study.from_single_channel(values, ["a", "b"], log2=True).ratios is expected


def build_anndata(matrix, **fields):
    obs = pd.DataFrame({"condition": ["a", "b"], "dose": [1, 2]}, index=["x", "y"])
    var = pd.DataFrame({"name": "n", "peptides": 3, "mean": 0.5}, index=FRAME.columns)
    return anndata.AnnData(matrix, obs, var, **fields)


def test_from_anndata_sparse_matrix_gives_study():
    study = Study.from_anndata(build_anndata(scipy.sparse.csr_matrix(VALUES)), sample="condition")
    assert_array_equal(study.foreground[:, 0], VALUES)
    assert (study.arrays, study.samples, study.log2) == (("x", "y"), (("a",), ("b",)), False)
    assert (list(study.annotation), study.covariates["dose"]) == (["name", "peptides"], ("1", "2"))


def test_from_anndata_logged_values_are_log2():
    adata = build_anndata(
        np.log(VALUES), uns={"log1p": {"base": None}}, layers={"l": np.log2(VALUES)}
    )
    for layer, codes in ((None, []), ("l", ["log-base"])):
        study = Study.from_anndata(adata, ["condition", "dose"], layer=layer)
        assert_allclose(study.foreground[:, 0], np.log2(VALUES))
        assert (study.log2, study.samples[0]) == (True, ("a_1",))
        assert [caution.code for caution in study.cautions] == codes


def test_from_anndata_invalid_argument_raises():
    with pytest.raises(InputError, match="obs has no column 'group', only condition, dose"):
        Study.from_anndata(build_anndata(VALUES), sample="group")
    with pytest.raises(InputError, match="must be an AnnData object"):
        Study.from_anndata(FRAME)
