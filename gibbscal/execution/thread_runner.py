"""Runs chains on threads of the calling process."""

import itertools
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from gibbscal._utils.parallel import get_cpu_count
from gibbscal.execution.context import ExecutionContext
from gibbscal.execution.scheduler import run_checkpoint_interval, schedule_chains
from gibbscal.sampling.chain import Chain
from gibbscal.sampling.draw_recorder import Draws
from gibbscal.storage.protocol import Sink

LOCAL_INTERVAL_SECONDS = 2.0
_STATE_BYTES_PER_INTERVAL = 1 << 25  # a larger state lengthens the interval in proportion
_MIN_INTERVAL_SECONDS = 0.15
_MIN_UPDATES_FOR_THREADS = 2_000_000


def run_in_threads(sink: Sink, chains: Mapping[int, Chain], context: ExecutionContext) -> None:
    """Finish `chains`, which are keyed by index. Each checkpoints before any exception leaves."""
    chains = {index: chain for index, chain in chains.items() if not chain.is_finished}
    stop_event, callback_lock = threading.Event(), threading.Lock()
    callback_errors: list[BaseException] = []

    def run_interval(index: int) -> None:
        # With more chains than threads, intervals shorten so that the threads finish together.
        chain = chains[index]
        midpoint = (chain.sweeps + chain.plan.sweeps) / 2
        earliest_end = time.monotonic() + _MIN_INTERVAL_SECONDS

        def should_continue(draws: Draws) -> bool:
            try:
                with callback_lock:
                    context.report_batch(index, chain.sweeps, chain.plan, draws)
            except BaseException as error:
                callback_errors.append(error)
                stop_event.set()
            if has_queue and chain.sweeps > midpoint and time.monotonic() > earliest_end:
                return False
            return not (stop_event.is_set() or context.should_stop)

        if not stop_event.is_set():
            seconds = LOCAL_INTERVAL_SECONDS * max(1, len(chain.buffer) / _STATE_BYTES_PER_INTERVAL)
            run_checkpoint_interval(sink, index, chain, seconds, should_continue)

    updates = sum(chain.state_layout.gene_count * chain.plan.sweeps for chain in chains.values())
    thread_count = context.threads or (get_cpu_count() if updates > _MIN_UPDATES_FOR_THREADS else 1)
    has_queue = 1 < thread_count < len(chains)
    with ThreadPoolExecutor(max(1, min(thread_count, len(chains)))) as pool:
        try:
            schedule_chains(
                chains,
                lambda index: pool.submit(run_interval, index),
                lambda index, _: chains[index].is_finished or stop_event.is_set(),
                context,
                is_remote=False,
            )
        finally:
            stop_event.set()
    if callback_errors:
        raise callback_errors[0]


@contextmanager
def warm_up_in_background(
    new_chains: Iterable[Chain], context: ExecutionContext, is_enabled: bool
) -> Iterator[Callable[[], list[Chain]]]:
    """Warm up `new_chains` on another thread. Yield a function that stops it and returns them."""
    if not is_enabled or (context.threads or get_cpu_count()) < 2:
        yield lambda: list(new_chains)
        return
    stop_event = threading.Event()

    def warm_up_chains() -> list[Chain]:
        chains = list(new_chains)
        for index, chain in itertools.cycle(enumerate(chains)):
            if stop_event.is_set() or chain.stage != "warmup":
                break
            start_time = time.thread_time()
            chain.run_batch()
            chain.add_cpu_time("warmup", start_time)
            context.report_batch(index, chain.sweeps, chain.plan, {})
        return chains

    def collect_chains() -> list[Chain]:
        stop_event.set()
        return future.result()

    with ThreadPoolExecutor(1) as pool:
        try:
            future = pool.submit(warm_up_chains)
            yield collect_chains
        finally:
            stop_event.set()
