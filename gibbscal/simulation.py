"""Simulate a study of the paper's shape, with the artefacts of real arrays and a known truth."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from gibbscal._utils.output_guard import check_outputs, write_output
from gibbscal._utils.typing import Bools, File, Floats
from gibbscal._utils.validation import validate_integer
from gibbscal.data.study import Study
from gibbscal.exceptions import InputError

MIN_GENES, MAX_GENES = 20, 2_000_000
TREATMENT, CONTROL = "LPS", "resting"
_ARRAYS = {
    "self1": (CONTROL, CONTROL),
    "self2": (CONTROL, CONTROL),
    "self3": (CONTROL, CONTROL),
    "swap1": (CONTROL, TREATMENT),
    "swap2": (TREATMENT, CONTROL),
}
_CHANGED_SHARE = 0.05
# Shares of the spots on each array.
_OUTLIER_SHARE, _FLAGGED_SHARE, _MISSING_SHARE = 0.002, 0.006, 0.003
_MAX_INTENSITY = 65535
_BLOCK_SIDE = 19
_DETECTION_LIMIT = 7.0  # log2


@dataclass(frozen=True, eq=False)
class Simulation:
    """A simulated study and its true log2 ratios."""

    study: Study
    truth: Floats  # (spot,): log2(LPS / resting), exactly 0 for an unchanged gene

    def write(self, folder: File, scanner_files: bool = False) -> None:
        """Write `targets.tsv`, `truth.tsv` and the values.

        Parameters
        ----------
        folder : str or path-like
            The output directory. Only the files of an earlier simulation are replaced.
        scanner_files : bool
            Whether to write a GenePix export for each array, in place of `table.tsv`.
        """
        from gibbscal.io.intensity_table import build_table_columns
        from gibbscal.io.table_writer import write_table

        study = self.study
        samples = dict(zip(study.channels, np.transpose(study.samples), strict=True))
        tables: dict[str, Mapping[str, ArrayLike]] = {}
        if scanner_files:
            for index, name in enumerate(study.arrays):
                tables[f"{name}.gpr"] = _build_genepix_columns(study, index)
            tables["targets.tsv"] = {"FileName": list(tables), **samples}
        else:
            tables["table.tsv"] = build_table_columns(study)
            tables["targets.tsv"] = {"Array": study.arrays, **samples}
        tables["truth.tsv"] = _build_truth_columns(study.ids, self.truth)
        check_outputs([Path(folder, name) for name in tables], "simulate")
        for name, columns in tables.items():
            write_table(Path(folder, name), columns, kind="simulate")


def _build_genepix_columns(study: Study, array: int) -> dict[str, ArrayLike]:
    assert study.background is not None and study.flagged is not None
    spot_count = len(study.ids)
    grid = (spot_count // _BLOCK_SIDE**2 + 1, _BLOCK_SIDE, _BLOCK_SIDE)
    positions = np.add(np.unravel_index(np.arange(spot_count), grid), 1)
    columns: dict[str, ArrayLike] = dict(zip(("Block", "Row", "Column"), positions, strict=True))
    columns |= {"Name": study.annotation["name"], "ID": study.ids}
    for channel, wavelength in enumerate((532, 635)):
        columns[f"F{wavelength} Mean"] = study.foreground[array, channel]
        columns[f"B{wavelength} Median"] = study.background[array, channel]
    return columns | {"Flags": np.where(study.flagged[array], -100, 0)}


def simulate(genes: int = 2887, seed: int = 0) -> Simulation:
    """Simulate three self-self arrays of "resting" cells, and a dye swap of "LPS" against them.

    Parameters
    ----------
    genes : int
        The number of genes, of which 5% change.
    seed : int
        The seed of the random number generator.

    Returns
    -------
    Simulation
    """
    rng = _create_generator(genes, seed)
    truth = _draw_log2_ratios(rng, genes)
    signal = _draw_log2_signal(rng, truth)

    _add_outliers(rng, signal, _OUTLIER_SHARE)  # not flagged
    flagged = _add_outliers(rng, signal, _FLAGGED_SHARE)
    foreground, background = _simulate_scan(rng, signal)
    missing = rng.random((len(_ARRAYS), 1, genes)) < _MISSING_SHARE
    foreground, background = np.where(missing, np.nan, [foreground, background])
    study = Study.from_arrays(
        foreground[:, 0],
        foreground[:, 1],
        list(_ARRAYS.values()),
        arrays=list(_ARRAYS),
        background=(background[:, 0], background[:, 1]),
        flagged=flagged,
        annotation={"name": [f"gene{number + 1}" for number in range(genes)]},
    )
    return Simulation(study, truth)


def write_example_file(directory: File, format_name: str, genes: int, seed: int) -> Path:
    """Simulate three single-channel replicates of each sample, in the format of a download.

    Parameters
    ----------
    directory : str or path-like
        The output directory, which also gets `truth.tsv`.
    format_name : {"geo", "maxquant"}
        A GEO series matrix, or MaxQuant's table of label-free intensities.
    genes, seed : int
        As in `simulate`.

    Returns
    -------
    Path
        The data file.
    """
    from gibbscal.io import write_table

    rng = _create_generator(genes, seed)
    truth = _draw_log2_ratios(rng, genes)
    runs = [f"{sample}_{number}" for sample in (CONTROL, TREATMENT) for number in (1, 2, 3)]
    noise = rng.normal(0, 0.15 * rng.lognormal(0, 0.3, genes), (len(runs), genes))
    values = 6 + rng.gamma(4, 0.75, genes) + noise + np.repeat([[0], [1]], 3, axis=0) * truth
    numbers = range(1, genes + 1)
    is_geo = format_name == "geo"
    ids = [f"{number}_at" if is_geo else f"P{number:05}" for number in numbers]
    path = Path(directory, "series_matrix.txt" if is_geo else "proteinGroups.txt")
    check_outputs([path, path.with_name("truth.tsv")], "simulate")
    if is_geo:
        accessions = [f"GSM{number + 1}" for number in range(len(runs))]
        rows = [
            ["!Series_title", "A simulated series"],
            ["!Sample_title", *(run.replace("_", ", replicate ") for run in runs)],
            ["!Sample_geo_accession", *accessions],
            ["!series_matrix_table_begin"],
            ["ID_REF", *accessions],
            *zip(ids, *values.round(4).astype(str), strict=True),
            ["!series_matrix_table_end"],
        ]
        with write_output(path, "simulate") as temporary_path:
            temporary_path.write_text("".join("\t".join(row) + "\n" for row in rows))
    else:
        is_detected = values + rng.normal(0, 0.3, values.shape) > _DETECTION_LIMIT
        intensities = (np.exp2(values + 14) * is_detected).astype(np.int64)
        columns: dict[str, ArrayLike] = {
            "Majority protein IDs": ids,
            "Gene names": [f"GENE{number}" for number in numbers],
            "Razor + unique peptides": 1 + rng.poisson(values[0] - 5),
            **{f"LFQ intensity {run}": row for run, row in zip(runs, intensities, strict=True)},
        }
        for header in ("Reverse", "Potential contaminant"):
            columns[header] = np.where(rng.random(genes) < 0.01, "+", "")
        write_table(path, columns, kind="simulate")
    write_table(path.with_name("truth.tsv"), _build_truth_columns(ids, truth), kind="simulate")
    return path


def _create_generator(genes: int, seed: int) -> np.random.Generator:
    validate_integer("genes", genes, MIN_GENES, MAX_GENES)
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"seed must be a non-negative integer, not {seed!r}.")
    return np.random.default_rng(seed)


def _build_truth_columns(ids: ArrayLike, truth: Floats) -> dict[str, ArrayLike]:
    return {"id": ids, "log2_ratio": truth, "changed": truth != 0}


def _draw_log2_ratios(rng: np.random.Generator, gene_count: int) -> Floats:
    """Draw changes from 1.4-fold upwards, with a median of 2-fold, and a few more up than down."""
    count = round(_CHANGED_SHARE * gene_count)
    sizes = 0.5 + rng.exponential(0.7, count)
    signs = rng.choice([1, -1], count, p=[0.6, 0.4])
    truth = np.zeros(gene_count)
    truth[rng.choice(gene_count, count, replace=False)] = signs * sizes
    return truth


def _draw_log2_signal(rng: np.random.Generator, truth: Floats) -> Floats:
    """Draw the background-free log2 intensity per (array, channel, spot)."""
    array_count, gene_count = len(_ARRAYS), len(truth)
    abundance = 7.5 + rng.gamma(4, 0.75, gene_count)
    level = (
        abundance
        + rng.normal(0, 0.25, (array_count, 1))
        + rng.normal(0, 0.3, (array_count, gene_count))
    )

    # Cy5 is lower at low intensities, by an amount that differs between arrays.
    low_intensity_weight = 1 / (1 + np.exp(level - 9.5))
    curve = (
        rng.normal(0, 0.2, (array_count, 1))
        - rng.normal(0.35, 0.08, (array_count, 1)) * low_intensity_weight
    )
    dye_bias = curve + rng.normal(0, 0.1, gene_count)

    typical_sd = 0.08 + 0.1 / (1 + np.exp(abundance - 9))
    sd = typical_sd * np.exp(rng.normal(0, 0.6, gene_count) / 2)
    treated = np.array(list(_ARRAYS.values())) == TREATMENT
    signal = rng.normal(0, sd, (array_count, 2, gene_count))
    signal += (treated[:, :, None] - 0.5) * truth
    signal[:, 0] += level - dye_bias / 2
    signal[:, 1] += level + dye_bias / 2
    return signal


def _add_outliers(rng: np.random.Generator, signal: Floats, share: float) -> Bools:
    """Raise one channel of some spots, and return their (array, spot) mask."""
    is_outlier = rng.random(signal[:, 0].shape) < share
    array, spot = np.nonzero(is_outlier)
    signal[array, rng.integers(2, size=len(spot)), spot] += rng.uniform(0.7, 2, len(spot))
    return is_outlier


def _simulate_scan(rng: np.random.Generator, signal: Floats) -> tuple[Floats, Floats]:
    """Return the foreground and the local background that a 16-bit scanner reports."""
    array_count, _, gene_count = signal.shape
    position = np.linspace(-1, 1, gene_count)
    true_background = rng.uniform(50, 80, (array_count, 2, 1)) * (
        1 + rng.uniform(-0.2, 0.2, (array_count, 1, 1)) * position
    )
    foreground = np.exp2(signal) + true_background * rng.lognormal(0, 0.1, signal.shape)
    background = true_background * rng.lognormal(0, 0.1, signal.shape)
    return np.minimum(foreground.round(), _MAX_INTENSITY), background.round()
