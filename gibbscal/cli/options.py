"""The options that several commands share."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from gibbscal.preprocess import BACKGROUNDS, FILTERS, NORMALISATIONS

type Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

PATH = click.Path(path_type=Path)
_SECONDS_PER_UNIT = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_NUMBER = r"\d+(?:\.\d*)?|\.\d+"
_DURATION_PATTERNS = (
    "(?P<s>{0})s?",
    "(?P<m>{0})m",
    "(?P<h>{0})h",
    "(?P<d>{0})d",
    "(?:(?P<h>{0}):)?(?P<m>{0}):(?P<s>{0})",
    "(?P<d>{0})-(?P<h>{0})(?::(?P<m>{0})(?::(?P<s>{0}))?)?",
)


def combine_options(*decorators: Decorator) -> Decorator:
    """Return one decorator that applies `decorators`, which --help lists in this order."""

    def apply_options(command: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply_options


def make_flag(name: str, help_text: str) -> Decorator:
    """Return a Boolean option."""
    return click.option(name, is_flag=True, help=help_text)


def make_integer_option(name: str, help_text: str) -> Decorator:
    """Return an integer option whose default is None."""
    return click.option(name, type=int, metavar="N", help=help_text)


def make_file_option(name: str, help_text: str) -> Decorator:
    """Return an option that names a file."""
    return click.option(name, type=PATH, metavar="FILE", help=help_text)


def make_mapping_option(
    name: str, metavar: str, help_text: str, convert: Callable[[str], Any] = str
) -> Decorator:
    """Return a repeatable KEY=VALUE option, which the command receives as a dict."""

    def parse_items(context: click.Context, option: click.Parameter, items: tuple[str, ...]) -> Any:
        try:
            pairs = [item.split("=", 1) for item in items]
            mapping = {key.strip(): convert(value) for key, value in pairs}
        except ValueError:
            raise click.BadParameter(f"write it as {metavar}.") from None
        keys = [key.strip() for key, _ in pairs]
        if duplicates := [key for key in mapping if keys.count(key) > 1]:
            raise click.BadParameter(f"{duplicates[0]!r} is defined more than once.")
        return mapping

    return click.option(name, multiple=True, metavar=metavar, callback=parse_items, help=help_text)


def make_list_option(
    name: str, metavar: str, help_text: str, item_type: click.ParamType = click.STRING
) -> Decorator:
    """Return a repeatable, comma-separated option, which the command receives as a tuple."""

    def split_items(context: click.Context, option: click.Parameter, items: tuple[str, ...]) -> Any:
        return tuple(item_type(part.strip()) for item in items for part in item.split(","))

    return click.option(name, multiple=True, metavar=metavar, callback=split_items, help=help_text)


def make_out_option(metavar: str, help_text: str, **defaults: Any) -> Decorator:
    """Return --out, which is required unless a `default` is passed."""
    return click.option(
        "--out", type=PATH, metavar=metavar, required=not defaults, help=help_text, **defaults
    )


def parse_duration(text: str) -> float:
    """Return the seconds in 90, 90s, 30m, 4h, 2d, or Slurm's [H:]M:S or D-H[:M[:S]]."""
    for pattern in _DURATION_PATTERNS:
        if match := re.fullmatch(pattern.format(_NUMBER), text.strip().lower()):
            amounts = match.groupdict("0")
            return sum(float(amounts[unit]) * _SECONDS_PER_UNIT[unit] for unit in amounts)
    raise click.BadParameter(
        f"{text!r} is not a duration. Write seconds (90), a unit (30m, 4h, 2d), or Slurm's "
        "M:S, H:M:S or D-H:M:S."
    )


overwrite_option = make_flag(
    "--overwrite",
    "Replace a run in DIR that has other data or settings. Files that gibbscal did not write are "
    "never replaced.",
)
threads_option = make_integer_option(
    "--threads", "Threads to use. Default: the CPUs granted to this job."
)

scanner_options = combine_options(
    click.argument("targets", type=PATH),
    click.option(
        "--foreground",
        type=click.Choice(["mean", "median"]),
        help="A spot's pixel statistic. Default: limma's for the format.",
    ),
    make_file_option("--gal", "A GAL file that names the spots."),
    make_mapping_option(
        "--column", "ROLE=HEADER", "A column of a format that is not recognised. Repeatable."
    ),
    click.option(
        "--channels",
        nargs=2,
        metavar="FIRST SECOND",
        help="The targets' two sample columns, if not Cy3 and Cy5 or Light and Heavy.",
    ),
)

