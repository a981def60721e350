"""Test the validation of the preprocessing options."""

import json
from dataclasses import asdict, replace

import numpy as np
import pytest

from gibbscal.data.study import Study
from gibbscal.exceptions import InputError
from gibbscal.preprocess import Preprocessing, prepare, validate_settings
from gibbscal.preprocess.settings import resolve_normalisation

VALUES = np.array([[256.0, 64.0]])
TWO_CHANNEL = Study.from_arrays(VALUES, 2 * VALUES, [("a", "b")])
SINGLE_CHANNEL = Study.from_single_channel(VALUES, ["a"])
RATIOS = Study.from_log_ratios([[1.0, -1.0]], [("a", "b")])
REFERENCE_RATIOS = replace(Study.from_single_channel([[1.0, -1.0]], ["a"], log2=True), ratios=True)


@pytest.mark.parametrize(
    ("study", "options", "message"),
    [
        (TWO_CHANNEL, {"background": "subtract"}, "no background columns"),
        (TWO_CHANNEL, {"span": 0.5, "normalise": "median"}, "--span has no effect"),
        (SINGLE_CHANNEL, {"span": 0.5}, "--span has no effect"),
        (RATIOS, {"span": 0.5}, "--span has no effect"),
        (TWO_CHANNEL, {"control_spots": "1", "normalise": "none"}, "--control-spots has no"),
        (RATIOS, {"background": "normexp"}, "normexp needs intensities"),
        (RATIOS, {"offset": 50}, "--offset needs intensities"),
        (RATIOS, {"filter": "paper"}, "paper needs intensities"),
        (RATIOS, {"normalise": "quantile"}, "quantile needs intensities"),
        (TWO_CHANNEL, {"normalise": "print-tip"}, "needs the spot layout"),
        (SINGLE_CHANNEL, {"normalise": "loess"}, "needs two channels"),
        (TWO_CHANNEL, {"normalise": "robust"}, "fitted by the mixture model"),
    ],
)
def test_prepare_inapplicable_option_raises(study, options, message):
    with pytest.raises(InputError, match=message):
        prepare(study, Preprocessing(**options), "loess")


@pytest.mark.parametrize("name", ["offset", "span"])
def test_preprocessing_text_for_a_number_raises(name):
    with pytest.raises(InputError, match=f"{name} must be a number"):
        Preprocessing(**{name: "0.5"})


def test_prepare_robust_default_raises():
    with pytest.raises(InputError, match="fitted by the mixture model"):
        prepare(TWO_CHANNEL, Preprocessing(), "robust")


def test_validate_settings_span_with_median_default_raises():
    validate_settings(TWO_CHANNEL, Preprocessing(span=0.5), "robust")
    with pytest.raises(InputError, match="normalisation is 'median'"):
        validate_settings(TWO_CHANNEL, Preprocessing(span=0.5), "median")


@pytest.mark.parametrize(
    ("study", "options", "default", "expected"),
    [
        (TWO_CHANNEL, {}, "robust", "robust"),
        (TWO_CHANNEL, {"span": 0.5}, "robust", "loess"),
        (TWO_CHANNEL, {"control_spots": "1"}, "robust", "loess"),
        (TWO_CHANNEL, {"normalise": "none"}, "robust", "none"),
        (SINGLE_CHANNEL, {"control_spots": "1"}, "robust", "median"),
        (SINGLE_CHANNEL, {}, "loess", "quantile"),
        (REFERENCE_RATIOS, {}, "loess", "median"),
        (RATIOS, {}, "loess", "median"),
    ],
)
def test_resolve_normalisation_selects_applicable_method(study, options, default, expected):
    assert resolve_normalisation(study, Preprocessing(**options), default).normalise == expected


@pytest.mark.parametrize(
    "options",
    [{"background": "rma"}, {"normalise": "x"}, {"filter": ""}, {"offset": -1}, {"span": np.nan}],
)
def test_preprocessing_invalid_value_raises(options):
    with pytest.raises(InputError, match=f"{next(iter(options))} must be"):
        Preprocessing(**options)


def test_preprocessing_json_round_trip_is_equal():
    settings = Preprocessing(control_spots=("a*", "b"), offset=2.5)
    assert Preprocessing(**json.loads(json.dumps(asdict(settings)))) == settings
