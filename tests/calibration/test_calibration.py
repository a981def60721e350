from dataclasses import replace

import numpy as np
import pytest

import gibbscal
from gibbscal.storage.file_index import FORMAT_VERSIONS
from tests.models.test_models import select_spots

SHORT = {"seed": 3, "warmup": 50, "draws": 100}


@pytest.fixture(scope="module")
def study():
    return gibbscal.simulate(300, seed=2).study


def sample_draws(model, study):
    return model.fit(study, "LPS", "resting", **SHORT).draws()


@pytest.mark.parametrize("model_class", gibbscal.MODELS.values(), ids=gibbscal.MODELS)
@pytest.mark.parametrize("settings", [{}, {"filter": "paper", "background": "subtract"}])
def test_calibration_from_file_gives_same_draws_as_arrays(model_class, settings, study, tmp_path):
    preprocessing = gibbscal.Preprocessing(**settings)
    reversed_study = select_spots(study, np.arange(300)[::-1])
    gibbscal.calibrate(reversed_study, preprocessing).save(tmp_path / "baseline.h5")
    model = model_class(gibbscal.open_calibration(tmp_path / "baseline.h5"))
    expected = sample_draws(model_class(preprocessing=preprocessing), study)
    assert np.array_equal(sample_draws(model, study.select([3, 4])), expected)
    assert np.array_equal(sample_draws(model, study), expected)  # no array counts twice


def test_calibration_with_saved_posterior_is_not_resampled(study, tmp_path):
    calibration = gibbscal.calibrate(study)
    plug_ins = calibration.baseline().plug_ins
    calibration.save(tmp_path / "baseline.h5")
    stages = set()
    result = gibbscal.Hierarchical(gibbscal.open_calibration(tmp_path / "baseline.h5")).fit(
        study, "LPS", "resting", callback=lambda batch: stages.add(batch.stage), **SHORT
    )
    assert stages == {"comparison"}
    assert result.metadata.plug_ins.items() <= plug_ins.items()


def test_appended_with_duplicate_array_name_adds_array_once(study):
    later = replace(study.select([2]), arrays=study.arrays[:1])
    calibration = gibbscal.calibrate(study.select([0, 1])).appended(later)
    assert len(calibration.appended(later).study.arrays) == 3
    assert np.array_equal(
        sample_draws(gibbscal.TsengAnova(calibration), study.select([3, 4])),
        sample_draws(gibbscal.TsengAnova(), study),
    )


def test_calibration_with_other_platform_or_preprocessing_is_refused(study):
    calibration = gibbscal.calibrate(study)
    with pytest.raises(gibbscal.InputError, match="same platform"):
        sample_draws(gibbscal.Mixture(calibration), gibbscal.simulate(301).study)
    with pytest.raises(gibbscal.InputError, match="other preprocessing: its span"):
        sample_draws(
            gibbscal.Mixture(calibration, preprocessing=gibbscal.Preprocessing(span=0.5)), study
        )


def test_calibration_with_identical_arrays_is_refused(study):
    copies = replace(study, foreground=study.foreground[[0, 0, 0, 3, 4]], flagged=None)
    with pytest.raises(gibbscal.InputError, match="copies"):
        sample_draws(gibbscal.Hierarchical(), copies)


def test_open_calibration_with_damaged_or_newer_file_is_refused(study, tmp_path, monkeypatch):
    path = tmp_path / "baseline.h5"
    gibbscal.calibrate(study).save(path)
    content = bytearray(path.read_bytes())
    with monkeypatch.context() as later_release:
        later_release.setitem(FORMAT_VERSIONS, "calibration", 99)
        gibbscal.calibrate(study).save(path)
    with pytest.raises(gibbscal.StorageError, match="Upgrade"):
        gibbscal.open_calibration(path)
    content[content.index(study.foreground[0, 0, :8].tobytes())] ^= 1
    path.write_bytes(content)
    with pytest.raises(gibbscal.StorageError, match="damaged"):
        gibbscal.open_calibration(path)


def test_posterior_with_kept_variances_has_diagnostics(study):
    summary = gibbscal.calibrate(study).posterior(keep=["variance"]).summary("variance")
    assert summary["rhat"].max() < 1.05
    assert summary["ess_bulk"].min() > 200
