"""Everything about a fit except its draws. It is stored with them, so a chain file is complete."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gibbscal._utils.cautions import Caution
from gibbscal._utils.records import register_record
from gibbscal._utils.typing import Bools, Floats, Ints, Texts
from gibbscal.calibration.plug_in_estimates import CalibrationEstimates
from gibbscal.data.terminology import TERMS, Terms
from gibbscal.design import Contrast
from gibbscal.preprocess import NormalisedData, Preprocessing


@register_record(
    "array_data",
    "names channels samples replicates self_self m a raw_m raw_a removed layout weights "
    "covariates feature_kind",
)
@dataclass(frozen=True, eq=False)
class ArrayData:
    """The arrays before and after normalisation, shaped (array, spot), with NaN if missing."""

    names: tuple[str, ...]
    channels: tuple[str, ...]
    samples: tuple[tuple[str, ...], ...]  # [array][channel]
    replicates: tuple[str, ...] | None
    self_self: Bools
    m: Floats  # the second channel minus the first; for one channel, the expression
    a: Floats  # the mean of the channels
    raw_m: Floats
    raw_a: Floats
    removed: Mapping[str, Ints]  # filter rule -> spot count per array
    layout: Ints | None  # (spot, 3): block, row, column
    weights: Floats | None = None  # per array, with mean 1, if the model estimates them
    covariates: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    feature_kind: str = "spot"

    @property
    def terms(self) -> Terms:
        """The nouns for the study's features, arrays and channels."""
        return TERMS[self.feature_kind]

    def share_matrices(self, other: ArrayData) -> None:
        """Replace each matrix by the equal one of `other`, so that many runs hold one copy."""
        for name in ("m", "a", "raw_m", "raw_a"):
            if np.array_equal(getattr(self, name), values := getattr(other, name), equal_nan=True):
                object.__setattr__(self, name, values)

    @classmethod
    def from_normalised(cls, data: NormalisedData) -> ArrayData:
        """Copy the values of `data` in single precision."""
        study = data.study
        labels = (study.arrays, study.channels, study.samples, study.replicates, study.self_self)
        matrices = (data.m, data.a, data.raw_m, data.raw_a)
        distinct = {id(values): values for values in matrices}
        copies = {key: values.astype(np.float32) for key, values in distinct.items()}
        m, a, raw_m, raw_a = (copies[id(values)] for values in matrices)
        details = (data.removed, data.layout, None, study.covariates, study.feature_kind)
        return cls(*labels, m, a, raw_m, raw_a, *details)


@register_record(
    "fit_metadata",
    "model options preprocessing contrast ids annotation status columns arrays baseline plug_ins "
    "shift cautions checksums cpu_seconds contrast_name design_description quality_checked "
    "covariate_formula gene_statistics",
)
@dataclass(frozen=True, eq=False)
class FitMetadata:
    """The inputs, settings and per-spot values of a fit that are known before sampling."""

    model: str
    options: Mapping[str, Any]  # the model's own settings
    preprocessing: Preprocessing  # with the normalisation that was used
    contrast: Contrast
    ids: Texts  # of every spot
    annotation: Mapping[str, Texts]
    status: Texts  # "ok", or why the spot was excluded
    columns: Mapping[str, NDArray[Any]]  # per spot, for the gene table
    arrays: ArrayData
    baseline: CalibrationEstimates | None
    plug_ins: Mapping[str, float]  # as the model uses them
    shift: float  # the overall log2 ratio that normalisation removed
    cautions: tuple[Caution, ...]
    checksums: Mapping[str, str]  # of the input files
    cpu_seconds: Mapping[str, float]
    contrast_name: str = ""  # empty for `Model.fit`
    design_description: str = ""
    quality_checked: bool = False  # False for runs of release 0.1.0
    covariate_formula: str | None = None  # as passed, without the default columns
    # Per analysed gene: values that the model needs to summarise the draws.
    gene_statistics: Mapping[str, NDArray[Any]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        cautions = tuple(
            Caution(
                "dye-bias-assumed-absent" if one.startswith("Dye bias is assumed") else "note", one
            )
            if isinstance(one, str)
            else one
            for one in self.cautions
        )
        object.__setattr__(self, "cautions", tuple(dict.fromkeys(cautions)))

    @property
    def analysed(self) -> Bools:
        """Per spot: whether the model was fitted to it."""
        return np.asarray(self.status == "ok")
