"""The calibrate command."""

from pathlib import Path
from typing import Any

import click

import gibbscal
from gibbscal._utils.output_guard import check_outputs
from gibbscal.cli import options, settings
from gibbscal.cli.exit_codes import EXIT_NOT_CONVERGED
from gibbscal.cli.progress_bar import open_progress_bar
from gibbscal.cli.terminal import print_message
from gibbscal.exceptions import InputError
from gibbscal.execution.context import ExecutionContext
from gibbscal.models.preprocessing_cache import check_same_preprocessing
from gibbscal.planning import format_detection_limit
from gibbscal.results.text_summary import format_warnings
from gibbscal.stats.diagnostics import find_shared_problems


@click.command()
@options.make_out_option("FILE", "The calibration file.")
@options.make_flag("--append", "Add these arrays to the calibration that is in FILE.")
@options.make_flag("--replace", "Overwrite a calibration that has other arrays.")
@options.make_integer_option("--draws", "Draws per chain. Default: 1,000.")
@options.reading_options
@options.preprocessing_options
@options.threads_option
def calibrate(out: Path, append: bool, replace: bool, draws: int | None, **values: Any) -> int:
    """Save self-self arrays as a baseline for later fits."""
    check_outputs([out], "calibration", settings.list_input_paths(values))
    study, preprocessing = settings.read_study(values), settings.build_preprocessing(values)
    existing = gibbscal.open_calibration(out) if append or (out.exists() and not replace) else None
    calibration = gibbscal.calibrate(study, preprocessing)
    if existing is not None and append:
        check_same_preprocessing(existing, preprocessing)
        calibration = existing.appended(study)
    elif existing is not None and not calibration.contains_arrays(existing):
        raise InputError(
            f"{out} holds other arrays. Pass --append to add to them, or --replace to discard them."
        )
    if draws is not None:
        calibration = calibration.copy_with_draws(draws)
    with open_progress_bar() as callback:
        context = ExecutionContext(values["threads"], callback=callback)
        baselines = {
            name: calibration.baseline(loess, context)
            for name, loess in (("ANOVA models", False), ("loess models", True))
        }
    calibration.save(out)
    try:
        detection_limit = format_detection_limit(calibration)
    except InputError as error:
        detection_limit = f"The power of an experiment cannot be estimated. {error}"
    array_count, spot_count = len(calibration.study.arrays), len(calibration.study.ids)
    print_message(f"Wrote {out}: {array_count} self-self arrays of {spot_count:,} spots.")
    for line in format_warnings(study.cautions):
        print_message(line)
    problems = []
    for name, baseline in baselines.items():
        plug_ins = ", ".join(f"{key} {value:.4g}" for key, value in baseline.plug_ins.items())
        print_message(f"Plug-ins of the {name}: {plug_ins}.")
        problems += (
            find_shared_problems(baseline.posterior.summarise_shared())
            if baseline.posterior
            else []
        )
    print_message(detection_limit)
    if problems:
        print_message(f"NOT CONVERGED: {'; '.join(problems)}. Run again with a larger --draws.")
    return EXIT_NOT_CONVERGED if problems else 0
