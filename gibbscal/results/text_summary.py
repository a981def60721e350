"""Format a result for the terminal."""

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING

import numpy as np

from gibbscal._utils.cautions import Caution
from gibbscal._utils.typing import Texts
from gibbscal._utils.validation import format_names
from gibbscal.design import ONLY_IN_PREFIX, Contrast
from gibbscal.results.gene_table import Table
from gibbscal.results.metadata import FitMetadata

if TYPE_CHECKING:
    from gibbscal.results.contrast_results import ContrastResults
    from gibbscal.results.model_comparison import Comparison
    from gibbscal.results.result import Result


def format_summary(result: Result) -> str:
    """Return the text of `repr(result)`."""
    metadata, counts = result.metadata, result.counts
    calls = f"{counts['up']:,} up and {counts['down']:,} down"
    if metadata.contrast.is_any_change:
        calls = f"{counts['called']:,} changed"
    lines = [
        f"{metadata.model}: {format_contrast(metadata.contrast)}",
        f"{calls}, of {counts['analysed']:,} analysed.",
        f"Calling rule: {result.calling_rule}.",
        *metadata.design_description.splitlines(),
        *format_data_notes(result),
        *format_sampling_notes(result),
        *format_warnings(result.warnings),
        format_convergence(result),
    ]
    return "\n".join(lines)


def format_contrasts_summary(results: ContrastResults) -> str:
    """Return a table of the contrasts' calls, followed by the sentences of their summaries."""
    counts, first = results.counts, next(iter(results.values()))
    header, *rows = _format_counts(counts["name"], counts)
    lines = [
        f"{first.metadata.model}: {len(results)} contrasts.",
        f"{header}  comparison",
        *(f"{row}  {text}" for row, text in zip(rows, counts["comparison"], strict=True)),
        f"Calling rule, within each contrast: {first.calling_rule}.",
        *_merge_lines(results, lambda result: result.metadata.design_description.splitlines()),
        *_merge_lines(results, lambda result: format_data_notes(result)[:-1]),
        *_merge_lines(results, lambda result: format_warnings(result.warnings)),
        *_format_group_convergence(results, "contrast"),
    ]
    return "\n".join(lines)


def format_comparison_summary(comparison: Comparison) -> str:
    """Return a table of the methods' calls, their rules, and the default model's notes."""
    counts, called_by = comparison.counts, comparison.columns["called_by"]
    rules = dict(zip(counts["model"], counts["rule"], strict=True))
    mixture = comparison.results["mixture"]
    lines = [
        format_contrast(mixture.metadata.contrast),
        *_format_counts(counts["model"], counts),
        f"{len(called_by):,} genes are called by some method, and "
        f"{np.sum(called_by == len(rules)):,} by all.",
        f"The paper's models call by: {rules['tseng']}.",
        f"sam calls by: {rules['sam']}.",
        f"mixture calls by: {rules['mixture']}.",
        *(f"  {line}" for line in format_data_notes(mixture) + format_sampling_notes(mixture)),
        *_merge_lines(comparison.results, lambda result: format_warnings(result.warnings)),
        *_format_group_convergence(comparison.results, "model"),
    ]
    return "\n".join(lines)


def format_contrast(contrast: Contrast) -> str:
    """Return the estimated quantity, and the meaning of its sign."""
    if contrast.is_any_change:
        return f"{contrast}."
    if contrast.expression:
        return f"{contrast}, on the log2 scale."
    return f"log2 of {contrast}. Positive means higher in {', '.join(contrast.treatment)}."


