"""Reduce a contrast to one estimate for each gene, with its error distribution."""

from dataclasses import dataclass, replace

import numpy as np

from gibbscal._utils.typing import Floats
from gibbscal.noise.contrast_noise import ContrastNoise
from gibbscal.noise.null_model import NullModel
from gibbscal.noise.student_t import compute_critical_values, compute_log_p_values


@dataclass(frozen=True, eq=False)
class GeneTests:
    """Per gene, (estimate - log2 ratio) / standard_error has Student's t distribution.

    Attributes
    ----------
    estimate, standard_error, error_df : ndarray
        For a joint test, those of the largest difference between two samples.
    f_statistic, log_p_value : ndarray or None
        The joint test of a contrast with several rows.
    """

    estimate: Floats
    standard_error: Floats
    error_df: Floats
    f_statistic: Floats | None = None
    log_p_value: Floats | None = None

    def apply_gain(self, gain: Floats | float) -> GeneTests:
        """Return the same tests with the estimates and their errors multiplied by `gain`."""
        return replace(
            self, estimate=self.estimate * gain, standard_error=self.standard_error * gain
        )

    def compute_equivalent_estimate(self) -> Floats:
        """Return the estimate or, for a joint test, a value with the same p-value in a t test."""
        if self.log_p_value is None:
            return self.estimate
        return self.standard_error * compute_critical_values(self.log_p_value, self.error_df)


def build_gene_tests(noise: ContrastNoise, null: NullModel, is_joint: bool) -> GeneTests:
    """Return the tests of a contrast.

    Parameters
    ----------
    noise : ContrastNoise
        The estimates, all of which must be finite.
    null : NullModel
        Their error distribution.
    is_joint : bool
        Whether the rows are each sample's difference from the first, to be tested together.
    """
    estimate, sd = noise.estimate, np.sqrt(null.inflation * null.variances)
    if not is_joint:
        return GeneTests(estimate[0], sd[0], null.df)
    k, incomplete = len(estimate), np.flatnonzero(noise.covariance_indices)
    levels = np.pad(estimate, ((1, 0), (0, 0)))
    rows = np.pad(np.linalg.inv(null.axes), ((1, 0), (0, 0)))
    pairs = (rows[levels.argmax(axis=0)] - rows[k - levels[::-1].argmin(axis=0)]) * sd.T
    scores = (null.axes @ estimate / sd).T
    f_statistic, variance = np.vecdot(scores, scores) / k, np.vecdot(pairs, pairs)
    correlations = null.correlations[noise.covariance_indices[incomplete]]
    scores, pairs = scores[incomplete], pairs[incomplete]
    solved = np.linalg.solve(correlations, scores[..., None])[..., 0]
    f_statistic[incomplete] = np.vecdot(scores, solved) / k
    variance[incomplete] = np.vecdot(pairs, np.matvec(correlations, pairs))
    log_p_value = compute_log_p_values(np.sqrt(f_statistic), null.df, k)
    return GeneTests(np.ptp(levels, axis=0), np.sqrt(variance), null.df, f_statistic, log_p_value)
