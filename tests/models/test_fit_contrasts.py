import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest

import gibbscal
from gibbscal.models import preprocessing_cache

SHORT_RUN = {"seed": 1, "warmup": 50, "draws": 100}
CONTRASTS = {"effect": "post - pre", "later": "late - pre"}


@pytest.fixture(scope="module")
def study():
    rng = np.random.default_rng(0)
    values = rng.uniform(7, 13, 300) + rng.normal(0, 0.1, (12, 300))
    values += rng.normal(0, 0.3, (4, 300)).repeat(3, axis=0)
    values[1::3, :20] += 1
    return gibbscal.Study.from_single_channel(
        values,
        ["pre", "post", "late"] * 4,
        log2=True,
        covariates={"Mouse": np.repeat(list("wxyz"), 3)},
    )


def test_fit_contrasts_each_result_equals_separate_fit(study, tmp_path):
    model = gibbscal.Mixture()
    with ThreadPoolExecutor(2) as executor:
        results = model.fit_contrasts(
            study, CONTRASTS, covariates="Mouse", executor=executor, **SHORT_RUN
        )
    assert list(results) == list(CONTRASTS)
    single = model.fit(study, "late", "pre", covariates="Mouse", **SHORT_RUN)
    np.testing.assert_array_equal(results["later"].draws(), single.draws())
    assert results["effect"].table()["called"][:20].sum() >= 18
    results.write(tmp_path)
    assert (tmp_path / "effect" / "genes.tsv").exists()
    assert (tmp_path / "contrasts.tsv").read_text().startswith("name\tup\tdown\t")


def test_fit_contrasts_all_pairs_preprocesses_once(study, monkeypatch):
    spies = {}
    for name in ("screen_study", "filter_intensities", "normalise_intensities"):
        spies[name] = Mock(wraps=getattr(preprocessing_cache, name))
        monkeypatch.setattr(preprocessing_cache, name, spies[name])
    assert len(gibbscal.Mixture().fit_contrasts(study, all_pairs=True, **SHORT_RUN)) == 3
    assert [spy.call_count for spy in spies.values()] == [1, 1, 1]


def test_fit_contrasts_failed_array_is_excluded_from_the_design(study):
    values = study.foreground.copy()
    values[0] = np.random.default_rng(1).permutation(values[0], axis=-1)
    damaged = replace(study, foreground=values)
    results = gibbscal.Mixture().fit_contrasts(damaged, CONTRASTS, covariates="Mouse", **SHORT_RUN)
    assert any(caution.arrays == study.arrays[:1] for caution in results.warnings)
    for result in results.values():
        assert result.metadata.arrays.names == study.arrays[1:]
        assert "Residual degrees of freedom: 5." in repr(result)


def test_fit_contrasts_cancelled_and_resumed_equals_uninterrupted(study, tmp_path):
    model, cancel, options = gibbscal.Mixture(), threading.Event(), {"output_directory": tmp_path}

    def cancel_in_second_contrast(batch):
        if (tmp_path / "later").exists():
            cancel.set()

    with pytest.raises(gibbscal.Stopped, match="later, run 2 of 2"):
        model.fit_contrasts(
            study,
            CONTRASTS,
            callback=cancel_in_second_contrast,
            cancel=cancel,
            **options,
            **SHORT_RUN,
        )
    assert [gibbscal.status(tmp_path / name).finished for name in CONTRASTS] == [True, False]
    resumed = model.fit_contrasts(study, CONTRASTS, **options)
    for name, expected in model.fit_contrasts(study, CONTRASTS, **SHORT_RUN).items():
        np.testing.assert_array_equal(resumed[name].draws(), expected.draws())


def test_open_contrasts_runs_of_different_data_raises(study, tmp_path):
    model = gibbscal.Mixture()
    model.fit_contrasts(study, CONTRASTS, output_directory=tmp_path, **SHORT_RUN)
    with pytest.raises(gibbscal.InputError, match="subdirectories: effect, later"):
        gibbscal.open_run(tmp_path)
    store = tmp_path / "later" / "chains.h5"
    model.fit(study.select(range(9)), "late", "pre", store=store, overwrite=True, **SHORT_RUN)
    with pytest.raises(gibbscal.StorageError, match="different data"):
        gibbscal.open_contrasts(tmp_path)


def test_fit_contrasts_draws_exceed_memory_together_raises_before_sampling(study, monkeypatch):
    one_run_bytes = 4 * len(study.ids) * 4 * SHORT_RUN["draws"]
    memory = {"SC_PHYS_PAGES": 5, "SC_PAGE_SIZE": one_run_bytes}
    monkeypatch.setattr("os.sysconf", memory.__getitem__)
    assert len(gibbscal.Mixture().fit_contrasts(study, CONTRASTS, **SHORT_RUN)) == 2
    with pytest.raises(gibbscal.StorageError, match=r"3 contrasts.*output_directory"):
        gibbscal.Mixture().fit_contrasts(study, all_pairs=True, callback=pytest.fail, **SHORT_RUN)


def test_open_contrasts_runs_share_one_copy_of_the_values(study, tmp_path):
    fitted = gibbscal.Mixture().fit_contrasts(
        study, CONTRASTS, output_directory=tmp_path, **SHORT_RUN
    )
    first, second = (run.metadata.arrays for run in gibbscal.open_contrasts(tmp_path).values())
    assert first.m is second.m
    np.testing.assert_array_equal(second.m, fitted["later"].metadata.arrays.m)


def test_fit_contrasts_any_change_counts_calls_without_direction(study):
    results = gibbscal.Mixture().fit_contrasts(
        study, CONTRASTS, covariates="Mouse", any_change=True, **SHORT_RUN
    )
    rows = results.table().set_index("name")[["up", "down", "called"]]
    called_count = results["any-change"].columns["called"].sum()
    assert called_count >= 15
    assert rows.loc["any-change"].tolist() == [0, 0, called_count]
    assert rows.loc["effect", "called"] == rows.loc["effect", ["up", "down"]].sum() >= 18
