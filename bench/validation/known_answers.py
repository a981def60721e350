"""Default fits of real studies with known changes, and their agreement between two seeds."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from bench.page import format_table
from bench.validation.datasets import Case, read_study, read_truth
from gibbscal import Result

type Check = tuple[str, str, bool]  # the target, the measured value, and whether it is met

_COMPARISONS = {
    "swirl": ("swirl", "wild type"),
    "yeast/study": ("spiked", "pool"),
    "hiv": ("HIV", "control"),
    "latin": ("B", "A"),
    "catma": ("RNA_redSpikeMix", "RNA_greenSpikeMix"),
}


def build_known_answer_table(data_directory: Path) -> str:
    cases = {
        # catma's arrays have one orientation, so dye bias is not identifiable there.
        name: Case(
            name,
            "known",
            read_study(data_directory / name),
            *samples,
            model_options={"assume_no_dye_bias": name == "catma"},
        )
        for name, samples in _COMPARISONS.items()
    }
    pairs = {name: (case.fit_model(seed=1), case.fit_model(seed=2)) for name, case in cases.items()}
    checks = [
        *_check_swirl(pairs["swirl"][0]),
        _check_spikes(data_directory / "yeast", cases["yeast/study"], pairs, "visible", 605),
        _check_spikes(data_directory / "hiv", cases["hiv"], pairs, "de", 13),
        _check_spikes(data_directory / "latin", cases["latin"], pairs, "de", 14),
        *_check_background(data_directory / "catma", cases["catma"], pairs["catma"][0]),
        *_check_seed_agreement(list(pairs.values())),
    ]
    rows = [[target, text if is_met else f"**{text} missed**"] for target, text, is_met in checks]
    return format_table(["Target", "Measured"], rows)


def _check_swirl(result: Result) -> Iterator[Check]:
    columns = result.columns
    call_count = columns["called"].sum()
    yield "`swirl`: at least 120 calls", str(call_count), call_count >= 120
    # The spots of both genes in block 12 are 16 to 40 times fainter than the others.
    is_expressed = ~np.strings.startswith(columns["id"].astype("U16"), "b12_")
    for gene in ("BMP2", "Dlx3"):
        q_values = columns["q_value"][(columns["name"] == gene) & is_expressed]
        target = f"`swirl`: q at most 0.01 for the {len(q_values)} bright {gene} spots"
        yield target, f"at most {q_values.max():.1g}", q_values.max() <= 0.01


def _check_spikes(
    path: Path, case: Case, pairs: dict[str, tuple[Result, Result]], column: str, min_count: int
) -> Check:
    is_called = pairs[case.name][0].columns["called"]
    is_spike = read_truth(path, column, case.study) == 1
    labels = read_truth(path, "de", case.study)
    is_null = labels != 1 if case.name == "latin" else labels == 0  # latin lists only its spikes
    count, false_count = is_called[is_spike].sum(), is_called[is_null].sum()
    return (
        f"`{case.name}`: at least {min_count} of {is_spike.sum()} known changes",
        f"{count}, with {false_count} of {is_null.sum():,} null spots",
        count >= min_count,
    )


def _check_background(path: Path, case: Case, result: Result) -> Iterator[Check]:
    uncorrected = replace(case, study=replace(case.study, background=None)).fit_model()
    effect = read_truth(path, "log2_Cy5_over_Cy3", case.study)
    is_tenfold = np.isclose(np.abs(effect), np.log2(10), atol=0.01)
    fold, uncorrected_fold = (
        2 ** np.nanmedian((fit.columns["log2_ratio"] * np.sign(effect))[is_tenfold])
        for fit in (result, uncorrected)
    )
    measured = f"{fold:.1f}x ({uncorrected_fold:.1f}x without the background columns)"
    yield "`catma`: the median 10x spike reads at least 6x", measured, fold >= 6
    count, uncorrected_count = (fit.columns["called"].sum() for fit in (result, uncorrected))
    measured = f"{count:,} against {uncorrected_count:,}"
    yield "`catma`: no fewer calls than without them", measured, count >= uncorrected_count


def _check_seed_agreement(pairs: list[tuple[Result, Result]]) -> Iterator[Check]:
    tables = [(first.columns, second.columns) for first, second in pairs]
    for names in (("log2_ratio", "lower", "upper"), ("shrunk_log2_ratio",)):
        error = max(
            np.sqrt(np.nanmean(((first[name] - second[name]) / first["sd"]) ** 2))
            for first, second in tables
            for name in names
        )
        listed = ", ".join(f"`{name}`" for name in names)
        yield f"Two seeds: {listed} within 2% of `sd` (RMS)", f"{error:.1%}", error < 0.02
    agreement = min(
        (first["called"] & second["called"]).sum() / (first["called"] | second["called"]).sum()
        for first, second in tables
    )
    yield "Two seeds: 98% of the calls agree", f"{agreement:.1%}", agreement >= 0.98
    converged = [result.converged for pair in pairs for result in pair]
    yield "Every run converges", f"{sum(converged)} of {len(converged)}", all(converged)
