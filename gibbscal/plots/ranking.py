"""Order genes by their evidence of a change."""

import numpy as np

from gibbscal._utils.typing import Floats, Ints
from gibbscal.results.result import Result


def compute_z_scores(result: Result) -> Floats:
    """Return each spot's absolute posterior mean divided by its posterior SD."""
    return np.abs(result.columns["log2_ratio"]) / np.maximum(result.columns["sd"], 1e-12)


def rank_spots(result: Result) -> Ints:
    """Return every spot's index: those called, then the rest, then those that were left out.

    The order within each group is by p-value. A model without p-values orders its called spots
    by the size of the change, and the rest by evidence.
    """
    columns = result.columns
    if "p_value" in columns:
        return np.lexsort((-np.abs(columns["statistic"]), columns["p_value"], ~columns["called"]))
    uncalled_key = columns["q_value"] if result.controls_fdr else -compute_z_scores(result)
    key = np.where(columns["called"], -np.abs(columns["log2_ratio"]), uncalled_key)
    return np.lexsort((key, ~columns["called"]))


def select_top_spots(result: Result, count: int) -> Ints:
    """Return the indices of the first `count` analysed spots in the order of `rank_spots`."""
    return rank_spots(result)[: min(count, result.counts["analysed"])]
