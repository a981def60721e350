"""The files of a results directory, which are written together and describe one run."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from gibbscal._utils.atomic_write import check_writable, translate_write_errors
from gibbscal._utils.output_guard import is_own_output, write_outputs
from gibbscal.results.gene_table import Table
from gibbscal.storage.file_index import translate_read_errors

OUTPUT_KIND = "results"
CHAIN_FILE_NAME = "chains.h5"
GENE_TABLE_NAME = "genes.tsv"
RECORD_FILE_NAME = "run.json"
REPORT_FILE_NAME = "report.html"
ARRAY_TABLE_NAME = "quality.tsv"
CONTRAST_TABLE_NAME = "contrasts.tsv"
CONTRAST_INDEX_NAME = "contrasts.json"
RUN_FILE_NAMES = (GENE_TABLE_NAME, RECORD_FILE_NAME)
COMPARISON_FILE_NAMES = (f"sam/{GENE_TABLE_NAME}", "counts.tsv", "joint.tsv", "overlaps.tsv")
# The files that summarise the runs in a directory's subdirectories.
GROUP_FILE_NAMES = (REPORT_FILE_NAME, CONTRAST_TABLE_NAME, *COMPARISON_FILE_NAMES)

_ARCHIVE_PATH = f".{CHAIN_FILE_NAME}.work/outdated"
_SIGNIFICANT_DIGITS = 6

type FileWriters = dict[str, Callable[[Path], object]]  # by relative path


def make_table_writer(table: Table, threads: int | None = 1) -> Callable[[Path], None]:
    """Return a function that writes `table` to a path."""
    from gibbscal.io import write_table

    return partial(write_table, columns=table, precision=_SIGNIFICANT_DIGITS, threads=threads)


def write_files(directory: Path, writers: Mapping[str, Callable[[Path], object]]) -> None:
    """Call each writer on a temporary path, and then rename all of the files into `directory`."""
    paths = [directory / name for name in writers]
    with write_outputs(paths, OUTPUT_KIND) as temporary_paths:
        for path, temporary_path, write in zip(
            paths, temporary_paths, writers.values(), strict=True
        ):
            with translate_write_errors(path):
                write(temporary_path)


def list_own_files(directory: Path, names: Iterable[str]) -> list[Path]:
    """Return the paths of the files in `names` that are unedited outputs of gibbscal."""
    return [directory / name for name in names if is_own_output(directory / name, OUTPUT_KIND)]


def read_contrast_names(directory: Path) -> list[str]:
    """Return the contrasts that have subdirectories in `directory`, or an empty list."""
    if not list_own_files(directory, [CONTRAST_INDEX_NAME]):
        return []
    with translate_read_errors(directory / CONTRAST_INDEX_NAME, "contrast index"):
        names = json.loads((directory / CONTRAST_INDEX_NAME).read_bytes())["gibbscal_contrasts"]
        return [name for name in names if name == Path(name).name and name.strip(".")]


def encode_contrast_names(names: Iterable[str]) -> bytes:
    """Return the content of the index by which `status` and `report` find the contrasts."""
    return f"{json.dumps({'gibbscal_contrasts': list(names)})}\n".encode()


def set_contrast_names(directory: Path, names: Sequence[str]) -> None:
    """Write the index of contrasts, or delete it if `names` is empty."""
    if not names:
        for path in list_own_files(directory, [CONTRAST_INDEX_NAME]):
            path.unlink(missing_ok=True)
    elif read_contrast_names(directory) != list(names):
        content = encode_contrast_names(names)
        write_files(directory, {CONTRAST_INDEX_NAME: lambda path: path.write_bytes(content)})


def archive_stale_outputs(chain_path: Path, archive_directory: Path | None = None) -> None:
    """Move the tables and reports that describe the run in `chain_path`, which is about to change.

    Parameters
    ----------
    chain_path : Path
        The chain file, with symbolic links unresolved.
    archive_directory : Path, optional
        The destination, by default .chains.h5.work/outdated. The files of an enclosing results
        directory go to its subdirectory "parent".
    """
    if chain_path.name == CHAIN_FILE_NAME:
        directory = chain_path.absolute().parent
        archive_directory = archive_directory or directory / _ARCHIVE_PATH
        paths = list_own_files(directory, (REPORT_FILE_NAME, ARRAY_TABLE_NAME, *RUN_FILE_NAMES))
        moves = {path: archive_directory / path.name for path in paths}
        _move_files(_plan_parent_moves(directory, archive_directory) | moves)


def archive_parent_outputs(directory: Path) -> None:
    """Move the files of an enclosing results directory that summarise the run in `directory`."""
    _move_files(_plan_parent_moves(directory.absolute(), directory / _ARCHIVE_PATH))


def _plan_parent_moves(directory: Path, archive_directory: Path) -> dict[Path, Path]:
    if not is_summarised_by_parent(directory):
        return {}
    return {
        path: archive_directory / "parent" / path.relative_to(directory.parent)
        for path in list_own_files(directory.parent, GROUP_FILE_NAMES)
    }


def _move_files(moves: Mapping[Path, Path]) -> None:
    for path in moves:
        check_writable(path)
    for path, destination in moves.items():
        # Another task of a job array may have moved the file already.
        with translate_write_errors(path), suppress(FileNotFoundError):
            destination.parent.mkdir(parents=True, exist_ok=True)
            path.replace(destination)


def is_summarised_by_parent(directory: Path) -> bool:
    """Return whether `directory` is one contrast or one model of an enclosing results directory."""
    directory = directory.absolute()
    for path in list_own_files(directory.parent, ["overlaps.tsv"]):
        with suppress(FileNotFoundError):
            return directory.name in path.read_text().split()
    return directory.name in read_contrast_names(directory.parent)
