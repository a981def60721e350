"""The demo command."""

from pathlib import Path

import click
import numpy as np

import gibbscal
from gibbscal.cli import options
from gibbscal.cli.commands.compare import check_comparison_outputs, write_comparison
from gibbscal.cli.progress_bar import open_progress_bar
from gibbscal.cli.terminal import print_outcome
from gibbscal.results.directory_layout import check_runs_removable, find_other_runs
from gibbscal.simulation import CONTROL, TREATMENT


@click.command()
@options.make_out_option("DIR", "Default: gibbscal-demo.", default="gibbscal-demo")
@options.overwrite_option
def demo(out: Path, overwrite: bool) -> int:
    """Simulate a study, fit every model to it, and write a report."""
    check_comparison_outputs(out, [])
    check_runs_removable(out, find_other_runs(out, gibbscal.MODELS), overwrite)
    simulation = gibbscal.simulate()
    simulation.write(out / "data")
    with open_progress_bar() as callback:
        comparison = gibbscal.compare(
            simulation.study,
            TREATMENT,
            CONTROL,
            folder=out,
            seed=1,
            overwrite=overwrite,
            callback=callback,
        )
    changed = simulation.truth != 0
    lines = [f"Against the simulation's {changed.sum()} changed genes (true / false calls):"]
    for name, table in comparison.methods.items():
        true_count, false_count = (np.sum(table["called"] & mask) for mask in (changed, ~changed))
        lines.append(f"{name:20}{true_count:8} / {false_count}")
    return print_outcome(comparison, "\n".join([*lines, write_comparison(comparison, out)]))