reading_options = combine_options(
    make_file_option(
        "--table", "One table instead of scanner files: plain, GEO, proteomics or .h5ad."
    ),
    make_flag("--log2", "The values are already on the log2 scale."),
    make_flag("--ratios", "The table has one Cy5 / Cy3 ratio for each array."),
    make_list_option(
        "--sample-columns",
        "COLUMNS",
        "Name each array's sample by joining these columns of the targets with _.",
    ),
    make_file_option("--platform", "A GEO platform table that names the probes."),
    click.option(
        "--quantity", metavar="NAME", help="The columns of a protein table to read, such as iBAQ."
    ),
    scanner_options,
)

preprocessing_options = combine_options(
    click.option(
        "--filter",
        type=click.Choice(FILTERS),
        help="Which spots to drop. Default: flags, the flagged and blank ones.",
    ),
    click.option(
        "--background", type=click.Choice(BACKGROUNDS), help="Background correction. Default: none."
    ),
    click.option("--offset", type=float, help="Added to every intensity after that correction."),
    click.option(
        "--normalise",
        "--normalize",
        type=click.Choice(NORMALISATIONS),
        help="Default: loess, median for the ANOVA models, and quantile for one channel.",
    ),
    click.option("--span", type=float, help="The span of loess. Default: 0.3."),
    make_list_option(
        "--control-spots",
        "NAMES",
        "Normalise on these spots alone, when most genes change. * is a wildcard.",
    ),
    make_flag("--average-replicates", "Average the spots that share a probe ID."),
    click.option(
        "--protocol",
        type=click.Choice(["paper"]),
        help="The paper's set-up: its filter, background subtracted, no centring, and 10,000 + "
        "4,000 iterations.",
    ),
)

calling_options = combine_options(
    click.option("--fdr", type=float, help="The false discovery rate of mixture. Default: 0.05."),
    click.option("--interval", type=float, help="The intervals' probability. Default: 0.95."),
    click.option(
        "--min-fold-change", type=float, help="Call only changes beyond this, such as 1.5."
    ),
)

contrast_options = combine_options(
    click.option(
        "--treatment",
        multiple=True,
        metavar="NAME",
        help="The sample on top of the ratio, as the targets name it. List several with commas.",
    ),
    click.option("--control", multiple=True, metavar="NAME", help="The sample below it."),
    make_out_option("DIR", "The output directory. An existing run in it is resumed."),
    overwrite_option,
)

design_options = combine_options(
    make_mapping_option(
        "--contrast",
        "NAME=EXPRESSION",
        'A linear combination of samples, such as "interaction=(KO_s - KO_u) - (WT_s - WT_u)". '
        "Repeatable.",
    ),
    make_flag("--all-pairs", "Compare each pair of samples."),
    make_flag("--any-change", "Test for any difference among the samples, as an F test does."),
    click.option(
        "--covariates",
        metavar="FORMULA",
        help='Further terms over the targets\' columns, such as "Patient + Age". Patient, '
        'Subject, Donor, Pair, Batch and Block are used by default; "-Batch" or "none" '
        "leaves them out.",
    ),
)

modelling_options = combine_options(
    make_file_option("--calibration", "A file from `calibrate`."),
    make_flag("--assume-no-dye-bias", "Accept a design that cannot tell change from dye bias."),
    make_flag("--trust-targets", "Continue even if an array contradicts its row of the targets."),
)

sampling_options = combine_options(
    make_integer_option("--chains", "Default: 4."),
    make_integer_option(
        "--warmup", "Iterations to discard. Default: 30 for mixture, 500 otherwise."
    ),
    make_integer_option(
        "--draws",
        "Kept draws per chain. Default: 100 or as many as needed for mixture, 2,000 otherwise. "
        "Raise it to extend a run.",
    ),
    make_integer_option("--thin", "Keep every Nth iteration. Default: 1."),
    make_integer_option("--seed", "Default: the stored run's, or a new one."),
    make_list_option(
        "--keep",
        "NAMES",
        "Store the draws of other per-gene parameters too, such as variance.",
    ),
    make_flag("--summaries-only", "Keep running summaries and a few draws, for a small file."),
    click.option(
        "--target-ess", type=float, metavar="N", help="Continue until every gene has this ESS."
    ),
    click.option(
        "--max-time",
        type=parse_duration,
        metavar="TIME",
        help="Checkpoint and exit 4 after this long: 30m, 4h, 3:50:00 or 1-00:00:00. A bare "
        "number is seconds, not minutes as in Slurm.",
    ),
    threads_option,
    make_integer_option("--chain", "Run this chain alone, as one task of a job array."),
    make_flag("--mpi", "Run the chains on MPI ranks, under python -m mpi4py.futures."),
    click.option("--dask", metavar="ADDRESS", help="Run the chains on this Dask scheduler."),
    make_flag("--quiet", "Show no progress bar."),
)
