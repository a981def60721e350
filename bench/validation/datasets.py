"""The public data sets, and the comparisons made in them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

import gibbscal
from gibbscal import Result, Study

FDR = 0.05
_SPIKE_INS = (  # data set, treatment, control, the truth table's column of peptide counts
    ("ionstar_lfq", "b", "a", "peptides"),
    ("ionstar_lfq", "c", "b", "peptides"),
    ("ionstar_lfq", "e", "d", "peptides"),
    ("ionstar_lfq", "e", "a", "peptides"),
    ("ecoli_tmt", "ecoli15", "ecoli7.5", "psms"),
    ("ecoli_tmt", "ecoli45", "ecoli15", "psms"),
    ("hye124_dia", "A", "B", "precursors"),
    ("ups_ratio2", "10fmol", "5fmol", "peptides"),
)


@dataclass(frozen=True, eq=False)
class Case:
    """One comparison. `effect` is each gene's true log2 ratio, or for a spike-in its sign."""

    name: str
    group: str
    study: Study
    treatment: str
    control: str
    effect: np.ndarray | None = None
    model_options: Mapping[str, bool] = field(default_factory=dict)

    def fit_model(self, model: str = "mixture", seed: int = 1, **sampling: int) -> Result:
        return gibbscal.MODELS[model](**self.model_options).fit(
            self.study, self.treatment, self.control, seed=seed, threads=1, **sampling
        )

    def count_calls(self, columns: Mapping[str, np.ndarray]) -> tuple[int, int]:
        """Return the true and false calls. With no `effect`, every call counts as true."""
        is_called = np.asarray(columns["called"], dtype=bool)
        if self.effect is None:
            return int(is_called.sum()), 0
        is_called = is_called & ~np.isnan(self.effect)
        is_correct = columns["log2_ratio"] * self.effect > 0
        return int((is_called & is_correct).sum()), int((is_called & ~is_correct).sum())


@cache
def read_study(path: Path) -> Study:
    """Read a data set's directory, with the spots' layout where it has one."""
    if path.name == "swirl":
        return gibbscal.read(path / "SwirlSample.txt", threads=1)
    if path.name == "study":
        return gibbscal.read(path.parent / "study_targets.tsv", path.parent / "study.tsv.gz")
    if (path / "expression_log2.tsv.gz").exists():
        return gibbscal.read(path / "targets.tsv", path / "expression_log2.tsv.gz", log2=True)
    study = gibbscal.read(path / "targets.tsv", path / "intensities.tsv.gz")
    if not (path / "spots.tsv.gz").exists():
        return study
    return _add_annotation(study, _read_layout(path))


def _read_layout(path: Path) -> pd.DataFrame:
    spots = pd.read_table(path / "spots.tsv.gz").rename(columns=str.lower)
    if path.name == "yeast":  # listed row by row, 18 spots to a row
        row, column = divmod(spots.groupby("block").cumcount(), 18)
        spots = spots.assign(row=row + 1, column=column + 1)
    elif path.name == "kidney":
        spots = spots.assign(block=4 * spots["metarow"] + spots["metacol"] - 4, column=spots["col"])
    return spots[["block", "row", "column"]]


def _add_annotation(study: Study, table: pd.DataFrame) -> Study:
    columns = {name: table[name].to_numpy(int).astype(str) for name in table}
    return replace(study, annotation={**study.annotation, **columns})


def read_truth(path: Path, column: str, study: Study) -> np.ndarray:
    """Return a column of truth.tsv for each spot of `study`, NaN where it has no row."""
    truth = pd.read_table(path / "truth.tsv", dtype={"id": str}, index_col="id")
    return truth[column].reindex(study.ids.tolist()).to_numpy(float)


def compute_log2_values(study: Study) -> np.ndarray:
    """Return the log2 foreground, shaped (array, channel, spot), NaN where it is not positive."""
    if study.log2:
        return study.foreground.astype(float)
    return np.log2(np.where(study.foreground > 0, study.foreground, np.nan), dtype=float)


def select_spots(study: Study, mask: np.ndarray) -> Study:
    """Return the masked spots' foreground, on the log2 scale."""
    return Study(
        ids=study.ids[mask],
        arrays=study.arrays,
        channels=study.channels,
        samples=study.samples,
        foreground=compute_log2_values(study)[..., mask],
        log2=True,
        annotation={name: values[mask] for name, values in study.annotation.items()},
    )


def generate_spike_in_cases(data_directory: Path) -> Iterator[Case]:
    """Yield each comparison on the proteins that have a known truth and no missing value."""
    for name, treatment, control, count_column in _SPIKE_INS:
        path = data_directory / name
        study = read_study(path)
        study = study.select([sample in (treatment, control) for (sample,) in study.samples])
        effect = read_truth(path, "log2_A_vs_B" if name == "hye124_dia" else "de", study)
        counts = pd.DataFrame({"peptides": read_truth(path, count_column, study)}).fillna(1)
        mask = np.isfinite(study.foreground).all(axis=(0, 1)) & np.isfinite(effect)
        study = select_spots(_add_annotation(study, counts), mask)
        label = f"{name} {treatment}/{control}"
        yield Case(label, "spike-in", study, treatment, control, effect[mask])


def generate_real_cases(data_directory: Path) -> Iterator[Case]:
    """Yield balanced dye swaps whose truth is unknown."""
    for name, treatment, control in (
        ("swirl", "swirl", "wild type"),
        ("hiv", "HIV", "control"),
        ("beta7", "pos", "neg"),
        ("ccl4", "CCl4", "DMSO"),
    ):
        study = read_study(data_directory / name)
        if name == "ccl4":
            study = study.select([0, 4, 7, 8])
        yield Case(name, "real", study, treatment, control)
