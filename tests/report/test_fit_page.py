import base64
import shutil
import subprocess
import sys
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import gibbscal
from gibbscal.report import page_data, render_notebook_view, render_report
from tests.report.samples import (
    CONTROL,
    MARKUP_NAMES,
    SHORT_RUN,
    TREATMENT,
    ParsedPage,
    fit_markup_comparison,
    fit_protein_contrasts,
    parse_report,
)

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")
SECTIONS = ["changes", "genes", "arrays", "methods", "specialists"]


@cache
def parse_comparison_report():
    return parse_report(fit_markup_comparison())


def test_comparison_page_has_every_section_and_opens_with_the_counts():
    page, counts = parse_comparison_report(), fit_markup_comparison().results["mixture"].counts
    assert page.list_attributes("section", "id") == [*SECTIONS[:2], "models", *SECTIONS[2:]]
    assert f"{counts['up']} up: higher in {TREATMENT}" in page.header_text
    assert f"{counts['down']} down: lower in {TREATMENT}" in page.header_text
    assert page.list_attributes("div", "aria-label").count("On the slide") == 5
    assert all(url.startswith("data:image/png") for url in page.list_attributes("image", "href"))


def test_page_keeps_sampler_terms_for_the_specialists():
    text = parse_report(fit_markup_comparison().results["mixture"]).text
    for term in ("lambda", "R-hat", "Traces"):
        assert term in text[text.rindex("For specialists") :]
        assert term not in text[: text.index("was analysed with")]


def test_page_with_markup_in_names_shows_it_as_text():
    page = parse_comparison_report()
    tags = [tag for tag, _ in page.elements]
    assert not {"s", "u", "q", "img"} & set(tags)
    assert tags.count("script") == 2
    assert not any(name.startswith("on") for _, values in page.elements for name in values)
    for text in (CONTROL, "<s>swap1</s>", "<u>note</u>", "<q>file</q>", "<i>id</i>"):
        assert text in page.text
    assert set(MARKUP_NAMES) <= set(page.data["labels"][1])


def test_gene_table_data_equal_the_result():
    columns = fit_markup_comparison().results["mixture"].columns
    table = parse_comparison_report().data["tables"][0]
    (_, calls), (_, ratios), *_ = table["columns"]
    assert sorted(table["spots"]) == list(range(300))
    shown = [float(cell or "nan") for cell in ratios.split("|")]
    np.testing.assert_allclose(shown, columns["log2_ratio"][table["spots"]], atol=0.0051)
    called_count = columns["called"].sum()
    assert set(calls[:called_count]) == {"up", "down"}
    assert calls[called_count:] == [""] * (299 - called_count) + ["missing on every array"]


def test_joint_table_marks_each_methods_calls():
    columns = parse_comparison_report().data["tables"][-1]["columns"]
    counts = [cells.count("*") for kind, cells in columns if kind == "estimate"]
    assert counts == [table["called"].sum() for table in fit_markup_comparison().methods.values()]


def test_page_of_twenty_genes_one_chain_and_no_calls_says_so():
    settings = {**SHORT_RUN, "chains": 1, "draws": 1200, "summaries_only": True}
    study = gibbscal.simulate(20).study
    result = gibbscal.Tseng().fit(study, "LPS", "resting", min_fold_change=1000, **settings)
    page = parse_report(result)
    assert page.list_attributes("section", "id") == SECTIONS
    for text in ("No gene has enough", "Only one chain", "evenly spaced", "reconstructed"):
        assert text in page.text
    assert "The quality checks need at least" in page.header_text
    assert "nan" not in page.text.split()


def test_page_of_a_hundred_arrays_names_the_noisy_one_in_the_verdict_and_plots_it():
    rng = np.random.default_rng(0)
    values = rng.normal(10, 2, 300) + rng.normal(0, 0.2, (100, 300))
    values[41] += rng.normal(0, 0.8, 300)
    study = gibbscal.Study.from_single_channel(values, ["a", "b"] * 50, log2=True)
    result = gibbscal.Mixture().fit(study, "b", "a", **SHORT_RUN)
    page = parse_report(result)
    (caution,) = [one for one in result.warnings if one.arrays == ("array42",)]
    assert caution.message in page.header_text
    assert "No problem was found" not in page.header_text
    assert "6 of the 100 arrays are shown" in page.text
    assert "array42 Sample: b" in page.text


