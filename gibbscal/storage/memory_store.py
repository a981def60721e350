"""Draws and checkpoints in memory."""

import os
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from gibbscal._utils.typing import Floats
from gibbscal.exceptions import StorageError
from gibbscal.sampling.chain import Chain
from gibbscal.sampling.chain_summary import ChainSummary
from gibbscal.sampling.config import SamplingConfig
from gibbscal.sampling.draw_recorder import Draws
from gibbscal.sampling.state_layout import StateLayout
from gibbscal.storage.protocol import ALL, copy_chain


def get_memory_limit() -> float:
    """Return the bytes of draws that may be held in memory: half of the physical memory."""
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2


class MemoryStore:
    """The Store and Sink of a run that has no file."""

    def __init__(
        self, state_layout: StateLayout, plan: SamplingConfig, metadata: Any, is_adaptive: bool
    ) -> None:
        self.state_layout, self.plan, self.is_adaptive = state_layout, plan, is_adaptive
        self.variables, self.metadata = state_layout.get_variables(plan.keep), metadata
        size = plan.chains * plan.stored_draws * sum(v.nbytes for v in self.variables.values())
        if size > get_memory_limit():
            raise StorageError(
                f"The draws would take {size / 1e9:,.1f} GB, over half of this machine's memory. "
                "Pass a store, keep fewer draws with thin, or pass summaries_only=True."
            )
        self._chains: dict[int, Chain] = {}
        self._draws = {
            name: np.empty((plan.chains, plan.stored_draws, variable.size), variable.dtype)
            for name, variable in self.variables.items()
        }

    def write_draws(self, index: int, first_draw: int, draws: Draws) -> None:
        """Copy `draws` of chain `index`, starting at stored draw number `first_draw`."""
        for name, values in draws.items():
            rows = slice(first_draw, first_draw + len(values))
            self._draws[name][index, rows] = values.reshape(len(values), -1)

    def save_checkpoint(self, index: int, chain: Chain) -> None:
        """Keep a reference to `chain`."""
        self._chains[index] = chain

    def load_chain(self, index: int) -> Chain:
        """Return chain `index` itself, not a copy."""
        return self._chains[index]

    def load_summary(self, index: int) -> ChainSummary:
        """Return the summary of chain `index`."""
        return self._chains[index].summary

    def read_draws(
        self, name: str, chains: Iterable[int], draws: slice = ALL, columns: slice = ALL
    ) -> Floats:
        """Return values shaped (chain, draw, column), as a read-only view if of every chain."""
        chains = list(chains)
        values = self._draws[name][:, draws, columns]
        values.flags.writeable = False
        return values if chains == list(range(len(values))) else values[chains]

    def copy_with_draws(self, draws: int) -> MemoryStore:
        """Return a copy of this store with capacity for `draws` draws per chain."""
        config = replace(self.plan, draws=draws)
        store = MemoryStore(self.state_layout, config, self.metadata, self.is_adaptive)
        for index in self._chains:
            copy_chain(self, store, config, index)
        return store


class DrawBuffer:
    """A Sink that collects draws for a worker to return with its chain."""

    def __init__(self) -> None:
        self.batches: list[tuple[int, Draws]] = []

    def write_draws(self, index: int, first_draw: int, draws: Draws) -> None:
        """Append (`first_draw`, `draws`) to `batches`."""
        self.batches.append((first_draw, draws))

    def save_checkpoint(self, index: int, chain: Chain) -> None:
        """Do nothing, since the worker returns `chain` itself."""
