"""The convert command."""

from pathlib import Path
from typing import Any

import click

import gibbscal
from gibbscal.cli import options, settings
from gibbscal.cli.terminal import print_message


@click.command()
@options.make_out_option("TABLE", "The table to write.")
@options.scanner_options
@options.threads_option
def convert(targets: Path, out: Path, **values: Any) -> None:
    """Gather scanner files into one table of raw values."""
    study = gibbscal.convert(targets, out, **settings.get_scanner_settings(values))
    print_message(f"Wrote {out}: {len(study.ids):,} spots on {len(study.arrays)} arrays.")
