"""The number of available CPUs, and threads for work that releases the GIL."""

import math
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

# Set by Slurm, Grid Engine, PBS, Torque and LSF, which do not always pin a job to its CPUs.
SCHEDULER_CPU_VARIABLES = (
    *("SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE", "NSLOTS"),
    *("NCPUS", "PBS_NUM_PPN", "LSB_DJOB_NUMPROC"),
)
_CGROUP_ROOT, _CGROUP_MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def get_cpu_count() -> int:
    """Return the least of the CPU affinity or PYTHON_CPU_COUNT, the cgroup quota and the job's."""
    values = [os.environ.get(name, "") for name in SCHEDULER_CPU_VARIABLES]
    limits = [*(int(value) for value in values if value.isdecimal()), *_read_cgroup_limits()]
    return min([os.process_cpu_count() or 1, *(limit for limit in limits if limit > 0)])


def _read_cgroup_limits() -> Iterator[int]:
    """Yield the CPU quota, rounded up, of this process's cgroup and of each of its ancestors."""
    lines = []
    with suppress(OSError):
        lines = _CGROUP_MEMBERSHIP.read_text().splitlines()
    for _, controllers, name in (line.split(":", 2) for line in lines):
        if controllers and "cpu" not in controllers.split(","):
            continue
        # Version 1 has a hierarchy for each controller, and version 2 has one in all.
        files = ["cpu.cfs_quota_us", "cpu.cfs_period_us"] if controllers else ["cpu.max"]
        group = Path(name.lstrip("/"))
        for directory in (_CGROUP_ROOT / controllers / path for path in (group, *group.parents)):
            with suppress(OSError, ValueError):  # the file is absent, or the quota is "max"
                quota, period = " ".join((directory / file).read_text() for file in files).split()
                yield math.ceil(int(quota) / int(period))


def map_in_threads[T, R](
    function: Callable[[T], R], items: Iterable[T], threads: int | None = None
) -> list[R]:
    """Return `function` of each of `items`. No pool outlives the call, so forking stays safe."""
    items = list(items)
    worker_count = min(threads or get_cpu_count(), len(items))
    if worker_count <= 1:
        return [function(item) for item in items]
    with ThreadPoolExecutor(worker_count) as pool:
        return list(pool.map(function, items))
