"""Plant each fault in real arrays and count the detections, then list the unaltered warnings.

Run: python -m bench.validation.quality_checks --data DIRECTORY
"""

import argparse
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import chi2

import gibbscal
from gibbscal import Study
from gibbscal.preprocess import Preprocessing, prepare
from gibbscal.quality import check_quality

MIN_DETECTION_RATE = 0.9
TWO_CHANNEL = ("swirl", "hiv", "beta7", "kidney", "ccl4")
SINGLE_CHANNEL = ("latin", "estrogen", "ecoli_tmt", "hye124_dia", "ups_ratio2", "ionstar_lfq")
UNALTERED = (*TWO_CHANNEL, *SINGLE_CHANNEL, "yeast", "yeast/study", "catma", "silac", "cptac_lfq")

# A planting returns the altered study, and the arrays of which a warning must name at least one.
Planting = Callable[[Study, np.random.Generator], tuple[Study, list[int]]]


@cache
def read_data_set(directory: Path, name: str) -> Study:
    """Read a public data set, with its layout if that is in a separate file."""
    path = directory / name.split("/")[0]
    if name == "swirl":
        return gibbscal.read(path / "SwirlSample.txt")
    if name == "yeast/study":
        study = gibbscal.read(path / "study_targets.tsv", path / "study.tsv.gz")
    else:
        table = next(path.glob("[ie]*.tsv.gz"))
        study = gibbscal.read(path / "targets.tsv", table, log2="log2" in table.name)
    if not (path / "spots.tsv.gz").exists():
        return study
    spots = pd.read_csv(path / "spots.tsv.gz", sep="\t", dtype={"id": str}).set_index("id")
    if name == "kidney":
        layout = np.c_[(spots.metarow - 1) * 4 + spots.metacol, spots.row, spots.col]
    elif name == "ccl4":
        layout = np.c_[spots.Block, spots.Row, spots.Column]
    else:
        index = spots.groupby("block").cumcount()
        layout = np.c_[spots.block, index // 18 + 1, index % 18 + 1]
    return replace(study, layout=layout[spots.index.get_indexer(study.ids)])


def add_log2_values(study: Study, offsets: np.ndarray) -> Study:
    """Add (array, spot) `offsets` to the log-ratios or, with one channel, to the intensities."""
    offsets = offsets[:, None] * np.array([[1.0]] if len(study.channels) == 1 else [[-0.5], [0.5]])
    values = study.foreground + offsets if study.log2 else study.foreground * np.exp2(offsets)
    return replace(study, foreground=values)


def add_noise(study: Study, arrays: list[int], rng: np.random.Generator) -> Study:
    """Add normal noise with three times the SD between replicate arrays."""
    m = pd.DataFrame(prepare(study, Preprocessing(), "loess").m[:, ::7])
    labels = [" ".join(row) for row in study.samples]
    df = len(labels) - len(set(labels))
    rss = (m - m.groupby(labels).transform("mean")).pow(2).sum(skipna=False)
    offsets = np.zeros(study.foreground[:, 0].shape)
    offsets[arrays] = rng.normal(
        0, 3 * (rss.median() / chi2.median(df)) ** 0.5, offsets[arrays].shape
    )
    return add_log2_values(study, offsets)


def plant_noisy_array(study, rng):
    arrays = [rng.integers(len(study.arrays))]
    return add_noise(study, arrays, rng), arrays


def plant_unrelated_array(study, rng):
    array, values = rng.integers(len(study.arrays)), study.foreground.copy()
    values[array] = rng.permutation(values[array], axis=1)
    return replace(study, foreground=values), [array]


def plant_streak(study, rng):
    """Shift 2% of the spots, in consecutive rows, by 1.5 log2."""
    array, offsets = rng.integers(len(study.arrays)), np.zeros(study.foreground[:, 0].shape)
    order, length = np.lexsort(study.layout.T[::-1]), len(study.ids) // 50
    start = rng.integers(len(order) - length)
    offsets[array, order[start : start + length]] = rng.choice([-1.5, 1.5])
    return add_log2_values(study, offsets), [array]


def plant_dead_channel(study, rng, arrays=None):
    """Replace a channel by its local background, or by noise around its faintest values."""
    arrays = arrays or [rng.integers(len(study.arrays))]
    channel, values = rng.integers(len(study.channels)), study.foreground.copy()
    for array in arrays:
        noise = rng.normal(0, 0.15, len(study.ids))
        level = np.nanquantile(values[array, channel], 0.02)
        if study.background is not None:
            level = study.background[array, channel]
        values[array, channel] = level + noise if study.log2 else level * np.exp2(noise)
    return replace(study, foreground=values), arrays


def plant_dead_channels(study, rng):
    return plant_dead_channel(study, rng, list(range(len(study.arrays))))


def plant_exchange(study, rng):
    """Exchange the labels of two arrays that have different samples in the last channel."""
    pairs = [
        (first, second)
        for first, row in enumerate(study.samples)
        for second, other in enumerate(study.samples)
        if row[:-1] == other[:-1] and row[-1] != other[-1]
    ]
    (first, second), samples = pairs[rng.integers(len(pairs))], list(study.samples)
    samples[first], samples[second] = samples[second], samples[first]
    return replace(study, samples=tuple(samples)), [first, second]


def plant_reference_exchange(study, rng):
    """Change 5% of the genes about twofold in one of two mice, then exchange two arrays."""
    mice = rng.choice(
        sorted({name for row in study.samples for name in row} - {"reference"}), 2, False
    )
    study = study.select([bool(set(row) & set(mice)) for row in study.samples])
    effects = (rng.random(len(study.ids)) < 0.05) * rng.normal(0, 1, len(study.ids))
    signs = [(row[1] == mice[0]) - (row[0] == mice[0]) for row in study.samples]
    return plant_exchange(add_log2_values(study, np.outer(signs, effects)), rng)


def plant_absent_swap(study, rng):
    """List one array as swapped, although it is not."""
    array, samples = rng.choice(np.flatnonzero(~study.self_self)), list(study.samples)
    samples[array] = samples[array][::-1]
    return replace(study, samples=tuple(samples)), [array]


def plant_absent_swaps(study, rng):
    """Keep the arrays of one orientation, and list half of them as swapped."""
    row = study.samples[rng.integers(len(study.arrays))]
    study = study.select([other == row for other in study.samples])
    arrays = rng.permutation(len(study.arrays))[: len(study.arrays) // 2].tolist()
    samples = [row[::-1] if array in arrays else row for array in range(len(study.arrays))]
    return replace(study, samples=tuple(samples)), arrays


def plant_calibration_mismatch(study, rng):
    """Add noise to the calibration or the comparison, or give the calibration another profile."""
    arrays, kind = np.flatnonzero(study.self_self).tolist(), rng.integers(3)
    if kind == 2:
        values = study.foreground.copy()
        values[arrays] = values[arrays][..., rng.permutation(len(study.ids))]
        return replace(study, foreground=values), arrays
    return add_noise(study, np.flatnonzero(study.self_self == kind).tolist(), rng), arrays


EXCHANGE_CODES = {"sample-exchange", "possible-sample-exchange"}
SWAP_CODES = {"dye-orientation", "dye-bias-without-change"}
FAULTS: dict[str, tuple[Planting, set[str], tuple[str, ...]]] = {
    "Noisy array": (plant_noisy_array, {"noisy-array"}, TWO_CHANNEL + SINGLE_CHANNEL),
    "Unrelated array": (plant_unrelated_array, {"unrelated-array"}, TWO_CHANNEL + SINGLE_CHANNEL),
    "Streak": (plant_streak, {"spatial-artefact"}, ("swirl", "kidney", "yeast", "ccl4")),
    "Dead channel, one array": (plant_dead_channel, {"dead-channel"}, TWO_CHANNEL + SINGLE_CHANNEL),
    "Dead channel, all arrays": (plant_dead_channels, {"dead-channel"}, TWO_CHANNEL),
    "Exchange, one channel": (plant_exchange, EXCHANGE_CODES, SINGLE_CHANNEL),
    "Exchange, reference design": (plant_reference_exchange, EXCHANGE_CODES, ("kidney",)),
    "One swap not made": (plant_absent_swap, SWAP_CODES, (*TWO_CHANNEL, "yeast/study", "silac")),
    "No swap made": (plant_absent_swaps, SWAP_CODES, (*TWO_CHANNEL, "silac")),
    "Calibration mismatch": (
        plant_calibration_mismatch,
        {"calibration-mismatch", "unrelated-calibration"},
        ("yeast/study",),
    ),
}


def is_detected(study: Study, planting: Planting, codes: set[str], seed: int) -> bool:
    altered, arrays = planting(study, np.random.default_rng(seed))
    names = {altered.arrays[array] for array in arrays}
    warnings = check_quality(altered).warnings
    return any(warning.code in codes and names & set(warning.arrays) for warning in warnings)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the directory of data sets")
    parser.add_argument("--plantings", type=int, default=60, help="per fault")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--only", default="", help="run the faults whose name contains this")
    options = parser.parse_args()
    print("| Fault | Detected | Missed in |\n|---|---|---|")
    rates = []
    for fault, (planting, codes, names) in FAULTS.items():
        if options.only not in fault:
            continue
        seeds = range(options.first_seed, options.first_seed + options.plantings)
        trials = [(names[seed % len(names)], seed) for seed in seeds]
        missed = pd.Series(
            name
            for name, seed in trials
            if not is_detected(read_data_set(options.data, name), planting, codes, seed)
        )
        rates.append(1 - len(missed) / len(trials))
        details = ", ".join(f"`{name}` {count}" for name, count in missed.value_counts().items())
        print(f"| {fault} | {len(trials) - len(missed)} of {len(trials)} | {details} |", flush=True)
    for name in () if options.only else UNALTERED:
        print(f"\n{name}: {check_quality(read_data_set(options.data, name))}")
    return int(min(rates) < MIN_DETECTION_RATE)


if __name__ == "__main__":
    sys.exit(main())
