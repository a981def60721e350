"""Build the template contexts of the pages that have no fit: quality checks and calibrations."""

from typing import Any

from gibbscal.calibration.calibration import Calibration
from gibbscal.planning import estimate_power, format_detection_limit
from gibbscal.plots.power_curves import build_power_chart
from gibbscal.preprocess import prepare
from gibbscal.quality import QualityAssessment, check_quality
from gibbscal.report.array_section import build_array_section
from gibbscal.report.model_section import build_calibration_charts
from gibbscal.report.verdict import build_verdict, describe_unchecked_data
from gibbscal.results.metadata import ArrayData

_FOLD_CHANGES, _ARRAY_COUNTS = (1.1, 1.2, 1.5, 2, 4), (2, 4, 6, 8, 12)


def build_quality_context(
    assessment: QualityAssessment, arrays: ArrayData | None
) -> dict[str, Any]:
    """Return the context of quality.html."""
    verdict, study = build_verdict({"": assessment.warnings}, assessment.faults), assessment.study
    return {
        "assessment": assessment,
        "study": study,
        "verdict": verdict,
        "unchecked_reason": describe_unchecked_data(study.terms, len(study.ids)),
        "section": arrays and build_array_section(arrays, verdict.flagged_arrays),
        "gene": study.terms.gene,
        "terms": study.terms,
    }


def build_calibration_context(calibration: Calibration) -> dict[str, Any]:
    """Return the context of calibration.html."""
    arrays = ArrayData.from_normalised(
        prepare(calibration.study, calibration.preprocessing, "median")
    )
    estimates = calibration.baseline()
    power = estimate_power(calibration, fold_change=_FOLD_CHANGES, array_count=_ARRAY_COUNTS)
    return build_quality_context(check_quality(calibration.study), arrays) | {
        "detection_limit": format_detection_limit(calibration),
        "power": power,
        "power_chart": build_power_chart(power),
        "estimates": estimates,
        "noise_charts": build_calibration_charts(arrays, estimates),
    }
