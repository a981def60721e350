"""Commands and functions run in child processes that are pinned to some cores, and measured."""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from statistics import median

ROOT = Path(__file__).resolve().parents[1]
OUTPUT_DIRECTORY = ROOT / "build" / "bench"
CORE_COUNT = os.process_cpu_count()
_THREAD_VARIABLES = [f"{name}_NUM_THREADS" for name in ("OMP", "OPENBLAS", "MKL", "NUMBA", "RAYON")]
_EXIT_NOT_CONVERGED = 3


class ProcessError(Exception):
    """A child process failed. The message is its standard error."""


@contextmanager
def create_scratch_directory():
    """Yield a temporary directory under build/, because the system's may be a RAM disk."""
    OUTPUT_DIRECTORY.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="scratch-", dir=OUTPUT_DIRECTORY) as name:
        yield Path(name)


def measure_process(*command, cores=1, exit_codes=(0,)):
    """Return the `wall` and `cpu` seconds and the `peak_mb` of a command."""
    environment = os.environ | dict.fromkeys(_THREAD_VARIABLES, str(cores))
    with create_scratch_directory() as directory:
        record = directory / "usage.json"
        launcher = [sys.executable, "-I", "-S", ROOT / "bench" / "launcher.py", record, cores]
        arguments = list(map(str, [*launcher, *command]))
        process = subprocess.run(
            arguments, cwd=ROOT, env=environment, capture_output=True, text=True
        )
        if process.returncode not in exit_codes:
            raise ProcessError(process.stderr.strip() or f"Exit code {process.returncode}.")
        return json.loads(record.read_text())


def measure_gibbscal(*arguments, cores=1):
    """Measure a gibbscal command. A run that does not converge is not an error."""
    command = (sys.executable, "-m", "gibbscal", *arguments)
    return measure_process(*command, cores=cores, exit_codes=(0, _EXIT_NOT_CONVERGED))


def measure_function(function, *, cores=1, **arguments):
    """Return the dict that `function` returns in a child process, and its usage as "process"."""
    module = sys.modules[function.__module__].__spec__.name
    with create_scratch_directory() as directory:
        result_path = directory / "result.json"
        request = (module, function.__name__, json.dumps(arguments, default=str), result_path)
        usage = measure_process(sys.executable, "-m", "bench.process", *request, cores=cores)
        return json.loads(result_path.read_text()) | {"process": usage}


def compute_medians(runs):
    """Return the median of each key over dicts that have the same keys."""
    runs = list(runs)
    return {name: median(run[name] for run in runs) for name in runs[0]}


def measure_disk_mb(directory):
    """Return the total size of the files under `directory`."""
    return sum(path.stat().st_size for path in directory.rglob("*") if path.is_file()) / 1e6


def _write_result(module, function, arguments, path):
    result = getattr(import_module(module), function)(**json.loads(arguments))
    Path(path).write_text(json.dumps(result, default=lambda array: array.tolist()))


if __name__ == "__main__":
    _write_result(*sys.argv[1:])
