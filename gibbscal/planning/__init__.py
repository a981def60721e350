"""Predict what a planned experiment would detect, from a calibration or a finished run."""

from gibbscal.planning.power import PowerEstimate, estimate_power, format_detection_limit

__all__ = ["PowerEstimate", "estimate_power", "format_detection_limit"]
