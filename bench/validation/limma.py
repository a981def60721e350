"""limma's results for many cases from one R process, cached by the hash of each input."""

import hashlib
import subprocess
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bench.validation.datasets import FDR, Case, compute_log2_values

# On sound arrays, in designs this small, array weights add false calls.
_WEIGHTED_GROUPS = ("bad-array", "noisy-comparison")


def run_limma(cases: Sequence[Case], cache_directory: Path) -> list[dict[str, np.ndarray]]:
    """Return each case's columns, named as in gibbscal's table."""
    cache_directory.mkdir(parents=True, exist_ok=True)
    script = Path(__file__).with_name("limma.R")
    paths = []
    for case in cases:
        content = _serialise_case(case)
        digest = hashlib.sha256(script.read_bytes() + content).hexdigest()
        paths.append(cache_directory / f"{digest}.output")
        if not paths[-1].exists():
            paths[-1].with_suffix(".input").write_bytes(content)
    if not all(path.exists() for path in paths):
        subprocess.run(["Rscript", script, cache_directory], check=True)
    return [
        {"called": q_value <= FDR, "log2_ratio": estimate, "lower": lower, "upper": upper}
        for q_value, estimate, lower, upper in (np.fromfile(path).reshape(4, -1) for path in paths)
    ]


def _serialise_case(case: Case) -> bytes:
    study, values = case.study, compute_log2_values(case.study)
    array_count, channel_count, gene_count = values.shape
    signs = (np.array(study.samples) == case.treatment) @ np.array([-1, 1][-channel_count:])
    blocks = study.annotation.get("block", np.ones(gene_count))
    if case.name == "swirl":  # ids are b<block>_r<row>_c<column>
        blocks = np.array([spot.partition("_")[0][1:] for spot in study.ids])
    use_weights = case.group in _WEIGHTED_GROUPS and array_count > 3
    header = [gene_count, array_count, channel_count, use_weights]
    return np.concatenate([header, signs, blocks.astype(float), values.ravel()]).tobytes()
