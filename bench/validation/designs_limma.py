"""limma's calls under a design matrix that is written without gibbscal's design code."""

import hashlib
import subprocess
from collections.abc import Callable
from pathlib import Path

import numpy as np

from gibbscal import Study

FDR = 0.05


def compute_log_values(study: Study) -> tuple[np.ndarray, np.ndarray]:
    """Return M and A, shaped (array, spot), with no background correction or normalisation."""
    values = study.foreground
    if not study.log2:
        values = np.log2(np.where(values > 0, values, np.nan))
    m = values[:, 1] - values[:, 0] if len(study.channels) == 2 else values[:, 0]
    return m, values.mean(axis=1)


def build_indicators(labels) -> np.ndarray:
    """Return a 0/1 column for each level, in order of first appearance."""
    return np.equal.outer(np.array(labels), np.array(list(dict.fromkeys(labels)))).astype(float)


def queue_limma(
    directory: Path, study: Study, matrix: np.ndarray, contrasts: np.ndarray, is_joint: bool = False
) -> Callable[[], np.ndarray]:
    """Queue a fit, and return a function that gives its calls, shaped (contrast, spot).

    One R process solves every queued fit, and its results stay in `directory` as a cache.
    """
    m, a = compute_log_values(study)
    is_seen = ~np.isnan(m).all(axis=0)
    sizes = [is_seen.sum(), *matrix.shape, len(contrasts), len(study.channels), is_joint]
    parts = [sizes, matrix.T, contrasts, m[:, is_seen], a[:, is_seen]]
    content = np.concatenate([np.ravel(part) for part in parts], dtype=float).tobytes()
    output_path = directory / f"{hashlib.sha256(content).hexdigest()}.adjusted"
    if not output_path.exists():
        directory.mkdir(parents=True, exist_ok=True)
        output_path.with_suffix(".design").write_bytes(content)

    def get_calls() -> np.ndarray:
        if not output_path.exists():
            subprocess.run(
                ["Rscript", Path(__file__).with_name("designs.R"), directory], check=True
            )
        adjusted = np.fromfile(output_path).reshape(-1, is_seen.sum())
        calls = np.zeros((len(adjusted), len(is_seen)), dtype=bool)
        calls[:, is_seen] = adjusted <= FDR
        return calls

    return get_calls
