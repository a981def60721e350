"""The paper's sensitivity analysis: every model, and SAM, on one study."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from gibbscal._utils.typing import File
from gibbscal._utils.validation import validate_path
from gibbscal.calibration.calibration import Calibration
from gibbscal.data.study import Study
from gibbscal.exceptions import InputError
from gibbscal.models.fit_arguments import Samples, build_design_request, split_fit_options
from gibbscal.models.fit_group import run_fit_group
from gibbscal.models.fit_plan import plan_fits
from gibbscal.models.preprocessing_cache import PreprocessingCache
from gibbscal.models.registry import MODELS
from gibbscal.preprocess import Preprocessing
from gibbscal.results.contrast_results import open_runs
from gibbscal.results.model_comparison import Comparison
from gibbscal.results.output_files import CHAIN_FILE_NAME


def compare(
    study: Study,
    treatment: Samples,
    control: Samples,
    *,
    calibration: Calibration | File | None = None,
    preprocessing: Preprocessing | None = None,
    folder: File | None = None,
    options: Mapping[str, Mapping[str, Any]] | None = None,
    **settings: Any,
) -> Comparison:
    """Fit every model, preprocessing and calibrating once.

    Parameters
    ----------
    study, treatment, control
        As in `Model.fit`.
    calibration, preprocessing
        As in `Model`.
    folder : str or path-like, optional
        The directory in which each model's chains are stored, as <model>/chains.h5.
    options : mapping, optional
        Constructor arguments for single models, by the model's name.
    **settings
        Arguments of `Model.fit`, or of any model. Each goes to the models that accept it.
    """
    options, models = options or {}, {}
    if unknown := options.keys() - MODELS.keys():
        raise InputError(f"options names {min(unknown)!r}, but the models are {', '.join(MODELS)}.")
    run_settings = dict(settings)
    for name, model_type in MODELS.items():
        arguments = {f.name: settings[f.name] for f in fields(model_type) if f.name in settings}
        run_settings = {key: run_settings[key] for key in run_settings if key not in arguments}
        models[name] = model_type(**{**arguments, **options.get(name, {})})
    rule, run_options = split_fit_options(run_settings, "folder", folder)
    cache = PreprocessingCache(study, calibration, preprocessing, run_options.threads)
    request = build_design_request(treatment, control)
    plans = {
        name: plan
        for name, model in models.items()
        for plan in plan_fits(
            model, cache, request, run_options, f"{name}/{CHAIN_FILE_NAME}"
        ).values()
    }
    return Comparison(run_fit_group(plans, rule, run_options))


def open_comparison(folder: File, *, threads: int | None = None, **rule: float) -> Comparison:
    """Open a finished comparison.

    Parameters
    ----------
    folder : str or path-like
        The output directory of `compare`.
    threads, **rule
        As in `open_run`.
    """
    return Comparison(open_runs(validate_path("folder", folder), list(MODELS), threads, rule))
