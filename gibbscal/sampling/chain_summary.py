"""The part of a chain's state that results need. It does not depend on the kernel's structs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gibbscal._core import kernels
from gibbscal._utils.typing import Floats
from gibbscal.sampling.state_layout import flatten_blocks

BUILDS = ("baseline", "avx2", "avx512")  # files store indices into this: only append to it
STAGES = ("warmup", "sample")


@dataclass(frozen=True)
class ChainSummary:
    """A chain's counters, running sums and checksums.

    Attributes
    ----------
    get_member : callable
        Returns the member of the state at a dotted path.
    """

    get_member: Callable[[str], NDArray[Any]]

    @property
    def sweeps(self) -> int:
        """The number of sweeps made, including warm-up."""
        return int(self.get_member("clock.sweeps"))

    @property
    def cpu_seconds(self) -> dict[str, float]:
        """The CPU time of each of STAGES, over every call that has advanced the chain."""
        return {stage: float(self.get_member(f"cpu_seconds.{stage}")) for stage in STAGES}

    @property
    def builds(self) -> dict[str, int]:
        """The first sweep, counted from 1, on each instruction set that the chain has used."""
        first_sweeps = zip(BUILDS, self.get_member("first_sweeps").tolist(), strict=False)
        return {build: sweep for build, sweep in first_sweeps if sweep}

    def get_running_sum(self, moment_index: int) -> Floats:
        """Return each gene's sum over all draws of `StateLayout.moments[moment_index]`."""
        rows = self.get_member("sums")[:, moment_index]
        return flatten_blocks(rows, self.get_member("output_indices"))

    def get_checksums(self, name: str) -> NDArray[np.uint32]:
        """Return the checksums of the stored draws of the parameter `name`."""
        return self.get_member(f"checksums.{name}")


def add_checksums(checksums: NDArray[np.uint32], draws: Floats, first_draw: int) -> None:
    """Add C-contiguous `draws` (draw, ...), from stored draw `first_draw` on, to `checksums`."""
    kernels.add_checksums(draws.reshape(len(draws), -1).view(np.uint32), first_draw, checksums)
