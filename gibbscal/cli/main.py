"""The entry point, which maps exceptions to messages and exit codes."""

import gc
import io
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

from gibbscal.cli.exit_codes import EXIT_BAD_INPUT, EXIT_STOPPED
from gibbscal.cli.signals import raise_interrupt, set_signal_handler, signal_received
from gibbscal.exceptions import ChainDone, GibbscalError, Stopped

_RESUME_ADVICE = "Run the same command again to resume."


def main() -> NoReturn:
    """Run the command in `sys.argv`, and exit with its exit code."""
    # No matrix here is large enough for BLAS threads, which are slow to start and then spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    set_signal_handler(raise_interrupt)
    gc.set_threshold(100_000)  # above the number of objects that imports create, none garbage
    if isinstance(sys.stdout, io.TextIOWrapper):  # a sample's name may not fit the locale
        sys.stdout.reconfigure(errors="backslashreplace")
    exit_code = run_command(sys.argv[1:])
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:  # the interpreter's own flush would fail too, and exit with code 120
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    gc.freeze()  # skips the collections at exit, which take about 0.1 s
    sys.exit(exit_code)


def run_command(arguments: Sequence[str]) -> int:
    """Run one command and return its exit code.

    Parameters
    ----------
    arguments : sequence of str
        The command line, without the program name.
    """
    try:
        return _dispatch_command(arguments)
    except ChainDone as done:
        return _print_error(str(done), 0)
    except Stopped as stop:
        return _print_error(f"{stop} {_RESUME_ADVICE}", EXIT_STOPPED)
    except (KeyboardInterrupt, Exception) as error:
        # An interrupted import or library call may raise any exception type instead.
        if signal_received.is_set() or isinstance(error, KeyboardInterrupt):
            notes = getattr(error, "__notes__", [])
            return _print_error(" ".join(["Interrupted.", *notes, _RESUME_ADVICE]), EXIT_STOPPED)
        # An ImportError is a missing dependency, or a GIBBSCAL_BUILD that this CPU cannot run.
        if isinstance(error, GibbscalError | ImportError | OSError):
            return _print_error(f"Error: {error}", EXIT_BAD_INPUT)
        if isinstance(error, MemoryError):
            advice = "Request more memory, or use fewer --chains or --threads."
            return _print_error(f"Error: there is not enough memory. {advice}", EXIT_BAD_INPUT)
        raise


def _dispatch_command(arguments: Sequence[str]) -> int:
    import click

    from gibbscal.cli.commands import command_group

    try:
        with command_group.make_context("gibbscal", list(arguments)) as context:
            return command_group.invoke(context) or 0
    except click.exceptions.Exit as request:
        return request.exit_code
    except click.ClickException as error:
        error.show()
        return EXIT_BAD_INPUT


def _print_error(message: str, exit_code: int) -> int:
    with suppress(OSError, AttributeError):  # stderr is full or closed
        sys.stderr.write(message + "\n")
    return exit_code
