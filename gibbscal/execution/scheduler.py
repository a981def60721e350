"""Advances chains in short intervals, each of which ends in a checkpoint.

Chains are scheduled round-robin, so they progress evenly on any number of workers, and a lost
worker costs one interval.
"""

import logging
import math
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any

from gibbscal.exceptions import GibbscalError, InputError, Stopped
from gibbscal.execution.context import ExecutionContext
from gibbscal.sampling.chain import Chain
from gibbscal.sampling.draw_recorder import Draws
from gibbscal.storage.protocol import Sink

logger = logging.getLogger(__name__)

REMOTE_INTERVAL_SECONDS = 0.4  # short, because a remote worker cannot be interrupted
FIRST_RESULT_TIMEOUT_SECONDS = 15.0  # after the deadline, for workers that are still starting
_POLL_SECONDS = 0.05
_MAX_UNSYNCED_BYTES = 1 << 25  # bounds the fsync of the checkpoint at a stop


def run_checkpoint_interval(
    sink: Sink,
    index: int,
    chain: Chain,
    seconds: float,
    should_continue: Callable[[Draws], bool] = lambda draws: True,
) -> None:
    """Advance chain `index` by at least one batch, write its draws to `sink`, and checkpoint it.

    The interval ends after `seconds`, or when `should_continue` returns False for a batch.
    """
    end_time, byte_budget = time.monotonic() + seconds, math.inf
    if chain.requires_fsync:
        byte_budget = max(_MAX_UNSYNCED_BYTES, 4 * len(chain.buffer))
    while not chain.is_finished:
        start_time, stage, first_draw = time.thread_time(), chain.stage, chain.stored_draws
        draws = chain.run_batch()
        sink.write_draws(index, first_draw, draws)
        chain.add_cpu_time(stage, start_time)
        byte_budget -= sum(values.nbytes for values in draws.values())
        if not should_continue(draws) or byte_budget < 0 or time.monotonic() > end_time:
            break
    start_time = time.thread_time()
    sink.save_checkpoint(index, chain)
    chain.add_cpu_time("sample", start_time)
    logger.debug("Chain %d has made %d of %d sweeps.", index, chain.sweeps, chain.plan.sweeps)


def schedule_chains[T](
    indices: Iterable[int],
    submit_interval: Callable[[int], Future[T]],
    handle_result: Callable[[int, T], bool],
    context: ExecutionContext,
    *,
    is_remote: bool,
) -> None:
    """Submit intervals until every chain has finished.

    Parameters
    ----------
    indices : iterable of int
        The unfinished chains.
    submit_interval : callable
        Submits the next interval of a chain.
    handle_result : callable
        Receives a chain's index and its interval's result, and returns whether it has finished.
    context : ExecutionContext
        The deadline and the cancellation event.
    is_remote : bool
        Whether the intervals run on the caller's executor, where they may fail or never start.

    Raises
    ------
    Stopped
        If the call was cancelled, or ended early after making progress.
    InputError
        If the executor completed no interval, so that a retry would not make progress either.
    """
    pending: dict[Future[T], int] = {}
    completed: SimpleQueue[Future[T]] = SimpleQueue()  # KeyboardInterrupt cannot leave it locked
    unfinished, stop_time, has_progress = set(indices), math.inf, False

    def call_executor(function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return function(*arguments)
        except Exception as error:  # each executor has its own exception types
            if not is_remote or isinstance(error, GibbscalError):
                raise
            if has_progress:
                raise Stopped(f"A worker was lost ({error!r:.200}).") from error
            raise InputError(
                f"The executor failed before any worker reached a checkpoint ({error!r:.200}). "
                "Check that every worker has enough memory and this version of gibbscal."
            ) from error

    def submit_chain(index: int) -> None:
        pending[future := call_executor(submit_interval, index)] = index
        future.add_done_callback(completed.put)

    try:
        for index in sorted(unfinished):
            submit_chain(index)
        while pending:
            if is_remote and context.should_stop:
                stop_time = min(stop_time, time.monotonic())
                may_stop = has_progress or context.cancel.is_set()
                timeout = (
                    1.5 * REMOTE_INTERVAL_SECONDS if may_stop else FIRST_RESULT_TIMEOUT_SECONDS
                )
                if time.monotonic() > stop_time + timeout:
                    break
            try:
                future = completed.get(timeout=_POLL_SECONDS)
            except Empty:
                continue
            index, result, has_progress = pending.pop(future), call_executor(future.result), True
            if handle_result(index, result):
                unfinished.remove(index)
            elif not context.should_stop:
                submit_chain(index)
    finally:
        for future in pending:
            with suppress(Exception):
                future.cancel()
    if unfinished:
        context.check_cancelled()
        if not has_progress:
            raise InputError(
                "No worker reached a checkpoint within max_time. Check that the executor has "
                "workers."
            )
        raise Stopped("The run reached its time limit.")
