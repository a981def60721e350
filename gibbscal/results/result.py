"""A fitted model."""

from __future__ import annotations  # so that inspect.signature does not need pandas

from collections import Counter
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from gibbscal._utils.cautions import Caution
from gibbscal._utils.timing import measure_cpu_time
from gibbscal._utils.typing import File, Floats, Texts
from gibbscal._utils.validation import format_names, validate_path
from gibbscal.exceptions import InputError
from gibbscal.results.directory_layout import TOP_LEVEL, list_run_names
from gibbscal.results.gene_table import (
    SUMMARY_COLUMNS,
    Table,
    build_gene_table,
    compute_gene_columns,
    count_calls,
)
from gibbscal.results.metadata import FitMetadata
from gibbscal.results.outcome import Outcome
from gibbscal.results.output_files import (
    CHAIN_FILE_NAME,
    GENE_TABLE_NAME,
    RECORD_FILE_NAME,
    FileWriters,
    make_table_writer,
)
from gibbscal.results.run_record import build_run_record, encode_run_record, read_decision_rule
from gibbscal.results.text_summary import format_summary
from gibbscal.stats.decision_rule import DecisionRule
from gibbscal.stats.diagnostics import Convergence
from gibbscal.stats.posterior import Posterior
from gibbscal.stats.short_runs import check_run
from gibbscal.storage.hdf5_store import ChainFile, open_finished_run
from gibbscal.storage.protocol import CancellationCheck, ignore_cancellation

if TYPE_CHECKING:
    import pandas as pd
    from anndata import AnnData


