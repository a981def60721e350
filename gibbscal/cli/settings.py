"""Convert the values of the shared options to a study, model settings and run settings."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

import gibbscal
from gibbscal.cli.executors import open_executor
from gibbscal.cli.progress_bar import open_progress_bar
from gibbscal.cli.signals import signal_received
from gibbscal.data.study import Study
from gibbscal.preprocess import Preprocessing

type Options = Mapping[str, Any]

_PAPER_PROTOCOL = {
    "filter": "paper",
    "background": "subtract",
    "no_centring": True,
    "warmup": 10_000,
    "draws": 4_000,
}
_RUN_OPTIONS = (
    *("seed", "chains", "warmup", "draws", "thin", "keep", "summaries_only", "target_ess"),
    *("fdr", "interval", "min_fold_change", "threads", "chain", "max_time", "overwrite"),
)


def select_options(options: Options, *names: str) -> dict[str, Any]:
    """Return the options in `names` that the user passed or that --protocol sets."""
    passed = {
        name: value
        for name, value in options.items()
        if value is not None and value is not False and value not in ((), {})
    }
    if options.get("protocol"):
        passed = _PAPER_PROTOCOL | passed
    return {name: passed[name] for name in names if name in passed}


def get_scanner_settings(options: Options) -> dict[str, Any]:
    """Return the keyword arguments that `read` and `convert` share."""
    settings = select_options(options, "foreground", "gal", "channels", "threads")
    return {**settings, "columns": options["column"]}


def read_study(options: Options) -> Study:
    """Read the study that `reading_options` describe."""
    settings = get_scanner_settings(options) | select_options(
        options, "log2", "ratios", "sample_columns", "platform", "quantity"
    )
    return gibbscal.read(options["targets"], options["table"], **settings)


def list_input_paths(options: Options) -> list[Path]:
    """Return the files that the options name as inputs."""
    names = ("targets", "table", "gal", "platform", "calibration")
    return list(select_options(options, *names).values())


def build_preprocessing(options: Options) -> Preprocessing:
    """Return the settings that `preprocessing_options` describe."""
    return Preprocessing(**select_options(options, *(f.name for f in fields(Preprocessing))))


def get_samples(options: Options) -> list[Any]:
    """Return the treatment and the control. A single value may be a comma-separated list."""
    sides = (options["treatment"], options["control"])
    return [names[0] if len(names) == 1 else names or None for names in sides]


def build_common_settings(options: Options) -> dict[str, Any]:
    """Return the constructor arguments that every model accepts."""
    return {
        "calibration": options["calibration"],
        "preprocessing": build_preprocessing(options),
        **select_options(options, "assume_no_dye_bias", "trust_targets"),
    }


@contextmanager
def open_run_settings(options: Options, start_time: float) -> Iterator[dict[str, Any]]:
    """Yield the arguments of `fit`, with a progress bar and an executor open for the block."""
    settings = select_options(options, *_RUN_OPTIONS)
    if settings.get("max_time", 0) > 0:
        settings["max_time"] = max(settings["max_time"] - (time.monotonic() - start_time), 0)
    with (
        open_progress_bar(options["quiet"]) as callback,
        open_executor(options["mpi"], options["dask"], options["chain"]) as executor,
    ):
        yield {**settings, "callback": callback, "cancel": signal_received, "executor": executor}
