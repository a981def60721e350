"""Kills, full disks and corruption. Each write is tried, since random kills can miss a fault."""

import errno
import itertools
import os
import shutil
from contextlib import suppress

import h5py
import numpy as np
import pytest

import gibbscal
from gibbscal.cli.main import run_command
from gibbscal.execution.progress import read_progress
from gibbscal.sampling import chain
from gibbscal.storage import file_index
from gibbscal.storage.hdf5_store import ChainFile
from gibbscal.storage.hdf5_writer import ChainWriter
from gibbscal.storage.run_directory import RunDirectory
from tests.execution.run_helpers import (
    assert_same_result,
    build_calibrated_model,
    cancel_fit,
    fit_study,
    get_study,
    run_cli,
    shorten_checkpoint_interval,
    snapshot_files,
)

TINY_RUN = {"warmup": 8, "draws": 16}


@pytest.fixture(autouse=True)
def reuse_sampler_input(monkeypatch):
    """Estimate the noise of the study once, since that writes nothing and takes most of a fit."""
    build_sampler_input, results = gibbscal.Mixture.build_sampler_input, {}

    def build_once(model, context):
        if (key := context.data.m.tobytes()) not in results:
            results[key] = build_sampler_input(model, context)
        return results[key]

    monkeypatch.setattr(gibbscal.Mixture, "build_sampler_input", build_once)


def run_job_array(store):
    with suppress(gibbscal.ChainDone):
        fit_study(store, chain=0, **TINY_RUN)
    return fit_study(store, chain=1, **TINY_RUN)


def fit_tiny_run(store, model=None):
    return fit_study(store, model, **TINY_RUN)


# The call that prepares the store, and the call that is interrupted and repeated.
SCENARIOS = {
    "new": (None, fit_tiny_run),
    "calibration": (None, lambda store: fit_tiny_run(store, build_calibrated_model(draws=4))),
    "extension": (lambda store: fit_study(store, warmup=8, draws=5), fit_tiny_run),
    "job array": (lambda store: cancel_fit(store, 1, **TINY_RUN), run_job_array),
}


@pytest.fixture(params=SCENARIOS)
def scenario(request, tmp_path, monkeypatch):
    is_calibration = request.param == "calibration"
    shorten_checkpoint_interval(monkeypatch, 200 if is_calibration else 8)
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)  # a kill does not lose cached pages
    prepare_store, command = SCENARIOS[request.param]
    (directory := tmp_path / "initial").mkdir()
    if prepare_store:
        prepare_store(directory / "chains.h5")
    expected = fit_tiny_run(None, build_calibrated_model(draws=4) if is_calibration else None)
    return directory, command, expected


