"""Run several fits of one study, such as its contrasts or models, in one results directory."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from gibbscal.exceptions import ChainDone, Stopped, StorageError
from gibbscal.models.fit_arguments import RunOptions
from gibbscal.models.fit_plan import FitPlan
from gibbscal.models.fitting import check_stored_run, run_fit
from gibbscal.results.contrast_results import ContrastResults
from gibbscal.results.directory_layout import (
    TOP_LEVEL,
    check_run_outputs,
    check_runs_removable,
    find_other_runs,
    remove_runs,
)
from gibbscal.results.output_files import (
    CHAIN_FILE_NAME,
    CONTRAST_INDEX_NAME,
    CONTRAST_TABLE_NAME,
    archive_stale_outputs,
    set_contrast_names,
)
from gibbscal.results.result import Result
from gibbscal.sampling.config import SamplingConfig
from gibbscal.stats.decision_rule import DecisionRule
from gibbscal.storage.memory_store import get_memory_limit


def run_contrasts(
    plans: Mapping[str, FitPlan], rule: DecisionRule, options: RunOptions
) -> ContrastResults:
    """Run each contrast in its own subdirectory, or a single one directly in `options.store`."""
    contrast_names = list(plans) if len(plans) > 1 else []
    plans_by_run = dict(zip(contrast_names or [TOP_LEVEL], plans.values(), strict=True))
    if options.store is not None:
        file_names = [CONTRAST_TABLE_NAME, CONTRAST_INDEX_NAME] if contrast_names else []
        check_run_outputs(Path(options.store), plans_by_run, file_names)
    elif contrast_names:
        _check_memory(plans, options)
    results = run_fit_group(plans_by_run, rule, options, contrast_names)
    return ContrastResults(dict(zip(plans, results.values(), strict=True)))


def _check_memory(plans: Mapping[str, FitPlan], options: RunOptions) -> None:
    """Refuse contrasts whose draws, in single precision, would together fill the memory."""
    plan = next(iter(plans.values()))
    config = SamplingConfig(**{**plan.model.default_sampling, **options.sampling_settings})
    size = 4 * len(plans) * len(plan.cache.study.ids) * config.chains * config.stored_draws
    if size > get_memory_limit():
        raise StorageError(
            f"The draws of {len(plans)} contrasts would take {size / 1e9:,.1f} GB, over half of "
            "this machine's memory. Pass output_directory, to keep them on disk."
        )


def run_fit_group(
    plans: Mapping[str, FitPlan],
    rule: DecisionRule,
    options: RunOptions,
    contrast_names: Sequence[str] = (),
) -> dict[str, Result]:
    """Run or resume each fit with one seed and one time limit.

    No file changes until every stored run and the input of every new run have been checked.

    Parameters
    ----------
    plans : mapping of str to FitPlan
        The fits, by the name of their subdirectory.
    rule : DecisionRule
        The rule of every result.
    options : RunOptions
        The options of every fit, except that its `store` is the results directory.
    contrast_names : sequence of str
        The content of the directory's index of contrasts, if it needs one.
    """
    start_time, seed = time.monotonic(), options.seed
    directory = None if options.store is None else Path(options.store)

    def get_options(name: str) -> RunOptions:
        max_time = options.max_time and max(options.max_time - (time.monotonic() - start_time), 0)
        store = directory and directory / name / CHAIN_FILE_NAME
        return replace(options, store=store, max_time=max_time)

    stored_configs = {}
    if directory is not None:
        other_runs = find_other_runs(directory, plans)
        check_runs_removable(directory, other_runs, options.overwrite)
        for name, plan in plans.items():
            if config := check_stored_run(plan, get_options(name)):
                stored_configs[name] = config
                seed = config.seed if seed is None else seed
    new_names = [name for name in plans if name not in stored_configs]
    for name in new_names:
        plans[name].check_input()
    if directory is not None:
        remove_runs(directory, other_runs)
        # If the group stops early, no table of the old run may remain beside the new run.
        for name in [TOP_LEVEL, *new_names] if new_names and len(plans) > 1 else ():
            archive_stale_outputs(directory / name / CHAIN_FILE_NAME)
        set_contrast_names(directory, contrast_names)

    def fit_member(name: str) -> Result:
        member_seed = options.seed if name in stored_configs else seed
        return run_fit(plans[name], rule, replace(get_options(name), seed=member_seed))

    results = {}
    for number, (name, plan) in enumerate(plans.items(), 1):
        try:
            results[name] = fit_member(name)
            config = results[name].posterior.plan
        except ChainDone:
            config = check_stored_run(plan, get_options(name))
        except Stopped as stop:
            if len(plans) > 1:
                stop.args = (f"{stop} That is {name}, run {number} of {len(plans)}.",)
            raise
        seed = config.seed if seed is None and config else seed
    # Other tasks of a job array may have completed a fit since this task left it.
    return {name: results.get(name) or fit_member(name) for name in plans}
