"""Undo the compression of fold changes by background, without adding its noise to the tests."""

import numpy as np

from gibbscal._utils.typing import Floats, Ints
from gibbscal.design import fit_least_squares
from gibbscal.noise.contrast_noise import ContrastNoise
from gibbscal.noise.normalisation import subtract_robust_curves
from gibbscal.noise.regression import sample_genes
from gibbscal.preprocess import NormalisedData

_MAX_SPOTS = 2048
_MIN_T, _FULL_T = 2.0, 3.5  # the correction is phased in between these
_MAX_GAIN = 4
_MIN_SPREAD = 0.05  # of the background


def compute_background_gain(
    data: NormalisedData,
    matrix: Floats,
    contrast: Floats,
    spots: Ints,
    noise: ContrastNoise,
    t: Floats,
) -> Floats:
    """Return the factor by which subtracting the background multiplies each estimate.

    It is 1 for a gene with no evidence of a change, where it would only multiply the noise.

    Parameters
    ----------
    data : NormalisedData
        Values that still include the background, which the study must have.
    matrix, contrast : ndarray
        The design, shaped (array, coefficient), and the contrast, shaped (k, coefficient).
    spots : ndarray
        The genes' indices in `data`.
    noise : ContrastNoise
        Their estimates.
    t : ndarray
        Their t statistics.
    """
    gain = np.ones(len(spots))
    shares = np.clip((np.abs(t) - _MIN_T) / (_FULL_T - _MIN_T), 0, 1)
    if not shares.any():
        return gain
    reference = sample_genes(noise.fit_mask, _MAX_SPOTS)
    genes = np.union1d(np.flatnonzero(shares), reference)
    m, a = data.raw_m[:, None, spots[genes]], data.raw_a[:, None, spots[genes]]
    levels = a if len(data.study.channels) == 1 else np.hstack([a - m / 2, a + m / 2])

    def normalise_levels(values: Floats) -> Floats:
        if values.shape[1] == 2:
            values, intensity = values[:, 1] - values[:, 0], values.mean(axis=1)
        else:
            intensity = np.nanmean(values, axis=0)
            values = values[:, 0] - intensity
        return subtract_robust_curves(values, intensity, np.searchsorted(genes, reference))

    difference = normalise_levels(_subtract_background(data, levels)) - normalise_levels(levels)
    change = np.nan_to_num(fit_least_squares(matrix, difference, contrast).estimate)
    estimate = noise.estimate[:, genes]
    relative = np.sum(change * estimate, axis=0) / np.maximum(np.sum(estimate**2, axis=0), 1e-30)
    gain[genes] += shares[genes] * np.clip(relative, 0, _MAX_GAIN - 1)
    return gain


def _subtract_background(data: NormalisedData, levels: Floats) -> Floats:
    """Subtract each channel's median background from (array, channel, gene) log2 `levels`.

    The result bends smoothly to stay positive, on the scale of the background's own spread.
    """
    study, corrected = data.study, levels.copy()
    assert study.background is not None
    sample = study.background[..., :: len(study.ids) // _MAX_SPOTS + 1]
    for index in np.ndindex(levels.shape[:2]):
        background = np.exp2(sample[index]) if study.log2 else sample[index]
        if len(background := background[background > 0]):
            low, median, high = np.quantile(background, [0.16, 0.5, 0.84])
            net = np.exp2(levels[index]) - median - data.settings.offset
            spread = max((high - low) / 2, _MIN_SPREAD * median)
            corrected[index] = np.log2(spread) + np.arcsinh(net / (2 * spread)) / np.log(2)
    return corrected
