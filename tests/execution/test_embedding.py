import multiprocessing
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest

import gibbscal
from tests.execution.run_helpers import (
    TIMEOUT_SECONDS,
    assert_same_result,
    build_calibrated_model,
    fit_study,
    get_study,
    shorten_checkpoint_interval,
)


def create_chain(model=None, index=0):
    model = model or gibbscal.Mixture()
    return model.chain(get_study(), "LPS", "resting", seed=1, warmup=24, index=index)


@pytest.mark.parametrize("name", gibbscal.MODELS)
def test_chain_stepped_and_pickled_gives_draws_of_fit(name):
    model = build_calibrated_model(name)
    result, chain = fit_study(model=model), create_chain(model, index=1).step(10)
    chain = pickle.loads(pickle.dumps(chain)).step(14)
    for expected in result.draws()[1]:
        chain = pickle.loads(pickle.dumps(chain.step()))
        assert np.array_equal(chain.state["log2_ratio"], expected)
    assert chain.sweeps == 64 and chain.ids.tolist() == result.genes.tolist()


def test_chain_state_is_a_copy():
    chain = create_chain().step(5)
    for value in chain.state.values():
        if isinstance(value, np.ndarray):
            value[:] = np.nan
    assert np.array_equal(
        chain.step().state["log2_ratio"], create_chain().step(6).state["log2_ratio"]
    )


def test_chain_shared_by_threads_makes_every_sweep():
    chain = create_chain()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(chain.step, [25] * 16))
    assert np.array_equal(chain.state["log2_ratio"], create_chain().step(400).state["log2_ratio"])


def test_callback_receives_each_draw_once(monkeypatch):
    shorten_checkpoint_interval(monkeypatch)
    batches = []
    result = fit_study(callback=batches.append, threads=2)
    for index in (0, 1):
        chain_batches = [batch for batch in batches if batch.chain == index]
        assert [batch.sweeps for batch in chain_batches] == [16, 24, 40, 56, 64]
        draws = np.concatenate(
            [batch.draws["log2_ratio"] for batch in chain_batches if batch.draws]
        )
        assert np.array_equal(draws, result.draws()[index])


def test_callback_exception_propagates_after_checkpoint(tmp_path):
    with pytest.raises(ZeroDivisionError):
        fit_study(tmp_path / "chains.h5", callback=lambda batch: 1 / 0)
    assert gibbscal.status(tmp_path).sweeps == (24, 0)
    assert_same_result(fit_study(tmp_path / "chains.h5"), fit_study())


def test_cancel_from_other_thread_leaves_no_thread_running():
    cancel, before = threading.Event(), set(threading.enumerate())
    timer = threading.Timer(0.05, cancel.set)
    timer.start()
    with pytest.raises(gibbscal.Stopped, match="cancelled"):
        fit_study(draws=10**11, summaries_only=True, threads=2, cancel=cancel)
    timer.join()
    assert set(threading.enumerate()) <= before


def test_pickled_result_loads_unless_run_has_changed(tmp_path):
    store = tmp_path / "chains.h5"
    for result in (fit_study(), fit_study(store)):
        assert_same_result(pickle.loads(pickled := pickle.dumps(result)), fit_study())
    fit_study(store, draws=50)
    with pytest.raises(gibbscal.StorageError, match="changed since"):
        pickle.loads(pickled)


def test_fits_in_concurrent_threads_are_independent(tmp_path):
    model = build_calibrated_model()
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda n: fit_study(tmp_path / f"{n}.h5", model, seed=n), range(8)))
    for seed, result in enumerate(results):
        assert_same_result(result, fit_study(model=build_calibrated_model(), seed=seed))


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_child_process_after_parent_fit_gives_same_draws(method, tmp_path):
    expected, chain = fit_study(tmp_path / "parent.h5", threads=2), create_chain().step(5)
    with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
        assert_same_result(
            pool.submit(fit_study, tmp_path / "child.h5", threads=2).result(TIMEOUT_SECONDS),
            expected,
        )
        stepped = pool.submit(chain.step, 7).result(TIMEOUT_SECONDS)
    assert np.array_equal(stepped.state["log2_ratio"], chain.step(7).state["log2_ratio"])


HOST_SCRIPT = """
import os, pickle, random, signal, sys
import gibbscal
assert not {"h5py", "pandas", "scipy", "matplotlib", "click"} & set(sys.modules)
import numpy as np

def get_host_state():
    handlers = [signal.getsignal(number) for number in signal.valid_signals()]
    generators = pickle.dumps([random.getstate(), np.random.get_state()])
    return handlers, generators, np.geterr(), dict(os.environ)

before, study = get_host_state(), gibbscal.simulate(30).study
gibbscal.Mixture().fit(study, "LPS", "resting", draws=20)
assert not {"h5py", "pandas", "scipy", "matplotlib"} & set(sys.modules)
gibbscal.Hierarchical().fit(study, "LPS", "resting", draws=20, store="chains.h5").write(".")
gibbscal.status(".")
assert get_host_state() == before
"""


def test_library_imports_little_prints_nothing_and_keeps_global_state(tmp_path):
    process = subprocess.run([sys.executable, "-c", HOST_SCRIPT], cwd=tmp_path, capture_output=True)
    assert (process.returncode, process.stdout, process.stderr.decode()) == (0, b"", "")
