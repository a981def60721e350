"""Studies from data frames."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from gibbscal.data.study import Study
from gibbscal.exceptions import InputError
from tests.io import sample_files
from tests.io.sample_files import get_study_values, read_as_kind

TARGETS = {"Array": ["x"], "Sample": ["a"]}


def build_indexed_frame(columns):
    return pd.DataFrame(columns).set_index(next(iter(columns)))


@pytest.mark.parametrize(
    "convert", [pd.DataFrame, build_indexed_frame, pl.DataFrame, pa.table, dict]
)
def test_from_frames_any_library_gives_same_study_as_files(convert, tmp_path):
    table, targets = (
        {h: list(map(float, cells)) if "." in h else cells for h, *cells in zip(*rows, strict=True)}
        for rows in (sample_files.build_table(), sample_files.build_targets())
    )
    expected = get_study_values(read_as_kind("table", tmp_path, sample_files.build_table()))
    assert get_study_values(Study.from_frames(convert(table), convert(targets))) == expected


@pytest.mark.parametrize(
    "values",
    [[10.0, 20, 30, 40, 50, 150], [500, 1.234, 7, 8, 9, 10], [0.1 + 0.2, 1e-300, 99, 1, 2, 3]],
    ids=["last row is the sum", "three decimals", "full precision"],
)
def test_from_frames_numbers_are_unchanged(values):
    study = Study.from_frames(pd.DataFrame({"id": range(6), "x": values}), TARGETS)
    assert study.foreground.ravel().tolist() == values


@pytest.mark.parametrize("dtype", ["Int64", "Float32", "object", "double[pyarrow]"])
def test_from_frames_nullable_column_gives_nan(dtype):
    table = pd.DataFrame({"id": [1, 2], 7: pd.array([100, pd.NA], dtype=dtype)})
    study = Study.from_frames(table, pd.DataFrame({"Array": [7], "Sample": [1]}))
    assert_array_equal(study.foreground, [[[100, np.nan]]])
    assert (study.ids.tolist(), study.samples) == (["1", "2"], (("1",),))


@pytest.mark.parametrize(
    ("table", "targets", "message"),
    [
        ({"id": ["a"], "x": ["1,234"]}, TARGETS, "row 1, column 'x': '1,234' is not a number"),
        ({"id": ["a"], "x": [1]}, TARGETS | {"Sample": [np.nan]}, "column 'Sample': '' is empty"),
        (pd.DataFrame(), TARGETS, "table needs rows"),
        (np.ones((2, 2)), TARGETS, "table must be a data frame"),
        ({"id": ["a"], "x": [1]}, "targets.txt", "targets must be a data frame"),
    ],
)
def test_from_frames_invalid_input_raises(table, targets, message):
    with pytest.raises(InputError, match=message):
        Study.from_frames(table, targets)
