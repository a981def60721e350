"""Sort the warnings by topic, and grade the analysis by the most severe."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from gibbscal._utils.cautions import Caution
from gibbscal.data.terminology import Terms
from gibbscal.quality import FAULT_CODES
from gibbscal.quality.robust import MIN_SPOT_COUNT

type Level = Literal["pass", "warning", "failure"]

# The result may be wrong. A fit has one of FAULT_CODES only if it was run with --trust-targets.
_FAILURE_CODES = FAULT_CODES | {"not-converged"}
# A code that is not listed concerns the data.
_CODES_BY_TOPIC = {
    "Design": {
        "dye-bias-assumed-absent",
        "no-biological-replication",
        "unreplicated-sample",
        "shared-samples",
        "averaged-repeats",
        "unmarked-repeats",
        "correlated-orientations",
        "unused-arrays",
        "unused-covariate",
    },
    "Computation": {"not-converged", "single-chain", "no-fdr-control"},
}


@dataclass(frozen=True)
class Finding:
    """A warning, with the contrasts or models that have it; `scope` is empty if all of them do."""

    caution: Caution
    scope: tuple[str, ...]
    level: Level

    @property
    def topic(self) -> str:
        """The verdict's row for this warning."""
        return next(
            (t for t, codes in _CODES_BY_TOPIC.items() if self.caution.code in codes), "Data"
        )


@dataclass(frozen=True)
class Verdict:
    """The distinct warnings of an analysis."""

    findings: tuple[Finding, ...]

    @property
    def level(self) -> Level:
        """The most severe level among the findings."""
        levels = {finding.level for finding in self.findings}
        return "failure" if "failure" in levels else "warning" if levels else "pass"

    @property
    def flagged_arrays(self) -> set[str]:
        """The arrays that any warning names."""
        return {name for finding in self.findings for name in finding.caution.arrays}

    def select_topic(self, topic: str) -> Verdict:
        """Return the verdict on "Data", "Design" or "Computation" alone."""
        return Verdict(tuple(finding for finding in self.findings if finding.topic == topic))


def describe_unchecked_data(terms: Terms, spot_count: int, has_run_checks: bool = True) -> str:
    """Return the reason why the quality checks say nothing about a study, or "" if they do."""
    if not has_run_checks:
        return (
            f"This run predates the quality checks. To check its {terms.array}s, run gibbscal qc."
        )
    if spot_count < MIN_SPOT_COUNT:
        return f"The quality checks need at least {MIN_SPOT_COUNT} {terms.feature}s."
    return ""


def build_verdict(
    warnings_by_name: Mapping[str, Iterable[Caution]], faults: Collection[Caution] = ()
) -> Verdict:
    """Merge the warnings of several contrasts or models. `faults` always count as failures."""
    names_by_caution: dict[Caution, list[str]] = {}
    for name, cautions in warnings_by_name.items():
        for caution in dict.fromkeys(cautions):
            names_by_caution.setdefault(caution, []).append(name)
    findings = [
        Finding(
            caution,
            tuple(names) if len(names) < len(warnings_by_name) else (),
            "failure" if caution.code in _FAILURE_CODES or caution in faults else "warning",
        )
        for caution, names in names_by_caution.items()
    ]
    return Verdict(tuple(sorted(findings, key=lambda finding: finding.level != "failure")))
