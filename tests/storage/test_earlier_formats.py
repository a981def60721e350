"""Files of each format version, as tests/fixtures/format_samples.py wrote them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gibbscal
from gibbscal._utils.cautions import Caution
from gibbscal.calibration import calibration as calibration_module
from gibbscal.storage.file_index import FORMAT_VERSIONS
from gibbscal.storage.hdf5_store import ChainFile
from tests.execution.run_helpers import snapshot_files
from tests.fixtures.format_samples import KERNEL_MODELS, UNFINISHED_RUNS

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture(params=range(1, max(FORMAT_VERSIONS.values()) + 1), ids="format {}".format)
def directory(request, tmp_path):
    for archive in FIXTURES.glob(f"format-{request.param}*.zip"):
        shutil.unpack_archive(archive, tmp_path)
    assert ChainFile(tmp_path / "mixture/chains.h5").header.file_index.version == request.param
    return tmp_path


def read_study(directory):
    return gibbscal.read(directory / "targets.tsv", directory / "table.tsv")


def test_calibration_opens_and_saves_without_sampling(directory, monkeypatch):
    monkeypatch.setattr(calibration_module, "execute_run", lambda *args: pytest.fail("sampled"))
    stored = gibbscal.open_calibration(directory / "baseline.h5")
    stored.save(directory / "copy.h5")
    for calibration in (stored, gibbscal.open_calibration(directory / "copy.h5")):
        assert calibration.contains_arrays(gibbscal.calibrate(read_study(directory)))
        for model, loess in (("hierarchical", False), ("tseng", True)):
            expected = json.loads((directory / model / "run.json").read_text())["plug_ins"]
            actual = calibration.baseline(loess).plug_ins
            assert expected and {name: actual[name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("name", KERNEL_MODELS)
def test_finished_run_opens_with_its_table_and_extends(name, directory):
    result, store = gibbscal.open_run(directory / name), directory / name / "chains.h5"
    expected = pd.read_csv(directory / name / "genes.tsv", sep="\t").loc[:, "log2_ratio":"arrays"]
    assert {"log2_ratio", "lower", "rhat", "variance"} <= set(expected)
    for column, values in expected.items():
        np.testing.assert_allclose(
            result.columns[column], values, rtol=1e-4, atol=1e-6, err_msg=column
        )
    assert all(isinstance(caution, Caution) for caution in result.warnings)

    model = gibbscal.MODELS[name](gibbscal.open_calibration(directory / "baseline.h5"))
    study, snapshot = read_study(directory), snapshot_files(directory)
    earlier_draws = model.fit(study, "LPS", "resting", store=store).draws()
    assert snapshot_files(directory) == snapshot
    model.fit(study, "LPS", "resting", draws=40, store=store)
    draws = gibbscal.open_run(store).draws()
    assert draws.shape[1] == 40 and np.isfinite(draws).all()
    assert np.array_equal(draws[:, :20], earlier_draws)


@pytest.mark.parametrize("name", UNFINISHED_RUNS)
def test_unfinished_run_completes_with_same_posterior(name, directory, monkeypatch):
    monkeypatch.setattr(calibration_module, "_MIN_UPDATES_FOR_CHECKPOINT", 0)
    store, batches = directory / "unfinished" / name / "chains.h5", []
    model, status = gibbscal.MODELS[UNFINISHED_RUNS[name][0]](), gibbscal.status(store)
    model.fit(read_study(directory), "LPS", "resting", store=store, callback=batches.append)
    assert max(status.sweeps) > status.plan.warmup
    for batch in batches:
        assert batch.stage != status.stage or batch.sweeps > status.sweeps[batch.chain]
    assert list(snapshot_files(store.parent)) == [store]

    # Later kernels and other processors give other draws, which are independent at this thinning.
    result = gibbscal.open_run(store)
    expected = pd.read_csv(directory / "completed" / name / "genes.tsv", sep="\t")
    assert (
        result.draws().shape == (2, 60, expected["sd"].count()) and result.posterior.plan.seed == 1
    )
    standard_error = expected["sd"] * np.sqrt(2 / 120)
    assert (
        np.nanmax(np.abs(result.columns["log2_ratio"] - expected["log2_ratio"]) / standard_error)
        < 5
    )
    assert 0.85 < np.nanmedian(result.columns["sd"] / expected["sd"]) < 1.15
