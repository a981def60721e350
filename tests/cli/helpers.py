import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd

FIT = "fit targets.tsv --table table.tsv --treatment LPS --control resting --out out --seed 1"
COMPARE = FIT.replace("fit", "compare")
split_command = shlex.split


def read_table(path):
    return pd.read_csv(path, sep="\t")


def edit_table(path, transform):
    transform(read_table(path)).to_csv(path, sep="\t", index=False)


def read_record(directory="out"):
    return json.loads(Path(directory, "run.json").read_text())


def read_files(directory="."):
    """Return the content of every file outside the hidden work directories."""
    paths = [path for path in Path(directory).rglob("*") if ".work" not in str(path)]
    return {str(path): path.read_bytes() for path in paths if path.is_file()}


def write_paired_study(gene_count=300):
    """Write three conditions of four patients. Genes 0-19 rise in b, and 20-39 fall in c."""
    rng = np.random.default_rng(0)
    targets = pd.DataFrame(
        [
            (f"p{patient}{sample}", sample, f"p{patient}")
            for patient in range(4)
            for sample in "abc"
        ],
        columns=["Array", "Sample", "Patient"],
    )
    values = rng.uniform(7, 13, gene_count) + rng.normal(0, 0.1, (12, gene_count))
    values += rng.normal(0, 0.5, (4, gene_count)).repeat(3, axis=0)
    values[targets["Sample"] == "b", :20] += 1
    values[targets["Sample"] == "c", 20:40] -= 1
    table = pd.DataFrame(values.T, columns=targets["Array"]).rename_axis("id")
    table.to_csv("paired.tsv", sep="\t")
    targets.to_csv("patients.tsv", sep="\t", index=False)
