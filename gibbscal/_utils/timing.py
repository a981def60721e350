"""CPU time accounting."""

import time
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def measure_cpu_time(seconds: dict[str, float], stage: str) -> Iterator[None]:
    """Add the CPU time of the enclosed block to `seconds[stage]`."""
    start_time = time.process_time()
    yield
    seconds[stage] = seconds.get(stage, 0.0) + time.process_time() - start_time
