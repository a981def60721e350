"""The commands. Module `name` defines the click command `name`, which returns its exit code."""

from importlib import import_module

import click

from gibbscal._version import __version__

# In the order of work. --help lists these without importing any command.
_SUMMARIES = {
    "demo": "Try every model on a simulated study.",
    "simulate": "Write a study with known true changes.",
    "targets": "Draft a targets sheet from data files.",
    "convert": "Gather scanner files into one table.",
    "qc": "Check the arrays and their labels.",
    "calibrate": "Save self-self arrays for later fits.",
    "fit": "Find the changed genes.",
    "compare": "Run every model, and show where they agree.",
    "status": "Show a run's progress.",
    "report": "Write the results as one HTML page.",
    "export": "Write the results for other tools.",
    "power": "Predict the power of a new experiment.",
}


class _LazyGroup(click.Group):
    """A group that imports only the module of the requested command."""

    def list_commands(self, context: click.Context) -> list[str]:
        return list(_SUMMARIES)

    def format_commands(self, context: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(_SUMMARIES.items()))

    def get_command(self, context: click.Context, name: str) -> click.Command | None:
        return getattr(import_module(f"{__name__}.{name}"), name) if name in _SUMMARIES else None


@click.group(
    cls=_LazyGroup,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__)
def command_group() -> None:
    """Find differentially expressed genes in small experiments.

    \b
    Try it:     gibbscal demo
    Your data:  gibbscal fit targets.txt --treatment mutant --control "wild type" --out results
                gibbscal report results

    Exit codes: 0 done, 2 bad input, 3 not converged, 4 stopped early and can be resumed.
    """  # noqa: D301
