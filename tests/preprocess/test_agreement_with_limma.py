"""Compare corrected and normalised values with the output of tests/fixtures/limma_reference.R."""

from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose

from gibbscal.data.study import Study
from gibbscal.preprocess import Preprocessing, prepare

FIXTURES = Path(__file__).parents[1] / "fixtures"
EXPECTED = pd.read_csv(FIXTURES / "limma_answers.tsv", sep="\t")
NORMEXP = Preprocessing(background="normexp", offset=16, normalise="none")
ROUNDING_TOLERANCE = 1e-7  # the expected values have seven decimals


@pytest.fixture(scope="module")
def study():
    targets = pd.DataFrame({"Array": ["a1", "a2"], "Cy3": "a", "Cy5": "b"})
    return Study.from_frames(pd.read_csv(FIXTURES / "limma_inputs.tsv", sep="\t"), targets)


def assert_matches_limma(values, name, tolerance):
    assert_allclose(values, EXPECTED[[f"{name}.1", f"{name}.2"]].T, rtol=0, atol=tolerance)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("loess", {}),
        ("loess_wide", {"span": 0.6}),
        ("print_tip", {"normalise": "print-tip"}),
        ("median", {"normalise": "median"}),
        ("subtract", {"background": "subtract"}),
    ],
)
def test_prepare_two_channels_matches_limma(study, name, options):
    settings = Preprocessing(**{"background": "none", **options})
    assert_matches_limma(prepare(study, settings, "loess").m, name, ROUNDING_TOLERANCE)


def test_prepare_normexp_matches_limma_maximum_likelihood(study):
    prepared = prepare(study, NORMEXP, "loess")
    assert_matches_limma(prepared.m, "mle_m", 1e-4)
    assert_matches_limma(prepared.a, "mle_a", 1e-4)


def test_prepare_single_channel_matches_limma_quantiles(study):
    single = Study.from_single_channel(study.foreground[:, 0], ["a", "b"])
    assert_matches_limma(
        prepare(single, Preprocessing(), "loess").m, "quantile", ROUNDING_TOLERANCE
    )
