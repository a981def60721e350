"""Test the invariants of each normalisation."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal

from gibbscal.data.study import Study
from gibbscal.exceptions import InputError
from gibbscal.preprocess import (
    BACKGROUNDS,
    NORMALISATIONS,
    Preprocessing,
    filter_intensities,
    normalise_intensities,
    prepare,
)
from gibbscal.preprocess.normalisation import EXTRAPOLATED_CONTROL_STATUS

METHODS = [method for method in NORMALISATIONS if method != "robust"]
SEEDED = settings(max_examples=100, derandomize=True, database=None, deadline=None)


def make_study(channels, **details):
    return Study.from_arrays(*channels, [("a", "b")] * len(channels[0]), **details)


def simulate_channels(seed, spot_count=200):
    rng = np.random.default_rng(seed)
    level = rng.uniform(6, 14, spot_count)
    curvature = np.multiply.outer([[0], [1]], np.sin(level / 2))
    return np.rint(np.exp2(level + curvature + rng.normal(0, 0.2, (2, 3, spot_count))))


def make_layout(spot_count):
    return np.stack(
        [np.arange(spot_count) // 90 + 1, np.arange(spot_count) + 1, np.ones(spot_count)], axis=1
    )


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("seed", range(3))
def test_prepare_is_invariant_to_spot_order_and_threads(method, seed):
    values, order = simulate_channels(seed), np.random.default_rng(seed).permutation(200)
    first = prepare(make_study(values, layout=make_layout(200)), Preprocessing(), method, 1)
    permuted = make_study(values[..., order], layout=make_layout(200)[order])
    assert_array_equal(prepare(permuted, Preprocessing(), method, 2).m, first.m[:, order])


@pytest.mark.parametrize("method", METHODS)
def test_prepare_swapped_channels_negate_m(method):
    studies = (
        make_study(v, layout=make_layout(200))
        for v in (simulate_channels(1), simulate_channels(1)[::-1])
    )
    first, second = (prepare(study, Preprocessing(), method) for study in studies)
    assert_allclose(second.m, -first.m, atol=1e-10)


@pytest.mark.parametrize("method", ["loess", "median"])
def test_prepare_channel_gain_changes_only_raw_ratios(method):
    gain = np.array([1, 4]).reshape(2, 1, 1)
    first, second = (
        prepare(make_study(simulate_channels(1) * factor), Preprocessing(), method)
        for factor in (1, gain)
    )
    assert_allclose(second.m, first.m, atol=1e-8)
    assert_allclose(second.raw_m, first.raw_m + 2)


def test_prepare_flagged_spots_and_controls_do_not_affect_curve():
    values, marked = simulate_channels(1), np.arange(200) < 60
    expected = prepare(make_study(values[..., ~marked]), Preprocessing(), "loess").m
    values[1][:, marked] *= 8
    for marks in ({"control": marked}, {"flagged": np.tile(marked, (3, 1))}):
        m = prepare(make_study(values, **marks), Preprocessing(), "loess").m
        assert_allclose(m[:, ~marked], expected)


@pytest.mark.parametrize("method", ["loess", "median"])
def test_prepare_named_controls_preserve_global_response(method):
    names = [f"Spike-{n}" if n % 5 == 0 else f"g{n}" for n in range(200)]
    changed = np.arange(200) % 5 > 0
    a = np.linspace(6, 14, 200)
    study = Study.from_log_ratios([0.7 + changed], [("a", "b")], [a], annotation={"name": names})
    prepared = prepare(study, Preprocessing(control_spots=("spike-*",)), method)
    assert_allclose(prepared.m[0], changed, atol=1e-8)
    with pytest.raises(InputError, match=r"matches the control 'spoke\*'"):
        prepare(study, Preprocessing(control_spots=("spoke*",)), method)


def test_prepare_average_replicates_skips_unnamed_spots():
    m = [[1, 5, 3, 7, 8, np.nan], [np.nan, 5, 4, 7, 8, np.nan]]
    probes = {"probe": ["x", "y", "x", "", "", "z"]}
    study = Study.from_log_ratios(m, [("a", "b")] * 2, annotation=probes)
    prepared = prepare(study, Preprocessing(average_replicates=True), "none")
    assert prepared.ids.tolist() == ["x", "y", "4", "5", "z"]
    assert_array_equal(prepared.m, [[2, 5, 7, 8, np.nan], [4, 5, 7, 8, np.nan]])
    assert prepared.status.tolist() == [*["ok"] * 4, "missing on every array"]


@pytest.mark.parametrize("method", ["loess", "print-tip"])
def test_prepare_controls_outside_curve_range_are_excluded(method):
    values, control = simulate_channels(1), np.arange(200) < 10
    values[..., :5], values[..., 5:10] = 8, 1000
    study = make_study(values, control=control, layout=make_layout(200))
    prepared = prepare(study, Preprocessing(), method)
    assert prepared.status.tolist() == [EXTRAPOLATED_CONTROL_STATUS] * 5 + ["ok"] * 195
    assert np.isnan(prepared.m[:, :5]).all()
    assert prepared.removed[EXTRAPOLATED_CONTROL_STATUS].tolist() == [5, 5, 5]


def test_normalise_robust_subtracts_nothing_and_masks_controls():
    values, control = simulate_channels(1), np.arange(200) < 10
    values[0, 0, 50] = np.nan
    filtered = filter_intensities(make_study(values, control=control), Preprocessing())
    normalised = normalise_intensities(filtered, "robust")
    assert_allclose(normalised.m, np.log2(values[1] / values[0]), atol=1e-12)
    assert_array_equal(normalised.fit_mask, ~control & ~np.isnan(values[0]))


def test_prepare_single_channel_ratios_are_only_centred():
    values = np.array([[0.0, 1, 2], [1, 2, 9]])
    study = replace(Study.from_single_channel(values, ["a", "b"], log2=True), ratios=True)
    assert_array_equal(prepare(study, Preprocessing(), "loess").m, [[-1, 0, 1], [-1, 0, 7]])


intensities = st.integers(1, 65535).map(float) | st.sampled_from([0.0, -5.0, 100.0, np.nan, 1e12])
channel_shapes = st.tuples(st.just(4), st.just(2), st.sampled_from([1, 5, 25, 60]))


@SEEDED
@given(
    arrays(float, channel_shapes, elements=intensities),
    st.sampled_from(BACKGROUNDS),
    st.sampled_from(METHODS),
)
def test_prepare_any_values_are_finite_or_counted_as_removed(values, background, method):
    try:
        study = make_study(
            values[:2], background=values[2:] / 8, layout=make_layout(values.shape[2])
        )
        prepared = prepare(study, Preprocessing(background=background), method)
    except InputError as error:
        assert "no usable spot" in str(error) or "look logged" in str(error)
    else:
        assert_array_equal((~np.isfinite(prepared.m)).sum(axis=1), sum(prepared.removed.values()))
        assert_array_equal(prepared.status == "ok", np.isfinite(prepared.m).any(axis=0))
