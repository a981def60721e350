"""The data in each chart, compared with an independent calculation or a planted truth."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

from gibbscal import plots
from gibbscal.plots.array_groups import group_arrays
from gibbscal.plots.array_similarity import build_correlation_chart, build_pca_chart
from gibbscal.plots.chart import Points
from gibbscal.plots.primitives import build_scatter
from gibbscal.results.metadata import ArrayData
from tests.report.samples import CONTROL, TREATMENT, fit_markup_comparison, fit_protein_contrasts


@pytest.fixture
def result():
    return fit_markup_comparison().results["hierarchical"]


@pytest.fixture
def protein_result():
    return fit_protein_contrasts()["b-a"]


def build_array_data(values, samples):
    names = tuple(f"array{index}" for index in range(len(samples)))
    channels = ("Cy3", "Cy5")[: len(samples[0])]
    is_self_self = np.zeros(len(samples), bool)
    return ArrayData(names, channels, samples, None, is_self_self, *[values] * 4, {}, None)


def get_texts(ax):
    return [text.get_text() for text in ax.texts]


def test_ma_has_each_analysed_gene_in_its_class(result):
    counts = result.counts
    uncalled, down, up = (line.get_ydata() for line in plots.ma(result).lines[:3])
    assert (len(up), len(down)) == (counts["up"], counts["down"])
    assert len(uncalled) + len(up) + len(down) == counts["analysed"]
    assert up.min() > 0 > down.max()


def test_volcano_labels_prefer_gene_symbols_and_do_not_overlap(protein_result):
    ax = plots.volcano(protein_result)
    assert (ax.get_xscale(), ax.get_yscale()) == ("linear", "linear")
    assert {"SYM2", "clone1"} <= set(get_texts(ax))
    FigureCanvasAgg(ax.figure).draw()
    boxes = [text.get_window_extent().shrunk(0.9, 0.7) for text in ax.texts]
    assert len(boxes) >= 8
    assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))


def test_volcano_of_any_change_has_one_class_of_calls():
    legend = plots.volcano(fit_protein_contrasts()["any-change"]).get_legend()
    assert [text.get_text().split(" ", 1)[1] for text in legend.texts] == ["changed", "not called"]


def test_p_values_counts_every_analysed_gene(protein_result):
    heights = [bar.get_height() for bar in plots.p_values(protein_result).patches]
    assert sum(heights) == protein_result.counts["analysed"]
    assert heights[0] >= 20


def test_heatmap_with_one_channel_centres_each_gene(protein_result):
    ax = plots.heatmap(protein_result, top=10)
    values = ax.images[0].get_array().filled(np.nan)
    np.testing.assert_allclose(np.nanmean(values, axis=1), 0, atol=1e-4)
    assert np.nanmin(values[:, 4:8]) > 1
    assert np.nanmax(np.delete(values, np.s_[4:8], axis=1)) < 0


def test_gene_values_by_name_negates_the_dye_swap(result):
    spot = np.nanargmax(result.columns["log2_ratio"])
    ax = plots.gene_values(result, gene=result.columns["name"][spot])
    values = np.concatenate([line.get_ydata() for line in ax.lines[1:3]])
    expected = [0, 0, 0] + [result.columns["unshrunk_log2_ratio"][spot]] * 2
    np.testing.assert_allclose(values, expected, atol=1)
    assert expected[-1] > 2


def test_group_arrays_puts_the_control_or_reference_in_the_denominator(result):
    assert group_arrays(result).names[1] == f"{TREATMENT} / {CONTROL}"
    samples = (("x", "pool"), ("pool", "x"), ("pool", "y"))
    groups = group_arrays(build_array_data(np.zeros((3, 1)), samples))
    assert groups.names == ["x / pool", "y / pool"]
    assert groups.signs.tolist() == [-1, 1, 1]
    assert not groups.is_direct


def test_pca_equals_singular_value_decomposition():
    values = np.random.default_rng(0).normal(size=(6, 200)) * np.arange(1, 7)[:, None]
    chart = build_pca_chart(build_array_data(values, (("a",),) * 6))
    left, singular, _ = np.linalg.svd(values - values.mean(axis=0), full_matrices=False)
    (points,) = [layer for layer in chart.layers if isinstance(layer, Points)]
    expected = np.abs(left * singular)[:, :2].T / np.sqrt(200)
    np.testing.assert_allclose(np.abs([points.x, points.y]), expected, rtol=1e-6)
    assert f"{singular[0] ** 2 / np.sum(singular**2):.0%}" in chart.x_axis.title


def test_correlations_with_missing_values_equal_those_of_pandas():
    rng = np.random.default_rng(0)
    values = rng.normal(20, 2, 300) + rng.normal(size=(5, 300))
    values[rng.random(values.shape) < 0.3] = np.nan
    matrix = build_correlation_chart(build_array_data(values, (("a",),) * 5)).layers[0].values
    expected = np.where(np.eye(5), np.nan, pd.DataFrame(values.T).corr())
    np.testing.assert_allclose(matrix, expected, atol=1e-6)


def test_array_weights_plots_each_weight_at_its_array():
    arrays = build_array_data(np.zeros((3, 1)), (("a",), ("b",), ("a",)))
    ax = plots.array_weights(replace(arrays, weights=np.array([1.5, 0.3, 1.2])))
    weights = {get_texts(ax)[int(x)]: y for line in ax.lines[1:] for x, y in line.get_xydata()}
    assert weights == {"array0": 1.5, "array1": 0.3, "array2": 1.2}


def test_variances_plots_the_variance_of_a_log_ratio_not_of_a_channel(result):
    arrays = result.metadata.arrays
    bayesian = plots.variances(result).lines[0].get_ydata()
    assert bayesian.mean() == pytest.approx(np.nanvar(arrays.m[arrays.self_self]), rel=0.15)


def test_overlap_counts_every_called_gene_once():
    comparison = fit_markup_comparison()
    counts = [int(text) for text in get_texts(plots.overlap(comparison)) if text.isdigit()]
    assert sum(counts) == len(comparison.columns["id"])


def test_scatter_of_many_points_is_thinned_and_keeps_outliers_with_their_keys():
    x, y = np.random.default_rng(0).normal(size=(2, 400_000))
    y[[7, 123_457]] = 9, -12
    points = build_scatter(x, y, keys=np.arange(len(x)))
    assert len(points.y) < 20_000
    assert {7, 123_457} <= set(points.keys)
    np.testing.assert_array_equal(points.y, y[points.keys])
