import json
import logging
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

import gibbscal
from gibbscal import _core
from gibbscal.execution import context, run_creation
from gibbscal.storage import hdf5_writer
from gibbscal.storage.hdf5_store import ChainFile
from tests.execution.run_helpers import (
    PROGRAM,
    TIMEOUT_SECONDS,
    assert_same_result,
    build_arguments,
    build_calibrated_model,
    cancel_fit,
    fit_study,
    run_cli,
    shorten_checkpoint_interval,
    snapshot_files,
    start_process,
    wait_for_exit,
)


@pytest.mark.parametrize("name", gibbscal.MODELS)
def test_fit_resumed_and_extended_equals_uninterrupted_fit(name, store, monkeypatch):
    settings = {"model": build_calibrated_model(name), "warmup": 150, "thin": 3}
    expected = fit_study(draws=70, **settings)
    shorten_checkpoint_interval(monkeypatch, 7)
    for sweeps in (1, 60, 149, 160, 220):
        cancel_fit(store, sweeps, **settings)
    fit_study(store, **settings)
    cancel_fit(store, 290, draws=70, **settings)
    assert_same_result(fit_study(store, draws=70, **settings), expected)


@pytest.mark.parametrize("options", [{}, {"carry_posterior": True}])
def test_fit_stopped_in_calibration_resumes_with_its_seed(options, store, monkeypatch):
    shorten_checkpoint_interval(monkeypatch)
    model = build_calibrated_model(**options)
    message = cancel_fit(store, 100, "calibration", model=model, seed=None)
    status = gibbscal.status(store)
    assert status.stage == "calibration" and max(status.sweeps) >= 100
    assert "The calibration is" in message and "the calibration is" in str(status)

    snapshot = snapshot_files(store.parent)
    with pytest.raises(gibbscal.StorageError, match="model = "):
        fit_study(store)
    assert snapshot_files(store.parent) == snapshot

    seed = json.loads(next(store.parent.rglob("intent.json")).read_text())["plan"]["seed"]
    batches = []
    resumed = fit_study(store, model, seed=None, callback=batches.append)
    assert batches[0].stage == "calibration" and batches[0].sweeps > status.sweeps[0]
    assert_same_result(resumed, fit_study(model=build_calibrated_model(**options), seed=seed))
    assert list(snapshot_files(store.parent)) == [store]


@pytest.mark.parametrize("summaries_only", [False, True])
def test_kept_parameters_extend_exactly_as_stride_doubles(summaries_only, store):
    settings = {"keep": ["array_effect", "ratio_mean", "variance"], "thin": 2, "chains": 1}
    settings |= {"summaries_only": summaries_only, "model": build_calibrated_model()}
    strides = [fit_study(store, draws=n, **settings).posterior.plan.stride for n in (301, 703)]
    cancel_fit(store, 1, draws=2500, **settings)
    result = fit_study(store, draws=2500, **settings)
    assert [*strides, result.posterior.plan.stride] == ([1, 2, 8] if summaries_only else [1, 1, 1])
    assert_same_result(result, fit_study(draws=2500, **settings))


def test_summaries_only_has_exact_moments_and_is_marked_approximate(store):
    summarised, full = fit_study(store, draws=3000, summaries_only=True), fit_study(draws=3000)
    for name in ("log2_ratio", "sd", "p_up", "p_null", "q_value"):
        assert summarised.columns[name].tobytes() == full.columns[name].tobytes()
    assert summarised.draws().tobytes() == full.draws()[:, 7::8].tobytes()
    assert summarised.record()["approximate"] and "approximate" in repr(summarised)


def test_fit_of_finished_run_writes_nothing(store):
    expected, batches = fit_study(store, seed=None), []
    snapshot = snapshot_files(store.parent)
    omitted = dict.fromkeys(["seed", "chains", "warmup", "draws"])
    assert_same_result(fit_study(store, callback=batches.append, **omitted), expected)
    assert_same_result(fit_study(store, seed=None, draws=10), expected)
    assert not batches and snapshot_files(store.parent) == snapshot


@pytest.mark.parametrize("uses_executor", [False, True])
def test_fit_with_fewer_draws_shortens_unfinished_run(uses_executor, store, monkeypatch):
    shorten_checkpoint_interval(monkeypatch)
    cancel_fit(store, 60, draws=1000)
    with ThreadPoolExecutor(1) as pool:
        result = fit_study(store, draws=100, executor=pool if uses_executor else None)
    assert_same_result(result, fit_study(draws=100))
    assert gibbscal.status(store).finished


