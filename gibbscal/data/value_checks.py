"""Checks of a study's values: their scale, and arrays that repeat each other."""

import zlib
from collections.abc import Sequence

import numpy as np

from gibbscal._utils.typing import Floats
from gibbscal.exceptions import InputError

# Log2 intensities stay under 36 even in proteomics, and no scanner's linear range is that narrow.
_MIN_LINEAR_PEAK = 36.0
_MAX_LOG2_VALUE = 64.0
MIN_SPOTS_TO_INFER_SCALE = 20
_NEGATIVE_SHARE_OF_LOG_RATIOS = (0.2, 0.8)


def check_scale(foreground: Floats, arrays: Sequence[str], log2: bool) -> None:
    """Raise InputError if an array's maximum contradicts `log2`."""
    can_infer = foreground.shape[-1] >= MIN_SPOTS_TO_INFER_SCALE
    for array, peak in zip(arrays, np.fmax.reduce(foreground, axis=(1, 2)), strict=True):
        if log2 and peak > _MAX_LOG2_VALUE:
            raise InputError(
                f"{array!r} has values up to {peak:g}, which cannot be log2 values. Omit --log2 "
                "(log2=True) for values on the linear scale."
            )
        if not log2 and can_infer and 0 < peak < _MIN_LINEAR_PEAK:
            raise InputError(
                f"No value of {array!r} is above {peak:g}, so the values look logged already. "
                "Pass --log2 (log2=True), or --ratios (ratios=True) if they are linear ratios."
            )


def is_log_scale(values: Floats) -> bool:
    """Return whether the values are too small to be linear intensities."""
    return not (values >= _MIN_LINEAR_PEAK).any()


def is_log_ratio_scale(values: Floats) -> bool:
    """Return whether the values are small and spread around 0, as no intensities are."""
    observed = values[~np.isnan(values)]
    if values.shape[-1] < MIN_SPOTS_TO_INFER_SCALE or not observed.size:
        return False
    lower, upper = _NEGATIVE_SHARE_OF_LOG_RATIOS
    return bool(lower < np.mean(observed < 0) < upper and is_log_scale(observed))


def check_distinct_arrays(foreground: Floats, arrays: Sequence[str]) -> None:
    """Raise InputError if two arrays have identical values, unless those are all one value."""
    index_by_checksum: dict[int, int] = {}
    for index, values in enumerate(foreground):
        # fmax gives every NaN one bit pattern.
        checksum = zlib.crc32(np.fmax(values, -np.inf, order="C").data)
        earlier = index_by_checksum.setdefault(checksum, index)
        if (
            earlier != index
            and np.array_equal(values, foreground[earlier], equal_nan=True)
            and (np.fmin.reduce(values, axis=1) < np.fmax.reduce(values, axis=1)).any()
        ):
            raise InputError(
                f"{arrays[earlier]!r} and {arrays[index]!r} have identical values, so one "
                "measurement is listed twice. Remove one of them, or supply the right data."
            )
