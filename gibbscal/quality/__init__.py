"""Detect failed arrays, mislabelled samples and shifts that normalisation would hide."""

from gibbscal.quality.assessment import (
    FAULT_CODES,
    QualityAssessment,
    check_quality,
    screen_study,
)
from gibbscal.quality.global_shift import check_global_shift

__all__ = [
    "FAULT_CODES",
    "QualityAssessment",
    "check_global_shift",
    "check_quality",
    "screen_study",
]
