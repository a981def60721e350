"""Run every quality check on a study, and apply the outcome before a fit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gibbscal._utils.cautions import Caution
from gibbscal._utils.typing import Bools, Floats, Ints
from gibbscal.data.study import Study
from gibbscal.exceptions import InputError
from gibbscal.quality.array_failures import find_failed_arrays
from gibbscal.quality.array_noise import check_calibration_profile, check_noise
from gibbscal.quality.dye_swap_check import check_dye_orientations, find_absent_dye_swaps
from gibbscal.quality.log_ratios import (
    Projection,
    add_block_columns,
    build_sample_matrix,
    compute_log_ratios,
    index_samples,
    select_gene_spots,
)
from gibbscal.quality.robust import MIN_SPOT_COUNT
from gibbscal.quality.sample_exchange import find_sample_exchanges
from gibbscal.quality.spatial_artefacts import find_spatial_artefacts

# The codes of the cautions that always stop a fit, unless `trust_targets` is set.
FAULT_CODES = frozenset({"dye-orientation", "sample-exchange", "unrelated-calibration"})


@dataclass(frozen=True, eq=False, repr=False)
class QualityAssessment:
    """The outcome of `check_quality`.

    Attributes
    ----------
    study : Study
        The study that was checked.
    warnings : tuple of Caution
        Every finding, including the faults.
    faults : tuple of Caution
        The findings that stop a fit, unless `trust_targets` is set.
    excluded_arrays : tuple of str
        The failed arrays, which a fit omits.
    metrics : mapping of str to ndarray
        The statistics behind the findings, with a value per array, NaN where there is none.
    """

    study: Study
    warnings: tuple[Caution, ...]
    faults: tuple[Caution, ...]
    excluded_arrays: tuple[str, ...]
    metrics: Mapping[str, Floats]

    @property
    def columns(self) -> dict[str, NDArray[Any]]:
        """A table with each array's name, metrics and warning codes."""
        names = self.study.arrays
        codes = [",".join(w.code for w in self.warnings if name in w.arrays) for name in names]
        return {
            "array": np.array(names, dtype=object),
            **self.metrics,
            "excluded": np.isin(names, self.excluded_arrays),
            "warnings": np.array(codes, dtype=object),
        }

    def __repr__(self) -> str:
        terms = self.study.terms
        heading = (
            f"Checked {len(self.study.arrays):,} {terms.array}s of {len(self.study.ids):,} "
            f"{terms.feature}s: {len(self.faults)} fault(s) that stop a fit, and "
            f"{len(self.warnings) - len(self.faults)} warning(s)."
        )
        lines = [
            f"{'Fault' if w in self.faults else 'Warning'}: {w.message}" for w in self.warnings
        ]
        return "\n".join([heading, *lines])


def check_quality(study: Study, groups: Sequence[Sequence[str]] = ()) -> QualityAssessment:
    """Check a study for failed or noisy arrays, and for labels that contradict the data.

    Parameters
    ----------
    study : Study
        The raw intensities and their targets.
    groups : sequence of sequence of str
        Sample names to pool, such as the individuals of each treatment.

    Returns
    -------
    QualityAssessment
        The findings. None of them raises an exception.
    """
    spots = select_gene_spots(study)
    if len(spots) < MIN_SPOT_COUNT:
        return QualityAssessment(study, tuple(study.cautions), (), (), {})
    failures, metrics = find_failed_arrays(study, spots)
    kept = ~np.isin(study.arrays, [name for caution in failures for name in caution.arrays])
    can_exclude = bool(failures) and _is_estimable_without(study, groups, ~kept)
    array_term = study.terms.array
    outcome = (
        f"A fit omits the {array_term}s named here, unless --trust-targets is passed."
        if can_exclude
        else f"Too few other {array_term}s remain to compare the samples."
    )
    failures = [replace(caution, message=f"{caution.message} {outcome}") for caution in failures]
    findings: list[Caution] = []
    if kept.any():
        findings, kept_metrics = _check_log_ratios(
            study.select(kept) if failures else study, spots, groups
        )
        for name, values in kept_metrics.items():
            metrics[name] = np.full(len(kept), np.nan)
            metrics[name][kept] = values
    faults = [] if can_exclude else list(failures)
    faults += [caution for caution in findings if caution.code in FAULT_CODES]
    excluded = tuple(np.array(study.arrays, dtype=object)[~kept]) if can_exclude else ()
    warnings = (*failures, *findings, *study.cautions)
    return QualityAssessment(study, warnings, tuple(faults), excluded, metrics)


def screen_study(
    study: Study, groups: Sequence[Sequence[str]] = (), trust_targets: bool = False
) -> tuple[Study, tuple[Caution, ...]]:
    """Return the study to fit, without its failed arrays, and the findings of `check_quality`.

    Parameters
    ----------
    study, groups
        As for `check_quality`.
    trust_targets : bool
        Whether to keep every array and report faults as warnings.

    Raises
    ------
    InputError
        If a fault would make the result wrong, and `trust_targets` is False.
    """
    assessment = check_quality(study, groups)
    if assessment.faults and not trust_targets:
        messages = " ".join(caution.message for caution in assessment.faults)
        raise InputError(f"{messages} To fit the data as listed, pass --trust-targets.")
    if assessment.excluded_arrays and not trust_targets:
        study = study.select(~np.isin(study.arrays, assessment.excluded_arrays))
    return study, assessment.warnings


def _check_log_ratios(
    study: Study, spots: Ints, groups: Sequence[Sequence[str]]
) -> tuple[list[Caution], dict[str, Floats]]:
    """Run the checks that compare the arrays' log-ratios with the targets."""
    ratios = compute_log_ratios(study, spots, groups)
    sample_matrix = build_sample_matrix(ratios.groups)
    projection = add_block_columns(study, sample_matrix)
    profile = check_calibration_profile(ratios)
    # Each of these faults would also trigger the later checks, so only the first is reported.
    labels = (
        [caution for caution in profile if caution.code in FAULT_CODES]
        or check_dye_orientations(ratios)
        or find_sample_exchanges(ratios, sample_matrix, projection)
        or find_absent_dye_swaps(ratios)
    )
    noise, sd_ratios = check_noise(ratios, projection)
    spatial, spatial_shares = find_spatial_artefacts(ratios, projection)
    metrics = {"relative_sd": sd_ratios, "spatial_share": spatial_shares}
    if any(caution.code in FAULT_CODES for caution in labels):
        return labels, metrics
    return labels + profile + noise + spatial, metrics


def _is_estimable_without(study: Study, groups: Sequence[Sequence[str]], failed: Bools) -> bool:
    """Return whether the other arrays estimate the same effects, with a residual."""
    matrix = build_sample_matrix(index_samples(study.samples, groups))
    if failed.all():
        return False
    remaining = Projection(matrix[~failed])
    return remaining.rank == Projection(matrix).rank and remaining.residual_df > 0
