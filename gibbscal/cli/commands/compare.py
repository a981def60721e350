"""The compare command."""

import time
from pathlib import Path
from typing import Any

import click

import gibbscal
from gibbscal.cli import model_options, options, settings
from gibbscal.cli.terminal import print_outcome
from gibbscal.results.directory_layout import check_run_outputs
from gibbscal.results.output_files import COMPARISON_FILE_NAMES, REPORT_FILE_NAME


@click.command()
@options.contrast_options
@options.calling_options
@options.reading_options
@options.preprocessing_options
@options.modelling_options
@model_options.add_model_options
@options.sampling_options
def compare(out: Path, **values: Any) -> int:
    """Run every model and SAM, and show where they agree.

    TARGETS is as for fit. The paper's models need self-self arrays and a dye swap.
    """
    start_time = time.monotonic()
    treatment, control = settings.get_samples(values)
    if treatment is None or control is None:
        raise click.UsageError("compare needs --treatment and --control.")
    check_comparison_outputs(out, settings.list_input_paths(values))
    settings_by_model = model_options.build_comparison_settings(values)
    study, common_settings = settings.read_study(values), settings.build_common_settings(values)
    with settings.open_run_settings(values, start_time) as run_settings:
        comparison = gibbscal.compare(
            study,
            treatment,
            control,
            folder=out,
            options=settings_by_model,
            **common_settings,
            **run_settings,
        )
    return print_outcome(comparison, write_comparison(comparison, out))


def check_comparison_outputs(out: Path, input_paths: list[Path]) -> None:
    """Raise an error if a file that a comparison writes to `out` cannot be replaced."""
    check_run_outputs(out, gibbscal.MODELS, [*COMPARISON_FILE_NAMES, REPORT_FILE_NAME], input_paths)


def write_comparison(comparison: gibbscal.Comparison, out: Path) -> str:
    """Write the tables and the report to `out`, and return a message that names them."""
    comparison.write(out, report=True)
    return (
        f"Wrote {out / 'joint.tsv'} and a directory for each model. Open {out / REPORT_FILE_NAME}"
    )