def hook_writes(patch, hook):
    """Call `hook` before each write, with a function that does half of that write, or None."""
    originals = {name: getattr(os, name) for name in ("pwrite", "replace", "link", "unlink")}
    metadata_writes = itertools.count()

    def write_bytes(descriptor, content, offset):
        # HDF5 writes a temporary file's metadata in many small pieces, with equivalent outcomes.
        if os.fstat(descriptor).st_size > offset and file_index.read_index_bytes(descriptor):
            hook(lambda: originals["pwrite"](descriptor, content[: len(content) // 2], offset))
        elif next(metadata_writes) % 16 == 0:
            hook(None)
        return originals["pwrite"](descriptor, content, offset)

    def wrap_function(name):
        def call_function(path, *args, dir_fd=None):
            if os.access(path, os.F_OK, dir_fd=dir_fd):  # otherwise nothing changes
                hook(None)
            return originals[name](path, *args, **({} if dir_fd is None else {"dir_fd": dir_fd}))

        return call_function

    patch.setattr(os, "pwrite", write_bytes)
    for name in ("replace", "link", "unlink"):
        patch.setattr(os, name, wrap_function(name))


def count_committed_sweeps(store):
    sources = read_progress(RunDirectory(store))[1] if store.exists() else []
    return sum(source.sweeps for source in sources)


def test_kill_before_or_during_any_write_resumes_exactly(scenario, tmp_path):
    directory, command, expected = scenario
    copies, previous = [], None  # a kill leaves the files as they are at that moment

    def copy_directory(write_half):
        nonlocal previous
        contents = {path: content for path, (content, _) in snapshot_files(directory).items()}
        if contents != previous:
            copies.append(shutil.copytree(directory, tmp_path / f"killed{len(copies)}"))
        previous = contents
        if write_half:
            write_half()
            copy_directory(None)

    with pytest.MonkeyPatch.context() as patch:
        hook_writes(patch, copy_directory)
        command(directory / "chains.h5")
    assert len(copies) > 50
    sweeps = [count_committed_sweeps(copy / "chains.h5") for copy in copies]
    assert sweeps == sorted(sweeps) and sweeps[-1] > sweeps[0]
    for copy in copies:
        assert_same_result(command(copy / "chains.h5"), expected)
        assert [path.name for path in snapshot_files(copy)] == ["chains.h5"]
        shutil.rmtree(copy)


@pytest.mark.parametrize("scenario", ["new", "extension", "job array"], indirect=True)
def test_full_disk_at_any_write_loses_nothing(scenario, tmp_path):
    directory, command, expected = scenario
    for limit in itertools.count():
        store = shutil.copytree(directory, tmp_path / f"full{limit}") / "chains.h5"
        writes, sweeps = itertools.count(), []

        def fail_at_limit(write_half, store=store, limit=limit, writes=writes, sweeps=sweeps):
            if next(writes) == limit:
                sweeps.append(count_committed_sweeps(store))
                if write_half:
                    write_half()
                raise OSError(errno.ENOSPC, "full")

        with pytest.MonkeyPatch.context() as patch:
            hook_writes(patch, fail_at_limit)
            try:
                command(store)
            except gibbscal.StorageError as error:
                assert "No space left" in str(error)
        if not sweeps:
            break
        assert count_committed_sweeps(store) >= sweeps[0]
        assert_same_result(command(store), expected)
        shutil.rmtree(store.parent)
    assert limit > 25


@pytest.mark.parametrize("command", [fit_tiny_run, run_job_array])
def test_quota_error_at_any_close_is_storage_error(command, tmp_path):
    close = os.close
    for limit in itertools.count():
        store, closes = tmp_path / str(limit) / "chains.h5", itertools.count()

        def close_file(descriptor, limit=limit, closes=closes):
            is_chain_file = False
            with suppress(OSError):
                is_chain_file = bool(file_index.read_index_bytes(descriptor))
            close(descriptor)
            if is_chain_file and next(closes) == limit:
                raise OSError(errno.EDQUOT, "quota")

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(os, "close", close_file)
            try:
                command(store)
            except gibbscal.StorageError as error:
                assert os.strerror(errno.EDQUOT) in str(error)
        assert_same_result(command(store), fit_tiny_run(None))
        if next(closes) <= limit:
            break
    assert limit >= 2


def test_long_run_syncs_draws_and_state_before_committing(tmp_path, monkeypatch):
    store, events, write_array = tmp_path / "chains.h5", [], ChainWriter._write_array
    monkeypatch.setattr(os, "fsync", lambda descriptor: events.append("sync"))
    cancel_fit(store, 1, chains=1)
    assert not events
    monkeypatch.setattr(chain, "FSYNC_THRESHOLD_SECONDS", 0)
    monkeypatch.setattr(
        ChainWriter, "_write_array", lambda *args: (events.append("write"), write_array(*args))
    )
    fit_study(store, chains=1)
    # The draws; the state and its CRC; the slot number; the sweep count.
    assert " ".join(events).endswith("write sync write write sync write sync write sync")


def classify_outcome(action, store, expected):
    try:
        assert_same_result(action(store), expected)
    except gibbscal.StorageError as error:
        assert "damaged" in str(error)
        return "reported"
    return "unchanged"


@pytest.mark.parametrize("is_finished", [True, False])
def test_flipped_bit_is_reported_or_harmless(is_finished, tmp_path, monkeypatch):
    shorten_checkpoint_interval(monkeypatch)
    store, expected = tmp_path / "chains.h5", fit_study()
    fit_study(store) if is_finished else cancel_fit(store, 40)
    content, outcomes = store.read_bytes(), set()
    byte_ranges = ChainFile(store).header.file_index.byte_ranges.values()
    edges = [i for start, length in byte_ranges for i in (start - 1, start, start + length - 1)]
    for i in [*edges, *range(0, len(content), len(content) // (500 if is_finished else 60))]:
        store.write_bytes(content[:i] + bytes([content[i] ^ 1 << i % 8]) + content[i + 1 :])
        action = gibbscal.open_run if is_finished else fit_study
        outcomes.add(classify_outcome(action, store, expected))
    assert outcomes == {"reported", "unchanged"}


def test_flipped_bit_in_calibration_file_is_reported(tmp_path):
    path = tmp_path / "calibration.h5"
    gibbscal.calibrate(get_study()).save(path)
    content = path.read_bytes()
    for i in range(0, len(content), 61):
        path.write_bytes(content[:i] + bytes([content[i] ^ 1]) + content[i + 1 :])
        with pytest.raises(gibbscal.StorageError, match="damaged"):
            gibbscal.open_calibration(path)


@pytest.mark.parametrize(
    ("name", "edit_values"),
    [
        ("log2_ratio", lambda draws: draws + (np.arange(draws.shape[2]) == 7)),
        ("log2_ratio", lambda draws: np.sort(draws, axis=1)),
        ("log2_ratio", lambda draws: draws[:, [1, 0, *range(2, 40)]]),
        ("log2_ratio", lambda draws: draws[::-1]),
        ("log2_ratio", lambda draws: draws[..., ::-1]),
        ("dye_effect", lambda draws: np.sort(draws, axis=1)),
        ("gene", lambda ids: ids[::-1]),
    ],
    ids=["values", "sorted", "two draws", "chains", "genes", "sorted shared", "labels"],
)
def test_edited_dataset_is_reported(name, edit_values, tmp_path):
    store, model = tmp_path / "chains.h5", build_calibrated_model()
    expected = fit_study(store, model)
    h5py.File(store, "r+").close()
    assert_same_result(gibbscal.open_run(store), expected)
    with h5py.File(store, "r+") as file:
        file["posterior"][name][...] = edit_values(file["posterior"][name][()])
    for action in (gibbscal.open_run, gibbscal.status, lambda store: fit_study(store, model)):
        with pytest.raises(gibbscal.StorageError, match="damaged"):
            action(store)


def test_truncated_empty_or_foreign_file_is_reported_and_kept(tmp_path, capsys):
    run_cli(tmp_path, "--draws", 10)
    store, other_path = tmp_path / "out" / "chains.h5", tmp_path / "other.h5"
    content = store.read_bytes()
    with h5py.File(other_path, "w") as file:
        file["posterior/log2_ratio"] = np.zeros((2, 3, 4))
    gibbscal.calibrate(get_study()).save(calibration_path := tmp_path / "calibration.h5")
    foreign = [other_path.read_bytes(), b"id\tvalue\n", calibration_path.read_bytes()]
    for invalid in [b"", content[:100], content[:9000], content[:-1], *foreign]:
        store.write_bytes(invalid)
        capsys.readouterr()
        assert run_cli(tmp_path) == 2
        for command in ("status", "report"):
            assert run_command([command, str(store.parent)]) == 2
        assert capsys.readouterr().err.count(f"Error: {store} is") == 3
        assert store.read_bytes() == invalid


def test_file_of_later_format_is_refused_by_version(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setitem(file_index.FORMAT_VERSIONS, "chain", 99)
        fit_study(tmp_path / "chains.h5")
    with pytest.raises(gibbscal.StorageError, match="format 99"):
        gibbscal.open_run(tmp_path / "chains.h5")
