"""The methods that a single fit, a comparison of models and a set of contrasts share."""

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from gibbscal._utils.cautions import Caution
from gibbscal._utils.output_guard import check_outputs
from gibbscal._utils.typing import File
from gibbscal._utils.validation import validate_path
from gibbscal.results.directory_layout import (
    TOP_LEVEL,
    check_runs_removable,
    find_other_runs,
    remove_runs,
)
from gibbscal.results.output_files import (
    CHAIN_FILE_NAME,
    CONTRAST_INDEX_NAME,
    OUTPUT_KIND,
    RECORD_FILE_NAME,
    REPORT_FILE_NAME,
    FileWriters,
    archive_parent_outputs,
    is_summarised_by_parent,
    list_own_files,
    set_contrast_names,
    write_files,
)
from gibbscal.results.run_record import read_decision_rule

if TYPE_CHECKING:
    from gibbscal.results.result import Result


class Outcome(ABC):
    """One or more runs, which can be written as a results directory and as a report."""

    @abstractmethod
    def get_runs(self) -> Mapping[str, Result]:
        """Return the runs by the name of their subdirectory."""

    @abstractmethod
    def build_file_writers(self) -> FileWriters:
        """Return the writers of the top-level files, other than the report."""

    @property
    def converged(self) -> bool:
        """Whether every run passed the convergence checks."""
        return all(result.convergence.converged for result in self.get_runs().values())

    @property
    def warnings(self) -> tuple[Caution, ...]:
        """The distinct cautions of all of the runs."""
        return tuple(dict.fromkeys(one for run in self.get_runs().values() for one in run.warnings))

    def write(self, folder: File, *, report: bool = False, overwrite: bool = False) -> None:
        """Write the tables and run.json. Either every file is replaced or none is.

        Parameters
        ----------
        folder : str or path-like
            The output directory, which is created if necessary.
        report : bool
            Also write report.html. A report of gibbscal's that is there already is always updated.
        overwrite : bool
            Delete the chain files and the other contrasts of another fit in the directory.

        Raises
        ------
        InputError
            If the directory holds another fit, or a file that gibbscal did not write has the
            name of an output.
        """
        directory, runs = validate_path("folder", folder), self.get_runs()
        writers: FileWriters = {}
        for name, outcome in {**runs, TOP_LEVEL: self}.items():
            writers |= {f"{name}/{key}": one for key, one in outcome.build_file_writers().items()}
            report_name = f"{name}/{REPORT_FILE_NAME}"
            if (report and name == TOP_LEVEL) or list_own_files(directory, [report_name]):
                writers[report_name] = outcome._write_report_content
        other_runs = find_other_runs(directory, runs) + [
            name for name, result in runs.items() if _has_other_chains(directory / name, result)
        ]
        check_outputs([directory / name for name in writers], OUTPUT_KIND)
        check_runs_removable(directory, other_runs, overwrite)
        remove_runs(directory, other_runs)
        if TOP_LEVEL in runs and is_summarised_by_parent(directory):
            stored_rule = read_decision_rule(directory / RECORD_FILE_NAME)
            if stored_rule != runs[TOP_LEVEL].rule:
                archive_parent_outputs(directory)
        write_files(directory, writers)
        if f"{TOP_LEVEL}/{CONTRAST_INDEX_NAME}" not in writers:
            set_contrast_names(directory, [])

    def report(self, path: File) -> None:
        """Write one self-contained HTML page.

        Parameters
        ----------
        path : str or path-like
            The file to write. It may replace only an earlier output of gibbscal.
        """
        path = validate_path("path", path)
        write_files(path.parent, {path.name: self._write_report_content})

    def _write_report_content(self, path: Path) -> None:
        from gibbscal.report import render_report

        path.write_bytes(render_report(self))

    def _repr_html_(self) -> str:
        from gibbscal.report import render_notebook_view

        return render_notebook_view(self)


def _has_other_chains(directory: Path, result: Result) -> bool:
    chain_path, store_path = (
        directory / CHAIN_FILE_NAME,
        getattr(result.posterior.store, "path", ""),
    )
    return chain_path.exists() and os.path.realpath(chain_path) != os.path.realpath(store_path)
