"""Simulated studies of any size, from a different model than `gibbscal.simulate` and the race.

The noise has heavy tails and grows on bright spots, a fifth of the genes change a little, some
spots saturate, the flags come in patches, and the ids are not in order.
"""

import numpy as np

from gibbscal import Study
from gibbscal.io import write_table

TREATMENT, CONTROL = "treated", "untreated"
CONTRAST = ("--treatment", TREATMENT, "--control", CONTROL)
GROUPED_FILES = {
    "table": "values.tsv",
    "gzipped table": "values.tsv.gz",
    "Excel": "values.xlsx",
    "GEO series matrix": "series_matrix.txt",
    "MaxQuant": "proteinGroups.txt",
    "AnnData": "values.h5ad",
}
_MAX_EXCEL_CELLS = 500_000  # writing a larger workbook takes minutes


def simulate_two_colour_study(gene_count, array_count=5):
    """Return up to three self-self arrays, then comparisons that alternate in orientation."""
    self_self = min(3, array_count - 2)
    rng = np.random.default_rng([gene_count, array_count])
    signs = np.concatenate([np.zeros(self_self, int), np.resize([1, -1], array_count - self_self)])
    level = np.where(
        rng.random(gene_count) < 0.4, rng.normal(7, 0.5, gene_count), rng.uniform(7, 16, gene_count)
    )
    change = rng.laplace(0, 0.4, gene_count) * (rng.random(gene_count) < 0.2)
    sd = (0.12 + 0.004 * (level - 10) ** 2) / np.sqrt(rng.gamma(4, 1 / 4, gene_count))
    a = level + rng.normal(0, 0.4, (array_count, gene_count))
    m = signs[:, None] * change + sd * rng.standard_t(5, a.shape) + rng.laplace(0, 0.05, gene_count)
    m += rng.uniform(-0.4, 0.4, (array_count, 1)) * np.sin(a / 2)
    cy3, cy5 = np.clip(np.exp2([a - m / 2, a + m / 2]).round(), 1, 65535)
    pairs = {0: (CONTROL, CONTROL), 1: (CONTROL, TREATMENT), -1: (TREATMENT, CONTROL)}
    return Study.from_arrays(
        cy3,
        cy5,
        [pairs[sign] for sign in signs],
        ids=[f"P{number:x}" for number in rng.permutation(gene_count)],
        flagged=np.repeat(rng.random((array_count, gene_count // 5 + 1)) < 0.02, 5, axis=1)[
            :, :gene_count
        ],
    )


def write_targets(path, study, array_header, names):
    cy3, cy5 = np.transpose(study.samples)
    write_table(path, {array_header: names, "Cy3": cy3, "Cy5": cy5})


def write_wide_table(directory, study):
    """Write a study as one table, and return the arguments with which a command reads it."""
    targets, table = directory / "arrays.tsv", directory / "table.tsv"
    write_targets(targets, study, "Array", study.arrays)
    columns = {
        f"{array}.{channel}": values
        for array, channels in zip(study.arrays, study.foreground, strict=True)
        for channel, values in zip(study.channels, channels, strict=True)
    }
    write_table(table, {"id": study.ids, **columns}, 6)
    return targets, "--table", table


def compute_spot_positions(spot_count):
    """Return GenePix's columns for blocks of 30 by 30 spots."""
    index = np.arange(spot_count)
    return {"Block": index // 900 + 1, "Column": index % 30 + 1, "Row": index // 30 % 30 + 1}


def write_genepix(path, columns):
    write_table(path, columns)
    header = f'ATF\t1.0\n2\t{len(columns)}\n"Type=GenePix Results 3"\n"Wavelengths=635\t532"\n'
    path.write_text(header + path.read_text(), newline="\r\n")


def write_scanner_files(directory, study):
    """Write a study as GenePix files with only the columns that are read, and scans.tsv."""
    names = [f"{array}.gpr" for array in study.arrays]
    common = {**compute_spot_positions(len(study.ids)), "Name": study.ids, "ID": study.ids}
    for name, channels, flagged in zip(names, study.foreground, study.flagged, strict=True):
        columns = {**common, "Flags": -50 * flagged}
        for wavelength, values in zip((532, 635), channels.astype(int), strict=True):
            columns |= {f"F{wavelength} Mean": values, f"B{wavelength} Median": 20 + values % 17}
        write_genepix(directory / name, columns)
    write_targets(directory / "scans.tsv", study, "FileName", names)


def write_grouped_study(directory, gene_count, array_count):
    """Write groups.tsv, for one channel and up to five groups, and the values as GROUPED_FILES."""
    import anndata  # deferred, to keep it out of the measured processes
    import pandas as pd

    rng = np.random.default_rng([gene_count, array_count, 1])
    labels = np.array([TREATMENT, CONTROL, "third", "fourth", "fifth"])
    groups = np.arange(array_count) % min(len(labels), array_count // 2)
    names = [f"GSM{index + 1}" for index in range(array_count)]
    ages = rng.uniform(20, 70, array_count).round()
    write_table(directory / "groups.tsv", {"Array": names, "Sample": labels[groups], "Age": ages})
    changes = rng.laplace(0, 0.4, (len(labels), gene_count)) * (rng.random(gene_count) < 0.2)
    sd = 0.15 / np.sqrt(rng.gamma(4, 1 / 4, gene_count))
    log_values = (
        rng.uniform(7, 16, gene_count)
        + changes[groups]
        + sd * rng.standard_t(5, (array_count, gene_count))
    )
    values = np.exp2(log_values).round()
    ids = [f"P{number:x}" for number in rng.permutation(gene_count)]
    columns = dict(zip(names, values, strict=True))
    paths = {name: directory / file for name, file in GROUPED_FILES.items()}
    for name in ("table", "gzipped table"):
        write_table(paths[name], {"ID_REF": ids, **columns}, 7)
    accessions = "\t".join(["!Sample_geo_accession", *names])
    paths["GEO series matrix"].write_text(
        f"!Series_title\tsimulated\n{accessions}\n!series_matrix_table_begin\n"
        f"{paths['table'].read_text()}!series_matrix_table_end\n"
    )
    quantities = {f"LFQ intensity {name}": column for name, column in columns.items()}
    write_table(
        paths["MaxQuant"], {"Protein IDs": ids, "Majority protein IDs": ids, **quantities}, 7
    )
    frame = pd.DataFrame(values, names, ids)
    anndata.AnnData(frame).write_h5ad(paths["AnnData"])
    if values.size <= _MAX_EXCEL_CELLS:
        frame.T.to_excel(paths["Excel"], index_label="id")
