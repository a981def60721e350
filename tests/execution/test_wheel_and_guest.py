"""Builds the example package against an installed wheel, as its user would.

GIBBSCAL_WHEEL names a wheel to use. Without it, one is built from an sdist of this source.
"""

import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

pytest.importorskip("build")
pytestmark = pytest.mark.xdist_group("wheel")  # so that only one worker builds it

ROOT = Path(__file__).parents[2]
BUILD_PRODUCTS = shutil.ignore_patterns("*.so", "__pycache__", "build", "*.egg-info")
PIP = ("-m", "pip", "install", "--no-index", "--no-deps", "--no-build-isolation", "--target")
UNOPTIMISED = """sh -c 'exec cc "$@" -O0' cc"""  # the last -O wins, and it compiles sooner

GUEST_SCRIPT = """
import pickle, sys
from concurrent.futures import ThreadPoolExecutor
import numpy as np
import cython_guest, gibbscal
from gibbscal import _core

values = np.random.default_rng(0).normal(3, 2, (301, 8))
counts = 1 + np.arange(301) % 20
outputs = {"from": gibbscal.__file__, "build": _core.BUILD, "values": values, "counts": counts}
outputs["normal"] = cython_guest.normal_model(values, 1000, 1)
with ThreadPoolExecutor(2) as pool:
    outputs["rates"] = list(pool.map(lambda _: cython_guest.log_rates(counts, 1000, 1), range(2)))

study = gibbscal.simulate(300).study
for name, model in gibbscal.MODELS.items():
    one = model(gibbscal.calibrate(study, draws=20)).chain(study, "LPS", "resting", warmup=10)
    other = pickle.loads(pickle.dumps(one))
    stepped = [other.step(3).state["log2_ratio"] for _ in range(8)]
    outputs[name] = cython_guest.log2_ratios(one, 8, 3), stepped
sys.stdout.buffer.write(pickle.dumps(outputs))
"""


def run_python(*arguments, cwd, **variables):
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    process = subprocess.run(
        [sys.executable, *arguments], cwd=cwd, env=environment, capture_output=True
    )
    assert process.returncode == 0, process.stderr.decode()[-3000:]
    return process.stdout


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A directory in which gibbscal's wheel and the example are installed."""
    directory = tmp_path_factory.mktemp("wheel")
    if wheel_path := os.environ.get("GIBBSCAL_WHEEL"):
        wheel = Path(wheel_path).absolute()
    else:
        source = shutil.copytree(
            ROOT / "gibbscal", directory / "source/gibbscal", ignore=BUILD_PRODUCTS
        ).parent
        for name in ("pyproject.toml", "setup.py", "MANIFEST.in", "README.md", "LICENSE"):
            shutil.copy(ROOT / name, source)
        build = ("-m", "build", "--no-isolation", "--outdir", directory, source)
        run_python(*build, cwd=directory, CC=UNOPTIMISED)
        (wheel,) = directory.glob("*.whl")
    site = directory / "site"
    run_python(*PIP, site, wheel, cwd=directory)
    example = shutil.copytree(
        ROOT / "examples/cython_guest", directory / "example", ignore=BUILD_PRODUCTS
    )
    run_python(*PIP, site, example, cwd=directory, PYTHONPATH=site)
    return site


@pytest.fixture(scope="module", params=["", "baseline"], ids=["fastest", "baseline"])
def outputs(request, site):
    output = run_python(
        "-c", GUEST_SCRIPT, cwd=site.parent, PYTHONPATH=site, GIBBSCAL_BUILD=request.param
    )
    outputs = pickle.loads(output)
    assert Path(outputs["from"]).is_relative_to(site) and request.param in outputs["build"]
    return outputs


def assert_uniform(probabilities):
    """Test every tenth draw, which is effectively independent."""
    assert stats.kstest(probabilities[10::10].ravel(), "uniform").pvalue > 1e-6


def test_wheel_contains_every_package_file(site):
    files = [path.relative_to(ROOT) for path in (ROOT / "gibbscal").rglob("*") if path.is_file()]
    expected = [path for path in files if path.suffix not in (".so", ".pyc", ".c")]
    assert Path("gibbscal/capi.pxd") in expected and Path("gibbscal/py.typed") in expected
    assert [path for path in expected if not (site / path).exists()] == []


def test_conjugate_updates_give_exact_posterior(outputs):
    values, (means, variances) = outputs["values"], outputs["normal"]
    variance = values.var(axis=1, ddof=1)
    assert_uniform(stats.t.cdf(means, 7, values.mean(axis=1), np.sqrt(variance / 8)))
    assert_uniform(stats.invgamma.cdf(variances, 3.5, scale=3.5 * variance))


def test_slice_update_gives_exact_posterior_on_any_thread(outputs):
    assert np.array_equal(*outputs["rates"])
    assert_uniform(stats.loggamma.cdf(outputs["rates"][0], outputs["counts"]))


@pytest.mark.parametrize("name", ["mixture", "hierarchical", "tseng"])
def test_capi_sweep_equals_chain_step(name, outputs):
    assert np.array_equal(*outputs[name])
