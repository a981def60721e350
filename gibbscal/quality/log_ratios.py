"""Approximately normalised log-ratios and their linear fit, which the checks share."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gibbscal._utils.statistics import compute_column_means, compute_medians, sample_evenly
from gibbscal._utils.typing import Floats, Ints
from gibbscal.data.study import Study
from gibbscal.preprocess import NormalisedData, Preprocessing, prepare
from gibbscal.preprocess.spot_labels import find_blank_spots, find_control_probes
from gibbscal.quality.robust import fit_median_curve

_MAX_MISSING_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class LogRatios:
    """Single-precision values of the spots that are neither controls nor excluded."""

    study: Study
    spots: Ints  # the indices in `study` of the columns of `m`
    m: Floats  # (array, spot); for single-channel intensities, relative to the spot's mean
    intensity: Floats  # (spot,): the mean log2 intensity
    groups: Ints  # (array, channel): one index for each sample, or for each pool of samples
    dense: Ints  # the columns of `m` with few enough missing values to impute

    def impute_columns(self, columns: Ints) -> Floats:
        """Return some columns of `m`, with each missing value replaced by its column's mean."""
        values = self.m.take(columns, axis=1)
        return np.where(np.isnan(values), compute_column_means(values), values)


class Projection:
    """The least-squares projection onto the columns of a design matrix of any rank."""

    def __init__(self, matrix: Floats) -> None:
        # The entries are small integers, so the Gram matrix is accurate, and quicker than an SVD.
        eigenvalues, vectors = np.linalg.eigh(matrix.T @ matrix)
        kept = eigenvalues > 1e-8
        whitening = vectors[:, kept] / np.sqrt(eigenvalues[kept])
        basis = matrix @ whitening
        self.matrix, self.pseudoinverse = matrix, whitening @ basis.T
        self.leverages = np.square(basis).sum(axis=1)
        self.rank, self.residual_df = basis.shape[1], len(basis) - basis.shape[1]
        self._basis = basis.astype(np.float32)

    def compute_residuals(self, values: Floats) -> Floats:
        """Return the residuals of (array, spot) values."""
        return values - self._basis @ (self._basis.T @ values)

    def compute_rss(self, values: Floats) -> Floats:
        """Return each spot's residual sum of squares."""
        return np.square(self.compute_residuals(values)).sum(axis=0)


def select_gene_spots(study: Study) -> Ints:
    """Return the indices of the spots that are not blank, controls or excluded on reading."""
    is_other = find_blank_spots(study) | find_control_probes(study)
    if study.exclusions is not None:
        is_other |= study.exclusions != ""
    return np.flatnonzero(~is_other)


def compute_log_intensities(study: Study, spots: Ints, arrays: slice = slice(None)) -> Floats:
    """Return (array, channel, spot) log2 values, with NaN for those that are not positive."""
    values = study.foreground[arrays].take(spots, axis=-1)
    if not study.log2:
        values[values <= 0] = np.nan
        np.log2(values, out=values)
    return values.astype(np.float32)


def compute_log_ratios(study: Study, spots: Ints, groups: Sequence[Sequence[str]]) -> LogRatios:
    """Return the log-ratios of `spots`, less each array's median curve on intensity."""
    m = np.empty((len(study.arrays), len(spots)), dtype=np.float32)
    a = np.zeros_like(m)
    for array in range(len(m)):
        values = compute_log_intensities(study, spots, slice(array, array + 1))[0]
        if study.flagged is not None:
            values[:, np.flatnonzero(study.flagged[array].take(spots))] = np.nan
        m[array] = values[1] - values[0] if len(values) == 2 else values[0]
        if not study.ratios:
            a[array] = values.mean(axis=0)
    if study.is_expression:
        m -= compute_medians(m[:, sample_evenly(np.arange(len(spots)))])[:, None]
        intensity = compute_column_means(m)
        m -= intensity
        a[:] = intensity
    else:
        intensity = compute_column_means(a)
    for row, row_intensity in zip(m, a, strict=True):
        row -= fit_median_curve(row, row_intensity)
    dense = np.flatnonzero(np.isnan(m).sum(axis=0) <= _MAX_MISSING_SHARE * len(m))
    return LogRatios(study, spots, m, intensity, index_samples(study.samples, groups), dense)


def normalise_for_plots(study: Study, threads: int | None = None) -> NormalisedData:
    """Return every spot of a study, normalised much more quickly than by loess."""
    if len(study.channels) == 1:
        return prepare(study, Preprocessing(), "loess", threads)  # by quantiles or by medians
    data = prepare(study, Preprocessing(), "median", threads)
    for m, a, mask in zip(data.m, data.a, data.fit_mask, strict=True):
        m -= fit_median_curve(np.where(mask, m, np.nan), a)
    return data


def index_samples(samples: Sequence[Sequence[str]], groups: Sequence[Sequence[str]]) -> Ints:
    """Return an (array, channel) index of the samples, in which each of `groups` is pooled."""
    pools = {sample: group[0] for group in groups for sample in group}
    names = [[pools.get(sample, sample) for sample in row] for row in samples]
    return np.unique(names, return_inverse=True)[1].reshape(len(names), -1)


def build_sample_matrix(groups: Ints) -> Floats:
    """Return the design matrix of an intercept (the dye bias) and each sample's level."""
    indicators = groups[:, :, None] == np.arange(groups.max() + 1)
    levels = np.tensordot(indicators, [-1.0, 1.0][-groups.shape[1] :], axes=(1, 0))
    return np.c_[np.ones(len(groups)), levels]


def add_block_columns(study: Study, sample_matrix: Floats) -> Projection:
    """Return the projection with the targets' other columns that are crossed with the samples."""
    projection = Projection(sample_matrix)
    for cells in study.covariates.values():
        levels, codes = np.unique(cells, return_inverse=True)
        expected_rank = projection.rank + len(levels) - 1
        if 1 < len(levels) <= len(cells) / 2 and expected_rank <= len(cells) - 2:
            extended = Projection(np.hstack([projection.matrix, np.eye(len(levels))[codes, 1:]]))
            if extended.rank == expected_rank:
                projection = extended
    return projection
