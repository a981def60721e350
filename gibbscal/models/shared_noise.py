"""The part of a mixture fit that all contrasts of a design share."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from gibbscal._utils.typing import Bools, Floats, Texts
from gibbscal.calibration.plug_in_estimates import (
    CalibrationEstimates,
    compute_plug_ins,
    compute_self_self_statistics,
)
from gibbscal.design import Design, compute_gene_status, fit_least_squares
from gibbscal.exceptions import InputError
from gibbscal.kernel_inputs.gene_index import GeneIndex
from gibbscal.models.context import ModelContext
from gibbscal.noise.regression import sample_genes
from gibbscal.noise.study_noise import StudyNoise, fit_study_noise
from gibbscal.preprocess import NormalisedData
from gibbscal.preprocess.normalisation import EXTRAPOLATED_CONTROL_STATUS
from gibbscal.results.gene_table import Table
from gibbscal.results.metadata import ArrayData

_SHIFT_GENE_COUNT = 4096


@dataclass(frozen=True, eq=False)
class SharedNoise:
    """A study's noise model. `genes` gives the order of the genes in `noise`."""

    data: NormalisedData
    design: Design
    genes: GeneIndex
    noise: StudyNoise
    arrays: ArrayData
    columns: Table
    baseline: CalibrationEstimates | None

    def compute_status(self, name: str, estimate: Floats) -> Texts:
        """Return each spot's status for contrast `name`, or raise InputError if none is usable."""
        noise = self.noise
        if not (~np.isnan(estimate).any(axis=0) & noise.fit_mask & (noise.df > 0)).any():
            contrast = self.design.definitions[name]
            raise InputError(
                f"No gene is seen on enough arrays to estimate {contrast} and its noise."
            )
        status = np.full(len(self.data.ids), "ok", dtype=object)
        status[self.genes.spots] = compute_gene_status(
            self.design, name, noise.normalised, estimate
        )
        is_extrapolated = self.data.control & (self.columns["arrays"] == 0)
        status[is_extrapolated] = EXTRAPOLATED_CONTROL_STATUS
        return status

    def compute_shift(self, name: str, mask: Bools) -> Floats:
        """Return what normalisation removed from contrast `name`, for some genes of `mask`."""
        genes = sample_genes(mask, _SHIFT_GENE_COUNT)
        removed = self.data.raw_m[:, self.genes.spots[genes]] - self.noise.normalised[:, genes]
        fit = fit_least_squares(self.design.matrix, removed, self.design.contrasts[name][:1])
        return np.nan_to_num(fit.estimate[0])


def fit_shared_noise(context: ModelContext, design: Design) -> SharedNoise:
    """Normalise the study of `context`, and fit its noise under `design`."""
    data = context.data
    genes = GeneIndex.from_spots(data.ids, data.status == "ok", data.control)
    noise = fit_study_noise(data, design, context.execution.threads, genes.spots)
    m = np.full(data.m.shape, np.nan)
    m[:, genes.spots] = noise.normalised
    normalised, baseline = replace(data, m=m, a=m if data.study.is_expression else data.a), None
    with suppress(InputError):  # the report describes the self-self arrays, if there are enough
        baseline = compute_plug_ins(compute_self_self_statistics(normalised), None)
    arrays = replace(ArrayData.from_normalised(normalised), weights=noise.array_weights)
    columns: Table = {
        "mean_intensity": genes.scatter_to_spots(noise.intensity),
        "arrays": np.sum(~np.isnan(m), axis=0),
    }
    if len(data.study.channels) == 2:
        dye_bias = np.full(len(genes), np.nan) if noise.dye_bias is None else noise.dye_bias
        columns["dye_bias"] = genes.scatter_to_spots(dye_bias)
    return SharedNoise(data, design, genes, noise, arrays, columns, baseline)
