"""The path of a chain file, and the hidden work directory that holds its temporary files."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from gibbscal._utils.atomic_write import translate_write_errors
from gibbscal.exceptions import InputError, StorageError
from gibbscal.sampling.config import SamplingConfig
from gibbscal.storage.locks import try_lock
from gibbscal.storage.pending_run import load_pending_run

_MIN_FREE_BYTES = 1 << 20
_LOCK_NAME = "run.lock"


@dataclass(frozen=True)
class RunDirectory:
    """The files of one run, as one process sees them.

    Attributes
    ----------
    path : Path
        The chain file, with symbolic links resolved.
    task : int, optional
        The number of this task in a job array. None if this process runs every chain.
    before_replace : callable
        Called before the chain file is created or replaced.
    """

    path: Path
    task: int | None = None
    before_replace: Callable[[], None] = lambda: None

    @property
    def work_directory(self) -> Path:
        """The hidden directory beside the chain file."""
        return self.path.with_name(f".{self.path.name}.work")

    @property
    def calibration(self) -> RunDirectory:
        """Where this process keeps the calibration's chains until the chain file exists."""
        return RunDirectory(self.work_directory / f"calibration{self._task_suffix}.h5")

    @property
    def pending_path(self) -> Path:
        """Where this process keeps its PendingRun."""
        return self.work_directory / f"intent{self._task_suffix}.json"

    @property
    def partial_path(self) -> Path:
        """Where a process that runs every chain builds the chain file."""
        return self.work_directory / f"{self.path.name}.partial"

    @property
    def _task_suffix(self) -> str:
        return "" if self.task is None else f"-{self.task}"

    @contextmanager
    def acquire_lock(self) -> Iterator[None]:
        """Create the directories and lock the run or task. Refused input removes them again."""
        directory = self.work_directory
        with translate_write_errors(self.path):
            created = [path for path in (directory, *directory.parents) if not path.exists()]
            directory.mkdir(parents=True, exist_ok=True)
        with try_lock(directory / _LOCK_NAME, self.task) as is_locked:
            if not is_locked:
                chain = "" if self.task is None else f"chain {self.task} of "
                raise StorageError(f"Another run is writing {chain}{self.path}.")
            try:
                yield
            except InputError, StorageError:
                own_paths = {directory / _LOCK_NAME, self.pending_path}
                with suppress(OSError):
                    if created and not self.path.exists() and {*directory.iterdir()} <= own_paths:
                        for path in own_paths:
                            path.unlink(missing_ok=True)
                        for path in created:
                            path.rmdir()
                raise

    def list_files(self, *patterns: str) -> list[Path]:
        """Return the entries of the work directory that match any of the glob `patterns`.

        Listing a directory revalidates it on NFS, whereas a lookup of one name may be cached.
        """
        try:
            paths = [self.work_directory / name for name in os.listdir(self.work_directory)]
        except FileNotFoundError:
            return []
        except OSError as error:
            raise StorageError(f"Cannot open {self.work_directory}: {error.strerror}.") from None
        return sorted(path for path in paths if any(map(path.match, patterns)))

    def remove_files(self, *paths: Path) -> None:
        """Remove each of the files or directories `paths` that exists."""
        with translate_write_errors(self.path):
            for path in paths:
                if path.is_dir():
                    shutil.rmtree(path, ignore_errors=True)
                else:
                    path.unlink(missing_ok=True)

    def remove_pending_run(self) -> None:
        """Remove this process's calibration chains, and then the record that identifies them."""
        calibration = self.calibration
        self.remove_files(calibration.path, calibration.work_directory, self.pending_path)

    def check_pending_run_size(self, gene_count: int) -> None:
        """Refuse the pending run before it calibrates, if `gene_count` log-ratios cannot fit."""
        if (pending := load_pending_run(self.pending_path)) is not None:
            config = SamplingConfig(**pending.settings)
            self.check_disk_space(4 * gene_count * config.chains * config.stored_draws)

    def check_disk_space(self, required_bytes: int) -> None:
        """Raise StorageError unless `required_bytes` are free."""
        with translate_write_errors(self.path):
            free_bytes = shutil.disk_usage(self.work_directory).free
        with suppress(OSError):  # an interrupted run's partial file will be reused or removed
            free_bytes += self.partial_path.stat().st_blocks * 512
        if required_bytes + _MIN_FREE_BYTES > free_bytes:
            raise StorageError(
                f"This run needs at least {_format_size(required_bytes)} for {self.path}, but "
                f"{_format_size(free_bytes)} is free. Store fewer draws with --thin and a smaller "
                "--draws, keep fewer parameters, use --summaries-only, or write to a larger disk."
            )


def _format_size(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:,.1f} MB"
