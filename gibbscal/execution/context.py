"""Where a run executes, where its progress is reported, and what stops it."""

import itertools
import math
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, field

from gibbscal._utils.typing import Floats
from gibbscal.exceptions import Stopped
from gibbscal.sampling.config import SamplingConfig
from gibbscal.sampling.draw_recorder import Draws
from gibbscal.storage.protocol import CancellationCheck

# The least preallocation that a call does before the deadline can interrupt it.
_MIN_PREALLOCATION_SECONDS, _MIN_PREALLOCATION_CHUNKS = 0.5, 256


@dataclass(frozen=True)
class Batch:
    """The argument of a fit's `callback`.

    Attributes
    ----------
    stage : str
        "calibration" or "comparison".
    chain, sweeps : int
        The chain's index, and the sweeps that it has made.
    plan : SamplingConfig
        The run's settings.
    draws : mapping
        The batch's stored draws by name. It is empty in warm-up, and with an executor.
    """

    stage: str
    chain: int
    sweeps: int
    plan: SamplingConfig
    draws: Mapping[str, Floats]


@dataclass(frozen=True)
class ExecutionContext:
    """The settings of a call that do not affect its draws."""

    threads: int | None = None
    executor: Executor | None = None
    callback: Callable[[Batch], object] | None = None
    cancel: threading.Event = field(default_factory=threading.Event)
    deadline: float = math.inf  # on the clock of time.monotonic
    stage: str = "comparison"

    @property
    def should_stop(self) -> bool:
        """Whether the call has been cancelled or has passed its deadline."""
        return self.cancel.is_set() or time.monotonic() > self.deadline

    def check_cancelled(self) -> None:
        """Raise Stopped if `cancel` is set."""
        if self.cancel.is_set():
            raise Stopped("The run was cancelled.")

    def make_deadline_check(self) -> CancellationCheck:
        """Return a check for preallocation that enforces the deadline after some progress."""
        chunk_count, earliest_stop = (
            itertools.count(),
            time.monotonic() + _MIN_PREALLOCATION_SECONDS,
        )

        def check_deadline() -> None:
            self.check_cancelled()
            has_progress = next(chunk_count) >= _MIN_PREALLOCATION_CHUNKS
            if has_progress and time.monotonic() > max(earliest_stop, self.deadline):
                raise Stopped("The run reached its time limit while allocating its file.")

        return check_deadline

    def report_batch(self, index: int, sweeps: int, config: SamplingConfig, draws: Draws) -> None:
        """Pass a Batch of chain `index` to the callback, if there is one."""
        if self.callback is not None:
            self.callback(Batch(self.stage, index, sweeps, config, draws))
