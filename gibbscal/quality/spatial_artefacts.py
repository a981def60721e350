"""Detect streaks and patches: runs of adjacent spots that are outliers in one direction."""

import numpy as np

from gibbscal._utils.cautions import Caution
from gibbscal._utils.statistics import MAD_TO_SD, compute_medians, sample_evenly
from gibbscal._utils.typing import Floats, Ints
from gibbscal.quality.log_ratios import LogRatios, Projection
from gibbscal.quality.robust import MIN_SPOT_COUNT

# A spot is affected if it is in a line of three that all deviate by both of these amounts.
_MIN_Z_SCORE = 3.0
_MIN_LOG2_DEVIATION = 0.5
_MIN_AFFECTED_SHARE = 0.005
_MIN_AFFECTED_COUNT = 10


def find_spatial_artefacts(
    ratios: LogRatios, projection: Projection
) -> tuple[list[Caution], Floats]:
    """Return a caution for each array with an artefact, and each array's share of such spots."""
    study, columns = ratios.study, ratios.dense
    shares = np.full(len(study.arrays), np.nan)
    if study.layout is None or not projection.residual_df or len(columns) < MIN_SPOT_COUNT:
        return [], shares
    layout = study.layout[ratios.spots[columns]]
    lines = _find_lines(layout)
    if not lines.size:
        return [], shares
    deviations = _compute_deviations(ratios.impute_columns(columns), projection)
    sample = sample_evenly(np.arange(lines.shape[1]))
    first, second = columns[lines[:2, sample]]
    # Differences between adjacent spots measure the noise without its spatial part.
    differences = ratios.m[:, first] - ratios.m[:, second]
    residual_differences = projection.compute_residuals(np.nan_to_num(differences))
    residual_differences /= np.sqrt(np.maximum(1 - projection.leverages, 1e-6))[:, None]
    noise_sds = MAD_TO_SD * compute_medians(np.abs(residual_differences)) / np.sqrt(2)
    thresholds = np.maximum(_MIN_Z_SCORE * noise_sds, _MIN_LOG2_DEVIATION)
    cautions = []
    for array, (row, threshold) in enumerate(zip(deviations, thresholds, strict=True)):
        signs = (row > threshold).view(np.int8) - (row < -threshold).view(np.int8)
        candidates = lines[:, np.flatnonzero(signs.take(lines[1]))]
        affected = np.unique(candidates[:, np.abs(signs[candidates].sum(axis=0)) == 3])
        shares[array] = len(affected) / len(row)
        if shares[array] >= _MIN_AFFECTED_SHARE and len(affected) >= _MIN_AFFECTED_COUNT:
            positions = layout[affected]
            blocks, counts = np.unique(positions[:, 0], return_counts=True)
            is_in_worst_block = positions[:, 0] == blocks[counts.argmax()]
            centre = np.median(positions[is_in_worst_block], 0)
            message = (
                f"The array {study.arrays[array]!r} has a spatial artefact: {len(affected):,} "
                f"adjacent spots ({shares[array]:.1%}) deviate from the other arrays by a median "
                f"of {np.median(np.abs(row[affected])):.1f} log2, most of all around block "
                "{:.0f}, row {:.0f}, column {:.0f}. ".format(*centre)
                + "The mixture model absorbs this by subtracting the spatial pattern. Inspect the "
                "image, and flag those spots if they are damaged."
            )
            cautions.append(Caution("spatial-artefact", message, (study.arrays[array],)))
    return cautions, shares


def _find_lines(layout: Ints) -> Ints:
    """Return the (3, line) indices of every three adjacent spots in a row or column of a block."""
    block, row, column = (layout - layout.min(axis=0)).T
    size = int(max(row.max(), column.max())) + 2  # leaves a gap between consecutive rows
    lines = []
    for major, minor in ((row, column), (column, row)):
        positions = (block * size + major) * size + minor
        order = np.argsort(positions)
        is_adjacent = np.diff(positions[order]) == 1
        starts = np.flatnonzero(is_adjacent[:-1] & is_adjacent[1:])
        indices: Ints = np.add.outer(range(3), starts)
        lines.append(order[indices])
    return np.hstack(lines)


def _compute_deviations(values: Floats, projection: Projection) -> Floats:
    """Return each value's error as the other arrays predict it, or 0 if another array caused it."""
    errors = projection.compute_residuals(values)
    errors /= np.maximum(1 - projection.leverages, 1e-3).astype(np.float32)[:, None]
    deviations = np.zeros_like(errors)
    spots = np.flatnonzero((np.abs(errors) > _MIN_LOG2_DEVIATION).any(axis=0))
    values, errors = values.take(spots, axis=1), errors.take(spots, axis=1)
    # An error under half of the prediction may be only a difference in response amplitude.
    errors *= np.abs(errors) > np.abs(values - errors) / 2
    # An artefact also displaces the other arrays' residuals, but not their own values.
    errors = np.clip(errors, np.minimum(values, 0), np.maximum(values, 0))
    deviations[:, spots] = errors * (np.abs(errors) > np.abs(errors).max(axis=0) / 2)
    return deviations
