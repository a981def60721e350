from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest

import gibbscal
from gibbscal.planning import estimate_power, format_detection_limit
from gibbscal.preprocess import Preprocessing, prepare
from gibbscal.report import render_power_plot, render_quality_report
from gibbscal.results.metadata import ArrayData
from tests.report.samples import ParsedPage, build_markup_study, build_protein_study, parse_report

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def parse_quality_report(study):
    assessment = gibbscal.check_quality(study)
    arrays = ArrayData.from_normalised(prepare(study, Preprocessing(), "median"))
    return assessment, ParsedPage(render_quality_report(assessment, arrays))


def test_quality_page_of_a_clean_study_passes_and_shows_names_as_text():
    _, page = parse_quality_report(build_markup_study())
    assert "No problem was found" in page.text
    assert "<s>swap1</s>" in page.text
    assert "Which arrays are alike (PCA)" in page.list_attributes("div", "aria-label")


def test_quality_page_with_an_unrelated_run_names_it_with_or_without_plots():
    study = build_protein_study()
    foreground = study.foreground.copy()
    foreground[2] = np.random.default_rng(1).permuted(foreground[2], axis=-1)
    assessment, page = parse_quality_report(replace(study, foreground=foreground))
    assert assessment.excluded_arrays == ("array3",)
    assert "array3 warning" in page.text
    for text in (page.text, ParsedPage(render_quality_report(assessment, None)).text):
        assert assessment.warnings[0].message in text
        assert "1 that a fit would leave out" in text


def test_calibration_page_opens_with_the_detection_limit_and_tabulates_power():
    calibration = gibbscal.calibrate(build_markup_study(), draws=200)
    page = parse_report(calibration)
    assert format_detection_limit(calibration) in page.text[: page.text.index("Planning")]
    assert "1.2-fold1.5-fold2-fold4-fold" in page.text
    assert "Self-self log-ratios" in page.list_attributes("div", "aria-label")


def test_power_plot_is_well_formed_svg_with_a_curve_per_fold_change():
    calibration = gibbscal.calibrate(build_markup_study(), draws=200)
    estimate = estimate_power(calibration, fold_change=[1.5, 2], array_count=[6, 2])
    root = ElementTree.fromstring(render_power_plot(estimate))
    assert {"1.5-fold", "2-fold", "2", "6"} <= set(root.itertext())
    curves = gibbscal.plots.power(estimate).lines[1:]
    np.testing.assert_allclose([line.get_ydata() for line in curves], 100 * estimate.power[:, ::-1])
