"""The part of the noise model that all contrasts of a design share."""

from dataclasses import dataclass

import numpy as np

from gibbscal._utils.statistics import compute_column_means
from gibbscal._utils.typing import Bools, Floats, Ints
from gibbscal.design import Design, fit_least_squares
from gibbscal.exceptions import InputError
from gibbscal.noise.array_covariance import ArrayCovariance, fit_array_covariance
from gibbscal.noise.normalisation import normalise_arrays
from gibbscal.noise.regression import fit_regression, sample_genes
from gibbscal.noise.replicate_rows import build_replicate_rows
from gibbscal.noise.splines import build_basis
from gibbscal.noise.variance_trend import fit_variance_trend
from gibbscal.preprocess import NormalisedData
from gibbscal.preprocess.normalisation import find_extrapolated_values

_TREND_COLUMNS = 6
_COVARIATE_COLUMNS = 4
_CLEAR_DYE_BIAS = 5  # standard errors
_SLOPE_PRECISION = 300
_MIN_LEARNING_GENES, _MAX_LEARNING_GENES = 1000, 8192


@dataclass(frozen=True, eq=False)
class StudyNoise:
    """Normalised values, and each gene's residuals in a common basis.

    Attributes
    ----------
    normalised : ndarray
        Shaped (array, gene), with NaN where missing.
    array_weights : ndarray
        The inverse of each array's variance, with a mean of 1.
    row_values : ndarray
        The values of the independent rows that `covariance` describes.
    covariance : ArrayCovariance
        The design of those rows, with their noise covariance.
    scores : ndarray
        Shaped (score, gene): the residuals, with missing values replaced by their expectation.
    remainder_rss : ndarray
        Per gene: the sum of squares of the whitened residuals that are not scores.
    df : ndarray
        Each gene's residual degrees of freedom, or 0 if it is fitted exactly.
    variance : ndarray
        A first moderated estimate of each gene's variance.
    dye_bias : ndarray or None
        Per gene, with NaN where it is not estimable. None if the design does not measure it.
    intensity : ndarray
        Each gene's mean log2 intensity.
    intensity_basis, covariate_basis : ndarray
        Shaped (column, gene): splines of intensity, and the trend's other covariates.
    fit_mask : ndarray of bool
        The genes that inform shared parameters: those that vary and are not controls.
    learning_genes : ndarray
        The indices of the most complete of those, from which covariances are estimated.
    has_robust_curves : bool
        Whether the normalisation is the model's own, which each contrast then refines.
    """

    normalised: Floats
    array_weights: Floats
    row_values: Floats
    covariance: ArrayCovariance
    scores: Floats
    remainder_rss: Floats
    df: Floats
    variance: Floats
    dye_bias: Floats | None
    intensity: Floats
    intensity_basis: Floats
    covariate_basis: Floats
    fit_mask: Bools
    learning_genes: Ints
    has_robust_curves: bool

    def estimate_contrast(self, contrast: Floats) -> Floats:
        """Return the (k, gene) weighted estimates of a (k, coefficient) matrix, or NaN."""
        padded = np.pad(contrast, ((0, 0), (0, len(self.scores))))
        return self.covariance.estimate_contrasts(self.row_values, padded)