@pytest.mark.parametrize("is_extension", [False, True])
def test_time_limit_pauses_preallocation_and_next_call_continues(is_extension, store, monkeypatch):
    monkeypatch.setattr(hdf5_writer, "_FILL_CHUNK_BYTES", 1 << 13)
    monkeypatch.setattr(context, "_MIN_PREALLOCATION_SECONDS", 0)
    monkeypatch.setattr(context, "_MIN_PREALLOCATION_CHUNKS", 50)
    if is_extension:
        fit_study(store)
    is_allocating = []
    for _ in range(10):
        with pytest.raises(gibbscal.Stopped) as error:
            fit_study(store, draws=3000, max_time=0)
        is_allocating.append("allocating" in str(error.value))
        if not is_allocating[-1]:
            break
        assert ("80 earlier draws" if is_extension else "No draws") in str(error.value)
    assert is_allocating[0] and not is_allocating[-1]
    assert np.isnan(ChainFile(store).read_draws("log2_ratio", [0, 1], slice(2500, None))).all()
    assert_same_result(fit_study(store, draws=3000), fit_study(draws=3000))


def test_warmup_during_preallocation_changes_no_draw(store, monkeypatch):
    shorten_checkpoint_interval(monkeypatch)
    monkeypatch.setattr(run_creation, "_MIN_BYTES_FOR_BACKGROUND_WARMUP", 0)
    batches, has_started = [], threading.Event()
    preallocate_datasets = hdf5_writer.ChainWriter.preallocate_datasets

    def record_batch(batch):
        batches.append((batch.chain, batch.sweeps))
        has_started.set()

    def preallocate_after_warmup_starts(writer, check):
        assert has_started.wait(TIMEOUT_SECONDS)
        preallocate_datasets(writer, check)

    monkeypatch.setattr(
        hdf5_writer.ChainWriter, "preallocate_datasets", preallocate_after_warmup_starts
    )
    assert_same_result(fit_study(store, threads=2, callback=record_batch), fit_study())
    assert sorted(batches) == [(chain, n) for chain in (0, 1) for n in (16, 24, 40, 56, 64)]


def test_stopped_message_reports_progress(store, monkeypatch):
    shorten_checkpoint_interval(monkeypatch)
    assert "with 16 of 40 draws saved" in cancel_fit(store, 40, chains=1)
    assert "62% done, with 16 of 40 draws" in cancel_fit(None, 40, chains=1)


def test_fit_logs_progress_below_warning_level(store, caplog):
    with caplog.at_level(logging.DEBUG, "gibbscal.execution"):
        fit_study(store)
    assert "Chain 1 has made 64 of 64 sweeps." in caplog.messages
    assert max(record.levelno for record in caplog.records) == logging.INFO


def test_second_writer_is_refused(tmp_path):
    arguments, outcomes = build_arguments(tmp_path, "--draws", 80), []
    study = gibbscal.read(tmp_path / "targets.tsv", tmp_path / "table.tsv")
    store = tmp_path / "out" / "chains.h5"

    def start_other_writers(batch):
        if not outcomes:
            content = store.read_bytes()
            with pytest.raises(gibbscal.StorageError, match="Another run is writing"):
                fit_study(store, study=study, chain=1)
            outcomes.append(wait_for_exit(start_process([*PROGRAM, *arguments])))
            assert store.read_bytes() == content

    result = fit_study(store, study=study, callback=start_other_writers)
    assert_same_result(result, fit_study(study=study))
    assert outcomes[0][0] == 2 and "Another run is writing" in outcomes[0][1]


def test_refused_settings_leave_no_files(tmp_path, monkeypatch):
    shorten_checkpoint_interval(monkeypatch)
    store, batches = tmp_path / "new" / "chains.h5", []
    with pytest.raises(gibbscal.StorageError, match="--summaries-only"):
        fit_study(store, build_calibrated_model(), draws=10**12, callback=batches.append)
    assert not batches and not any(tmp_path.iterdir())
    with pytest.raises(gibbscal.InputError, match="nonsense"):
        fit_study(store, build_calibrated_model(), keep=["nonsense"])
    model = build_calibrated_model()
    assert_same_result(fit_study(store, model), fit_study(model=model))


@pytest.mark.parametrize(
    "name",
    [
        "seed",
        "draws",
        "keep",
        "summaries_only",
        "target_ess",
        "overwrite",
        "threads",
        "executor",
        "chain",
        "callback",
        "cancel",
        "max_time",
    ],
)
def test_fit_with_missing_value_as_option_raises_input_error(name, store):
    with pytest.raises(gibbscal.InputError, match=name):
        fit_study(store, **{name: pd.NA})


def test_fit_with_numpy_scalars_equals_fit_with_builtins(store):
    options = {"seed": np.int64(1), "draws": np.int32(40), "summaries_only": np.False_}
    assert_same_result(fit_study(store, **options, max_time=np.float32(1e4)), fit_study())


