"""The power command."""

from pathlib import Path

import click

import gibbscal
from gibbscal._utils.output_guard import check_outputs
from gibbscal.cli import options
from gibbscal.cli.terminal import print_message
from gibbscal.planning import estimate_power
from gibbscal.planning.power import DEFAULT_CHANGED_SHARE
from gibbscal.report import render_power_plot
from gibbscal.results.directory_layout import is_comparison, list_run_names
from gibbscal.results.metadata import FitMetadata
from gibbscal.results.output_files import OUTPUT_KIND, make_table_writer, write_files
from gibbscal.results.result import read_metadata
from gibbscal.stats.decision_rule import DecisionRule

POWER_TABLE_NAME, POWER_PLOT_NAME = "power.tsv", "power.svg"
_DEFAULT_FOLD_CHANGES, _DEFAULT_ARRAY_COUNTS = (1.25, 1.5, 2, 3), (2, 4, 6, 8, 12)


@click.command()
@click.argument("source", metavar="CALIBRATION_FILE_OR_RUN", type=options.PATH)
@options.make_list_option(
    "--fold-change",
    "X[,X...]",
    f"The sizes of change. Default: {','.join(map(str, _DEFAULT_FOLD_CHANGES))}.",
    click.FLOAT,
)
@options.make_list_option(
    "--arrays",
    "N[,N...]",
    "The numbers of comparison arrays: in dye-swap pairs or, with one channel, in two groups. "
    f"Default: {','.join(map(str, _DEFAULT_ARRAY_COUNTS))}.",
    click.INT,
)
@click.option(
    "--changed-share",
    default=DEFAULT_CHANGED_SHARE,
    show_default=True,
    help="The share of genes that change.",
)
@click.option(
    "--fdr", default=DecisionRule.fdr, show_default=True, help="The false discovery rate."
)
@options.make_out_option("DIR", "The directory to write.")
def power(
    source: Path,
    fold_change: tuple[float, ...],
    arrays: tuple[int, ...],
    changed_share: float,
    fdr: float,
    out: Path,
) -> None:
    """Predict the share of changed genes that a new experiment would find.

    The noise comes from a file of calibrate, or from the --out of fit or compare.
    """
    check_outputs([out / POWER_TABLE_NAME, out / POWER_PLOT_NAME], OUTPUT_KIND, [source])
    noise_source: gibbscal.Calibration | FitMetadata
    if source.is_dir():
        name = "mixture" if is_comparison(source) else list_run_names(source)[0]
        noise_source = read_metadata(source / name)
    else:
        noise_source = gibbscal.open_calibration(source)
    fold_changes, array_counts = (
        fold_change or _DEFAULT_FOLD_CHANGES,
        arrays or _DEFAULT_ARRAY_COUNTS,
    )
    estimate = estimate_power(noise_source, fold_changes, array_counts, changed_share, fdr)
    plot = render_power_plot(estimate)
    writers = {
        POWER_TABLE_NAME: make_table_writer(estimate.columns),
        POWER_PLOT_NAME: lambda path: path.write_bytes(plot),
    }
    write_files(out, writers)
    print_message(f"{estimate}\nWrote {out / POWER_TABLE_NAME} and {out / POWER_PLOT_NAME}.")
