"""The length of a run, and which draws it stores."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from gibbscal._utils.records import register_record
from gibbscal._utils.validation import validate_integer

MAX_SUMMARY_DRAWS = 512  # stored per chain if `summaries_only` is set
_LIMITS = {
    "chains": (1, 256),
    "warmup": (0, 10**12),
    "draws": (4, 10**12),
    "thin": (1, 10**6),
    "seed": (0, 2**128 - 1),
}


def generate_seed() -> int:
    """Return a 32-bit seed from the operating system's entropy."""
    return int(np.random.SeedSequence().generate_state(1)[0])


@register_record("sampling_config", "seed chains warmup draws thin keep summaries_only stride")
@dataclass(frozen=True)
class SamplingConfig:
    """The settings of a run that do not depend on the model.

    Attributes
    ----------
    seed, chains : int
        The run's random seed, and its number of chains.
    warmup, draws, thin : int
        Each chain makes `warmup` sweeps, and then `draws` draws that are `thin` sweeps apart.
    keep : tuple of str
        The per-gene parameters to store in addition to `log2_ratio`.
    summaries_only : bool
        Whether `stride` doubles until at most MAX_SUMMARY_DRAWS draws per chain are stored.
    stride : int
        One draw in `stride` is stored. The running sums include every draw.
    """

    seed: int = field(default_factory=generate_seed)
    chains: int = 4
    warmup: int = 500
    draws: int = 2000
    thin: int = 1
    keep: tuple[str, ...] = ()
    summaries_only: bool = False
    stride: int = 1

    def __post_init__(self) -> None:
        for name, limits in _LIMITS.items():
            object.__setattr__(self, name, validate_integer(name, getattr(self, name), *limits))
        is_one_name = isinstance(self.keep, str) or not isinstance(self.keep, Iterable)
        keep = set(map(str, [self.keep] if is_one_name else self.keep))
        object.__setattr__(self, "keep", tuple(sorted(keep - {"log2_ratio"})))
        object.__setattr__(self, "summaries_only", bool(self.summaries_only))
        while self.summaries_only and self.stored_draws > MAX_SUMMARY_DRAWS:
            object.__setattr__(self, "stride", 2 * self.stride)

    @property
    def sweeps(self) -> int:
        """The total sweeps of each chain, including warm-up."""
        return self.warmup + self.draws * self.thin

    @property
    def stored_draws(self) -> int:
        """The number of draws that a finished chain has stored."""
        return self.draws // self.stride

    def count_draws(self, sweeps: int) -> int:
        """Return the number of draws that a chain has made after `sweeps` sweeps."""
        return max(sweeps - self.warmup, 0) // self.thin

    def count_stored_draws(self, sweeps: int) -> int:
        """Return the number of draws that a chain has stored after `sweeps` sweeps."""
        return self.count_draws(sweeps) // self.stride

    def format_progress(self, sweeps: Sequence[int]) -> str:
        """Describe the progress of chains that have made `sweeps` sweeps each."""
        percentage = 100 * sum(sweeps) // (self.chains * self.sweeps)
        draw_count = sum(map(self.count_draws, sweeps))
        return f"{percentage}% done, with {draw_count:,} of {self.chains * self.draws:,} draws"
