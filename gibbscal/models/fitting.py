"""Runs a model's sampler: resumes a stored run, extends it as required, and builds the Result."""

import math
import threading
import time
from contextlib import suppress
from pathlib import Path

from gibbscal._utils.hashing import convert_to_json_value
from gibbscal.calibration.calibration import Calibration
from gibbscal.exceptions import ChainDone, InputError
from gibbscal.execution.context import ExecutionContext
from gibbscal.execution.identity import RunIdentity, describe_study
from gibbscal.execution.progress import add_progress_to_exception
from gibbscal.execution.request import RunRequest
from gibbscal.execution.resume import execute_run, extend_run
from gibbscal.execution.run_creation import find_resumable_config
from gibbscal.kernel_inputs.parameters import ParameterOverrides
from gibbscal.models.fit_arguments import RunOptions
from gibbscal.models.fit_plan import FitPlan
from gibbscal.preprocess import Preprocessing
from gibbscal.results.output_files import archive_stale_outputs
from gibbscal.results.result import Result
from gibbscal.sampling.config import SamplingConfig
from gibbscal.stats.decision_rule import DecisionRule
from gibbscal.stats.posterior import MAX_RANKED_DRAWS, Posterior
from gibbscal.storage.run_directory import RunDirectory


def run_fit(plan: FitPlan, rule: DecisionRule, options: RunOptions) -> Result:
    """Sample or resume the run of `plan`, and summarise it under `rule`."""
    context = ExecutionContext(
        threads=options.threads,
        executor=options.executor,
        callback=options.callback,
        cancel=options.cancel or threading.Event(),
        deadline=math.inf
        if options.max_time is None
        else time.monotonic() + float(options.max_time),
    )
    run = _build_run_request(plan, options, context)
    with add_progress_to_exception(run.run_directory):
        store = execute_run(run, context)
        while store is not None:
            result = Result(Posterior(store, options.threads), rule, context.check_cancelled)
            draws = _compute_draws_for_ess(result, options.target_ess)
            if store.is_adaptive and options.draws is None and options.chain is None:
                draws = max(draws, plan.model.compute_required_draws(result) or 0)
            if draws <= store.plan.draws:
                return result
            store = extend_run(run, store, draws, context)
    raise ChainDone(
        f"Chain {options.chain} is complete. The last chain to finish summarises them all."
    )


def check_stored_run(plan: FitPlan, options: RunOptions) -> SamplingConfig | None:
    """Raise the error that `run_fit` would raise about the stored run, without writing anything.

    Returns
    -------
    SamplingConfig or None
        The settings of the run that would be resumed. None if the run is new or would be replaced.
    """
    run = _build_run_request(plan, options, ExecutionContext())
    return None if run.run_directory is None else find_resumable_config(run, run.run_directory)


def _build_run_request(plan: FitPlan, options: RunOptions, context: ExecutionContext) -> RunRequest:
    directory = None
    if options.store is not None:
        path = Path(options.store).absolute()
        archive_directory = RunDirectory(path).work_directory / "outdated"
        directory = RunDirectory(
            path.resolve(), options.chain, lambda: archive_stale_outputs(path, archive_directory)
        )
    return RunRequest(
        build_sampler_input=lambda: plan.build_sampler_input(context, directory),
        requested_settings=options.sampling_settings,
        default_settings=plan.model.default_sampling,
        run_directory=directory,
        identity=RunIdentity() if directory is None else _build_identity(plan),
        overwrite=options.overwrite,
        may_shorten=options.target_ess is None,
    )


def _build_identity(plan: FitPlan) -> RunIdentity:
    cache, model, design = plan.cache, plan.model, plan.design
    config, overrides = Calibration.plan, ParameterOverrides()
    with suppress(InputError):  # there are no self-self arrays
        config, overrides = cache.calibration.plan, cache.calibration.overrides
    settings = {
        "model": model.name,
        **convert_to_json_value(cache.settings),
        "calibration": {"draws": config.draws, **convert_to_json_value(overrides)},
        "treatment": list(plan.contrast.treatment),
        "control": list(plan.contrast.control),
        **(design.get_identity(plan.contrast_name) if design else {}),
        **model.options,
    }
    # A stored run that lacks a setting, because it was added later, is assumed to have its default.
    defaults = {**convert_to_json_value(Preprocessing()), **type(model)().options}
    columns = [n for n in design.covariate_names if n in cache.study.covariates] if design else []
    description = cache.get_or_compute(
        "study description", lambda: describe_study(cache.study, cache.threads)
    )
    return RunIdentity(settings, defaults, cache.study, description, columns)


def _compute_draws_for_ess(result: Result, target_ess: float | None) -> int:
    """Return the draws per chain for every gene to reach `target_ess`, or 0 if all have."""
    min_ess = min(result.convergence.min_ess_bulk, result.convergence.min_ess_tail)
    if target_ess is None or not min_ess < target_ess:
        return 0
    if result.posterior.approximate:
        raise InputError(
            f"The ESS is {min_ess:,.0f} with {MAX_RANKED_DRAWS:,} draws, the most that are ranked. "
            "Use thin."
        )
    return math.ceil(result.posterior.plan.draws * min(1.15 * target_ess / min_ess, 8))
