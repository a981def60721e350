"""Units of replication: the sets of arrays that measure the same biological material."""

from collections.abc import Hashable, Sequence

import numpy as np

from gibbscal._utils.typing import Bools, Floats, Ints


def assign_units(
    kinds: Sequence[Hashable], labellings: Sequence[Sequence[Hashable]], is_excluded: Bools
) -> Ints:
    """Return each array's unit, numbered from 0, or -1 where it is excluded.

    Parameters
    ----------
    kinds : sequence
        What each array compares. Only arrays of one kind can share a unit.
    labellings : sequence of sequence
        A label for each array. Arrays that share a non-empty label in any of them are merged.
    is_excluded : ndarray of bool
        Per array: whether it belongs to no unit, as a self-self array does.
    """
    roots = np.arange(len(kinds))
    compared = np.flatnonzero(~is_excluded).tolist()
    for labels in labellings:
        first_arrays: dict[Hashable, int] = {}
        for array in (array for array in compared if labels[array]):
            first = first_arrays.setdefault((kinds[array], labels[array]), array)
            roots[roots == max(roots[first], roots[array])] = min(roots[first], roots[array])
    unit_indices = np.full(len(kinds), -1)
    unit_indices[compared] = np.unique(roots[compared], return_inverse=True)[1]
    return unit_indices


def build_unit_averages(unit_indices: Ints, orientations: Ints) -> Floats:
    """Return the (unit, array) matrix that averages each unit's arrays in orientation +1.

    Both orientations have equal weight whatever their array counts, so that dye bias cancels.
    """
    membership = unit_indices == np.arange(unit_indices.max() + 1)[:, None]
    parts = np.array([membership & (orientations == sign) for sign in (1, -1)])
    counts = parts.sum(axis=2, keepdims=True)
    return (parts / np.maximum(counts, 1)).sum(axis=0) * orientations / (counts > 0).sum(axis=0)
