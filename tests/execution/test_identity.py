"""Refusing to resume another run, and replacing it with `overwrite`."""

from dataclasses import dataclass, replace

import h5py
import numpy as np
import pytest

import gibbscal
from tests.execution.run_helpers import (
    assert_same_result,
    build_calibrated_model,
    cancel_fit,
    fit_study,
    get_study,
    shorten_checkpoint_interval,
    snapshot_files,
)

STUDY = get_study()
LAST_ARRAY = STUDY.arrays[-1]
CHANGES = {
    "study": get_study(seed=1),
    "model": build_calibrated_model("tseng"),
    "seed": 2,
    "chains": 3,
    "warmup": 25,
    "thin": 2,
    "keep": ["variance"],
    "summaries_only": True,
}


def assert_refused(store, message, **settings):
    snapshot = snapshot_files(store.parent)
    with pytest.raises(gibbscal.StorageError, match=message):
        fit_study(store, **settings)
    assert snapshot_files(store.parent) == snapshot


@pytest.mark.parametrize("name", CHANGES)
def test_fit_of_other_run_is_refused_unless_overwrite(name, store):
    cancel_fit(store, 1, model=gibbscal.Tseng())
    settings = {"model": gibbscal.Tseng(), name: CHANGES[name]}
    assert_refused(store, r"holds a run with .*--overwrite", **settings)
    assert_same_result(fit_study(store, overwrite=True, **settings), fit_study(**settings))


def test_fit_with_other_option_or_calibration_is_refused(store):
    cancel_fit(store, 1, model=build_calibrated_model())
    assert_refused(store, "calibration = ", model=build_calibrated_model(draws=30))
    assert_refused(store, "fixed = {}, not", model=build_calibrated_model(fixed={"dye_effect": 0}))
    assert_refused(store, "needs at least", model=build_calibrated_model(), draws=10**12)


def change_last_item(values, value):
    values = values.copy()
    values.flat[-1] = value
    return values


@pytest.mark.parametrize(
    ("study", "message"),
    [
        (
            replace(STUDY, samples=(*STUDY.samples[:-1], STUDY.samples[-1][::-1])),
            f"array '{LAST_ARRAY}' has sample '{' and '.join(STUDY.samples[-1])}', not",
        ),
        (
            replace(STUDY, foreground=change_last_item(STUDY.foreground, 99)),
            rf"the intensities differ in the array\(s\) {LAST_ARRAY}\.",
        ),
        (replace(STUDY, arrays=(*STUDY.arrays[:-1], "new")), r"lacks the array\(s\) new\."),
        (STUDY.select(np.arange(len(STUDY.arrays)) > 0), f"also has .* {STUDY.arrays[0]}"),
        (replace(STUDY, ids=change_last_item(STUDY.ids, "other")), "rows have other ids"),
        (replace(STUDY, annotation={**STUDY.annotation, "note": STUDY.ids}), "column 'note'"),
    ],
    ids=["sample", "value", "array name", "array count", "id", "annotation"],
)
def test_refusal_of_other_data_names_difference(study, message, store):
    cancel_fit(store, 1)
    assert_refused(store, message, study=study)


def test_covariates_affect_identity_only_if_design_uses_them(store):
    values = np.random.default_rng(0).normal(8, 0.3, (6, 30))
    study = gibbscal.Study.from_single_channel(values, ["LPS", "resting"] * 3, log2=True)
    covariates = {"Age": tuple("135792"), "Note": tuple("aaaaaa")}
    study = replace(study, covariates=covariates)
    expected = fit_study(store, study=study, covariates="Age")
    annotated = replace(study, covariates=covariates | {"Note": tuple("aaaaab")})
    assert_same_result(fit_study(store, study=annotated, covariates="Age"), expected)
    corrected = replace(study, covariates=covariates | {"Age": tuple("135794")})
    message = f"array '{study.arrays[-1]}' has Age '2', not '4'"
    assert_refused(store, message, study=corrected, covariates="Age")
    assert_refused(store, 'covariates = "Age', study=study)


@dataclass(frozen=True, eq=False)
class ModelWithNewOption(gibbscal.Tseng):
    new_option: float = 2.5


def test_new_option_blocks_resuming_only_when_not_at_default(store):
    cancel_fit(store, 1, model=gibbscal.Tseng())
    assert_refused(store, "new_option = 2.5, not 0", model=ModelWithNewOption(new_option=0))
    assert_same_result(fit_study(store, ModelWithNewOption()), fit_study(model=gibbscal.Tseng()))


def test_overwrite_of_matching_run_resumes_it(store, monkeypatch):
    shorten_checkpoint_interval(monkeypatch)
    cancel_fit(store, 40, chains=1)
    batches = []
    fit_study(store, chains=1, overwrite=True, callback=batches.append)
    assert [batch.sweeps for batch in batches] == [56, 64]
    assert fit_study(store, chains=1, draws=10, overwrite=True).draws().shape[1] == 10


def test_overwrite_with_invalid_input_keeps_stored_run(store, monkeypatch):
    shorten_checkpoint_interval(monkeypatch, 100)
    expected = fit_study(store)
    content = store.read_bytes()
    for settings in ({"keep": ["nonsense"]}, {"model": gibbscal.Mixture(fixed={"nonsense": 1})}):
        with pytest.raises(gibbscal.InputError, match="nonsense"):
            fit_study(store, overwrite=True, **settings)
    message = cancel_fit(store, 1, "calibration", model=build_calibrated_model(), overwrite=True)
    assert "The calibration is" in message and store.read_bytes() == content
    assert_same_result(fit_study(store), expected)
    assert list(snapshot_files(store.parent)) == [store]


@pytest.mark.parametrize("damage", ["draws", "truncation"])
def test_overwrite_replaces_damaged_run(damage, store):
    fit_study(store)
    if damage == "draws":
        with h5py.File(store, "r+") as file:
            file["posterior/log2_ratio"][0, 0, 0] = 9
    else:
        store.write_bytes(store.read_bytes()[:-1])
    assert_refused(store, "damaged")
    assert_same_result(fit_study(store, overwrite=True), fit_study())


@pytest.mark.parametrize("kind", ["empty", "text", "hdf5", "calibration"])
def test_overwrite_never_replaces_foreign_file(kind, store):
    if kind == "hdf5":
        h5py.File(store, "w").close()
    elif kind == "calibration":
        gibbscal.calibrate(STUDY).save(store)
    else:
        store.write_text("mine" if kind == "text" else "")
    assert_refused(store, "not a gibbscal chain file", overwrite=True)


@pytest.mark.parametrize("is_finished", [False, True])
def test_write_protected_file_is_never_changed(is_finished, store):
    fit_study(store) if is_finished else cancel_fit(store, 1)
    store.chmod(0o444)
    for settings in ({"draws": 80}, {"draws": 80, "chain": 0}, {"seed": 2, "overwrite": True}):
        assert_refused(store, "write-protected", **settings)
    if is_finished:
        assert_same_result(fit_study(store), fit_study())
    else:
        assert_refused(store, "write-protected")
