"""Microbenchmarks of the compiled kernels. GIBBSCAL_BUILD selects the instruction set."""

import numpy as np
import pytest

import gibbscal
from bench.studies import CONTROL, TREATMENT, simulate_two_colour_study
from bench.targets import PAPER_GENES
from gibbscal._core import create_generator, kernels
from gibbscal.stats.diagnostics import describe_draws

pytestmark = pytest.mark.benchmark(group="kernels", max_time=0.3)

_BLOCK_COUNT = 64  # enough to amortise a call, and few enough to stay in the cache
_VALUE_COUNT = _BLOCK_COUNT * kernels.BLOCK_LENGTH


@pytest.mark.parametrize("name", ["words", "uniforms", "normals", "gammas"])
def test_variates(benchmark, name):
    generator = create_generator(np.random.SeedSequence(1))
    assert len(benchmark(kernels.draw_variates, generator, name, _BLOCK_COUNT)) == _VALUE_COUNT


@pytest.mark.parametrize("name", ["exp", "log", "sin", "cos"])
def test_vector_function(benchmark, name):
    x = np.linspace(0.1, 1.5, _VALUE_COUNT, dtype=np.float32)
    assert np.isfinite(benchmark(kernels.evaluate_function, name, x)).all()


@pytest.mark.parametrize("model", gibbscal.MODELS)
def test_hundred_sweeps(benchmark, model):
    study = simulate_two_colour_study(PAPER_GENES)
    chain = gibbscal.MODELS[model]().chain(study, TREATMENT, CONTROL, seed=1).step(500)
    assert benchmark(chain.step, 100).sweeps >= 600


def test_describe_draws(benchmark):
    draws = np.random.default_rng(1).standard_normal((4, 2000, 64), np.float32)
    assert benchmark(describe_draws, draws)["rhat"].max() < 1.01