def format_data_notes(result: Result) -> list[str]:
    """Return sentences on the features, values and shift that preprocessing removed."""
    metadata, terms = result.metadata, result.metadata.arrays.terms
    counts = result.left_out
    one_sided = [status for status in counts if status.startswith(ONLY_IN_PREFIX)]
    lines = [
        f"Seen {status}, so with no ratio ({counts[status]:,}): "
        f"{format_names(_get_feature_names(metadata, status))}."
        for status in one_sided
    ]
    reasons = ", ".join(
        f"{n:,} {status}" for status, n in counts.items() if status not in one_sided
    )
    lines.append(f"Left out: {reasons or ('nothing else' if one_sided else 'nothing')}.")
    totals = {rule: int(counts.sum()) for rule, counts in metadata.arrays.removed.items()}
    if removed := ", ".join(f"{count:,} {rule}" for rule, count in totals.items() if count):
        lines.append(f"Values dropped, over all {terms.array}s: {removed}.")
    if (method := metadata.preprocessing.normalise) == "none":
        lines.append(f"The {terms.array}s were not normalised, so no overall shift was removed.")
    else:
        lines.append(
            f"Normalising ({method}) removed an overall shift of {metadata.shift:+.2f} log2 "
            "between the samples."
        )
    return lines


def format_sampling_notes(result: Result) -> list[str]:
    """Return sentences on lambda, approximate diagnostics and instruction sets."""
    posterior, lines = result.posterior, []
    sampled = result.shared.get("inflation", {}).get("mean")
    if inflation := result.metadata.plug_ins.get("inflation", sampled):
        lines.append(
            f"The comparison has {inflation:.2f} times the variance that the replicates "
            "predict (lambda)."
        )
    if posterior.approximate:
        lines.append(
            f"Intervals, R-hat and ESS are approximate: they use {posterior.ranked_draws:,} "
            "evenly spaced draws a chain, so ESS is a lower bound. The genes' means, SDs and "
            "probabilities use every draw."
        )
    if len(builds := {build for chain in posterior.builds for build in chain}) > 1:
        lines.append(f"The run used more than one instruction set: {', '.join(sorted(builds))}.")
    return lines


def format_warnings(cautions: Iterable[Caution]) -> list[str]:
    """Return a line for each caution."""
    return [f"Warning: {caution.message}" for caution in cautions]


def format_convergence(result: Result) -> str:
    """Return the convergence verdict, with a remedy if it is negative."""
    convergence, config = result.convergence, result.posterior.plan
    run = f"{config.chains} x {config.draws:,} draws, seed {config.seed}"
    if convergence.converged:
        return (
            f"Converged ({run}): worst R-hat {convergence.worst_rhat:.3f}, "
            f"least ESS {convergence.min_ess_bulk:,.0f}."
        )
    in_calibration = any(problem.startswith("calibration.") for problem in convergence.problems)
    remedy = "Calibrate with more --draws" if in_calibration else "Run again with a larger --draws"
    return f"NOT CONVERGED ({run}): {'; '.join(convergence.problems)}. {remedy}."


def _get_feature_names(metadata: FitMetadata, status: str) -> list[str]:
    names = metadata.annotation.get("name", metadata.ids)
    return list(np.where(names == "", metadata.ids, names)[metadata.status == status])


def _format_counts(names: Texts, counts: Table) -> list[str]:
    width = max(20, *(len(name) + 1 for name in names))
    keys = [key for key in ("up", "down", "called", "analysed") if key in counts]
    header = "".ljust(width) + "".join(f"{key:>10}" for key in keys)
    return [header] + [
        name.ljust(width) + "".join(f"{counts[key][row]:10,}" for key in keys)
        for row, name in enumerate(names)
    ]


def _merge_lines(
    results: Mapping[str, Result], format_lines: Callable[[Result], list[str]]
) -> list[str]:
    """Return each distinct line once, followed by its runs' names unless every run has it."""
    names_by_line: dict[str, list[str]] = {}
    for name, result in results.items():
        for line in format_lines(result):
            names_by_line.setdefault(line, []).append(name)
    return [
        line if len(names) == len(results) else f"{line} [{format_names(names)}]"
        for line, names in names_by_line.items()
    ]


def _format_group_convergence(results: Mapping[str, Result], noun: str) -> list[str]:
    failures = [
        f"{name}: {format_convergence(r)}" for name, r in results.items() if not r.converged
    ]
    seeds = ", ".join(dict.fromkeys(str(r.posterior.plan.seed) for r in results.values()))
    return failures or [f"Every {noun} converged (seed {seeds})."]
