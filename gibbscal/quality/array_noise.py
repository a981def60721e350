"""Detect noisy arrays, and self-self arrays that do not resemble the comparison arrays."""

import numpy as np

from gibbscal._utils.cautions import Caution
from gibbscal._utils.statistics import compute_column_means, compute_medians, sample_evenly
from gibbscal._utils.typing import Bools, Floats
from gibbscal.data.study import Study
from gibbscal.quality.array_failures import (
    MIN_RELATIVE_CORRELATION,
    MIN_TYPICAL_CORRELATION,
    format_arrays,
)
from gibbscal.quality.log_ratios import LogRatios, Projection, compute_log_intensities
from gibbscal.quality.robust import MIN_SPOT_COUNT, clip_tails, compute_f_median

MAX_SD_RATIO = 2.0  # an array with twice the SD has a quarter of the information
# Relative to replicates' correlation. Below it, under half of the variance is shared.
_MIN_PROFILE_CORRELATION = 0.5**0.5
_ABSORBED = (
    "The mixture model absorbs this by estimating each array's noise, but the other models take "
    "the noise from the calibration."
)
_MEDIAN_RELATIVE_ERROR = 1.17  # of the median of n absolute normal values, times sqrt(n)
_MIN_SPREAD_RATIO = 1.25  # that attributes a shared residual to one of its two arrays
_MIN_RSS = 1e-9  # below it, a residual sum of squares is rounding error


def check_noise(ratios: LogRatios, projection: Projection) -> tuple[list[Caution], Floats]:
    """Return the cautions about noise, and each array's SD relative to the other arrays'."""
    study, columns = ratios.study, sample_evenly(ratios.dense)
    if len(columns) < MIN_SPOT_COUNT:
        return [], np.full(len(study.arrays), np.nan)
    values = ratios.impute_columns(columns)
    sd_ratios = _compute_sd_ratios(values, np.isnan(ratios.m[:, columns]), projection)
    limit = MAX_SD_RATIO * (1 + 2 * _MEDIAN_RELATIVE_ERROR / np.sqrt(len(columns)))
    is_noisy, is_calibration = sd_ratios > limit, study.self_self
    is_noisy[is_noisy] = ~_find_misattributed_noise(
        values[is_noisy], projection.compute_residuals(values)[is_noisy]
    )
    cautions = []
    if is_calibration.any() and not is_calibration.all():
        # If every array of one kind is noisy, the two kinds differ and no one array is at fault.
        is_systematic = is_noisy[is_calibration].all() or is_noisy[~is_calibration].all()
        kept = is_systematic | ~is_noisy
        if evidence := _compare_noise(values[kept], projection.matrix[kept], is_calibration[kept]):
            cautions += [
                _make_calibration_caution("calibration-mismatch", study, evidence, _ABSORBED)
            ]
            is_noisy &= not is_systematic
    for array in np.flatnonzero(is_noisy):
        name = study.arrays[array]
        message = (
            f"The {format_arrays(study, [name])} is noisy: its residual SD is "
            f"{sd_ratios[array]:.1f} times that of the rest. The mixture model absorbs this by "
            "giving it less weight. For the other models, consider removing it from the targets."
        )
        cautions.append(Caution("noisy-array", message, (name,)))
    return cautions, sd_ratios


def _compute_sd_ratios(values: Floats, is_missing: Bools, projection: Projection) -> Floats:
    """Estimate each array's relative SD from its externally studentised residuals."""
    df, residual_shares = projection.residual_df - 1, 1 - projection.leverages
    if df < 1:
        return np.full(len(values), np.nan)
    residual_shares[residual_shares < 1e-6] = np.nan
    squares = np.square(projection.compute_residuals(values))
    rss = squares.sum(axis=0)
    squares /= residual_shares[:, None]
    f = squares * df / np.maximum(rss - squares, _MIN_RSS)
    f[is_missing | (rss < _MIN_RSS)] = np.nan
    # An array with r times the others' variance scales F by 1 + (1 - leverage) (r - 1).
    inflation = compute_medians(f) / compute_f_median(1, df)
    return np.sqrt(np.maximum(1 + (inflation - 1) / residual_shares, 0))


