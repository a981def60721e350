"""The page's scripts, in Chromium."""

import shutil

import numpy as np
import pytest

import gibbscal
from gibbscal.plots.ranking import rank_spots
from gibbscal.report import render_report
from tests.report.samples import (
    MARKUP_CONTRAST_NAME,
    MARKUP_NAMES,
    fit_markup_comparison,
    fit_protein_contrasts,
)

sync_api = pytest.importorskip("playwright.sync_api")
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = [
    pytest.mark.skipif(CHROMIUM is None, reason="chromium is not on the PATH"),
    pytest.mark.xdist_group("browser"),
]


@pytest.fixture(scope="module")
def browser():
    with sync_api.sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        yield browser
        browser.close()


@pytest.fixture(scope="module")
def tab(browser):
    return browser.new_page(offline=True, viewport={"width": 1100, "height": 900})


@pytest.fixture(scope="module")
def report_urls(tmp_path_factory):
    directory = tmp_path_factory.mktemp("reports")
    results = dict(fit_protein_contrasts())
    results = {(MARKUP_CONTRAST_NAME if k == "c-a" else k): one for k, one in results.items()}
    outcomes = {"models": fit_markup_comparison(), "contrasts": gibbscal.ContrastResults(results)}
    for name, outcome in outcomes.items():
        (directory / f"{name}.html").write_bytes(render_report(outcome))
    return {name: (directory / f"{name}.html").as_uri() for name in outcomes}


@pytest.fixture
def open_page(tab, report_urls):
    """Open a report by name. It must log nothing, request nothing and run no injected script."""
    events = []

    def record_event(event):
        url = getattr(event, "url", "")
        if not url.startswith("data:") and url not in report_urls.values():
            events.append(url or str(event))

    def open_report(name):
        tab.goto(report_urls[name])
        return tab

    event_types = ("console", "pageerror", "request")
    for event_type in event_types:
        tab.on(event_type, record_event)
    yield open_report
    for event_type in event_types:
        tab.remove_listener(event_type, record_event)
    assert events == []
    assert tab.evaluate("window.injected") is None
    assert tab.locator("img, s, u, q").count() == 0


def read_column(page, number, table_id="gene-table"):
    return page.locator(f"#{table_id} tr[tabindex] td:nth-child({number})").all_text_contents()


def hover_marker(page, chart_selector, key):
    position = page.locator(f"{chart_selector} figure > div > svg").first.evaluate(
        """(chart, key) => {
            chart.scrollIntoView({ block: "center" });
            const marker = getMarkers(chart.querySelector(".plot-area")).find((m) => m.key === key);
            return new DOMPoint(marker.x, marker.y).matrixTransform(chart.getScreenCTM()).toJSON();
        }""",
        int(key),
    )
    page.mouse.move(position["x"], position["y"])
    return position["x"], position["y"]


def test_table_header_click_sorts_numerically_then_reverses_then_resets(open_page):
    page = open_page("models")
    ratios = sorted(fit_markup_comparison().results["mixture"].columns["log2_ratio"][:-1])
    initial_ids = read_column(page, 1)
    header = page.locator("#gene-table th", has_text="log2 ratio")
    for expected in (ratios, ratios[::-1]):
        header.click()
        assert list(map(float, read_column(page, 5))) == pytest.approx(expected[:15], abs=0.0051)
    header.click()
    assert read_column(page, 1) == initial_ids

    page.locator("#joint-table th", has_text="tseng-anova").click()
    cells = read_column(page, 7, "joint-table")
    means = [float(cell.split()[0].rstrip("*")) for cell in cells if cell]
    assert len(means) > 5
    assert means == sorted(means)


def test_table_pages_filters_and_searches_with_names_as_text(open_page):
    page = open_page("models")
    page.locator("#gene-table .next").click()
    assert page.locator("#gene-table output").text_content() == "16 to 30 of 300"
    search = page.locator("#gene-table input")
    for name in MARKUP_NAMES:
        search.fill(name.upper())
        assert read_column(page, 2) == [name]
    search.fill("no such gene")
    assert page.locator("#gene-table output").text_content() == "Nothing matches"
    search.fill("")
    page.locator("#gene-table select").select_option("down")
    down_count = fit_markup_comparison().results["mixture"].counts["down"]
    assert read_column(page, 4) == ["down"] * min(down_count, 15)


