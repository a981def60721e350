"""Runs chains on the caller's executor. Each interval is a function with picklable arguments."""

from collections.abc import Mapping
from concurrent.futures import Executor
from pathlib import Path

from gibbscal.execution import scheduler
from gibbscal.execution.context import ExecutionContext
from gibbscal.execution.scheduler import run_checkpoint_interval, schedule_chains
from gibbscal.sampling.chain import Chain
from gibbscal.sampling.draw_recorder import Draws
from gibbscal.storage.hdf5_store import ChainFile
from gibbscal.storage.hdf5_writer import open_writer
from gibbscal.storage.memory_store import DrawBuffer, MemoryStore

type IntervalResult = tuple[Chain, list[tuple[int, Draws]]]


def run_executor_with_shards(
    shards: Mapping[int, ChainFile], executor: Executor, context: ExecutionContext
) -> None:
    """Finish the chain in each of `shards`, which workers write to directly."""

    def handle_result(index: int, sweeps: int) -> bool:
        context.report_batch(index, sweeps, shards[index].plan, {})
        return sweeps >= shards[index].plan.sweeps

    schedule_chains(
        shards,
        lambda index: executor.submit(_run_interval_on_shard, shards[index].path, index),
        handle_result,
        context,
        is_remote=True,
    )


def run_executor_in_memory(
    store: MemoryStore, executor: Executor, context: ExecutionContext
) -> None:
    """Finish the chains of `store`. Workers return each interval's draws with the chain."""

    def handle_result(index: int, result: IntervalResult) -> bool:
        chain, batches = result
        for first_draw, draws in batches:
            store.write_draws(index, first_draw, draws)
        store.save_checkpoint(index, chain)
        context.report_batch(index, chain.sweeps, store.plan, {})
        return chain.is_finished

    schedule_chains(
        range(store.plan.chains),
        lambda index: executor.submit(_run_interval_in_memory, store.load_chain(index)),
        handle_result,
        context,
        is_remote=True,
    )


def _run_interval_on_shard(path: Path, index: int) -> int:
    shard = ChainFile(path)
    if not shard.header.is_writable:
        raise ImportError("This worker has another version of gibbscal's kernels.")
    chain = shard.load_chain(index)
    with open_writer(shard, always_sync=True) as writer:
        run_checkpoint_interval(writer, index, chain, scheduler.REMOTE_INTERVAL_SECONDS)
    return chain.sweeps


def _run_interval_in_memory(chain: Chain) -> IntervalResult:
    chain = chain.copy_with_config(chain.plan)  # a scheduler may run the same interval twice
    buffer = DrawBuffer()
    run_checkpoint_interval(buffer, 0, chain, scheduler.REMOTE_INTERVAL_SECONDS)
    return chain, buffer.batches
