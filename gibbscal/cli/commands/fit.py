"""The fit command."""

import shlex
import time
from pathlib import Path
from typing import Any

import click

import gibbscal
from gibbscal._utils.timing import measure_cpu_time
from gibbscal.cli import model_options, options, settings
from gibbscal.cli.terminal import print_outcome
from gibbscal.results.directory_layout import TOP_LEVEL, check_run_outputs
from gibbscal.results.output_files import CONTRAST_TABLE_NAME, GENE_TABLE_NAME


@click.command()
@options.contrast_options
@options.design_options
@click.option(
    "--model",
    type=click.Choice(list(gibbscal.MODELS)),
    default="mixture",
    help="Default: mixture, the only one that controls the false discovery rate.",
)
@options.calling_options
@options.reading_options
@options.preprocessing_options
@options.modelling_options
@model_options.add_model_options
@options.sampling_options
def fit(
    model: str,
    out: Path,
    contrast: dict[str, str],
    all_pairs: bool,
    any_change: bool,
    covariates: str | None,
    **values: Any,
) -> int:
    """Compare samples, and write a table of genes.

    TARGETS is a sheet with a row for each array and the columns FileName, Cy3 and Cy5 (or Array,
    Cy3 and Cy5, with --table). A row with one sample in both channels is a calibration array.
    """
    start_time = time.monotonic()
    model_settings = model_options.build_model_settings(values, model)
    treatment, control = settings.get_samples(values)
    if not all_pairs and len(contrast) + bool(treatment or control) + any_change == 1:
        # Otherwise the output paths are unknown until the study is read.
        check_run_outputs(out, [TOP_LEVEL], [], settings.list_input_paths(values))
    cpu_seconds: dict[str, float] = {}
    with measure_cpu_time(cpu_seconds, "read"):
        study = settings.read_study(values)
        configured_model = gibbscal.MODELS[model](
            **settings.build_common_settings(values), **model_settings
        )
    with settings.open_run_settings(values, start_time) as run_settings:
        results = configured_model.fit_contrasts(
            study,
            contrast,
            covariates=covariates,
            all_pairs=all_pairs,
            any_change=any_change,
            treatment=treatment,
            control=control,
            output_directory=out,
            **run_settings,
        )
    for result in results.values():
        result.cpu_seconds |= cpu_seconds
    results.write(out)
    file_names = str(out / GENE_TABLE_NAME)
    if len(results) > 1:
        file_names = f"{out / CONTRAST_TABLE_NAME} and {out / '<name>' / GENE_TABLE_NAME}"
    command = shlex.join(["gibbscal", "report", str(out)])
    return print_outcome(results, f"Wrote {file_names}. For plots, run: {command}")
