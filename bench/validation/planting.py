"""Known effects planted in real arrays that differ by noise alone."""

import zlib
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from bench.validation.datasets import (
    Case,
    compute_log2_values,
    read_study,
    read_truth,
    select_spots,
)
from gibbscal import Preprocessing, Study
from gibbscal.preprocess import prepare

_SAMPLES = {"0": ("control", "control"), "+": ("control", "treated"), "-": ("treated", "control")}


@dataclass(frozen=True)
class Planting:
    """Sizes and noise are in units of the median gene's SD across arrays."""

    changed_fraction: float
    distribution: str = "uniform"  # from 2 to 10 with a random sign, or "laplace" or "normal"
    scale: float = 1
    log_amplitude_sd: float = 0
    single_array_noise: float = 0
    comparison_noise: float = 0

    def draw_effects(self, rng: np.random.Generator, gene_count: int) -> np.ndarray:
        if self.distribution == "uniform":
            sizes = rng.uniform(2, 10, gene_count) * rng.choice([-1, 1], gene_count)
        else:
            sizes = getattr(rng, self.distribution)(size=gene_count)
        return np.where(rng.random(gene_count) < self.changed_fraction, self.scale * sizes, 0)


PLANTINGS = {
    "null": Planting(0),
    "sparse": Planting(0.01),
    "strong": Planting(0.3),
    "small": Planting(0.3, "laplace", 1.5),
    "uneven": Planting(0.3, "laplace", 3, log_amplitude_sd=0.3),
    "widespread": Planting(0.7, "normal"),
    "bad-array": Planting(0.05, single_array_noise=3),
    "noisy-comparison": Planting(0.05, scale=2, comparison_noise=2),
}


@dataclass(frozen=True, eq=False)
class NullDesign:
    """Arrays are drawn from one of `pools`. Each role is 0 (no treatment), + or - (dye swap)."""

    name: str
    study: Study
    pools: list[np.ndarray]
    roles: str


def read_null_designs(data_directory: Path) -> list[NullDesign]:
    designs = []
    for name, pool_columns, layouts in (
        ("yeast", [], ("00+-", "00++", "+-+-")),
        ("kidney", ["is_reference"], ("000+-", "000++", "+-+-")),
        ("ccl4", ["Cy3", "RIN.Cy3", "RIN.Cy5"], ("0+-",)),
        ("latin", ["Sample"], ("000+++", "000000++++++")),
    ):
        path = data_directory / name
        study, targets = read_study(path), pd.read_table(path / "targets.tsv")
        mask = np.isfinite(compute_log2_values(study)).all(axis=(0, 1))
        if name == "yeast":
            mask &= read_truth(path, "de", study) == 0
        elif name == "kidney":
            targets["is_reference"] = targets["Cy3"] == "reference"
        elif name == "ccl4":  # a contiguous quarter of the slide
            rows = study.annotation["row"].astype(int)
            mask &= 4 * rows <= rows.max()
        pools = [np.arange(len(targets))]
        if pool_columns:
            pools = list(targets.groupby(pool_columns).indices.values())
        study = select_spots(study, mask)
        designs += [NullDesign(f"{name} {roles}", study, pools, roles) for roles in layouts]
    return designs


def plant_effects(design: NullDesign, group: str, seed: int) -> Case:
    """Return a case of `PLANTINGS[group]`. `seed` selects the arrays, genes and effects."""
    planting, array_count = PLANTINGS[group], len(design.roles)
    rng = np.random.default_rng([seed, zlib.crc32(f"{design.name} {group}".encode())])
    pool = design.pools[rng.integers(len(design.pools))]
    study = design.study.select(rng.choice(pool, array_count, replace=False))
    is_two_channel = len(study.channels) == 2
    noise = study.foreground[:, 0]
    if is_two_channel:
        noise = prepare(study, Preprocessing(), "loess", threads=1).m
    unit = np.nanmedian(noise.std(axis=0, ddof=1))

    effect = unit * planting.draw_effects(rng, len(study.ids))
    signs = np.array(["-0+".index(role) - 1 for role in design.roles])
    amplitudes = rng.lognormal(0, planting.log_amplitude_sd, array_count)
    noise_sd = planting.comparison_noise * np.abs(signs).astype(float)
    noise_sd[rng.integers(array_count)] += planting.single_array_noise
    added = np.outer(signs * amplitudes, effect)
    added += unit * noise_sd[:, None] * rng.standard_normal(added.shape)

    channel_weights = np.array([[-0.5], [0.5]] if is_two_channel else [[1.0]])
    study = replace(
        study,
        foreground=study.foreground + added[:, None] * channel_weights,
        samples=tuple(_SAMPLES[role][-len(study.channels) :] for role in design.roles),
        covariates={},
    )
    return Case(design.name, group, study, "treated", "control", effect, {"trust_targets": True})
