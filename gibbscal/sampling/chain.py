"""One Markov chain. Its whole state is a single buffer, so a checkpoint is a copy of bytes."""

import threading
import time
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gibbscal import _core
from gibbscal._core import create_generator, kernels
from gibbscal._utils.typing import Floats, Texts
from gibbscal._utils.validation import validate_integer
from gibbscal.sampling.chain_summary import BUILDS, STAGES, ChainSummary, add_checksums
from gibbscal.sampling.config import SamplingConfig
from gibbscal.sampling.draw_recorder import DrawRecorder, Draws
from gibbscal.sampling.state_layout import (
    BLOCK,
    DERIVED_PARAMETERS,
    SamplerInput,
    StateLayout,
    count_blocks,
    fill_blocks,
    flatten_blocks,
    get_field,
)

FSYNC_THRESHOLD_SECONDS = 30.0  # of CPU time, over all chains
_ALIGNMENT = 64
_GENE_UPDATES_PER_BATCH = 1 << 19  # milliseconds of work, whose draws still fit the cache
_MAX_SWEEPS = 1 << 62


def build_state_dtype(layout: StateLayout, config: SamplingConfig) -> np.dtype[np.void]:
    """Return the structured dtype of the state of a chain with this `layout` and `config`."""
    shared, block = kernels.LAYOUTS[layout.family]
    array_count = layout.array_count if "array_effect" in config.keep else 0
    variables = layout.get_variables(config.keep)
    return np.dtype(
        [
            ("blocks", block, (layout.block_count,)),
            ("sums", "f8", (count_blocks(layout.gene_count), len(layout.moments), BLOCK)),
            ("generators", kernels.GENERATOR, (1 + len(DERIVED_PARAMETERS),)),
            ("shared", shared),
            ("clock", kernels.SWEEP_COUNTER),
            ("cpu_seconds", [(stage, "f8") for stage in STAGES]),
            ("first_sweeps", "i8", (len(BUILDS),)),
            ("output_indices", "i4", (layout.gene_count,)),
            ("deviations", "f4", (array_count, layout.gene_count)),
            ("checksums", [(name, "u4", (v.nbytes // 4 + 1,)) for name, v in variables.items()]),
        ]
    )


class Chain:
    """A chain that can be stepped, read, pickled and stepped again. `Model.chain` creates one.

    Attributes
    ----------
    ids : ndarray of str
        The genes, in the order of the arrays in `state`.
    """

    ids: Texts | None = None

    def __init__(
        self, state_layout: StateLayout, plan: SamplingConfig, content: Any = None
    ) -> None:
        self.state_layout, self.plan = state_layout, plan
        dtype = build_state_dtype(state_layout, plan)
        allocation = np.zeros(dtype.itemsize + _ALIGNMENT, np.uint8)
        self.buffer = allocation[-allocation.ctypes.data % _ALIGNMENT :][: dtype.itemsize]
        self.fields = self.buffer.view(dtype).reshape(())
        if content is not None:
            self.buffer[:] = content
        self._lock = threading.Lock()

    @classmethod
    def from_input(cls, sampler_input: SamplerInput, config: SamplingConfig, index: int) -> Chain:
        """Return chain number `index` of a run, at its dispersed initial values."""
        chain = cls(sampler_input.state_layout, config)
        chain.ids = sampler_input.ids
        start_seed, *seeds = np.random.SeedSequence(config.seed, spawn_key=(index,)).spawn(4)
        for position, name in enumerate([None, *DERIVED_PARAMETERS]):
            if name is None or name in config.keep:
                chain.fields["generators"][position] = create_generator(seeds[position])[0]
        chain.fields["clock"]["warmup"] = config.warmup
        chain.fields["output_indices"] = sampler_input.output_indices
        chain._assign_members(sampler_input.inputs)
        chain._assign_members(sampler_input.start(np.random.default_rng(start_seed)))
        return chain

    def _assign_members(self, values: Mapping[str, ArrayLike]) -> None:
        for path, value in values.items():
            target, value = get_field(self.fields, path), np.asarray(value)
            if path.startswith("blocks.") and value.ndim:
                rows = fill_blocks(value).reshape(*value.shape[:-1], -1, BLOCK)
                value = np.moveaxis(rows, -2, 0)
            if target.size:
                target[tuple(map(slice, value.shape)) or ...] = value

    def __reduce__(self) -> tuple[Any, ...]:
        with self._lock:
            return Chain, (self.state_layout, self.plan, self.buffer.copy()), {"ids": self.ids}

    def __repr__(self) -> str:
        return f"<Chain: {self.state_layout.gene_count:,} genes, {self.sweeps:,} sweeps done>"

    @property
    def sweeps(self) -> int:
        """The number of sweeps made, including warm-up."""
        return int(self.fields["clock"]["sweeps"])

    @property
    def stored_draws(self) -> int:
        """The number of draws that have been returned for storage."""
        return self.plan.count_stored_draws(self.sweeps)

    @property
    def stage(self) -> str:
        """The stage of the next sweep: "warmup" or "sample"."""
        return "warmup" if self.sweeps < self.plan.warmup else "sample"

    @property
    def is_finished(self) -> bool:
        """Whether the chain has made all the sweeps of `plan`."""
        return self.sweeps >= self.plan.sweeps

    @property
    def summary(self) -> ChainSummary:
        """A view of the chain's counters, running sums and checksums."""
        return ChainSummary(partial(get_field, self.fields))

    @property
    def requires_fsync(self) -> bool:
        """Whether the estimated CPU time of all chains exceeds FSYNC_THRESHOLD_SECONDS."""
        return sum(self.summary.cpu_seconds.values()) * self.plan.chains > FSYNC_THRESHOLD_SECONDS

    @property
    def state(self) -> dict[str, Any]:
        """A copy of every parameter's current value, by name."""
        layout = self.state_layout
        with self._lock:
            state: dict[str, Any] = {
                name: self.get_gene_values(path) for name, path in layout.gene_paths.items()
            }
            for name, (path, length) in layout.shared_paths.items():
                value = get_field(self.fields["shared"], path)
                state[name] = value.reshape(-1)[:length].copy() if length else float(value.flat[0])
        return state

    def get_gene_values(self, path: str) -> Floats:
        """Return a copy, in output order, of the block member at the dotted `path`."""
        return flatten_blocks(get_field(self.fields["blocks"], path), self.fields["output_indices"])

    def step(self, sweeps: int = 1) -> Chain:
        """Advance the chain without holding the GIL, and return it.

        Parameters
        ----------
        sweeps : int
            The number of sweeps to make.
        """
        remaining = validate_integer("sweeps", sweeps, 0, _MAX_SWEEPS)
        while remaining:
            count = min(remaining, self._batch_sweeps)
            with self._lock:
                self._recorder.run_sweeps(count, _MAX_SWEEPS, range(0))
            remaining -= count
        return self

    def run_batch(self) -> Draws:
        """Make the next batch of the sweeps of `plan`, and return the draws to be stored."""
        with self._lock:
            start, config = self.sweeps, self.plan
            stage_end = config.warmup if self.stage == "warmup" else config.sweeps
            end = min(start + self._batch_sweeps, stage_end)
            indices = range(self.stored_draws, config.count_stored_draws(end))
            draws = self._recorder.run_sweeps(end - start, config.thin, indices)
            for name, values in draws.items():
                add_checksums(self.fields["checksums"][name], values, indices.start)
            if not self.fields["first_sweeps"][BUILDS.index(_core.BUILD)]:
                self.fields["first_sweeps"][BUILDS.index(_core.BUILD)] = start + 1
        return draws

    def add_cpu_time(self, stage: str, start_time: float) -> None:
        """Add this thread's CPU time since `start_time` to the total of `stage`."""
        self.fields["cpu_seconds"][stage] += time.thread_time() - start_time

    def copy_with_config(self, config: SamplingConfig) -> Chain:
        """Return a copy of this chain for a run of the length of `config`."""
        return Chain(self.state_layout, replace(config, keep=self.plan.keep), self.buffer)

    def get_capsule(self) -> object:
        """Return the handle that `gibbscal.capi` uses."""
        with self._lock:
            return self._recorder.runner.get_capsule()

    @property
    def _batch_sweeps(self) -> int:
        return max(1, _GENE_UPDATES_PER_BATCH // (self.state_layout.block_count * BLOCK))

    @cached_property
    def _recorder(self) -> DrawRecorder:
        return DrawRecorder(self.state_layout, self.plan, self.fields)
