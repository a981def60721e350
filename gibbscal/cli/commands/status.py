"""The status command."""

from pathlib import Path

import click

import gibbscal
from gibbscal.cli import options
from gibbscal.cli.terminal import print_message
from gibbscal.results.directory_layout import TOP_LEVEL, list_run_names
from gibbscal.results.output_files import CHAIN_FILE_NAME


@click.command()
@click.argument("directory", metavar="DIR", type=options.PATH)
def status(directory: Path) -> None:
    """Show a run's progress and convergence, without disturbing it."""
    for name in list_run_names(directory):
        if name == TOP_LEVEL:
            print_message(gibbscal.status(directory))
        else:
            is_started = any((directory / name).glob(f"*{CHAIN_FILE_NAME}*"))
            print_message(
                f"{name}: {gibbscal.status(directory / name) if is_started else 'Not started.'}"
            )
