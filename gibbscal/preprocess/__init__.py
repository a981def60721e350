"""Convert raw intensities to normalised log-ratios: filter, correct and normalise."""

from gibbscal.preprocess.filtering import filter_intensities
from gibbscal.preprocess.normalisation import NormalisedData, normalise_intensities, prepare
from gibbscal.preprocess.settings import (
    BACKGROUNDS,
    FILTERS,
    NORMALISATIONS,
    Preprocessing,
    validate_settings,
)

__all__ = [
    "BACKGROUNDS",
    "FILTERS",
    "NORMALISATIONS",
    "NormalisedData",
    "Preprocessing",
    "filter_intensities",
    "normalise_intensities",
    "prepare",
    "validate_settings",
]
