"""Build and count the rows of the gene table."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gibbscal.results.metadata import FitMetadata
from gibbscal.stats.decision_rule import DecisionRule
from gibbscal.stats.diagnostics import Columns
from gibbscal.stats.null_distribution import compute_test_columns
from gibbscal.stats.posterior import Posterior

DIAGNOSTIC_COLUMNS = ("rhat", "ess_bulk", "ess_tail", "mcse", "gelman_rubin")
SUMMARY_COLUMNS = ("mean", "sd", "lower", "upper", *DIAGNOSTIC_COLUMNS)

type Table = dict[str, NDArray[Any]]


def compute_gene_columns(posterior: Posterior, summary: Columns, rule: DecisionRule) -> Table:
    """Return the columns that depend on the draws, with a row for each analysed gene."""
    gene_parameters = posterior.store.state_layout.gene_paths
    p_null = posterior.get_running_mean("p_null") if "p_null" in gene_parameters else None
    if (statistics := posterior.store.metadata.gene_statistics) and p_null is not None:
        columns = compute_test_columns(statistics, p_null, rule)
        shrunk = posterior.get_running_mean("shrunk_log2_ratio")
        columns["shrunk_log2_ratio"] = shrunk * statistics.get("sampler_scale", 1)
    else:
        columns = {
            "log2_ratio": summary["mean"],
            **{name: summary[name] for name in ("sd", "lower", "upper")},
            "p_up": posterior.get_running_mean("log2_ratio", "positive"),
            **rule.call_genes(summary, p_null),
        }
    columns |= {name: summary[name] for name in DIAGNOSTIC_COLUMNS}
    for name in ("variance", "ratio_variance"):
        if name in gene_parameters:
            moments = posterior.moments(name)
            columns |= {name: moments["mean"], f"{name}_sd": moments["sd"]}
    return columns


def build_gene_table(metadata: FitMetadata, gene_columns: Table) -> Table:
    """Expand `gene_columns` to a row for every spot, and add the columns of `metadata`."""
    table: Table = {}
    analysed = metadata.analysed
    for name, values in gene_columns.items():
        table[name] = np.full(len(analysed), False if name == "called" else np.nan)
        table[name][analysed] = values
    return add_spot_labels(metadata, {**table, **metadata.columns, "status": metadata.status})


def add_spot_labels(metadata: FitMetadata, columns: Table) -> Table:
    """Prepend the ids and the annotation, whose names get a prefix if they are in `columns`."""
    table: Table = {"id": metadata.ids}
    for name, values in metadata.annotation.items():
        while name in columns or name in table:
            name = f"annotation.{name}"
        table[name] = values
    return table | columns


def count_calls(table: Table, is_signed: bool = True) -> dict[str, int]:
    """Count the rows that are `called`, `up`, `down`, `analysed` and `left_out`."""
    signs = np.sign(table["log2_ratio"][table["called"]]) * is_signed
    analysed_count = int(np.sum(table["status"] == "ok"))
    return {
        "called": len(signs),
        "up": int(np.sum(signs > 0)),
        "down": int(np.sum(signs < 0)),
        "analysed": analysed_count,
        "left_out": len(table["status"]) - analysed_count,
    }
