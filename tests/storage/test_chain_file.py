"""A chain file as `status`, h5py, xarray, ArviZ and a kept Result read it."""

import os
import resource
import tracemalloc
import warnings

import h5py
import numpy as np
import pytest

import gibbscal
from gibbscal.cli.main import run_command
from gibbscal.execution import job_array
from gibbscal.stats import posterior
from gibbscal.storage import protocol
from tests.execution.run_helpers import (
    assert_same_result,
    build_calibrated_model,
    cancel_fit,
    fit_study,
    get_study,
    shorten_checkpoint_interval,
    snapshot_files,
)


@pytest.fixture
def store(tmp_path):
    return tmp_path / "chains.h5"


def test_unwritten_draws_read_as_nan(store, monkeypatch):
    shorten_checkpoint_interval(monkeypatch)
    cancel_fit(store, 40, chains=1)
    with h5py.File(store) as file:
        assert file["gibbscal/committed_sweeps"][0] == 40
        for name in ("log2_ratio", "weights"):
            draws = file["posterior"][name][0]
            assert np.isfinite(draws[:16]).all() and np.isnan(draws[16:]).all()
    with pytest.raises(gibbscal.StorageError, match="not finished"):
        gibbscal.open_run(store.parent)


@pytest.mark.filterwarnings("ignore::FutureWarning:arviz")
def test_xarray_and_arviz_name_axes_of_equal_length(store):
    xarray, arviz = pytest.importorskip("xarray"), pytest.importorskip("arviz")
    result = fit_study(store, build_calibrated_model(), draws=30, keep=["array_effect"])
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        with xarray.open_dataset(store, group="posterior") as dataset:
            datasets = [dataset.load(), arviz.from_netcdf(store).posterior]
        with xarray.open_datatree(store) as tree:
            assert set(tree.children) == {"gibbscal", "posterior"}
    for dataset in datasets:
        assert dataset["log2_ratio"].dims == ("chain", "draw", "gene")
        assert dataset["array_effect"].dims == ("chain", "draw", "array", "gene")
        assert dataset["dye_effect"].dims == ("chain", "draw")
        assert dataset["gene"].values.tolist() == result.genes.tolist()
        assert np.array_equal(dataset["log2_ratio"], result.draws())


def test_status_of_running_fit_changes_nothing(store, monkeypatch, capsys):
    shorten_checkpoint_interval(monkeypatch)
    statuses = []

    def record_status(batch):
        snapshot = snapshot_files(store.parent)
        statuses.append(gibbscal.status(store.parent))
        assert snapshot_files(store.parent) == snapshot

    assert_same_result(fit_study(store, callback=record_status), fit_study())
    totals = [sum(status.sweeps) for status in statuses]
    assert totals[0] == 0 and totals == sorted(set(totals))
    assert not any(status.finished for status in statuses)
    assert statuses[0].convergence is None and statuses[-1].convergence.worst_rhat > 0.9
    assert run_command(["status", str(store.parent)]) == 0
    assert "Complete (seed 1).\n  chain 0: 40 of 40 draws" in capsys.readouterr().out


def test_status_counts_shards_but_is_unfinished_until_merge(store, monkeypatch):
    shorten_checkpoint_interval(monkeypatch)
    assert "32 of 80 draws saved" in cancel_fit(store, 56, chain=1)
    assert gibbscal.status(store).sweeps == (0, 56)
    monkeypatch.setattr(job_array, "_create_marker", lambda *args: False)
    for chain in (0, 1):
        with pytest.raises(gibbscal.ChainDone):
            fit_study(store, chain=chain)
    status = gibbscal.status(store)
    assert (status.stage, status.sweeps, status.finished) == ("merging", (64, 64), False)
    fit_study(store, chain=0)
    assert gibbscal.status(store).finished


def test_status_of_empty_directory_raises_storage_error(tmp_path):
    with pytest.raises(gibbscal.StorageError, match="no run"):
        gibbscal.status(tmp_path)


def test_threads_sharing_free_slots_keep_every_checkpoint_valid(store, monkeypatch):
    shorten_checkpoint_interval(monkeypatch, 2)
    assert_same_result(fit_study(store, chains=8, threads=8), fit_study(chains=8))
    assert gibbscal.status(store).finished
    with h5py.File(store) as file:
        assert len(file["gibbscal/checkpoints"]) == 10


def test_kept_result_holds_no_file_descriptor(store):
    fit_study(store.with_name("first.h5"))
    descriptor_count = len(os.listdir("/dev/fd"))
    results = [fit_study(store), gibbscal.open_run(store)]
    assert np.array_equal(*(result.draws() for result in results))
    assert len(os.listdir("/dev/fd")) <= descriptor_count


def test_kept_result_reads_extended_file_but_not_replaced_file(store):
    result = fit_study(store)
    fit_study(store, draws=50)
    assert_same_result(result, fit_study())
    fit_study(store, seed=2, overwrite=True)
    with pytest.raises(gibbscal.StorageError, match="has been replaced"):
        result.draws()
    assert np.array_equal(result.columns["sd"], fit_study().columns["sd"])


def test_open_run_without_free_descriptors_does_not_report_damage(store):
    fit_study(store)
    gibbscal.open_run(store)
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    with pytest.raises(gibbscal.StorageError, match=r"Cannot open .*Too many open files"):
        try:
            resource.setrlimit(resource.RLIMIT_NOFILE, (0, limits[1]))
            gibbscal.open_run(store)
        finally:
            resource.setrlimit(resource.RLIMIT_NOFILE, limits)


@pytest.mark.parametrize("summaries_only", [False, True])
def test_peak_memory_does_not_grow_with_draws(summaries_only, store, monkeypatch):
    """The chunk sizes are lowered, so that a short run reaches them."""
    shorten_checkpoint_interval(monkeypatch, 200)
    monkeypatch.setattr(protocol, "IO_CHUNK_BYTES", 1 << 18)
    monkeypatch.setattr(posterior, "COLUMN_CHUNK_BYTES", 1 << 18)
    monkeypatch.setattr(posterior, "MAX_RANKED_DRAWS", 2000)
    settings = {"study": get_study(250), "summaries_only": summaries_only, "threads": 1}
    fit_study(store, **settings)
    peaks = []
    for draws in (2000, 16_000):  # 4 MB and 32 MB of draws
        tracemalloc.start()
        assert fit_study(store, draws=draws, **settings).columns
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < peaks[0] + 1_000_000
