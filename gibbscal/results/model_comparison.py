"""The results of every model, and of SAM, on one contrast."""

from __future__ import annotations  # so that inspect.signature does not need pandas

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from gibbscal.data.study import Study
from gibbscal.design import select_direct_comparison
from gibbscal.results.gene_table import Table, add_spot_labels, count_calls
from gibbscal.results.metadata import FitMetadata
from gibbscal.results.outcome import Outcome
from gibbscal.results.output_files import COMPARISON_FILE_NAMES, FileWriters, make_table_writer
from gibbscal.results.result import Result
from gibbscal.results.text_summary import format_comparison_summary
from gibbscal.stats.sam import MAX_P_VALUE, compute_sam

if TYPE_CHECKING:
    import pandas as pd

SAM_RULE = f"permutation p-value at most {MAX_P_VALUE:g}, with no control for multiple testing"
_JOINT_COLUMNS = ("log2_ratio", "lower", "upper", "called")


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Outcome):
    """The value of `compare` and `open_comparison`.

    Attributes
    ----------
    results : mapping of str to Result
        The fits, by the model's name.
    """

    results: Mapping[str, Result]

    def __repr__(self) -> str:
        return format_comparison_summary(self)

    @property
    def metadata(self) -> FitMetadata:
        """The default model's metadata, for the fields that all models share."""
        return self.results["mixture"].metadata

    @cached_property
    def sam(self) -> Table:
        """SAM's gene table. Its interval holds the values that its own cut would not reject."""
        tseng = self.results["tseng"]  # which has the same normalisation and the same arrays
        metadata, arrays = tseng.metadata, tseng.metadata.arrays
        m = arrays.m.astype(np.float64)
        study = Study.from_log_ratios(m, arrays.samples, replicates=arrays.replicates)
        direct = select_direct_comparison(
            study, m, arrays.a, metadata.contrast, assume_no_dye_bias=True
        )
        values = np.where(metadata.analysed, direct.signs[:, None] * direct.m, np.nan)
        sam = compute_sam(values, seed=tseng.posterior.plan.seed)
        untested = np.isnan(sam.statistic)
        threshold = np.abs(sam.statistic[~sam.called & ~untested]).max(initial=0)
        half_width = threshold * (sam.standard_error + sam.s0)
        columns = {
            "log2_ratio": sam.estimate,
            "lower": sam.estimate - half_width,
            "upper": sam.estimate + half_width,
            "called": sam.called,
            "standard_error": sam.standard_error,
            "statistic": sam.statistic,
            "p_value": sam.p_value,
            "status": np.where(metadata.analysed & untested, "seen on one array", metadata.status),
        }
        return add_spot_labels(metadata, columns)

    @property
    def methods(self) -> dict[str, Table]:
        """The gene table of each model, and of "sam"."""
        return {**{name: result.columns for name, result in self.results.items()}, "sam": self.sam}

    @property
    def counts(self) -> Table:
        """A row for each method, with its numbers of calls and its decision rule."""
        counts = [count_calls(table) for table in self.methods.values()]
        rules = [result.calling_rule for result in self.results.values()]
        return {
            "model": np.array(list(self.methods), dtype=object),
            **{key: np.array([row[key] for row in counts]) for key in ("up", "down", "analysed")},
            "rule": np.array([*rules, SAM_RULE], dtype=object),
        }

    @property
    def overlaps(self) -> Table:
        """For each pair of methods, the number of genes that both call."""
        called = np.array([table["called"] for table in self.methods.values()], dtype=np.int64)
        shared_counts = dict(zip(self.methods, called @ called.T, strict=True))
        return {"model": np.array(list(self.methods), dtype=object), **shared_counts}

    @cached_property
    def columns(self) -> Table:
        """Every gene that any method calls, with each method's estimate and interval."""
        called_by = np.sum([table["called"] for table in self.methods.values()], axis=0)
        columns = {
            f"{name}.{key}": table[key]
            for name, table in self.methods.items()
            for key in _JOINT_COLUMNS
        }
        magnitude = np.nan_to_num(np.abs(columns["hierarchical.log2_ratio"]))
        rows = np.lexsort((-magnitude, -called_by))[: np.count_nonzero(called_by)]
        joint = add_spot_labels(self.metadata, {"called_by": called_by, **columns})
        return {name: values[rows] for name, values in joint.items()}

    def table(self) -> pd.DataFrame:
        """Return `columns` as a DataFrame."""
        import pandas as pd

        return pd.DataFrame(self.columns)

    def get_runs(self) -> Mapping[str, Result]:
        """Return `results`."""
        return self.results

    def build_file_writers(self) -> FileWriters:
        """Return the writers of SAM's table, counts.tsv, joint.tsv and overlaps.tsv."""
        tables = (self.sam, self.counts, self.columns, self.overlaps)
        return dict(zip(COMPARISON_FILE_NAMES, map(make_table_writer, tables), strict=True))
