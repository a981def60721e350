"""Reduce technical repeats to one row for each unit of replication."""

from dataclasses import dataclass

import numpy as np

from gibbscal._utils.statistics import compute_column_means, compute_group_means
from gibbscal._utils.typing import Bools, Floats
from gibbscal.design import Design
from gibbscal.design.units import build_unit_averages


@dataclass(frozen=True, eq=False)
class ReplicateRows:
    """The independent rows of a design.

    Attributes
    ----------
    matrix : ndarray
        The design, shaped (row, coefficient).
    values : ndarray
        Shaped (row, gene), with NaN where missing.
    is_self_self : ndarray of bool
        Per row: whether its noise is that of a self-self array.
    membership : ndarray of bool
        Shaped (row, array): the arrays that each row stands for.
    """

    matrix: Floats
    values: Floats
    is_self_self: Bools
    membership: Bools


def build_replicate_rows(design: Design, values: Floats) -> ReplicateRows:
    """Average each unit's arrays. Swaps and self-self arrays add one row for the dye bias.

    Parameters
    ----------
    design : Design
        Without biological units, each array is a row.
    values : ndarray
        Shaped (array, gene), with NaN where missing.
    """
    is_self_self = design.unit_indices < 0
    if not design.has_biological_units:
        return ReplicateRows(design.matrix, values, is_self_self, np.eye(len(values), dtype=bool))
    averages = build_unit_averages(design.unit_indices, design.orientations)
    forward, swapped = (
        compute_group_means(values, [np.flatnonzero(row).tolist() for row in sign * averages > 0])
        for sign in (1, -1)
    )
    measurements = np.concatenate([(forward + swapped) / 2, values[is_self_self]])
    dye_bias = compute_column_means(measurements)
    # A swap that has lost one orientation no longer cancels the dye bias, so it is subtracted.
    is_swap = averages.any(axis=1) & (np.abs(averages.sum(axis=1)) < 0.5)
    correction = np.where(is_swap[:, None], dye_bias, 0)
    remaining = np.where(np.isnan(swapped), forward - correction, correction - swapped)
    means = np.where(np.isnan(forward + swapped), remaining, (forward - swapped) / 2)
    matrix, membership = averages @ design.matrix, averages != 0
    if design.dye_index is not None and not np.isnan(dye_bias).all():
        matrix = np.vstack([matrix, np.eye(1, matrix.shape[1], design.dye_index)])
        means, membership = np.vstack([means, dye_bias]), np.vstack([membership, is_self_self])
    return ReplicateRows(matrix.round(12), means, np.zeros(len(matrix), bool), membership)
