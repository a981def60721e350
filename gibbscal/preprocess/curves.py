"""The offsets that each normalisation subtracts, fitted on some spots and applied to all."""

import numpy as np

from gibbscal._utils.typing import Bools, Floats, Ints

_MIN_SPOTS_PER_CURVE = 20
_MIN_SPOTS_PER_WINDOW = 10


def fit_loess_curve(m: Floats, a: Floats, fit_mask: Bools, span: float) -> Floats:
    """Return Cleveland's robust local linear fit of `m` on `a`, constant outside its range.

    With too few spots, or a constant `a`, the fit is the median.

    Parameters
    ----------
    m, a : ndarray
        One array's log2 ratios and mean log2 intensities.
    fit_mask : ndarray of bool
        The spots to fit on.
    span : float
        The fraction of those spots in each window.
    """
    x, y = a[fit_mask], m[fit_mask]
    if len(x) < _MIN_SPOTS_PER_CURVE or np.ptp(x) < 1e-9:
        return np.full_like(m, np.median(y))
    from fastlowess import Lowess

    # Complex numbers sort by both parts, so the result is independent of the order of tied spots.
    points = np.sort(x + 1j * y)
    x, y = points.real.copy(), points.imag.copy()
    smoother = Lowess(
        fraction=max(span, _MIN_SPOTS_PER_WINDOW / len(x)),
        iterations=3,
        delta=0.01 * float(x[-1] - x[0]),
        scaling_method="mar",
        boundary_policy="noboundary",
        parallel=False,
    )
    return np.interp(a, x, smoother.fit(x, y).y)


def fit_print_tip_curves(
    m: Floats, a: Floats, fit_mask: Bools, span: float, blocks: Ints
) -> Floats:
    """Return a loess fit for each block. A block with too few spots uses the whole array's fit.

    Parameters
    ----------
    m, a, fit_mask, span
        As for `fit_loess_curve`.
    blocks : ndarray of int
        Each spot's block.
    """
    curve = np.empty_like(m)
    sparse = np.zeros(len(m), dtype=bool)
    order = np.argsort(blocks, kind="stable")
    for spots in np.split(order, np.flatnonzero(np.diff(blocks[order])) + 1):
        if fit_mask[spots].sum() < _MIN_SPOTS_PER_CURVE:
            sparse[spots] = True
        else:
            curve[spots] = fit_loess_curve(m[spots], a[spots], fit_mask[spots], span)
    if sparse.any():
        curve[sparse] = fit_loess_curve(m, a, fit_mask, span)[sparse]
    return curve


def compute_quantile_offsets(values: Floats, fit_mask: Bools) -> Floats:
    """Return each value minus the same quantile of the rows' mean distribution.

    Parameters
    ----------
    values : ndarray
        Log2 intensities, with a row per array or channel.
    fit_mask : ndarray of bool
        The values that define each row's distribution.
    """
    sorted_rows = [np.sort(row[mask]) for row, mask in zip(values, fit_mask, strict=True)]
    grid = np.linspace(0, 1, max(map(len, sorted_rows)))
    target = sum(np.interp(grid, np.linspace(0, 1, len(row)), row) for row in sorted_rows)
    target = np.asarray(target) / len(sorted_rows)
    offsets = np.empty_like(values)
    for index, row in enumerate(sorted_rows):
        levels, starts, tie_counts = np.unique(row, return_index=True, return_counts=True)
        quantiles = (starts + (tie_counts - 1) / 2) / max(len(row) - 1, 1)
        offsets[index] = np.interp(
            values[index], levels, levels - np.interp(quantiles, grid, target)
        )
    return offsets
