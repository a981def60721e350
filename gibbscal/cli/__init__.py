"""The command line: the only package that prints, exits or handles signals."""

from gibbscal.cli.main import main, run_command

__all__ = ["main", "run_command"]
