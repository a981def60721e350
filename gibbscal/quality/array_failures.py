"""Detect channels without signal, and arrays whose intensities are unrelated to the rest."""

from collections.abc import Iterable

import numpy as np

from gibbscal._utils.cautions import Caution
from gibbscal._utils.statistics import compute_column_means, compute_medians, sample_evenly
from gibbscal._utils.typing import Floats, Ints
from gibbscal._utils.validation import format_names
from gibbscal.data.study import Study
from gibbscal.quality.log_ratios import compute_log_intensities
from gibbscal.quality.robust import MIN_SPOT_COUNT, clip_tails

# A working channel is within these fractions of the study's typical range and correlation.
_MIN_RELATIVE_RANGE = 1 / 3
MIN_RELATIVE_CORRELATION = 1 / 2
MIN_TYPICAL_CORRELATION = 0.5  # below it, the arrays share no profile to compare against
_MAX_REFERENCE_ARRAYS = 64  # keeps the cost linear in the number of arrays


def find_failed_arrays(study: Study, spots: Ints) -> tuple[list[Caution], dict[str, Floats]]:
    """Return a caution for each kind of failure, and each channel's range and correlation."""
    if study.ratios:
        return [], {}
    values = clip_tails(compute_log_intensities(study, sample_evenly(spots, 2048)))
    ranges = np.nan_to_num(np.fmax.reduce(values, axis=2) - np.fmin.reduce(values, axis=2))
    correlations = _compute_nearest_correlations(values)
    typical_range = np.median(ranges.max(axis=1))
    typical_correlation = compute_medians(np.fmax.reduce(correlations, axis=1))
    if not typical_correlation >= MIN_TYPICAL_CORRELATION:
        typical_correlation = np.array(np.nan)
    is_flat = ranges < _MIN_RELATIVE_RANGE * typical_range
    is_unrelated = correlations < MIN_RELATIVE_CORRELATION * typical_correlation
    # If only one of two channels is unrelated, the spots are in order and that channel is noise.
    is_dead = is_flat | is_unrelated & ~is_unrelated.all(axis=1, keepdims=True)

    terms, names = study.terms, np.array(study.arrays, dtype=object)
    cautions = []
    for channel in np.flatnonzero(is_dead.any(axis=0)):
        failed = is_dead[:, channel]
        subject = (
            f"The {study.channels[channel]} channel has" if values.shape[1] == 2 else "There is"
        )
        if is_flat[failed, channel].any():
            evidence = (
                f"its intensities span {ranges[failed, channel].min():.1f} log2, against a "
                f"typical {typical_range:.1f}"
            )
        else:
            evidence = _format_correlations(correlations[failed, channel], typical_correlation)
        location = f"any {terms.array}" if failed.all() else format_arrays(study, names[failed])
        message = (
            f"{subject} no signal on {location}: {evidence}. Check the labelling, the instrument's "
            "settings and the columns that were read."
        )
        cautions.append(Caution("dead-channel", message, tuple(names[failed])))
    if (failed := is_unrelated.all(axis=1) & ~is_dead.any(axis=1)).any():
        message = (
            f"The values of {format_arrays(study, names[failed])} are unrelated to the rest: "
            f"{_format_correlations(correlations[failed], typical_correlation)}. Check that the "
            f"data are from this experiment and that the {terms.feature}s are in the same order."
        )
        cautions.append(Caution("unrelated-array", message, tuple(names[failed])))
    metrics = {
        "log2_range": ranges.min(axis=1),
        "nearest_correlation": np.fmin.reduce(correlations, axis=1),
    }
    return cautions, metrics


def format_arrays(study: Study, names: Iterable[str]) -> str:
    """Return a phrase such as "array 's1'" or "runs 'a', 'b'"."""
    quoted = [repr(name) for name in names]
    return f"{study.terms.array}{'s' * (len(quoted) > 1)} {format_names(quoted)}"


def _format_correlations(correlations: Floats, typical: Floats) -> str:
    return (
        f"the highest correlation of its intensities with the others is {correlations.max():.2f}, "
        f"against a typical {typical:.2f}"
    )


def _compute_nearest_correlations(values: Floats) -> Floats:
    """Return each (array, channel)'s highest correlation with a channel of another array."""
    array_count, channel_count, _ = values.shape
    rows = values.reshape(array_count * channel_count, -1)
    observed = (~np.isnan(rows)).astype(np.float32)
    rows = np.nan_to_num(rows - compute_column_means(rows.T)[:, None])
    arrays = np.arange(len(rows)) // channel_count
    is_reference = np.isin(arrays, sample_evenly(np.arange(array_count), _MAX_REFERENCE_ARRAYS))
    reference, reference_observed = rows[is_reference].T, observed[is_reference].T
    # Pearson's correlation over the spots that both channels have.
    counts = observed @ reference_observed
    counts[(counts < MIN_SPOT_COUNT) | (arrays[:, None] == arrays[is_reference])] = np.nan
    sums, reference_sums = rows @ reference_observed, observed @ reference
    covariances = rows @ reference - sums * reference_sums / counts
    variances = np.square(rows) @ reference_observed - np.square(sums) / counts
    variances *= observed @ np.square(reference) - np.square(reference_sums) / counts
    correlations = covariances / np.sqrt(np.maximum(variances, 1e-6))
    return np.fmax.reduce(correlations, axis=1).reshape(array_count, channel_count)
