"""Find the runs in a results directory, and keep unrelated runs out of it.

A run's name is its subdirectory: a contrast's name, a model's name, or `TOP_LEVEL`.
"""

from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from gibbscal._utils.atomic_write import check_writable, translate_write_errors
from gibbscal._utils.output_guard import MANIFEST_NAME, check_outputs
from gibbscal._utils.typing import File
from gibbscal._utils.validation import format_names
from gibbscal.exceptions import InputError
from gibbscal.results.output_files import (
    CHAIN_FILE_NAME,
    CONTRAST_INDEX_NAME,
    GENE_TABLE_NAME,
    GROUP_FILE_NAMES,
    OUTPUT_KIND,
    REPORT_FILE_NAME,
    RUN_FILE_NAMES,
    list_own_files,
    read_contrast_names,
)
from gibbscal.storage.run_removal import check_chain_path, remove_run

TOP_LEVEL = "."
# The subdirectories that `compare` writes, in the order in which it starts them.
MODEL_DIRECTORY_NAMES = ("hierarchical", "tseng", "tseng-anova", "hierarchical-loess", "mixture")


def is_comparison(directory: Path) -> bool:
    """Return whether `compare` has started to write `directory`."""
    if _has_run(directory) or read_contrast_names(directory):
        return False
    first_directory = directory / MODEL_DIRECTORY_NAMES[0]
    return any(first_directory.glob(f"*{CHAIN_FILE_NAME}*")) or _has_run(first_directory)


def list_run_names(directory: Path) -> list[str]:
    """Return the names of the runs that `directory` holds or is planned to hold."""
    if is_comparison(directory):
        return list(MODEL_DIRECTORY_NAMES)
    return read_contrast_names(directory) or [TOP_LEVEL]


def find_other_runs(directory: Path, names: Collection[str]) -> list[str]:
    """Return the runs in `directory` that have files and are not in `names`."""
    candidates = dict.fromkeys([TOP_LEVEL, *list_run_names(directory)])
    return [name for name in candidates if name not in names and _has_run(directory / name)]


def check_run_outputs(
    directory: Path,
    run_names: Iterable[str],
    file_names: Iterable[str],
    inputs: Iterable[File | None] = (),
) -> None:
    """Raise an error if a file of the runs, one of `file_names` or a report cannot be replaced."""
    run_directories = [directory / name for name in run_names]
    paths = [directory / name for name in file_names]
    paths += [run / name for run in run_directories for name in RUN_FILE_NAMES]
    for parent in (directory, *run_directories):
        paths += list_own_files(parent, [REPORT_FILE_NAME])
    check_outputs(paths, OUTPUT_KIND, inputs)
    for run in run_directories:
        check_chain_path(run / CHAIN_FILE_NAME)


def check_runs_removable(directory: Path, names: Collection[str], overwrite: bool) -> None:
    """Raise an error if there are runs in `names` and they may not or cannot be removed."""
    if names and not overwrite:
        content = "the output of another fit"
        if is_comparison(directory):
            content = "the output of compare"
        elif TOP_LEVEL not in names:
            content = f"other contrasts ({format_names(list(names))})"
        raise InputError(
            f"{directory} holds {content}. It was left as it is: choose another output "
            "directory, or pass --overwrite to replace that output."
        )
    for name in names:
        check_chain_path(directory / name / CHAIN_FILE_NAME)
    for path in _list_output_files(directory, names):
        check_writable(path)


def remove_runs(directory: Path, names: Collection[str]) -> None:
    """Delete the runs in `names` and the files that summarise them, but no file of the user's."""
    with translate_write_errors(directory):
        for name in names:
            remove_run(directory / name / CHAIN_FILE_NAME)
        for path in _list_output_files(directory, names):
            path.unlink(missing_ok=True)
    for name in {*names, "sam"} - {TOP_LEVEL} if names else ():
        with suppress(OSError):  # the subdirectory has other files
            if [path.name for path in (directory / name).iterdir()] == [MANIFEST_NAME]:
                (directory / name / MANIFEST_NAME).unlink()
            (directory / name).rmdir()


def _has_run(directory: Path) -> bool:
    return (directory / CHAIN_FILE_NAME).exists() or any(
        list_own_files(directory, [GENE_TABLE_NAME])
    )


def _list_output_files(directory: Path, names: Collection[str]) -> list[Path]:
    file_names = [f"{run}/{name}" for run in names for name in (*RUN_FILE_NAMES, REPORT_FILE_NAME)]
    group_names = (*GROUP_FILE_NAMES, CONTRAST_INDEX_NAME) if names else ()
    return list_own_files(directory, [*file_names, *group_names])
