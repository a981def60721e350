"""Posterior predictive replicates of each gene's statistics."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gibbscal._utils.typing import Floats
from gibbscal.results.result import Result
from gibbscal.sampling.chain import Chain

_SWEEPS_PER_REPLICATE = 5


@dataclass(frozen=True, eq=False)
class Replicates:
    """Both are shaped (replicate, gene). `observed` depends on the draw of the dye effect."""

    observed: Floats
    replicated: Floats


class GeneState(NamedTuple):
    """Each gene's least-squares statistics, and its parameters in one posterior draw."""

    estimate: Floats
    unscaled_variance: Floats  # the variance of `estimate`, divided by `variance`
    rss: Floats
    df: Floats
    log2_ratio: Floats
    variance: Floats  # of one log-ratio


def replicate_from_chains(
    result: Result, replicate_count: int, read_state: Callable[[Chain], GeneState]
) -> dict[str, Replicates]:
    """Continue copies of the chains, and replicate the statistics that `read_state` returns."""
    store = result.posterior.store
    rng = np.random.default_rng(store.plan.seed)
    rows = []
    for index in range(min(store.plan.chains, replicate_count)):
        chain = store.load_chain(index).copy_with_config(store.plan)
        for _ in range(index, replicate_count, store.plan.chains):
            rows.append(_draw_replicate(read_state(chain.step(_SWEEPS_PER_REPLICATE)), rng))
        del chain  # before the next is loaded
    estimate, new_estimate, sd, new_sd = np.stack(rows, axis=1)
    return {"estimate": Replicates(estimate, new_estimate), "residual_sd": Replicates(sd, new_sd)}


def _draw_replicate(state: GeneState, rng: np.random.Generator) -> Floats:
    new_estimate = rng.normal(state.log2_ratio, np.sqrt(state.unscaled_variance * state.variance))
    new_rss = state.variance * rng.chisquare(np.maximum(state.df, 1))
    df = np.where(state.df > 0, state.df, np.nan)
    rows = [state.estimate, new_estimate, np.sqrt(state.rss / df), np.sqrt(new_rss / df)]
    return np.array(rows, dtype=np.float32)
