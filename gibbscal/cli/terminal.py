"""Write results to standard output."""

from typing import TYPE_CHECKING

import click

from gibbscal.cli.exit_codes import EXIT_NOT_CONVERGED
from gibbscal.exceptions import StorageError

if TYPE_CHECKING:
    from gibbscal.results.outcome import Outcome


def print_message(message: object) -> None:
    """Print to standard output. Call it after the output files are written.

    Parameters
    ----------
    message : object
        The text. It is discarded if the reader has closed the pipe, as `head` does.
    """
    try:
        click.echo(message)
    except BrokenPipeError:
        pass
    except OSError as error:
        raise StorageError(
            f"Cannot write to standard output: {error.strerror}. No output file is affected."
        ) from None


def print_outcome(outcome: Outcome, final_message: str) -> int:
    """Print a summary, and return the exit code.

    Parameters
    ----------
    outcome : Result, Comparison or ContrastResults
        The fit to summarise.
    final_message : str
        The last line, which names the output files.
    """
    print_message(f"{outcome!r}\n{final_message}")
    return 0 if outcome.converged else EXIT_NOT_CONVERGED
