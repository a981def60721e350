"""The progress bar."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import gibbscal


@contextmanager
def open_progress_bar(quiet: bool = False) -> Iterator[Callable[[gibbscal.Batch], None] | None]:
    """Yield a callback that draws one bar on stderr and resets it for each run.

    Parameters
    ----------
    quiet : bool
        Yield None instead, as happens when stderr is not a terminal.
    """
    if quiet or not (sys.stderr and sys.stderr.isatty()):
        yield None
        return
    from tqdm import tqdm

    sweeps_by_chain: dict[int, int] = {}
    current_config: object = None

    def update_bar(batch: gibbscal.Batch) -> None:
        nonlocal current_config
        if current_config is not batch.plan:
            current_config = batch.plan
            sweeps_by_chain.clear()
            bar.set_description(batch.stage, refresh=False)
            bar.reset(batch.plan.chains * batch.plan.sweeps)
        bar.update(batch.sweeps - sweeps_by_chain.get(batch.chain, 0))
        sweeps_by_chain[batch.chain] = batch.sweeps

    with tqdm(desc="preparing", unit=" sweeps", unit_scale=True, leave=False) as bar:
        yield update_bar