def test_volcano_hover_names_a_point_and_click_shows_its_values(open_page):
    page, result = open_page("models"), fit_markup_comparison().results["mixture"]
    arrays = result.metadata.arrays
    for name in MARKUP_NAMES[:2]:
        (spot,) = np.flatnonzero(result.columns["name"] == name)
        position = hover_marker(page, "#volcano", spot)
        assert page.locator("#tooltip").text_content().startswith(name)
        page.mouse.click(*position)
        assert page.locator("#gene-panel b").text_content().startswith(name)
        values = page.locator("#gene-panel .value").all_text_contents()
        signs = [-1 if row[0] != row[1] == arrays.samples[0][0] else 1 for row in arrays.samples]
        expected = sorted(arrays.m[:, spot] * signs)
        assert sorted(map(float, values)) == pytest.approx(expected, abs=0.0051)
    hover_marker(page, "#gene-panel", 3)
    assert page.locator("#tooltip").text_content().startswith("<s>swap1</s>")
    page.mouse.move(0, 0)
    assert page.locator("#tooltip").is_hidden()


def test_row_click_shows_values_beneath_it_and_counts_those_missing(open_page):
    page, result = open_page("contrasts"), fit_protein_contrasts()["b-a"]
    for spot, marker_count in ((0, 11), (7, 12)):
        page.locator("#gene-table input").fill(f"SYM{spot} clone{spot}")
        page.locator("#gene-table tr[tabindex]").first.press("Enter")
        detail = page.locator("#gene-table .detail")
        assert detail.locator("b").text_content().startswith(f"SYM{spot} ")
        assert ("Missing on 1 of 12 runs" in detail.text_content()) == (spot == 0)
        markers = detail.locator(".plot-area").evaluate("area => getMarkers(area)")
        assert len(markers) == marker_count
        values = result.metadata.arrays.m[[marker["key"] for marker in markers], spot]
        assert np.corrcoef(values, [marker["y"] for marker in markers])[0, 1] < -0.999
    page.locator("#gene-table .selected").click()
    assert page.locator("#gene-table .detail").count() == 0


def test_contrast_switch_changes_plots_and_table_and_keeps_a_chosen_gene(open_page):
    page, results = open_page("contrasts"), fit_protein_contrasts()
    page.locator("#overview button").nth(1).click()
    assert page.locator("#contrast-select option:checked").text_content() == MARKUP_CONTRAST_NAME
    assert page.locator("#volcano > div:visible").get_attribute("data-contrast") == "1"
    assert page.locator("#gene-table").is_hidden()
    top_ids = results["c-a"].columns["id"][rank_spots(results["c-a"])[:15]].tolist()
    assert read_column(page, 1, "gene-table-1") == top_ids
    assert f"({top_ids[0]})Called down" in page.locator("#gene-panel figcaption").text_content()

    page.locator("#gene-table-1 tr[tabindex]").nth(2).click()
    page.locator("#contrast-select").select_option("2")
    assert f"({top_ids[2]})Called changed" in page.locator("#gene-panel figcaption").text_content()
    assert set(read_column(page, 4, "gene-table-2")[:10]) == {"changed"}


@pytest.mark.parametrize("name", ["models", "contrasts"])
def test_page_on_a_phone_or_paper_does_not_overflow(open_page, name):
    page = open_page(name)
    for media, width in (("print", 700), ("screen", 360), ("screen", 1100)):
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 900})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.locator("nav").is_visible() == (media == "screen")


def test_page_without_scripts_shows_every_contrast(browser, report_urls):
    page = browser.new_page(offline=True, java_script_enabled=False)
    page.goto(report_urls["contrasts"])
    assert page.locator("#volcano figure:visible").count() == 3
    assert page.locator("#gene-table-2 tbody tr:visible").count() == 15
    page.close()
