"""The qc command."""

from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

import gibbscal
from gibbscal._utils.output_guard import check_outputs
from gibbscal.cli import options, settings
from gibbscal.cli.terminal import print_message
from gibbscal.exceptions import InputError
from gibbscal.quality.log_ratios import normalise_for_plots
from gibbscal.report import render_quality_report
from gibbscal.results.directory_layout import find_other_runs
from gibbscal.results.metadata import ArrayData
from gibbscal.results.output_files import (
    ARRAY_TABLE_NAME,
    OUTPUT_KIND,
    RECORD_FILE_NAME,
    REPORT_FILE_NAME,
    make_table_writer,
    write_files,
)
from gibbscal.results.run_record import encode_run_record


@click.command()
@options.make_out_option("DIR", "The directory to write.")
@options.make_file_option("--calibration", "Also check these self-self arrays.")
@options.reading_options
@options.threads_option
def qc(out: Path, calibration: Path | None, **values: Any) -> None:
    """Check the arrays and their labels, without fitting a model.

    TARGETS is as for fit, which runs the same checks.
    """
    if find_other_runs(out, ()):
        raise InputError(
            f"{out} holds a fit, whose report already has the quality checks. Choose another --out."
        )
    paths = [out / name for name in (ARRAY_TABLE_NAME, RECORD_FILE_NAME, REPORT_FILE_NAME)]
    check_outputs(paths, OUTPUT_KIND, [calibration, *settings.list_input_paths(values)])
    study = settings.read_study(values)
    if calibration is not None:
        study = gibbscal.open_calibration(calibration).join_to_study(study)
    assessment, arrays = gibbscal.check_quality(study), None
    with suppress(InputError):  # an array with no usable spot: the report then has no plots
        arrays = ArrayData.from_normalised(normalise_for_plots(study, values["threads"]))
    record = {
        "version": gibbscal.__version__,
        "input_checksums": dict(study.checksums),
        "warnings": [asdict(caution) for caution in assessment.warnings],
        "faults": [caution.code for caution in assessment.faults],
        "excluded_arrays": assessment.excluded_arrays,
    }
    page = render_quality_report(assessment, arrays)
    writers = {
        ARRAY_TABLE_NAME: make_table_writer(assessment.columns),
        RECORD_FILE_NAME: lambda path: path.write_bytes(encode_run_record(record)),
        REPORT_FILE_NAME: lambda path: path.write_bytes(page),
    }
    write_files(out, writers)
    print_message(f"{assessment}\nWrote {out / ARRAY_TABLE_NAME}. Open {out / REPORT_FILE_NAME}")
