"""Detect a shift of nearly every gene in one direction, which normalisation would remove."""

import numpy as np

from gibbscal._utils.cautions import Caution
from gibbscal._utils.statistics import MAD_TO_SD, compute_medians, sample_evenly
from gibbscal._utils.typing import Floats
from gibbscal.design import Design, LeastSquaresFit, fit_least_squares
from gibbscal.exceptions import InputError
from gibbscal.noise.student_t import compute_log_p_values
from gibbscal.preprocess import NormalisedData
from gibbscal.quality.dye_swap_check import MIN_EFFECT
from gibbscal.quality.robust import MIN_SPOT_COUNT

_MIN_SHIFTED_SHARE = 0.75
# Against the variation in loading between replicate arrays: for a caution, and for a stop.
_MIN_SHIFT_T, _MAX_P_VALUE = 2.0, 0.01
_MIN_SPREAD_RATIO = 1.5  # of the estimates' SD around the shift, to their standard error
_MAX_LABELLING_SHIFT = 1.0  # log2: extracts that are dyed separately often differ by up to twofold
_ISOTOPE_LABELS = frozenset({"light", "medium", "heavy", "l", "m", "h"})


def check_global_shift(
    normalised: NormalisedData, design: Design, contrast_name: str
) -> tuple[Caution, ...]:
    """Check whether nearly all genes shift in one direction before normalisation.

    Unequal loading moves every unchanged gene by the same amount, so a shift that most genes share
    to within their noise is only a caution. If the genes are dispersed around it, no unchanged
    majority defines zero, and loading cannot be separated from biology.

    Parameters
    ----------
    normalised : NormalisedData
        Supplies `raw_m`.
    design : Design
        The design of `normalised.study`.
    contrast_name : str
        A key of `design.contrasts`.

    Raises
    ------
    InputError
        If the shift is ambiguous. The message gives its size and the two explicit choices.
    """
    terms = normalised.study.terms
    genes = sample_evenly(np.flatnonzero((normalised.status == "ok") & ~normalised.control))
    is_scanned = _has_scanned_dyes(normalised)
    # Without a dye swap, the arbitrary gain of each channel explains any shift.
    is_gain = is_scanned and any(one.code == "dye-bias-assumed-absent" for one in design.cautions)
    if len(genes) < MIN_SPOT_COUNT or is_gain:
        return ()
    values, cautions = normalised.raw_m.take(genes, axis=1), []
    rows = design.contrasts[contrast_name]
    fit = fit_least_squares(design.matrix, values, rows)
    for row in range(len(rows)):
        if (statistics := _measure_shift(design.matrix, values, rows, fit, row)) is None:
            continue
        shift, share, is_ambiguous = statistics
        evidence = (
            f"Nearly everything shifts one way in {design.definitions[contrast_name]}: before "
            f"normalisation, {share:.0%} of the {terms.feature}s are "
            f"{'up' if shift > 0 else 'down'}, by a median of {shift:+.1f} log2."
        )
        if is_ambiguous and not (is_scanned and abs(shift) < _MAX_LABELLING_SHIFT):
            raise InputError(
                f"{evidence} Unequal loading and biology cannot be told apart, so choose: "
                "--normalise none keeps the shift (for a pull-down or a global response), and "
                "--normalise median removes it (if the loading was unequal)."
            )
        message = (
            f"{evidence} That shift was removed as unequal loading. If it is biological, pass "
            "--normalise none."
        )
        cautions.append(Caution("global-shift", message))
    return tuple(cautions[:1])


def _has_scanned_dyes(normalised: NormalisedData) -> bool:
    """Return whether the study has two dyes, as opposed to one channel or isotope labels."""
    study = normalised.study
    labels = {channel.casefold() for channel in study.channels}
    return len(labels) == 2 and study.feature_kind == "spot" and not labels <= _ISOTOPE_LABELS


def _measure_shift(
    matrix: Floats, values: Floats, contrasts: Floats, fit: LeastSquaresFit, row: int
) -> tuple[float, float, bool] | None:
    """Return a large shift in `row`, its share of the genes, and whether it is ambiguous."""
    genes = np.flatnonzero(~np.isnan(fit.estimate[row]) & (fit.df > 0))
    if len(genes) < MIN_SPOT_COUNT:
        return None
    estimates, df = fit.estimate[row, genes], fit.df[genes]
    shift = float(np.median(estimates))
    share = float(np.mean(estimates * shift > 0))
    if share < _MIN_SHIFTED_SHARE:
        return None
    # A contrast with large weights, such as an interaction, is scaled to a difference of means.
    weights = matrix @ np.linalg.solve(matrix.T @ matrix, contrasts[row])
    if abs(shift) < (min_effect := MIN_EFFECT * max(np.abs(weights).sum() / 2, 1)):
        return None
    # Each array's median residual is its loading, relative to its replicates.
    loadings = np.nan_to_num(compute_medians(fit.residuals[:, genes]))
    unscaled = fit.unscaled_variance[row, genes]
    t = abs(shift) / np.sqrt(unscaled.min() * np.sum(loadings**2) / df.max() + 1e-12)
    if t < _MIN_SHIFT_T:
        return None
    centred = fit_least_squares(matrix, values[:, genes] - loadings[:, None], contrasts[[row]])
    spread = MAD_TO_SD * np.median(np.abs(centred.estimate - np.median(centred.estimate)))
    standard_error = np.sqrt(np.median(unscaled * centred.rss / df))
    is_dispersed = spread >= max(min_effect, _MIN_SPREAD_RATIO * standard_error)
    log_p_value = compute_log_p_values(np.array([t]), np.array([df.max()], dtype=float))[0]
    return shift, share, bool(is_dispersed and log_p_value < np.log(_MAX_P_VALUE))
