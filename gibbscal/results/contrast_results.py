"""The results of several contrasts of one study."""

from __future__ import annotations  # so that inspect.signature does not need pandas

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from gibbscal._utils.typing import File
from gibbscal._utils.validation import validate_path
from gibbscal.exceptions import StorageError
from gibbscal.results.directory_layout import TOP_LEVEL
from gibbscal.results.gene_table import Table
from gibbscal.results.outcome import Outcome
from gibbscal.results.output_files import (
    CONTRAST_INDEX_NAME,
    CONTRAST_TABLE_NAME,
    FileWriters,
    encode_contrast_names,
    make_table_writer,
    read_contrast_names,
)
from gibbscal.results.result import Result, open_run
from gibbscal.results.text_summary import format_contrasts_summary

if TYPE_CHECKING:
    import pandas as pd


class ContrastResults(Outcome, Mapping[str, Result]):
    """A `Result` for each contrast's name, from `Model.fit_contrasts` or `open_contrasts`."""

    def __init__(self, results: Mapping[str, Result]) -> None:
        self._results = dict(results)

    def __getitem__(self, name: str) -> Result:
        return self._results[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._results)

    def __len__(self) -> int:
        return len(self._results)

    def __repr__(self) -> str:
        return format_contrasts_summary(self) if len(self) > 1 else repr(*self.values())

    @property
    def counts(self) -> Table:
        """The columns of contrasts.tsv, which has a row for each contrast."""
        counts = [result.counts for result in self.values()]
        keys = ("up", "down", "called", "analysed")
        return {
            "name": np.array(list(self), dtype=object),
            **{key: np.array([row[key] for row in counts]) for key in keys},
            "converged": np.array([result.converged for result in self.values()]),
            "comparison": np.array([str(r.metadata.contrast) for r in self.values()], dtype=object),
        }

    def table(self) -> pd.DataFrame:
        """Return `counts` as a DataFrame."""
        import pandas as pd

        return pd.DataFrame(self.counts)

    def get_runs(self) -> Mapping[str, Result]:
        """Return the runs by subdirectory. A single contrast has none."""
        return self._results if len(self) > 1 else {TOP_LEVEL: next(iter(self.values()))}

    def build_file_writers(self) -> FileWriters:
        """Return the writers of contrasts.tsv and the index, or those of a single contrast."""
        if len(self) == 1:
            return self.get_runs()[TOP_LEVEL].build_file_writers()
        return {
            CONTRAST_TABLE_NAME: make_table_writer(self.counts),
            CONTRAST_INDEX_NAME: lambda path: path.write_bytes(encode_contrast_names(self)),
        }


def open_contrasts(
    directory: File, *, threads: int | None = None, **rule: float
) -> ContrastResults:
    """Open the finished contrasts in a directory.

    Parameters
    ----------
    directory : str or path-like
        The output directory of `gibbscal fit` or of `Model.fit_contrasts`.
    threads : int, optional
        The number of threads that summarise the draws.
    **rule : float
        `fdr`, `interval` and `min_fold_change`. The defaults are those in each run.json.
    """
    directory = validate_path("directory", directory)
    if not (names := read_contrast_names(directory)):
        result = open_run(directory, threads=threads, **rule)
        return ContrastResults({result.metadata.contrast_name or "contrast": result})
    return ContrastResults(open_runs(directory, names, threads, rule))


def open_runs(
    directory: Path, names: list[str], threads: int | None, rule: Mapping[str, float]
) -> dict[str, Result]:
    """Open the runs in the subdirectories `names`, which must all be of one study."""
    for name in names:
        if not (directory / name).is_dir():
            raise StorageError(
                f"The run {directory / name} has not started. Repeat its command to resume it."
            )
    results: dict[str, Result] = {}
    for name in names:
        results[name] = open_run(directory / name, threads=threads, **rule)
        results[name].metadata.arrays.share_matrices(results[names[0]].metadata.arrays)
    digests = {getattr(result.posterior.store, "study_digest", None) for result in results.values()}
    if len(digests - {None}) > 1:
        raise StorageError(
            f"The runs in {directory} are of different data. Repeat its command with --overwrite."
        )
    return results
