"""The values that are passed to and from `Model.build_sampler_input`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gibbscal._utils.cautions import Caution
from gibbscal._utils.typing import Floats, Texts
from gibbscal.calibration.plug_in_estimates import CalibrationEstimates
from gibbscal.design import Contrast, Design
from gibbscal.execution.context import ExecutionContext
from gibbscal.models.preprocessing_cache import PreprocessingCache
from gibbscal.preprocess import NormalisedData
from gibbscal.results.metadata import ArrayData
from gibbscal.sampling.state_layout import SamplerInput
from gibbscal.storage.run_directory import RunDirectory


@dataclass(frozen=True, eq=False)
class ModelContext:
    """The inputs from which a model builds its sampler.

    Attributes
    ----------
    cache : PreprocessingCache
        Shared by all models and contrasts of the study, without the arrays that failed checks.
    data : NormalisedData
        The values after the model's `normalisation`.
    contrast : Contrast
        The quantity to estimate.
    contrast_name : str
        Its key in `design.contrasts`.
    design : Design or None
        The linear model. None if the model's `fits_any_design` is False.
    execution : ExecutionContext
        The threads, callback and deadline.
    calibration_directory : RunDirectory or None
        The location of the calibration's checkpoints.
    cpu_seconds : dict
        The CPU time by stage. A model adds to "calibrate".
    """

    cache: PreprocessingCache
    data: NormalisedData
    contrast: Contrast
    contrast_name: str
    design: Design | None
    execution: ExecutionContext
    calibration_directory: RunDirectory | None
    cpu_seconds: dict[str, float]


@dataclass(frozen=True, eq=False)
class ModelBuildResult:
    """A model's sampler input, and its fields of `FitMetadata`."""

    sampler_input: SamplerInput
    status: Texts  # per spot
    columns: Mapping[str, NDArray[Any]]  # per spot
    shift: Floats  # per gene: the part of its log2 ratio that normalisation removed
    cautions: tuple[Caution, ...] = ()  # other than the study's, the checks' and the design's
    plug_ins: Mapping[str, float] = field(default_factory=dict)
    baseline: CalibrationEstimates | None = None
    arrays: ArrayData | None = None  # by default, the values of `ModelContext.data`
    gene_statistics: Mapping[str, NDArray[Any]] = field(default_factory=dict)


def combine_statuses(data: NormalisedData, later_status: Texts) -> Texts:
    """Return each spot's first reason for exclusion, or "ok"."""
    return np.where(data.status == "ok", later_status, data.status)