def test_fit_with_new_rule_only_summarises_again(tmp_path):
    assert run_cli(tmp_path, "--draws", 100) in (0, 3)
    out = tmp_path / "out"
    snapshot, table = snapshot_files(out)[out / "chains.h5"], (out / "genes.tsv").read_text()
    assert run_cli(tmp_path, "--fdr", 0.3, "--interval", 0.5) in (0, 3)
    settings = json.loads((out / "run.json").read_text())["settings"]
    assert (settings["fdr"], settings["interval"], settings["draws"]) == (0.3, 0.5, 100)
    assert snapshot_files(out)[out / "chains.h5"] == snapshot
    assert (out / "genes.tsv").read_text() != table


@pytest.mark.parametrize("is_symlink", [False, True])
def test_extension_archives_outputs_of_shorter_run(is_symlink, tmp_path):
    out = tmp_path / "out"
    if is_symlink:
        out.mkdir()
        (out / "chains.h5").symlink_to(tmp_path / "elsewhere.h5")
    assert run_cli(tmp_path, "--draws", 40) in (0, 3)
    assert run_cli(tmp_path, "--draws", 9000, "--max-time", 0) == 4
    assert not [*out.glob("*.tsv"), *out.glob("*.json")]
    assert (out / "chains.h5").is_symlink() == is_symlink


def test_fit_leaves_users_files_beside_store(store):
    paths = [store.with_name(name) for name in ("genes.tsv", "run.json")]
    for path in paths:
        path.write_text("mine")
    fit_study(store)
    assert [path.read_text() for path in paths] == ["mine", "mine"]


@pytest.mark.skipif(_core.BUILD == "baseline", reason="needs two instruction sets")
def test_fit_on_other_instruction_set_continues_and_records_it(tmp_path):
    run_cli(tmp_path, "--warmup", 100, "--draws", 50, "--chains", 1)
    earlier_draws = gibbscal.open_run(tmp_path / "out").draws()

    def run_on_build(build):
        command = [*PROGRAM, *build_arguments(tmp_path, "--draws", 80)]
        return wait_for_exit(start_process(command, env=os.environ | {"GIBBSCAL_BUILD": build}))[0]

    assert run_on_build("baseline") in (0, 3)
    record = json.loads((tmp_path / "out" / "run.json").read_text())
    assert record["builds"] == [{_core.BUILD: 1, "baseline": 151}]
    assert np.array_equal(gibbscal.open_run(tmp_path / "out").draws()[:, :50], earlier_draws)
    assert run_on_build("unknown") == 2


def test_target_ess_is_reached_at_same_length_after_interruption(store):
    expected = fit_study(target_ess=500)
    convergence, draws = expected.convergence, expected.posterior.plan.draws
    assert draws > 40 and min(convergence.min_ess_bulk, convergence.min_ess_tail) >= 500
    assert_same_result(expected, fit_study(draws=draws))
    cancel_fit(store, 100, target_ess=500)
    assert_same_result(fit_study(store, target_ess=500), expected)


@dataclass(frozen=True, eq=False)
class AdaptiveModel(gibbscal.Tseng):
    """Starts with 10 draws, and doubles them until it has 80."""

    default_sampling = {"warmup": 5, "draws": 10}  # noqa: RUF012

    def compute_required_draws(self, result):
        draws = result.posterior.plan.draws
        return 2 * draws if draws < 80 else None


@pytest.fixture
def adaptive_run():
    return {"model": AdaptiveModel(), "warmup": None, "draws": None}


def test_adaptive_run_repeated_or_resumed_reaches_same_length(adaptive_run, store, monkeypatch):
    shorten_checkpoint_interval(monkeypatch, 4)
    expected = fit_study(**adaptive_run)
    assert (expected.posterior.plan.warmup, expected.posterior.plan.draws) == (5, 80)
    for sweeps in (1, 12, 15, 20, 60):
        cancel_fit(store, sweeps, **adaptive_run)
    assert_same_result(fit_study(store, **adaptive_run), expected)
    snapshot = snapshot_files(store.parent)
    assert_same_result(fit_study(store, **adaptive_run), expected)
    assert snapshot_files(store.parent) == snapshot
    with ThreadPoolExecutor(2) as pool:
        other_store = store.with_name("other.h5")
        assert_same_result(fit_study(other_store, executor=pool, **adaptive_run), expected)


@pytest.mark.parametrize("starts_adaptive", [False, True])
def test_explicit_draws_disable_adaptation_in_later_calls(starts_adaptive, adaptive_run, store):
    if starts_adaptive:
        cancel_fit(store, 1, **adaptive_run)
    assert fit_study(store, **adaptive_run | {"draws": 12}).draws().shape[1] == 12
    assert fit_study(store, **adaptive_run).draws().shape[1] == 12


def test_job_array_uses_default_length_without_adaptation(adaptive_run, store):
    assert fit_study(store, chains=1, chain=0, **adaptive_run).draws().shape[1] == 10
    assert fit_study(store, chains=1, **adaptive_run).draws().shape[1] == 10