def fit_study_noise(
    data: NormalisedData, design: Design, threads: int | None = None, spots: Ints | None = None
) -> StudyNoise:
    """Normalise a study if its method is "robust", and learn the covariance of its arrays.

    Parameters
    ----------
    data : NormalisedData
        The preprocessed values.
    design : Design
        The linear model. Its contrasts are not used.
    threads : int, optional
        The number of threads.
    spots : ndarray, optional
        The spots to use, in the order of the result's genes. By default, all of them.

    Raises
    ------
    InputError
        If no gene has a residual.
    """
    spots = np.arange(len(data.ids)) if spots is None else spots
    normalised, control = data.m.take(spots, axis=1), data.control[spots]
    is_robust, is_expression = data.settings.normalise == "robust", data.study.is_expression
    intensity = compute_column_means(data.a)[spots]
    is_seen = ~np.isnan(intensity)
    fit_mask = is_seen & (~control | control[is_seen].all())
    fit_mask &= (np.fmax.reduce(data.raw_m) > np.fmin.reduce(data.raw_m))[spots]
    _require_genes(fit_mask)
    intensity_basis = build_basis(intensity, fit_mask, _TREND_COLUMNS)
    covariates: list[Floats] = [np.empty((0, len(intensity)))]
    if (peptides := data.study.peptide_counts) is not None and len(peptides) == len(data.ids):
        log_counts = np.log(np.maximum(peptides[spots], 1))
        covariates.append(build_basis(log_counts, fit_mask, _COVARIATE_COLUMNS))
    trend_basis = np.vstack([intensity_basis, *covariates])

    if is_robust:
        layout = None if data.layout is None else data.layout[spots]
        a = intensity[None] if is_expression else data.a.take(spots, axis=1)
        if is_expression:
            normalised -= intensity
        elif control.any():
            # A curve is constant outside its range, where the true dye bias is unknown.
            normalised[control & find_extrapolated_values(a, data.fit_mask[:, spots])] = np.nan
        normalise_arrays(normalised, a, design.matrix, trend_basis, fit_mask, layout, threads)
        del a
        if is_expression:
            normalised += intensity

    rows = build_replicate_rows(design, normalised)
    dye_contrast = np.eye(rows.matrix.shape[1])[
        [] if design.dye_index is None else [design.dye_index]
    ]
    ordinary = fit_least_squares(rows.matrix, rows.values, dye_contrast, residuals=False)
    df = np.where(ordinary.rss > 0, ordinary.df, 0.0)
    _require_genes(fit_mask & (df > 0))
    dye_bias = None if design.dye_index is None else ordinary.estimate[0]
    trend = fit_variance_trend(ordinary.rss, df, trend_basis, fit_mask)
    variance = trend.compute_posterior_variance(ordinary.rss, df)

    genes = _select_learning_genes(df * fit_mask)
    values = rows.values
    residuals = fit_least_squares(rows.matrix, values[:, genes], dye_contrast[:0]).residuals
    if dye_bias is not None:
        # Each slide scales a gene's dye bias by its own factor.
        known_bias = np.nan_to_num(dye_bias)[None]
        scores = known_bias[0, genes] ** 2 / (variance * ordinary.unscaled_variance[0])[genes]
        weighted = np.where(scores > _CLEAR_DYE_BIAS**2, known_bias[0, genes] / variance[genes], 0)
        precision = weighted @ known_bias[0, genes] + _SLOPE_PRECISION
        slopes = np.nan_to_num(residuals) @ weighted[:, None] / precision
        values, residuals = values - slopes * known_bias, residuals - slopes * known_bias[:, genes]
    covariance = fit_array_covariance(
        rows.matrix, residuals / np.sqrt(variance[genes]), rows.is_self_self
    )
    score_count, coefficient_count = len(covariance.score_contrasts), rows.matrix.shape[1]
    score_rows = np.eye(score_count, coefficient_count + score_count, coefficient_count)
    remainder_rss: Floats = np.zeros(len(df))
    if covariance.remainder_df:
        fit = covariance.fit_genes(values, score_rows)
        scores = fit.estimate
        explained = np.sum(np.linalg.inv(covariance.score_covariance) @ scores * scores, axis=0)
        remainder_rss = np.maximum(fit.rss - explained, 0)
    else:
        scores = covariance.estimate_contrasts(values, score_rows)
    if dye_bias is not None:
        # The part that the scores predict is noise, which would let a gene predict its own rss.
        known = np.nan_to_num(dye_bias)
        predicted = fit_regression(scores[:, genes], known[genes], 1 / variance[genes]) @ scores
        size = np.sqrt(np.abs(dye_bias - predicted))
        covariates.append(build_basis(size, fit_mask, _COVARIATE_COLUMNS))
    row_weights = 1 / covariance.variances @ rows.membership
    array_weights = np.where(row_weights > 0, row_weights, 1)
    return StudyNoise(
        normalised=normalised,
        array_weights=array_weights / array_weights.mean(),
        row_values=values,
        covariance=covariance,
        scores=scores,
        remainder_rss=remainder_rss,
        df=df,
        variance=variance,
        dye_bias=dye_bias,
        intensity=intensity,
        intensity_basis=intensity_basis,
        covariate_basis=np.vstack(covariates),
        fit_mask=fit_mask,
        learning_genes=genes,
        has_robust_curves=is_robust,
    )


def _select_learning_genes(df: Floats) -> Ints:
    """Return the complete genes or, if they are few, those with the fewest missing values."""
    threshold = np.sort(df[df > 0])[-_MIN_LEARNING_GENES:][0]
    if np.mean(df[df > 0] == df.max()) > 0.5:
        threshold = df.max()
    return sample_genes(df >= threshold, _MAX_LEARNING_GENES)


def _require_genes(mask: Bools) -> None:
    if not mask.any():
        raise InputError(
            "No gene has degrees of freedom left to measure the noise: the repeated values are "
            "missing or identical. Check that no array is a copy of another, or add replicates."
        )
