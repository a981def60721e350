import io

import matplotlib
import pytest
from matplotlib.figure import Figure

import gibbscal
from gibbscal import plots
from gibbscal.planning import estimate_power
from tests.report.samples import (
    MARKUP_NAMES,
    SHORT_RUN,
    fit_markup_comparison,
    fit_protein_contrasts,
)


def get_plot_input(name):
    if name in ("overlap", "agreement"):
        return fit_markup_comparison()
    if name in ("p_values", "array_weights"):
        return fit_protein_contrasts()["b-a"]
    if name == "power":
        return estimate_power(fit_protein_contrasts()["b-a"], fold_change=2, array_count=4)
    return fit_markup_comparison().results["hierarchical"]


@pytest.mark.parametrize("name", plots.__all__)
def test_plot_with_axes_draws_on_them_and_changes_no_setting(name):
    settings = dict(dict.items(matplotlib.rcParams))
    ax = Figure().add_subplot()
    assert getattr(plots, name)(get_plot_input(name), ax) is ax
    assert ax.has_data()
    assert ax.figure.axes == [ax]
    assert dict(dict.items(matplotlib.rcParams)) == settings


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["intervals", "heatmap"])
def test_labels_with_mathtext_or_missing_glyphs_are_literal_or_replaced_by_ids(name):
    result = get_plot_input(name)
    ax = getattr(plots, name)(result)
    ax.figure.savefig(io.BytesIO(), format="png", dpi=30)
    labels = [text.get_text() for text in ax.texts]
    assert MARKUP_NAMES[3] in labels
    assert result.columns["id"][result.columns["name"] == "遺伝子"][0] in labels


def test_plots_without_their_input_raise_errors_that_name_it():
    result = get_plot_input("traces")
    swap_pair = gibbscal.simulate(60).study.select([3, 4])
    model = gibbscal.Tseng(plug_ins={"k": 3, "w": 0.1})
    uncalibrated = model.fit(swap_pair, "LPS", "resting", **SHORT_RUN)
    for draw, message in (
        (lambda: plots.self_self(uncalibrated), "self-self arrays"),
        (lambda: plots.dye_bias(uncalibrated), "dye swap"),
        (lambda: plots.spatial(uncalibrated), "block, row and column"),
        (lambda: plots.array_ma(uncalibrated, array="other"), "swap1, swap2"),
        (lambda: plots.p_values(uncalibrated), "no p_value"),
        (lambda: plots.array_weights(uncalibrated), "no array weights"),
        (lambda: plots.gene_values(result, gene="other"), "id or name 'other'"),
        (lambda: plots.traces(result, parameters=["other"]), "dye_effect"),
        (lambda: plots.traces(result, genes=["other"]), "No spot"),
        (lambda: plots.predictive(result, statistic="other"), "residual_sd"),
    ):
        with pytest.raises(gibbscal.InputError, match=message):
            draw()
