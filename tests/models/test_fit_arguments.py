"""Arguments of unexpected types either work or raise InputError."""

import json

import numpy as np
import pandas as pd
import pytest

import gibbscal

SHORT_RUN = {"seed": 1, "warmup": 20, "draws": 20}
NUMBERS = {"seed": 1, "chains": 2, "warmup": 20, "draws": 20, "thin": 1, "threads": 1}
RULE = {"fdr": 0.125, "interval": 0.5, "min_fold_change": 1.5}


@pytest.fixture(scope="module")
def study():
    m = np.random.default_rng(0).normal(0, 0.2, (5, 100))
    return gibbscal.Study.from_log_ratios(m, [(0, 0)] * 3 + [(0, 1), (1, 0)])


def test_fit_numpy_scalars_and_integer_samples_equal_python_values(study, tmp_path):
    store = tmp_path / "chains.h5"
    expected = gibbscal.Tseng().fit(study, "1", "0", **NUMBERS, **RULE)
    options = {name: np.int32(value) for name, value in NUMBERS.items()}
    options |= {name: np.float32(value) for name, value in RULE.items()}
    model = gibbscal.Tseng(centre=np.True_, assume_no_dye_bias=np.False_)
    result = model.fit(
        study, np.int64(1), np.array([0]), summaries_only=np.False_, store=store, **options
    )
    result.write(tmp_path)
    record = json.loads((tmp_path / "run.json").read_text())
    assert record["settings"] == json.loads(json.dumps(expected.record()["settings"]))
    resumed = gibbscal.Tseng().fit(study, 1, 0, store=store)
    np.testing.assert_array_equal(resumed.draws(), expected.draws())


@pytest.mark.parametrize(
    "name",
    [
        *NUMBERS,
        *RULE,
        *("treatment", "control", "covariates", "store", "keep", "summaries_only", "target_ess"),
        *("max_time", "chain", "overwrite", "callback", "cancel", "executor"),
    ],
)
def test_fit_missing_value_argument_raises_input_error(study, name):
    with pytest.raises(gibbscal.InputError, match=name):
        gibbscal.Tseng().fit(study, **{"treatment": 1, "control": 0, **SHORT_RUN, name: pd.NA})


@pytest.mark.parametrize(
    "name",
    ["calibration", "preprocessing", "trust_targets", "centre", "priors", "fixed", "plug_ins"],
)
def test_model_missing_value_setting_raises_input_error(study, name):
    with pytest.raises(gibbscal.InputError, match=name):
        gibbscal.Tseng(**{name: pd.NA}).fit(study, 1, 0, **SHORT_RUN)


@pytest.mark.parametrize("contrasts", ["1 - 0", ["1 - 0"], {"x": 1}, {1: "1 - 0"}])
def test_fit_contrasts_invalid_mapping_raises_input_error(study, contrasts):
    with pytest.raises(gibbscal.InputError, match="contrasts must map"):
        gibbscal.Mixture().fit_contrasts(study, contrasts)


def test_model_calibration_path_opens_the_file(study, tmp_path):
    gibbscal.calibrate(study).save(path := tmp_path / "calibration.h5")
    expected = gibbscal.Tseng().fit(study, 1, 0, **SHORT_RUN).draws()
    for calibration in (path, str(path)):
        result = gibbscal.Tseng(calibration).fit(study.select([3, 4]), 1, 0, **SHORT_RUN)
        np.testing.assert_allclose(result.draws(), expected, atol=1e-6)


def test_compare_options_for_unknown_model_raises(study):
    with pytest.raises(gibbscal.InputError, match=r"'hierarchial'.*hierarchical"):
        gibbscal.compare(study, 1, 0, options={"hierarchial": {"centre": False}})
