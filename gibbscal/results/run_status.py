"""The progress and convergence of a stored run. Nothing is locked or written."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from gibbscal._utils.typing import File
from gibbscal._utils.validation import validate_path
from gibbscal.exceptions import StorageError
from gibbscal.execution.progress import read_progress
from gibbscal.results.result import CHAIN_FILE_NAME
from gibbscal.sampling.config import SamplingConfig
from gibbscal.stats.diagnostics import (
    Convergence,
    check_convergence,
    describe_draws,
    diagnose_parameters,
)
from gibbscal.storage.chain_shards import ChainSource
from gibbscal.storage.file_index import DamagedFileError
from gibbscal.storage.run_directory import RunDirectory

_MIN_DRAWS, _MAX_DRAWS, _MAX_GENES = 20, 2000, 1024  # for the diagnostics; draws are per chain
_MAX_VERIFIED_BYTES = 1 << 30  # of an unfinished run


@dataclass(frozen=True)
class Status:
    """The progress of a stored run.

    Attributes
    ----------
    stage : str
        "setting up", "calibration", "comparison" or "merging".
    plan : SamplingConfig, optional
        The settings of that stage.
    sweeps : tuple of int
        The sweeps that each chain has committed.
    convergence : Convergence, optional
        The diagnostics of the draws that the chains have in common.
    diagnosed_shape : tuple of int
        The numbers of genes, and of draws per chain, that `convergence` is based on.
    """

    stage: str
    plan: SamplingConfig | None = None
    sweeps: tuple[int, ...] = ()
    convergence: Convergence | None = None
    diagnosed_shape: tuple[int, int] = (0, 0)

    @property
    def finished(self) -> bool:
        """Whether the chain file holds every draw."""
        plan = self.plan
        return self.stage == "comparison" and plan is not None and min(self.sweeps) >= plan.sweeps

    def __str__(self) -> str:
        if (plan := self.plan) is None:
            return "The run is being set up, or stopped before it had any draws."
        state = "Complete"
        if self.stage == "merging":
            state = "Not finished: every chain is complete, but they are not yet in one file"
        elif not self.finished:
            state = f"Not finished: the {self.stage} is {plan.format_progress(self.sweeps)}"
        lines = [f"{state} (seed {plan.seed})."]
        for index, sweeps in enumerate(self.sweeps):
            progress = f"{plan.count_draws(sweeps):,} of {plan.draws:,} draws"
            if sweeps < plan.warmup:
                progress = f"warm-up {sweeps:,} of {plan.warmup:,}"
            lines.append(f"  chain {index}: {progress}")
        if (convergence := self.convergence) is not None:
            gene_count, draw_count = self.diagnosed_shape
            problems = "".join(f"; {problem}" for problem in convergence.problems)
            lines.append(
                f"{'Converged' if convergence.converged else 'Not converged'}, based on "
                f"{gene_count:,} genes and {draw_count:,} draws per chain: worst R-hat "
                f"{convergence.worst_rhat:.3f}, least ESS {convergence.min_ess_bulk:,.0f}"
                f"{problems}."
            )
        return "\n".join(lines)


def status(path: File) -> Status:
    """Return the progress of a run, which may still be in progress, and its convergence so far.

    Parameters
    ----------
    path : str or path-like
        A chain file, or the directory that holds its chains.h5.
    """
    path = validate_path("path", path)
    with suppress(StorageError):  # a writer may replace the file during the first attempt
        return _read_status(path)
    return _read_status(path)


def _read_status(path: Path) -> Status:
    directory = RunDirectory((path / CHAIN_FILE_NAME if path.is_dir() else path).resolve())
    if not directory.path.exists():
        if not directory.work_directory.exists():
            raise StorageError(f"There is no run in {path}.")
        for calibration_path in directory.list_files("calibration*.h5"):
            with suppress(StorageError):  # it is removed when the calibration ends
                files, sources = read_progress(RunDirectory(calibration_path))
                return Status("calibration", files.main.plan, tuple(s.sweeps for s in sources))
        return Status("setting up")

    files, sources = read_progress(directory)
    config, sweeps = files.manifest.plan, tuple(source.sweeps for source in sources)
    is_sampled = min(sweeps) >= config.sweeps
    has_shards = any(source.file is not files.main for source in sources)
    progress = Status("merging" if is_sampled and has_shards else "comparison", config, sweeps)
    draw_bytes = sum(variable.nbytes for variable in files.main.variables.values())
    is_small = draw_bytes * sum(map(config.count_stored_draws, sweeps)) <= _MAX_VERIFIED_BYTES
    for index, source in enumerate(sources):
        if source.file is files.main and (is_sampled or is_small):
            source.file.verify_chain(index)
    try:
        return _add_convergence(progress, sources)
    except StorageError:
        if not has_shards:  # a shard may be renamed or merged during the read
            raise
        return progress


def _add_convergence(progress: Status, sources: Sequence[ChainSource]) -> Status:
    stride = max(source.file.plan.stride for source in sources)
    counts = {
        index: file.plan.count_stored_draws(sweeps)
        for index, (file, sweeps) in enumerate(sources)
        if file.plan.stride == stride and file.plan.count_stored_draws(sweeps) >= _MIN_DRAWS
    }
    if not counts:
        return progress
    common_count, first_file = min(counts.values()), sources[0].file
    rows = slice(0, common_count, -(-common_count // _MAX_DRAWS))
    files, columns = {index: sources[index].file for index in counts}, slice(_MAX_GENES)
    draws = {
        name: np.concatenate([f.read_draws(name, [i], rows, columns) for i, f in files.items()])
        for name in ["log2_ratio", *first_file.state_layout.sampled_parameters]
    }
    if not all(np.isfinite(values).all() for values in draws.values()):
        raise DamagedFileError.from_cause(first_file.path, "some committed draws are not finite")
    gene_draws = draws.pop("log2_ratio")
    shared_draws = {
        name: values.reshape(*values.shape[:2], *first_file.variables[name].shape)
        for name, values in draws.items()
    }
    convergence = check_convergence(describe_draws(gene_draws), diagnose_parameters(shared_draws))
    shape = np.size(gene_draws, 2), np.size(gene_draws, 1)
    return replace(progress, convergence=convergence, diagnosed_shape=shape)
