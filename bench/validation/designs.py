"""Score gibbscal beside limma on effects planted in real null arrays, for each kind of design.

With --worked, compare their lists on real studies. With --write, update docs/designs.md.
"""

import argparse
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from bench.page import format_table
from bench.validation.designs_limma import build_indicators, compute_log_values, queue_limma
from bench.validation.designs_worked import compare_real_studies, read_study
from bench.validation.section import replace_section
from gibbscal import Mixture, Study

PAGE = Path(__file__).parents[2] / "docs" / "designs.md"
ARRAY_COUNT = 12
CHANGED_SHARE = 0.05
EFFECT_RANGE = (2, 10)  # in standard errors of the median gene
MAX_FALSE_SHARE = 0.06
# A pool is the arrays that have one sample in one channel.
NULL_POOLS = {"latin": [(0, "A"), (0, "B")], "kidney": [(0, "reference"), (1, "reference")]}


@dataclass(frozen=True)
class Layout:
    """A design, as gibbscal's request and as limma's matrix, whose last columns are tested."""

    name: str
    samples: list
    matrix: np.ndarray
    request: dict
    columns: dict[str, list] = field(default_factory=dict)
    tested_count: int = 1
    nuisance_share: float = 0.2  # of the genes, for each column but the first and the tested


def generate_one_channel_layouts() -> Iterator[Layout]:
    ones, index = np.ones(ARRAY_COUNT), np.arange(ARRAY_COUNT)
    yield Layout(
        "Paired",
        ["pre", "post"] * 6,
        np.column_stack([ones, build_indicators(index // 2)[:, 1:], index % 2]),
        {"contrasts": {"effect": "post - pre"}},
        {"Patient": index // 2},
        nuisance_share=1,
    )
    is_knockout, is_stimulated = index // 6, index // 3 % 2
    yield Layout(
        "2 x 2 interaction",
        np.repeat(["WT_u", "WT_s", "KO_u", "KO_s"], 3).tolist(),
        np.column_stack([ones, is_knockout, is_stimulated, is_knockout * is_stimulated]),
        {"contrasts": {"effect": "(KO_s - KO_u) - (WT_s - WT_u)"}},
    )
    times = [f"T{time}" for time in index // 3]
    time_matrix = np.column_stack([ones, build_indicators(times)[:, 1:]])
    yield Layout(
        "Time course, last over first", times, time_matrix, {"contrasts": {"effect": "T3 - T0"}}
    )
    yield Layout(
        "Time course, any change", times, time_matrix, {"any_change": True}, tested_count=3
    )
    doses = np.array([0, 1, 2, 4, 7, 10, 0.5, 1.5, 3, 5, 8, 9])
    yield Layout(
        "Slope",
        ["A"] * 6 + ["B"] * 6,
        np.column_stack([ones, index // 6, (doses - doses.mean()) / 10]),
        {"contrasts": {"effect": "Dose"}, "covariates": "Dose"},
        {"Dose": doses},
    )


def generate_two_channel_layouts() -> Iterator[Layout]:
    ones, signs = np.ones(ARRAY_COUNT), np.tile([1, -1, -1, 1], 3)
    for layout in generate_one_channel_layouts():
        samples = [
            ("ref", sample)[::sign] for sample, sign in zip(layout.samples, signs, strict=True)
        ]
        matrix = np.column_stack([ones, signs[:, None] * layout.matrix])
        yield Layout(**{**vars(layout), "samples": samples, "matrix": matrix})
    pairs = list(zip("ABCDBCDAABCD", "BCDAABCDCDAB", strict=True))
    effects = [[(cy5 == name) - (cy3 == name) for name in "BDC"] for cy3, cy5 in pairs]
    yield Layout(
        "Loop", pairs, np.column_stack([ones, effects]), {"contrasts": {"effect": "C - A"}}
    )
    batches = np.arange(ARRAY_COUNT) // 4
    yield Layout(
        "Dye swaps in batches",
        [("C", "T")[::sign] for sign in signs],
        np.column_stack([ones, build_indicators(batches)[:, 1:], signs]),
        {"contrasts": {"effect": "T - C"}},
        {"Batch": batches},
        nuisance_share=1,
    )


def load_null_arrays(data_directory: Path) -> Iterator[tuple[str, list[Study]]]:
    """Yield pools of arrays whose differences have no relation to a random assignment."""
    for name, keys in NULL_POOLS.items():
        study = read_study(data_directory / name)
        masks = [[row[channel] == sample for row in study.samples] for channel, sample in keys]
        yield name, [study.select(mask) for mask in masks]


def plant_effects(pool: Study, layout: Layout, seed: int) -> tuple[Study, np.ndarray]:
    """Return shuffled arrays with effects added on the log scale, and which genes are changed."""
    rng = np.random.default_rng([seed, *layout.name.encode()])
    m, a = compute_log_values(pool.select(rng.permutation(ARRAY_COUNT)))
    is_complete = np.isfinite(m).all(axis=0)
    m, a = m[:, is_complete], a[:, is_complete]
    if len(pool.channels) == 2:
        # Scanner gains that follow the contrast by chance would stop the fit as a global shift.
        m -= np.median(m, axis=1, keepdims=True)
    gene_count, (_, column_count), k = m.shape[1], layout.matrix.shape, layout.tested_count
    noise_sd = np.median(np.std(m - np.median(m, axis=1, keepdims=True), axis=0, ddof=1))

    coefficients = rng.normal(0, 2 * noise_sd, (column_count, gene_count))
    coefficients *= rng.random(coefficients.shape) < layout.nuisance_share
    coefficients[0] = 0
    is_changed = rng.random(gene_count) < CHANGED_SHARE
    directions = rng.normal(size=(k, gene_count))
    directions *= rng.uniform(*EFFECT_RANGE, gene_count) / np.linalg.norm(directions, axis=0)
    covariance = np.linalg.inv(layout.matrix.T @ layout.matrix)[-k:, -k:]
    coefficients[-k:] = noise_sd * np.linalg.cholesky(covariance) @ directions * is_changed

    values = m + layout.matrix @ coefficients
    if len(pool.channels) == 2:
        study = Study.from_log_ratios(values, layout.samples, a, covariates=layout.columns)
    else:
        study = Study.from_single_channel(
            values, layout.samples, log2=True, covariates=layout.columns
        )
    return study, is_changed


def score_designs(data_directory: Path, cache_directory: Path, seeds: range) -> str:
    """Return a table of true calls and false shares, summed over `seeds`."""
    rows = []
    for source, pools in load_null_arrays(data_directory):
        has_two_channels = len(pools[0].channels) == 2
        layouts = generate_two_channel_layouts if has_two_channels else generate_one_channel_layouts
        for layout in layouts():
            cases = [plant_effects(pools[seed % len(pools)], layout, seed) for seed in seeds]
            contrasts = np.eye(layout.matrix.shape[1])[-layout.tested_count :]
            queued = [
                queue_limma(cache_directory, study, layout.matrix, contrasts, len(contrasts) > 1)
                for study, _ in cases
            ]
            true_counts, call_counts = np.zeros((2, 2), dtype=int)
            for seed, (study, is_changed), get_calls in zip(seeds, cases, queued, strict=True):
                (result,) = Mixture().fit_contrasts(study, **layout.request, seed=seed).values()
                calls = np.array([result.table()["called"], get_calls()[0]], dtype=bool)
                true_counts += (calls & is_changed).sum(axis=1)
                call_counts += calls.sum(axis=1)
            false_shares = 1 - true_counts / np.maximum(call_counts, 1)
            is_met = true_counts[0] >= true_counts[1] and false_shares[0] <= MAX_FALSE_SHARE
            figures = [*(f"{n:,}" for n in true_counts), *(f"{s:.1%}" for s in false_shares)]
            rows.append([layout.name, f"`{source}`", *figures, "met" if is_met else "**missed**"])
    header = ["Design", "Arrays", "True calls", "limma", "False share", "limma", "Target"]
    return format_table(header, rows)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.validation.designs", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the directory of data sets")
    parser.add_argument("--worked", action="store_true", help="analyse the real studies")
    parser.add_argument("--seeds", type=int, default=10, help="plantings of each design")
    parser.add_argument("--first-seed", type=int, default=1)
    parser.add_argument("--cache", type=Path, help="a directory to keep limma's results in")
    parser.add_argument("--write", action="store_true", help="update the page's table")
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    with tempfile.TemporaryDirectory() as temporary_directory:
        cache_directory = options.cache or Path(temporary_directory)
        if options.worked:
            marker, content = "worked", compare_real_studies(options.data, cache_directory)
        else:
            marker, content = "planted", score_designs(options.data, cache_directory, seeds)
    print(content)
    if options.write:
        PAGE.write_text(replace_section(PAGE.read_text(), marker, content))


if __name__ == "__main__":
    main()
