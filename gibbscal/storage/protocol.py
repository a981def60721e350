"""The interfaces through which draws and checkpoints are written and read."""

from collections.abc import Callable, Iterable
from typing import Any, Protocol

from gibbscal._utils.typing import Floats
from gibbscal.sampling.chain import Chain
from gibbscal.sampling.chain_summary import ChainSummary, add_checksums
from gibbscal.sampling.config import SamplingConfig
from gibbscal.sampling.draw_recorder import Draws
from gibbscal.sampling.state_layout import StateLayout, Variable

IO_CHUNK_BYTES = 1 << 22  # the most that is copied or verified at once
ALL = slice(None)

type CancellationCheck = Callable[[], None]  # called between chunks of work; raises to stop it


def ignore_cancellation() -> None:
    """Do nothing: the CancellationCheck of work that cannot be cancelled."""


class Sink(Protocol):
    """A destination for draws and checkpoints."""

    def write_draws(self, index: int, first_draw: int, draws: Draws) -> None:
        """Store `draws` of chain `index`, starting at stored draw number `first_draw`."""

    def save_checkpoint(self, index: int, chain: Chain) -> None:
        """Commit the draws of chain `index` written so far, with its state `chain`."""


class Store(Protocol):
    """A source of a run's draws and checkpoints."""

    state_layout: StateLayout
    plan: SamplingConfig
    variables: dict[str, Variable]
    is_adaptive: bool  # whether the model, not the caller, chooses the number of draws

    @property
    def metadata(self) -> Any:
        """The record that the model stored with the draws."""

    def load_chain(self, index: int) -> Chain:
        """Return chain `index` as it was last committed."""

    def load_summary(self, index: int) -> ChainSummary:
        """Return the summary of chain `index` as it was last committed."""

    def read_draws(
        self, name: str, chains: Iterable[int], draws: slice = ALL, columns: slice = ALL
    ) -> Floats:
        """Return stored values of the parameter `name`, shaped (chain, draw, column)."""


def split_draws(variable: Variable, draw_count: int, step: int = 1) -> list[slice]:
    """Return slices of about IO_CHUNK_BYTES that select every `step`th of `draw_count` draws."""
    length = max(1, IO_CHUNK_BYTES // variable.nbytes) * step
    end = draw_count - draw_count % step
    return [slice(i + step - 1, min(i + length, end), step) for i in range(0, end, length)]


def copy_chain(
    source: Store,
    target: Sink,
    config: SamplingConfig,
    index: int,
    check: CancellationCheck = ignore_cancellation,
) -> None:
    """Copy the draws and checkpoint of chain `index` to a run with the length of `config`.

    The checksums are recomputed, so a file must have been verified first.
    """
    chain = source.load_chain(index)
    draw_count, step = chain.stored_draws, config.stride // source.plan.stride
    chain = chain.copy_with_config(config)
    for name, variable in source.variables.items():
        checksums = chain.fields["checksums"][name]
        checksums[:] = 0
        for draws in split_draws(variable, draw_count, step):
            check()
            values = source.read_draws(name, [index], draws)[0]
            values = values if values.flags.c_contiguous else values.copy()
            target.write_draws(index, draws.start // step, {name: values})
            add_checksums(checksums, values, draws.start // step)
    target.save_checkpoint(index, chain)
