"""The steps from a study and one contrast to the input of a model's sampler."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from gibbscal._utils.cautions import Caution
from gibbscal._utils.timing import measure_cpu_time
from gibbscal.design import (
    Contrast,
    Design,
    DesignRequest,
    build_designs,
    check_unused_columns,
    resolve_contrast,
)
from gibbscal.design.request import expand_request
from gibbscal.exceptions import InputError, StorageError
from gibbscal.execution.context import ExecutionContext
from gibbscal.models.context import ModelContext
from gibbscal.models.fit_arguments import RunOptions
from gibbscal.models.preprocessing_cache import PreprocessingCache
from gibbscal.quality import check_global_shift
from gibbscal.results.metadata import ArrayData, FitMetadata
from gibbscal.sampling.state_layout import SamplerInput
from gibbscal.storage.file_index import read_index, translate_read_errors
from gibbscal.storage.run_directory import RunDirectory

if TYPE_CHECKING:
    from gibbscal.models.base import Model


@dataclass(frozen=True, eq=False)
class FitPlan:
    """One model and one contrast. Nothing is preprocessed unless the run is new."""

    model: Model
    cache: PreprocessingCache
    design_request: DesignRequest
    contrast_name: str
    contrast: Contrast
    design: Design | None  # of all arrays, including those that fail the quality checks
    cpu_seconds: dict[str, float] = field(default_factory=lambda: {"calibrate": 0.0})

    def check_input(self) -> None:
        """Preprocess the study, and raise InputError if it fails a quality check."""
        _ = self._checked_input

    @cached_property
    def _checked_input(self) -> tuple[PreprocessingCache, Design | None, tuple[Caution, ...]]:
        model, request, name = self.model, self.design_request, self.contrast_name
        with measure_cpu_time(self.cpu_seconds, "preprocess"):
            cache, cautions = self.cache.screen_arrays(
                self._get_pooled_groups(), model.trust_targets
            )
            design = self.design
            if design is None:  # only the check for a global shift needs one
                with suppress(InputError):
                    design = build_designs(cache.study, request).get(name)
            elif cache is not self.cache:
                design = self._rebuild_design(cache, cautions)
            data, settings = cache.get_normalised(model.normalisation), cache.settings
            is_explicit = (
                settings.normalise or settings.control_spots or model.normalisation == "none"
            )
            if design is not None and not is_explicit:
                cautions += check_global_shift(data, design, name)
        if not model.fits_any_design or design is None:
            return cache, None, cautions
        return cache, design, cautions + design.cautions

    def _get_pooled_groups(self) -> tuple[tuple[str, ...], ...]:
        treatment, control = self.design_request.treatment, self.design_request.control
        if treatment is None or control is None:
            return ()
        contrast = resolve_contrast(self.cache.study, treatment, control)
        return contrast.treatment, contrast.control

    def _rebuild_design(self, cache: PreprocessingCache, cautions: tuple[Caution, ...]) -> Design:
        """Return the design of the arrays that passed the quality checks."""
        request = self.design_request
        try:
            designs = cache.get_or_compute(
                ("designs", repr(request)), lambda: build_designs(cache.study, request)
            )
            if self.contrast_name not in designs:
                raise InputError(f"The contrast {self.contrast} cannot be estimated.")
        except InputError as error:
            failures = [c.message for c in cautions if set(c.arrays) - set(cache.study.arrays)]
            raise InputError(" ".join([*failures, str(error)])) from None
        return designs[self.contrast_name]

    def build_sampler_input(
        self, execution: ExecutionContext, run_directory: RunDirectory | None
    ) -> SamplerInput:
        """Return the model's sampler input, with its `FitMetadata`."""
        model, (cache, design, cautions) = self.model, self._checked_input
        data, cpu_seconds = cache.get_normalised(model.normalisation), dict(self.cpu_seconds)
        execution.check_cancelled()
        with measure_cpu_time(cpu_seconds, "preprocess"):
            if run_directory is not None:
                complete = (data.status == "ok") & np.isfinite(data.m).all(axis=0)
                run_directory.check_pending_run_size(int(complete.sum()))
            context = ModelContext(
                cache=cache,
                data=data,
                contrast=self.contrast,
                contrast_name=self.contrast_name,
                design=design,
                execution=execution,
                calibration_directory=run_directory and run_directory.calibration,
                cpu_seconds=cpu_seconds,
            )
            built = model.build_sampler_input(context)
        cpu_seconds["preprocess"] -= cpu_seconds["calibrate"]
        arrays = built.arrays or cache.get_or_compute(
            ("arrays", model.normalisation), lambda: ArrayData.from_normalised(data)
        )
        if design is not None:
            cautions += cache.get_or_compute(
                ("unused columns", design),
                lambda: check_unused_columns(data.study, design, arrays.m),
            )
        metadata = FitMetadata(
            model=model.name,
            options=model.options,
            preprocessing=data.settings,
            contrast=self.contrast,
            ids=data.ids,
            annotation=data.annotation,
            status=built.status,
            columns={**built.columns, "saturated": data.saturated, "control": data.control},
            arrays=arrays,
            baseline=built.baseline,
            plug_ins=built.plug_ins,
            shift=float(np.median(built.shift)),
            cautions=(*cautions, *built.cautions),
            checksums=self.cache.study.checksums,
            cpu_seconds=cpu_seconds,
            contrast_name=self.contrast_name,
            design_description=design.description if design else "",
            quality_checked=True,
            covariate_formula=self.design_request.covariates,
            gene_statistics=built.gene_statistics,
        )
        return replace(built.sampler_input, metadata=metadata)


def plan_fits(
    model: Model,
    cache: PreprocessingCache,
    request: DesignRequest,
    options: RunOptions,
    chain_name: str = "",
) -> dict[str, FitPlan]:
    """Return a plan for each contrast of `request`, by name.

    `chain_name` is the path of a single contrast's chain file, relative to `options.store`.
    """
    request = replace(
        request, assume_no_dye_bias=model.assume_no_dye_bias, trust_targets=model.trust_targets
    )
    if options.store and not options.overwrite and _is_format_1(Path(options.store, chain_name)):
        # Release 0.1.0 used no column by default and checked no sample name.
        request = replace(request, covariates=request.covariates or "none", trust_targets=True)
    if model.fits_any_design:
        designs = build_designs(cache.study, request)
        contrasts = {name: design.definitions[name] for name, design in designs.items()}
    else:
        designs = {}
        specs = expand_request(cache.study, request, cache.study.covariates)
        contrasts = {name: spec.contrast for name, spec in specs.items()}
        if request.covariates not in (None, "none") or any(
            c.expression for c in contrasts.values()
        ):
            raise InputError(
                f"The {model.name} model compares two samples directly, so it cannot fit "
                "covariates, other contrasts or --any-change. Use --model mixture."
            )
    if not contrasts:
        raise InputError(
            "No comparison was requested. Pass --treatment and --control, --contrast, "
            "--all-pairs or --any-change."
        )
    return {
        name: FitPlan(model, cache, request, name, contrast, designs.get(name))
        for name, contrast in contrasts.items()
    }


def _is_format_1(path: Path) -> bool:
    with suppress(StorageError), translate_read_errors(path, "chain"), path.open("rb") as stream:
        return read_index(stream.fileno(), path, "chain").version == 1
    return False
