"""The report command."""

from pathlib import Path

import click

import gibbscal
from gibbscal._utils.output_guard import check_outputs, write_output
from gibbscal.cli import options
from gibbscal.cli.terminal import print_message
from gibbscal.exceptions import InputError
from gibbscal.report import render_report
from gibbscal.results.directory_layout import is_comparison
from gibbscal.results.output_files import OUTPUT_KIND, REPORT_FILE_NAME


@click.command()
@click.argument("path", metavar="DIR_OR_CALIBRATION", type=options.PATH)
@options.make_file_option(
    "--out", "Default: DIR/report.html, or the calibration's name with .html."
)
@options.threads_option
def report(path: Path, out: Path | None, threads: int | None) -> None:
    """Write a page of results to read or send.

    The argument is the --out of fit, compare or calibrate.
    """
    if not path.exists():
        raise InputError(f"{path} does not exist. Pass the --out of fit, compare or calibrate.")
    out = out or (path / REPORT_FILE_NAME if path.is_dir() else path.with_suffix(".html"))
    check_outputs([out], OUTPUT_KIND, [path])
    if path.is_dir():
        open_results = gibbscal.open_comparison if is_comparison(path) else gibbscal.open_contrasts
        open_results(path, threads=threads).report(out)
    else:
        content = render_report(gibbscal.open_calibration(path))
        with write_output(out, OUTPUT_KIND) as temporary_path:
            temporary_path.write_bytes(content)
    print_message(f"Wrote {out}.")
