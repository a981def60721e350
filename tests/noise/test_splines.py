"""The spline basis against SciPy."""

import numpy as np
import pytest
from scipy.interpolate import BSpline

from gibbscal.noise.splines import GRID_SIZE, build_grid_basis


@pytest.mark.parametrize("column_count", [4, 6, 8])
def test_grid_basis_matches_scipy(column_count):
    knots = np.r_[0, 0, 0, np.linspace(0, 1, column_count - 2), 1, 1, 1]
    expected = BSpline.design_matrix((np.arange(GRID_SIZE) + 0.5) / GRID_SIZE, knots, 3)
    np.testing.assert_allclose(build_grid_basis(column_count), expected.toarray(), atol=1e-12)