def test_page_of_unconverged_unswapped_log_ratios_fails_the_verdict():
    m = np.random.default_rng(0).normal(0, 0.3, (2, 60))
    study = gibbscal.Study.from_log_ratios(m, [("a", "b")] * 2, channels=("Light", "Heavy"))
    preprocessing = gibbscal.Preprocessing(normalise="none")
    model = gibbscal.Mixture(assume_no_dye_bias=True, preprocessing=preprocessing)
    page = parse_report(model.fit(study, "b", "a", seed=1, warmup=0, draws=8))
    assert "Do not rely on this run" in page.header_text
    assert "Dye bias is assumed absent" in page.header_text
    for text in ("Light: a, Heavy: b", "Not normalised", "did not converge"):
        assert text in page.text


def test_page_of_a_format_1_run_omits_p_values_and_does_not_vouch_for_the_data(tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "fixtures" / "format-1.zip", tmp_path)
    page = parse_report(gibbscal.open_run(tmp_path / "mixture"))
    assert "predates the quality checks" in page.header_text
    assert "Evidence (-log10 q-value)" in page.text
    assert "Histogram of p-values" not in page.text


def test_contrast_page_has_an_overview_and_the_shared_parts_once():
    results = fit_protein_contrasts()
    page = parse_report(results)
    titles = page.list_attributes("div", "aria-label")
    assert titles.count("Volcano plot") == 3
    assert titles.count("The size of their changes") == 2  # any-change has no direction
    assert titles.count("Which runs are alike (PCA)") == 1
    assert page.text.count(results["b-a"].metadata.design_description) == 1
    assert f"{results['any-change'].columns['called'].sum()} changed" in page.header_text


def test_proteomics_page_uses_its_terms_and_lists_one_sided_proteins():
    page = parse_report(fit_protein_contrasts()["b-a"])
    text = page.text[: page.text.index("was analysed with")].replace("gene_", "")
    assert "proteins analysed" in page.header_text
    assert not {"gene", "genes", "arrays", "dye"} & set(text.split())
    assert "SYM299clone299only in b" in text[text.index("Seen on one side only") :]


def test_page_data_beyond_the_limits_keep_the_called_genes(monkeypatch):
    monkeypatch.setattr(page_data, "MAX_TABLE_BYTES", 2_000_000)
    monkeypatch.setattr(page_data, "MAX_ARRAY_VALUES", 5 * 400)
    long_texts = np.full(2000, "é" * 500, dtype=object)
    annotation = {f"note{index}": long_texts for index in range(10)}
    study = replace(gibbscal.simulate(2000).study, annotation=annotation)
    result = gibbscal.Tseng().fit(study, "LPS", "resting", seed=1, chains=1, warmup=0, draws=50)
    content = render_report(result)
    page = ParsedPage(content)
    spots = page.data["spots"]
    assert set(np.flatnonzero(result.columns["called"])) < set(spots)
    assert len(content) < 2_700_000
    assert len(base64.b64decode(page.data["values"])) == 2 * 5 * 400
    assert f"holds {len(spots)} of 2,000 rows" in page.text
    assert "2 more column(s)" in page.text


def test_report_to_a_directory_raises_and_leaves_no_file(tmp_path):
    (tmp_path / "report.html").mkdir()
    with pytest.raises(gibbscal.GibbscalError, match=r"report\.html"):
        fit_markup_comparison().results["tseng"].report(tmp_path / "report.html")
    assert [path.name for path in tmp_path.iterdir()] == ["report.html"]


def test_notebook_view_has_text_but_no_scripts_or_plots():
    comparison = fit_markup_comparison()
    for outcome, expected in (
        (comparison, MARKUP_NAMES[0]),
        (comparison.results["hierarchical"], MARKUP_NAMES[0]),
        (fit_protein_contrasts(), "any-change"),
    ):
        view = ParsedPage(render_notebook_view(outcome))
        assert expected in view.text
        assert not {"script", "svg", "img"} & {tag for tag, _ in view.elements}


def test_report_imports_neither_matplotlib_nor_pandas(tmp_path):
    script = """if True:
        import sys, gibbscal
        result = gibbscal.Tseng().fit(gibbscal.simulate(20).study, "LPS", "resting", draws=20)
        result.report(sys.argv[1])
        print(sorted({"matplotlib", "pandas", "scipy.stats"} & set(sys.modules)))
    """
    command = [sys.executable, "-c", script, tmp_path / "report.html"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == "[]\n"