class Result(Outcome):
    """A fitted model, from `Model.fit` or `open_run`.

    Attributes
    ----------
    posterior : Posterior
        The draws. Its per-gene arrays follow `genes`, whereas `columns` has every spot.
    rule : DecisionRule
        The values of `fdr`, `interval` and `min_fold_change`.
    metadata : FitMetadata
        The inputs and settings of the fit.
    shared : dict
        The mean, SD, interval and diagnostics of each shared parameter, the calibration's included.
    convergence : Convergence
        The diagnostics' verdict, with its `problems`.
    cpu_seconds : dict
        The CPU time of each stage.
    """

    def __init__(
        self,
        posterior: Posterior,
        rule: DecisionRule,
        check_cancelled: CancellationCheck = ignore_cancellation,
    ) -> None:
        self.posterior, self.rule = posterior, rule
        self.metadata: FitMetadata = posterior.store.metadata
        self.cpu_seconds = {**self.metadata.cpu_seconds, **posterior.cpu_seconds}
        with measure_cpu_time(self.cpu_seconds, "summarise"):
            self._summary = posterior.summary(
                "log2_ratio", rule.interval, rule.threshold, check_cancelled
            )
            self.shared = posterior.summarise_shared(rule.interval)
            baseline = self.metadata.baseline
            if baseline is not None and baseline.posterior is not None:
                summaries = baseline.posterior.summarise_shared()
                self.shared |= {f"calibration.{name}": row for name, row in summaries.items()}
            self.convergence: Convergence = check_run(posterior, self._summary, self.shared)

    def __repr__(self) -> str:
        return format_summary(self)

    @cached_property
    def warnings(self) -> tuple[Caution, ...]:
        """The cautions that the terminal, run.json and the report show."""
        cautions = list(self.metadata.cautions)
        if not self.controls_fdr:
            message = "Each gene is tested alone, so some of the calls will be false by chance."
            cautions.append(Caution("no-fdr-control", message))
        if self.posterior.plan.chains == 1:
            message = "Only one chain was run, so R-hat could compare only its two halves."
            cautions.append(Caution("single-chain", message))
        return tuple(cautions)

    @property
    def genes(self) -> Texts:
        """The ids of the analysed spots."""
        return self.metadata.ids[self.metadata.analysed]

    @property
    def controls_fdr(self) -> bool:
        """Whether genes are called by q-value, as opposed to by interval."""
        return "q_value" in self.columns

    @property
    def calling_rule(self) -> str:
        """The decision rule as text."""
        return self.rule.format_description(self.controls_fdr)

    @property
    def counts(self) -> dict[str, int]:
        """The numbers of spots that are `called`, `up`, `down`, `analysed` and `left_out`."""
        return count_calls(self.columns, is_signed=not self.metadata.contrast.is_any_change)

    @property
    def left_out(self) -> dict[str, int]:
        """The number of excluded spots with each status."""
        return dict(sorted(Counter(self.metadata.status[~self.metadata.analysed].tolist()).items()))

    @cached_property
    def columns(self) -> Table:
        """The gene table as arrays, with a row for every spot."""
        gene_columns = compute_gene_columns(self.posterior, self._summary, self.rule)
        return build_gene_table(self.metadata, gene_columns)

    def table(self) -> pd.DataFrame:
        """Return the gene table, with a row for every spot."""
        import pandas as pd

        return pd.DataFrame(self.columns)

    def to_anndata(self) -> AnnData:
        """Return the normalised values, with the gene table as `var`. Needs the anndata extra."""
        from gibbscal.results.export import build_anndata

        return build_anndata(self)

    def draws(self, name: str = "log2_ratio", gene: str | None = None) -> Floats:
        """Return a parameter's draws, shaped (chain, draw, ...).

        Parameters
        ----------
        name : str
            A parameter whose draws were stored.
        gene : str, optional
            The id of one gene, to return only its draws.
        """
        if gene is None:
            return self.posterior.draws(name)
        if not len(indices := np.flatnonzero(self.genes == str(gene))):
            raise InputError(
                f"No {self.metadata.arrays.terms.feature} with the id {gene!r} was analysed."
            )
        return self.posterior.draws(name, int(indices[0]))

    def diagnostics(self) -> pd.DataFrame:
        """Return a row for each shared parameter, the calibration's included, and each gene."""
        import pandas as pd

        labels = [*self.shared, *(f"log2_ratio[{gene}]" for gene in self.genes)]
        columns = {
            name: np.concatenate([[row[name] for row in self.shared.values()], self._summary[name]])
            for name in SUMMARY_COLUMNS
        }
        return pd.DataFrame(columns, index=pd.Index(labels, name="parameter"))

    def gelman_rubin(self) -> pd.Series[float]:
        """Return the classic factor that the paper uses, for the rows of `diagnostics`."""
        return self.diagnostics()["gelman_rubin"]

    def with_rule(self, **changes: float) -> Result:
        """Return the same draws under another decision rule.

        Parameters
        ----------
        **changes : float
            New values of `fdr`, `interval` or `min_fold_change`.
        """
        return Result(self.posterior, replace(self.rule, **changes))

    def record(self) -> dict[str, Any]:
        """Return the content of run.json."""
        return build_run_record(self)

    def get_runs(self) -> dict[str, Result]:
        """Return this run, which has no subdirectory."""
        return {TOP_LEVEL: self}

    def build_file_writers(self) -> FileWriters:
        """Return the writers of genes.tsv and run.json."""

        def write_gene_table(path: Path) -> None:
            with measure_cpu_time(self.cpu_seconds, "write"):
                make_table_writer(self.columns, self.posterior.threads)(path)

        return {
            GENE_TABLE_NAME: write_gene_table,
            RECORD_FILE_NAME: lambda path: path.write_bytes(encode_run_record(self.record())),
        }


def open_run(path: File, *, threads: int | None = None, **rule: float) -> Result:
    """Open a finished run.

    Parameters
    ----------
    path : str or path-like
        A chain file, or a directory that `gibbscal fit` wrote.
    threads : int, optional
        The number of threads that summarise the draws.
    **rule : float
        `fdr`, `interval` and `min_fold_change`. The defaults are those in the directory's run.json.
    """
    path = validate_path("path", path)
    store = open_finished_run(_find_chain_file(path))
    stored_rule = read_decision_rule(path / RECORD_FILE_NAME) if path.is_dir() else DecisionRule()
    return Result(Posterior(store, threads), replace(stored_rule, **rule))


def read_metadata(path: Path) -> FitMetadata:
    """Return the metadata of the run that `open_run` would open, without reading its draws."""
    metadata: FitMetadata = ChainFile(_find_chain_file(path)).metadata
    return metadata


def _find_chain_file(path: Path) -> Path:
    if not path.is_dir():
        return path
    if (names := list_run_names(path)) != [TOP_LEVEL]:
        raise InputError(
            f"{path} holds several runs. Pass one of its subdirectories: {format_names(names)}."
        )
    return path / CHAIN_FILE_NAME
