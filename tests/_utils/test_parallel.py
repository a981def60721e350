import os
import subprocess
import sys

import pytest

from gibbscal._utils import parallel


@pytest.fixture
def cgroup_root(tmp_path, monkeypatch):
    """Simulate a node with 64 CPUs and no limits."""
    monkeypatch.setattr(os, "process_cpu_count", lambda: 64)
    monkeypatch.setattr(parallel, "_CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(parallel, "_CGROUP_MEMBERSHIP", tmp_path / "membership")
    for name in parallel.SCHEDULER_CPU_VARIABLES:
        monkeypatch.delenv(name, raising=False)
    return tmp_path


@pytest.mark.parametrize("name", ["SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE", "PBS_NUM_PPN"])
@pytest.mark.parametrize(("value", "expected"), [("3", 3), ("100", 64), ("0", 64), ("2(x2)", 64)])
def test_get_cpu_count_respects_scheduler_variable(name, value, expected, cgroup_root, monkeypatch):
    monkeypatch.setenv(name, value)
    assert parallel.get_cpu_count() == expected


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/job/step", {"job/cpu.max": "400000 100000", "job/step/cpu.max": "max 100000"}, 4),
        ("0::/job", {"job/cpu.max": "max 100000"}, 64),
        (
            "5:cpuset:/\n4:cpu,cpuacct:/docker/a",
            {"cpu,cpuacct/cpu.cfs_quota_us": "300000", "cpu,cpuacct/cpu.cfs_period_us": "100000"},
            3,
        ),
        ("4:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64),
    ],
)
def test_get_cpu_count_respects_cgroup_quota(membership, files, expected, cgroup_root):
    for name, text in {"membership": membership, **files}.items():
        (cgroup_root / name).parent.mkdir(parents=True, exist_ok=True)
        (cgroup_root / name).write_text(f"{text}\n")
    assert parallel.get_cpu_count() == expected


def test_get_cpu_count_respects_python_cpu_count():
    script = "from gibbscal._utils.parallel import get_cpu_count; print(get_cpu_count())"
    environment = os.environ | {"PYTHON_CPU_COUNT": "1"}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment) == b"1\n"