def _find_misattributed_noise(values: Floats, residuals: Floats) -> Bools:
    """Mask the arrays that share their one residual with an array whose values vary much more."""
    directions = residuals / np.linalg.norm(residuals, axis=1, keepdims=True)
    spreads = compute_medians(np.abs(values))
    is_confounded = np.abs(directions @ directions.T) > 0.999
    return (is_confounded & (spreads > _MIN_SPREAD_RATIO * spreads[:, None])).any(axis=1)


def _compare_noise(values: Floats, matrix: Floats, is_calibration: Bools) -> str | None:
    """Describe a large difference between the residual SDs of the two kinds of array."""
    full, calibration = Projection(matrix), Projection(matrix[is_calibration])
    calibration_df, df = calibration.residual_df, full.residual_df - calibration.residual_df
    if min(calibration_df, df) < 1:
        return None
    calibration_rss = np.maximum(calibration.compute_rss(values[is_calibration]), _MIN_RSS)
    f = np.maximum(full.compute_rss(values) / calibration_rss - 1, _MIN_RSS) * calibration_df / df
    # Part of the remaining sum of squares is the error of the calibration's mean dye bias.
    share = (1 - full.leverages[~is_calibration]).sum() / df
    variance_ratio = 1 + (np.median(f) / compute_f_median(df, calibration_df) - 1) / max(
        share, 1e-6
    )
    if variance_ratio > MAX_SD_RATIO**2:
        return f"the comparison's residual SD is {np.sqrt(variance_ratio):.1f} times theirs"
    if variance_ratio < MAX_SD_RATIO**-2:
        return f"their residual SD is over {MAX_SD_RATIO:g} times the comparison's"
    return None


def check_calibration_profile(ratios: LogRatios) -> list[Caution]:
    """Return a caution if the self-self arrays' intensities differ greatly from the others'."""
    study, is_calibration = ratios.study, ratios.study.self_self
    if study.ratios or len(set(is_calibration)) < 2 or len(ratios.dense) < MIN_SPOT_COUNT:
        return []
    values = compute_log_intensities(study, ratios.spots[sample_evenly(ratios.dense)]).mean(axis=1)
    values = clip_tails(values)
    values = np.nan_to_num(values - compute_column_means(values.T)[:, None])
    values /= np.maximum(np.linalg.norm(values, axis=1, keepdims=True), _MIN_RSS)
    # The mean correlation between two sets of unit vectors is the product of their means.
    sets = values[is_calibration], values[~is_calibration]
    means = [rows.mean(axis=0) for rows in sets]
    between = means[0] @ means[1]
    within = min(
        (len(rows) * (mean @ mean) - 1) / (len(rows) - 1) if len(rows) > 1 else 1.0
        for rows, mean in zip(sets, means, strict=True)
    )
    if within < MIN_TYPICAL_CORRELATION or between >= _MIN_PROFILE_CORRELATION * within:
        return []
    evidence = (
        f"their intensities have a correlation of {between:.2f} with the comparison's, against "
        f"{within:.2f} between arrays of one kind"
    )
    if between < MIN_RELATIVE_CORRELATION * within:
        outcome = "Their dye bias does not apply to these spots."
        return [_make_calibration_caution("unrelated-calibration", study, evidence, outcome)]
    return [_make_calibration_caution("calibration-mismatch", study, evidence, _ABSORBED)]


def _make_calibration_caution(code: str, study: Study, evidence: str, outcome: str) -> Caution:
    names = tuple(np.array(study.arrays, dtype=object)[study.self_self])
    message = (
        f"The calibration does not resemble the comparison. It consists of "
        f"{format_arrays(study, names)}, and {evidence}. {outcome} Use self-self arrays from the "
        "same platform, batch and kind of sample."
    )
    return Caution(code, message, names)
