"""The performance targets. They apply to whichever of AVX2 and AVX-512 the machine has."""

from dataclasses import dataclass

PAPER_GENES, LARGE_GENES = 2887, 45_000


@dataclass(frozen=True)
class Target:
    value: float
    is_maximum: bool = False

    def format_result(self, measured: float) -> str:
        is_met = measured <= self.value if self.is_maximum else measured >= self.value
        bound = f"{'≤' if self.is_maximum else '≥'} {self.value:g}"
        return f"{measured:.3g} ({bound}{'' if is_met else ': **missed**'})"


# The ratio of bulk and of tail ESS per CPU second to the best peer's.
SPEED_UPS = dict.fromkeys(("hierarchical", "tseng-anova", "hierarchical-loess"), Target(25))
SPEED_UPS |= {"tseng": Target(20), "calibration": Target(10)}

TIME_OVER_LIMMA = Target(1, is_maximum=True)  # wall time of the default fit
DISK_MB = Target(150, is_maximum=True)  # of that fit
SUMMARY_FRACTION = Target(0.25, is_maximum=True)  # of the CPU time of a hierarchical fit

PEAK_MB = Target(500, is_maximum=True)  # at LARGE_GENES, for any run length
LAST_TENTH_TIME = Target(1.1, is_maximum=True)  # over the time of a run's first tenth
TIME_PER_GENE = Target(1.5, is_maximum=True)  # over that of the smallest study
