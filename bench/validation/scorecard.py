"""The default model's power, false calls and coverage beside limma's, against the targets."""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from bench.page import format_table
from bench.validation.datasets import Case, generate_real_cases, generate_spike_in_cases
from bench.validation.limma import run_limma
from bench.validation.planting import PLANTINGS, plant_effects, read_null_designs


class Targets(NamedTuple):
    min_power: float | None = None
    max_false_share: float | None = None
    max_worst_false_share: float | None = None
    min_coverage: float | None = None


TARGETS = {
    "sparse": Targets(1.1, 0.05, 0.15, 0.92),
    "strong": Targets(1.0, 0.06, 0.15),
    "small": Targets(1.25, 0.05, 0.15, 0.92),
    "uneven": Targets(1.2, 0.05, 0.15),
    "widespread": Targets(1.0, 0.06, 0.15, 0.92),
    "bad-array": Targets(1.2, 0.06, 0.15, 0.92),
    "noisy-comparison": Targets(0.95, 0.08, 0.25),
    "spike-in": Targets(1.05, 0.08, 0.25),
    "real": Targets(0.8),
}
MAX_NULL_CALLS = 1
_MIN_DENOMINATOR = 20  # of a false share, so that one false call in a short list is not 100%
_PSEUDOCOUNT = 10
_SHORTEST_RUN = {"chains": 1, "warmup": 0, "draws": 4}  # the scores do not depend on the draws


def build_scorecard(data_directory: Path, seeds: range, cache_directory: Path) -> str:
    """Return the table of groups. Each design's mean counts go to standard error."""
    rows = []
    for design in read_null_designs(data_directory):
        for part, sampling in ((seeds[:1], {}), (seeds[1:], _SHORTEST_RUN)):
            cases = [plant_effects(design, group, seed) for group in PLANTINGS for seed in part]
            rows += _score_cases(cases, cache_directory, **sampling)
    cases = [*generate_spike_in_cases(data_directory), *generate_real_cases(data_directory)]
    runs = pd.DataFrame(rows + _score_cases(cases, cache_directory))
    scores = runs.groupby(["group", "name"], sort=False).mean()
    for prefix in ("", "limma_"):
        call_count = scores[f"{prefix}true"] + scores[f"{prefix}false"]
        denominator = np.maximum(call_count, _MIN_DENOMINATOR)
        scores[f"{prefix}false_share"] = scores[f"{prefix}false"] / denominator
    print(scores.round(2).to_string(), file=sys.stderr)

    header = ["Group", "Power", "False share", "limma's", "Worst design", "limma's", "Coverage"]
    table = format_table(header, [_format_row(group, scores.loc[group]) for group in TARGETS])
    null = scores.loc["null"].mean()
    return (
        f"{table}\n\nWith nothing planted there are "
        f"{_format_measure(null['false'], '.1f', maximum=MAX_NULL_CALLS)} calls on average, and "
        f"{null['limma_false']:.1f} from limma. Of the {runs['converged'].count()} runs of "
        f"default length, {runs['converged'].sum():.0f} converged. Planting seeds: {seeds[0]} to "
        f"{seeds[-1]}."
    )


def _score_cases(
    cases: Sequence[Case], cache_directory: Path, **sampling: int
) -> list[dict[str, object]]:
    rows = []
    for case, limma in zip(cases, run_limma(cases, cache_directory), strict=True):
        result = case.fit_model(**sampling)
        row = {"group": case.group, "name": case.name}
        row["converged"] = np.nan if sampling else float(result.converged)
        row["true"], row["false"] = case.count_calls(result.columns)
        row["limma_true"], row["limma_false"] = case.count_calls(limma)
        rows.append(row | {"coverage": _compute_coverage(case, result.columns)})
    return rows


def _compute_coverage(case: Case, columns: Mapping[str, np.ndarray]) -> float:
    if case.group not in PLANTINGS or not case.effect.any():
        return np.nan
    is_covered = (columns["lower"] <= case.effect) & (case.effect <= columns["upper"])
    return is_covered[case.effect != 0].mean()


def _format_row(group: str, scores: pd.DataFrame) -> list[str]:
    targets = TARGETS[group]
    power = scores["true"].sum() / scores["limma_true"].sum()
    if group not in PLANTINGS:  # list lengths differ by orders of magnitude
        ratios = (scores["true"] + _PSEUDOCOUNT) / (scores["limma_true"] + _PSEUDOCOUNT)
        power = np.exp(np.log(ratios).mean())
    cells = [group, _format_measure(power, ".2f", minimum=targets.min_power)]
    if group == "real":
        return cells + [""] * 5
    share, limma_share = scores["false_share"], scores["limma_false_share"]
    return [
        *cells,
        _format_measure(share.mean(), ".1%", maximum=targets.max_false_share),
        f"{limma_share.mean():.1%}",
        _format_measure(share.max(), ".1%", maximum=targets.max_worst_false_share),
        f"{limma_share.max():.1%}",
        _format_measure(scores["coverage"].mean(), ".1%", minimum=targets.min_coverage),
    ]


def _format_measure(
    value: float, spec: str, minimum: float | None = None, maximum: float | None = None
) -> str:
    """Return the value followed by its target, in bold if it misses the target."""
    bound = maximum if minimum is None else minimum
    if bound is None:
        return "" if np.isnan(value) else format(value, spec)
    is_met = value <= bound if minimum is None else value >= bound
    text = f"{value:{spec}} ({bound:{spec.replace('.1%', '.0%')}})"
    return text if is_met else f"**{text} missed**"
