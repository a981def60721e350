"""Extract the gene variances that a calibration or a finished run has learnt."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gibbscal._utils.statistics import sample_evenly
from gibbscal._utils.typing import Floats
from gibbscal.calibration.calibration import Calibration
from gibbscal.data.study import Study
from gibbscal.design import build_sample_design, fit_least_squares
from gibbscal.exceptions import InputError
from gibbscal.noise.study_noise import fit_study_noise
from gibbscal.noise.variance_trend import VarianceTrend, fit_variance_trend
from gibbscal.preprocess import Preprocessing, filter_intensities, normalise_intensities
from gibbscal.quality.log_ratios import Projection, build_sample_matrix, index_samples
from gibbscal.results.metadata import FitMetadata
from gibbscal.results.result import Result

# On real arrays, the noise that remains after the regression on residuals falls as this power of
# the number of directions, and levels off.
_SHARING_EXPONENT = 0.25
_MAX_USEFUL_DIRECTIONS = 12
_HALF_SATURATION_ANISOTROPY = 0.01
_TYPICAL_PRIOR_DF = 5  # towards which the null model limits the prior when noise is shared


@dataclass(frozen=True, eq=False)
class NoiseProfile:
    """The noise of one array, and the layout that a planned experiment keeps."""

    rss: Floats  # per gene, as is `df`
    df: Floats
    trend: VarianceTrend
    inflation: float  # lambda
    self_self_count: int  # arrays that the planned fit would also use
    is_direct: bool  # whether the two samples share each array
    direction_count: float  # the contrast, and the residuals that predicted part of its noise
    sharing: float  # from 0 for independent arrays, to 1 for the shared noise of real ones
    error_df: float  # the typical degrees of freedom of the source's t tests
    df_fraction: float = 1.0  # the share of the nominal residual degrees of freedom that remains

    def compute_error_df(self, residual_df: float) -> float:
        """Return the t test's degrees of freedom, limited as those of the source are."""
        nominal, source_nominal = self.trend.prior_df + np.array([residual_df, np.median(self.df)])
        return float(min(nominal, self.error_df * max(nominal / source_nominal, 1)))

    def compute_inflation(self, residual_df: int) -> float:
        """Return lambda for a design with `residual_df`, relative to these variances.

        Each further residual predicts some more of the noise that arrays share.
        """
        counts = np.minimum([residual_df + 1, self.direction_count], _MAX_USEFUL_DIRECTIONS)
        return self.inflation * float(counts[0] / counts[1]) ** (-_SHARING_EXPONENT * self.sharing)


def build_noise_profile(source: Calibration | Result | FitMetadata) -> NoiseProfile:
    """Return the noise profile of a calibration or a run."""
    if isinstance(source, Calibration):
        return _fit_profile(source.study, source.preprocessing, is_direct=True)
    metadata = source.metadata if isinstance(source, Result) else source
    if not isinstance(metadata, FitMetadata):
        raise InputError(f"source must be a Calibration or a Result, not {type(source).__name__}.")
    arrays, statistics = metadata.arrays, metadata.gene_statistics
    is_direct = _is_direct(metadata)
    if not statistics:  # another model, or a run of release 0.1.0
        return _fit_profile(_rebuild_study(metadata), Preprocessing(), is_direct)
    genes = ~metadata.columns["control"][metadata.analysed]
    genes |= not genes.any()
    projection = _project_samples(arrays.samples)
    return NoiseProfile(
        rss=statistics["rss"][genes],
        df=statistics["df"][genes],
        trend=VarianceTrend(statistics["log_scale"][genes], metadata.plug_ins["prior_df"]),
        inflation=metadata.plug_ins["inflation"],
        self_self_count=int(arrays.self_self.sum()),
        is_direct=is_direct,
        direction_count=float(statistics["df"].max()) + 1,
        sharing=_measure_sharing(arrays.m, projection),
        error_df=float(np.median(statistics["error_df"])),
        df_fraction=min(float(statistics["df"].max()) / max(projection.residual_df, 1), 1),
    )


def _project_samples(samples: tuple[tuple[str, ...], ...]) -> Projection:
    return Projection(build_sample_matrix(index_samples(samples, ())))


def _measure_sharing(m: Floats, projection: Projection) -> float:
    """Return a value near 1, unless the residuals of `m` are nearly isotropic."""
    values = m[:, sample_evenly(np.flatnonzero(~np.isnan(m).any(axis=0)))]
    df, gene_count = projection.residual_df, values.shape[1]
    if df < 2 or gene_count < 10 * df:
        return 0.5  # unknown
    residuals = projection.compute_residuals(values)
    residuals /= np.linalg.norm(residuals, axis=0) + 1e-12
    levels = np.maximum(np.linalg.eigvalsh(residuals @ residuals.T)[-df:], 1e-12)
    # The log of the arithmetic over the harmonic mean, less twice its expectation by chance.
    anisotropy = max(np.log(levels.mean() * np.mean(1 / levels)) - 2 * (df + 1) / gene_count, 0)
    return float(anisotropy / (anisotropy + _HALF_SATURATION_ANISOTROPY))


def _is_direct(metadata: FitMetadata) -> bool:
    """Return False for one channel, or for samples that are compared through a common reference."""
    arrays, contrast = metadata.arrays, metadata.contrast
    rows = [set(row) for row in arrays.samples if len(set(row)) == 2]
    if not rows:
        return False
    references = set.intersection(*rows) - {*contrast.treatment, *contrast.control}
    return len(references) != 1


def _rebuild_study(metadata: FitMetadata) -> Study:
    """Return the filtered values that a run stored, before normalisation."""
    arrays = metadata.arrays
    details: dict[str, Any] = {"control": metadata.columns["control"], "layout": arrays.layout}
    if len(arrays.channels) == 2:
        return Study.from_log_ratios(arrays.raw_m, arrays.samples, arrays.raw_a, **details)
    samples = [row[0] for row in arrays.samples]
    return Study.from_single_channel(arrays.raw_m, samples, log2=True, **details)


def _fit_profile(study: Study, settings: Preprocessing, is_direct: bool) -> NoiseProfile:
    """Learn the variances as the mixture model would, with lambda at 1."""
    normalised = normalise_intensities(filter_intensities(study, settings), "robust")
    noise = fit_study_noise(normalised, build_sample_design(study))
    genes, matrix = noise.fit_mask, noise.covariance.matrix
    weights = 1 / noise.covariance.variances
    fit = fit_least_squares(
        matrix, noise.row_values[:, genes], matrix[:0], weights, residuals=False
    )
    basis = np.vstack([noise.intensity_basis, noise.covariate_basis])[:, genes]
    df = noise.df[genes]
    trend = fit_variance_trend(fit.rss, df, basis, df > 0)
    sharing = _measure_sharing(noise.normalised[:, genes], _project_samples(study.samples))
    test_prior_df = trend.prior_df * min(_TYPICAL_PRIOR_DF / trend.prior_df, 1) ** sharing
    return NoiseProfile(
        rss=fit.rss,
        df=df,
        trend=trend,
        inflation=1.0,
        self_self_count=int(study.self_self.sum()),
        is_direct=is_direct,
        direction_count=1,
        sharing=sharing,
        error_df=test_prior_df + float(np.median(df)),
    )
