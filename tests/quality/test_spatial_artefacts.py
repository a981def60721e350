"""Test the detection of streaks and patches."""

import numpy as np
import pytest

from gibbscal.quality import check_quality
from tests.quality.studies import (
    LAYOUT,
    get_findings,
    make_single_channel,
    make_two_channel,
    simulate_expression,
    simulate_ratios,
)

BLOCK, ROW, COLUMN = LAYOUT.T
PATCH = (BLOCK == 3) & (abs(ROW - 10) < 3) & (abs(COLUMN - 7) < 3)


@pytest.mark.parametrize("region", [PATCH, (BLOCK == 3) & (ROW == 4), (BLOCK == 3) & (COLUMN == 4)])
@pytest.mark.parametrize("design", ["+-+-", "00+-", "++-"])
def test_spatial_artefact_names_only_its_array(design, region):
    m = simulate_ratios(design)
    m[1, region] += 2
    assert get_findings(make_two_channel(m, design, layout=LAYOUT)) == [
        ("spatial-artefact", ("array2",))
    ]


def test_spatial_single_channel_patch_is_located():
    values = simulate_expression("00++")
    values[1, PATCH] -= 3
    (warning,) = check_quality(make_single_channel(values, "00++", layout=LAYOUT)).warnings
    assert warning.arrays == ("array2",)
    assert "block 3, row 10, column 7" in warning.message


def test_spatial_adjacent_changes_and_scattered_outliers_pass():
    m = simulate_ratios("+-+-") + np.outer([1, -1, 1.3, -0.7], 3 * PATCH)
    m[1, ::23] += 2
    assert get_findings(make_two_channel(m, "+-+-", layout=LAYOUT)) == []
