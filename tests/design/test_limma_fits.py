from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gibbscal.design import DesignRequest, fit_least_squares
from tests.design.studies import build_design, build_study

REQUESTS = {
    "paired": DesignRequest("post", "pre"),
    "factorial": DesignRequest(contrasts={"interaction": "(KO_s - KO_u) - (WT_s - WT_u)"}),
    "time-course": DesignRequest(any_change=True),
    "spline": DesignRequest(any_change=True, covariates="bs(Time, df=3)"),
    "continuous": DesignRequest(contrasts={"slope": "Dose"}, covariates="Dose"),
    "loop": DesignRequest("C", "A"),
    "batches": DesignRequest("B", "A"),
}


def read_fits():
    fits = defaultdict(lambda: defaultdict(list))
    for line in (Path(__file__).parent / "fixtures" / "limma_fits.tsv").read_text().splitlines():
        name, field, *cells = line.split("\t")
        fits[name][field] += [cell.replace("NA", "nan") for cell in cells]
    return fits


FITS = read_fits()


@pytest.mark.parametrize("name", FITS)
def test_fit_least_squares_with_missing_values_matches_limma(name):
    fields = FITS[name]
    expected = {key: np.array(cells, float) for key, cells in fields.items() if key.islower()}
    columns = {key: " ".join(cells) for key, cells in fields.items() if not key.islower()}
    if "Sample" not in columns:
        pairs = zip(columns.pop("Cy3").split(), columns.pop("Cy5").split(), strict=True)
        columns["Sample"] = " ".join(map("/".join, pairs))
    study = build_study(columns.pop("Sample"), **columns)
    design = build_design(study, REQUESTS[name.split()[0]])
    values = expected["values"].reshape(-1, len(study.arrays)).T
    assert np.isnan(values).any()

    fit = fit_least_squares(design.matrix, values, *design.contrasts.values(), covariance=True)
    assert design.residual_df == expected["df"][0]
    assert_array_equal(fit.df, expected["df"])
    sigma = np.sqrt(fit.rss / np.where(fit.df > 0, fit.df, np.nan))
    assert_allclose(sigma, expected["sigma"], rtol=1e-7)
    if "estimate" in expected:
        assert_allclose(fit.estimate[0], expected["estimate"], rtol=1e-7, atol=1e-12)
        assert_allclose(fit.unscaled_variance[0], expected["variance"], rtol=1e-7)
    else:
        precision = np.linalg.inv(fit.unscaled_covariance)
        tested_sum = np.einsum("ig,gij,jg->g", fit.estimate, precision, fit.estimate)
        has_df = fit.df > 0  # limma's side is computed from sigma
        assert_allclose(tested_sum[has_df], expected["tested_sum"][has_df], rtol=1e-7)
