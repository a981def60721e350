"""The worked analyses of docs/designs.md: gibbscal's lists beside limma's, on real studies."""

import csv
from collections.abc import Iterator
from itertools import combinations
from pathlib import Path

import numpy as np

import gibbscal
from bench.page import format_table
from bench.validation.designs_limma import build_indicators, queue_limma
from gibbscal import Mixture, Study

# gibbscal's request, then limma's design matrix and a row of weights for each contrast.
type Analysis = tuple[Study, dict, np.ndarray, np.ndarray]


def read_study(directory: Path, **options) -> Study:
    is_logged = (directory / "expression_log2.tsv.gz").exists()
    table_path = directory / ("expression_log2.tsv.gz" if is_logged else "intensities.tsv.gz")
    return gibbscal.read(directory / "targets.tsv", table_path, log2=is_logged, **options)


def build_sample_matrix(study: Study, names: list[str]) -> np.ndarray:
    """Return a column for each name. Two channels also get a dye column, which is last."""
    indicators = np.equal.outer(np.array(study.samples), np.array(names)).astype(float)
    if len(study.channels) == 1:
        return indicators[:, 0]
    return np.column_stack([indicators[:, 1] - indicators[:, 0], np.ones(len(indicators))])


def build_estrogen(directory: Path) -> Analysis:
    study = read_study(directory, sample_columns=["Sample", "Time"])
    contrasts = {
        "10h": "present_10h - absent_10h",
        "48h": "present_48h - absent_48h",
        "interaction": "(present_48h - absent_48h) - (present_10h - absent_10h)",
    }
    matrix = build_sample_matrix(study, ["absent_10h", "present_10h", "absent_48h", "present_48h"])
    weights = np.array([[-1, 1, 0, 0], [0, 0, -1, 1], [1, -1, -1, 1]])
    return study, {"contrasts": contrasts}, matrix, weights


def build_ccl4(directory: Path) -> Analysis:
    study = read_study(directory, sample_columns=["Sample", "RIN"])
    contrasts = {
        "intact": "CCl4_9.7 - DMSO_9",
        "degraded": "CCl4_2.5 - DMSO_9",
        "degradation": "CCl4_2.5 - CCl4_9.7",
    }
    matrix = build_sample_matrix(study, ["CCl4_9.7", "CCl4_5", "CCl4_2.5"])
    weights = np.array([[1, 0, 0, 0], [0, 0, 1, 0], [-1, 0, 1, 0]])
    return study, {"contrasts": contrasts}, matrix, weights


def build_pair_weights(sample_count: int, column_count: int) -> np.ndarray:
    identity = np.eye(sample_count, column_count)
    return np.array([second - first for first, second in combinations(identity, 2)])


def build_cptac(directory: Path) -> Analysis:
    study = read_study(directory)
    labs = build_indicators(study.covariates["Lab"])[:, 1:]
    matrix = np.column_stack([build_sample_matrix(study, ["6A", "6B", "6C"]), labs])
    return study, {"all_pairs": True, "covariates": "Lab"}, matrix, build_pair_weights(3, 5)


def build_kidney(directory: Path) -> Analysis:
    study = read_study(directory)
    matrix = build_sample_matrix(study, [f"mouse{number}" for number in range(1, 7)])
    return study, {"all_pairs": True}, matrix, build_pair_weights(6, 7)


ANALYSES = {
    "estrogen": build_estrogen,
    "ccl4": build_ccl4,
    "cptac_lfq": build_cptac,
    "kidney": build_kidney,
}


def read_spiked_ids(directory: Path) -> set[str]:
    """Return the ids that are known to change, if the study has such a list."""
    if not (path := directory / "truth.tsv").exists():
        return set()
    with path.open(newline="") as file:
        return {row["id"] for row in csv.DictReader(file, delimiter="\t") if row["de"] == "1"}


def generate_rows(directory: Path, cache_directory: Path) -> Iterator[list[str]]:
    study, request, matrix, weights = ANALYSES[directory.name](directory)
    limma_calls = queue_limma(cache_directory, study, matrix, weights)()
    results = Mixture().fit_contrasts(study, **request, seed=1)
    spiked = read_spiked_ids(directory)
    for (name, result), is_called in zip(results.items(), limma_calls, strict=True):
        called_ids, limma_ids = set(result.table().query("called")["id"]), set(study.ids[is_called])
        cells = [
            f"{len(ids):,}" + (f" ({len(ids & spiked)} spiked)" if spiked else "")
            for ids in (called_ids, limma_ids, called_ids & limma_ids)
        ]
        yield [f"`{directory.name}`", f"`{name}`", *cells]


def compare_real_studies(data_directory: Path, cache_directory: Path) -> str:
    """Return a table of the number of calls for each contrast of each study."""
    rows = [
        row for name in ANALYSES for row in generate_rows(data_directory / name, cache_directory)
    ]
    return format_table(["Study", "Contrast", "gibbscal", "limma", "Both"], rows)
