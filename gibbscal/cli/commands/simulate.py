"""The simulate command."""

import shlex
from pathlib import Path

import click

import gibbscal
from gibbscal.cli import options
from gibbscal.cli.terminal import print_message
from gibbscal.simulation import CONTROL, TREATMENT, write_example_file


@click.command()
@options.make_out_option("DIR", "The output directory.")
@click.option(
    "--genes", type=int, default=2887, metavar="N", help="Default: 2,887, as in the paper."
)
@click.option("--seed", type=int, default=0, metavar="N", help="Default: 0.")
@options.make_flag("--scanner-files", "Write a GenePix file for each array, and no table.")
@click.option(
    "--format",
    "format_name",
    type=click.Choice(["geo", "maxquant"]),
    help="Write a single-channel study as a GEO series matrix or a MaxQuant table.",
)
def simulate(
    out: Path, genes: int, seed: int, scanner_files: bool, format_name: str | None
) -> None:
    """Simulate a study of the paper's shape, with known true changes."""
    if format_name and scanner_files:
        raise click.UsageError("Choose one of --format and --scanner-files.")
    targets = out / "targets.tsv"
    command: list[object]
    if format_name:
        path = write_example_file(out, format_name, genes, seed)
        command = ["targets", path, "--out", targets]
    else:
        gibbscal.simulate(genes, seed).write(out, scanner_files)
        command = ["fit", targets, *(() if scanner_files else ("--table", out / "table.tsv"))]
        command += ["--treatment", TREATMENT, "--control", CONTROL, "--out", out / "results"]
    print_message(
        f"Wrote a study to {out}, with its true changes in truth.tsv. To analyse it:\n"
        f"  gibbscal {shlex.join(map(str, command))}"
    )
