"""Compare predicted power with the power of fits to effects planted in real null arrays.

Run: python -m bench.validation.power --data DIRECTORY
"""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import gibbscal
from bench.validation.quality_checks import add_log2_values, read_data_set
from gibbscal import Study
from gibbscal.planning import estimate_power

MAX_ERROR = 0.10
CHANGED_SHARE = 0.05
SAMPLES = {0: ("control", "control"), 1: ("control", "treated"), -1: ("treated", "control")}
# The data set, the numbers of self-self, pilot and comparison arrays, and the fold changes. The
# prediction is from a pilot fit or, without one, from the self-self arrays. The fold changes span
# the steep part of each curve, where errors are largest.
SETTINGS = (
    ("yeast", 2, 0, 2, (1.1, 1.15, 1.3)),
    ("yeast", 0, 4, 4, (1.06, 1.1, 1.2)),
    ("kidney", 3, 0, 2, (1.3, 1.5, 2)),
    ("kidney", 4, 0, 4, (1.2, 1.3, 1.5)),
    ("kidney", 4, 0, 8, (1.15, 1.2, 1.5)),
    ("kidney", 0, 4, 8, (1.15, 1.2, 1.5)),
    ("kidney", 0, 12, 4, (1.2, 1.3, 1.5)),
    ("latin", 0, 6, 6, (1.2, 1.3, 1.5)),
    ("latin", 0, 6, 12, (1.1, 1.2, 1.5)),
    ("latin", 0, 12, 6, (1.2, 1.3, 1.5)),
)


def read_null_arrays(directory: Path, name: str) -> Study:
    """Return arrays that differ by noise alone."""
    study = replace(read_data_set(directory, name), covariates={})
    if name != "yeast":
        return study.select([row[0] in ("reference", "A") for row in study.samples])
    truth = pd.read_csv(directory / "yeast/truth.tsv", sep="\t", dtype={"id": str})
    is_null = np.isin(study.ids, truth.id[truth.de == 0])
    return replace(study, foreground=np.where(is_null, study.foreground, np.nan))


def plant_effects(
    null: Study,
    self_self_count: int,
    array_count: int,
    fold_change: float,
    rng: np.random.Generator,
) -> tuple[Study, np.ndarray]:
    """Return a study of randomly chosen arrays, and each spot's true log2 ratio."""
    is_single_channel = len(null.channels) == 1
    signs = [0] * self_self_count + [1, 0 if is_single_channel else -1] * (array_count // 2)
    study = null.select(rng.permutation(len(null.arrays))[: len(signs)])
    samples = tuple(SAMPLES[sign][is_single_channel:] for sign in signs)
    spot_count = len(study.ids)
    effects = (rng.random(spot_count) < CHANGED_SHARE) * rng.choice([-1, 1], spot_count)
    effects = effects * np.log2(fold_change)
    return add_log2_values(replace(study, samples=samples), np.outer(signs, effects)), effects


def fit_study(study: Study) -> gibbscal.Result:
    """Fit with the shortest chain, because the calls do not depend on the draws."""
    model = gibbscal.Mixture(trust_targets=True)
    return model.fit(study, "treated", "control", seed=1, threads=1, chains=1, warmup=2, draws=8)


def compare_power(
    null: Study,
    self_self_count: int,
    pilot_count: int,
    array_count: int,
    fold_changes: tuple[float, ...],
    seed: int,
) -> np.ndarray:
    """Return the predicted and the achieved power at each fold change, for one choice of arrays."""
    achieved = []
    for fold_change in fold_changes:
        rng = np.random.default_rng([seed, array_count])
        study, effects = plant_effects(null, self_self_count, array_count, fold_change, rng)
        table = fit_study(study).table()
        achieved.append(
            table.called[(effects != 0) & (table.status == "ok") & ~table.control].mean()
        )
    source = (
        fit_study(plant_effects(null, 0, pilot_count, 2, rng)[0])
        if pilot_count
        else gibbscal.calibrate(study)
    )
    return np.c_[estimate_power(source, fold_changes, array_count, CHANGED_SHARE).power, achieved]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the directory of data sets")
    parser.add_argument("--plantings", type=int, default=8, help="per setting and fold change")
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.plantings)
    print("| Data | Source | Arrays | Fold change: predicted / achieved |\n|---|---|---|---|")
    errors = []
    for name, *setting in SETTINGS:
        self_self_count, pilot_count, array_count, fold_changes = setting
        null = read_null_arrays(options.data, name)
        means = np.mean([compare_power(null, *setting, seed) for seed in seeds], axis=0)
        errors += np.abs(np.diff(means)).ravel().tolist()
        cells = "; ".join(
            f"{fold_change}: {predicted:.2f} / {achieved:.2f}"
            for fold_change, (predicted, achieved) in zip(fold_changes, means, strict=True)
        )
        source = f"a run of {pilot_count}" if pilot_count else f"{self_self_count} self-self"
        print(f"| `{name}` | {source} | {array_count} | {cells} |", flush=True)
    print(f"\nAbsolute error: mean {np.mean(errors):.2f}, maximum {max(errors):.2f}.")
    return int(max(errors) > MAX_ERROR)


if __name__ == "__main__":
    sys.exit(main())
