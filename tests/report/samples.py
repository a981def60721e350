"""Small results that the plot and report tests share, and an HTML parser."""

import json
from dataclasses import replace
from functools import cache
from html.parser import HTMLParser

import numpy as np

import gibbscal
from gibbscal.data.conversion import convert_to_texts
from gibbscal.report import render_report

SHORT_RUN = {"seed": 1, "chains": 2, "warmup": 100, "draws": 200, "threads": 1}
TREATMENT, CONTROL = '<b onclick="x">$\\frac$ 処理</b>', "it's_a & co"
MARKUP_NAMES = [
    "</script><script>window.injected = 1</script>",
    "<img src=x onerror='window.injected = 1'>",
    "<!--<script>",
    "$\\notacommand_{$",
    'a|b "quoted" {{ 7 * 7 }}',
    "遺伝子",
    "ζ-актин\u2028",
]
MARKUP_CONTRAST_NAME = "<img src=x onerror='window.injected = 1'> & \"b\""
PROTEIN_SAMPLES = ["a"] * 4 + ["b"] * 4 + ["<u>c</u>"] * 4


def build_markup_study():
    """Return 300 spots on a grid, the last one missing, with markup in every kind of name."""
    simulation = gibbscal.simulate(300)
    study = simulation.study
    names, ids = study.annotation["name"].copy(), study.ids.copy()
    changed_spots = np.argsort(-np.abs(simulation.truth))[: len(MARKUP_NAMES)]
    names[changed_spots] = MARKUP_NAMES
    ids[changed_spots[0]] = "<i>id</i>"
    foreground = study.foreground.copy()
    foreground[:, :, -1] = np.nan
    sample_names = {"LPS": TREATMENT, "resting": CONTROL}
    return replace(
        study,
        ids=ids,
        foreground=foreground,
        annotation={"name": names, "<u>note</u>": convert_to_texts(["-"] * 300)},
        arrays=tuple(f"<s>{name}</s>" for name in study.arrays),
        samples=tuple(tuple(sample_names[name] for name in row) for row in study.samples),
        layout=np.indices((4, 5, 15)).reshape(3, -1).T + 1,
        checksums={"<q>file</q>\udcff.gpr": "0" * 64},
    )


@cache
def fit_markup_comparison():
    return gibbscal.compare(build_markup_study(), TREATMENT, CONTROL, **SHORT_RUN)


def build_protein_study():
    """Return 300 proteins: 0-19 are up in b, 20-29 down in c, and the last is absent from a."""
    rng = np.random.default_rng(0)
    values = rng.normal(22, 2, 300) + rng.normal(0, 0.2, (12, 300))
    values[4:8, :20] += np.linspace(4, 2, 20)
    values[8:, 20:30] -= np.linspace(4, 2, 10)
    values[:4, -1] = values[5, 0] = np.nan
    study = gibbscal.Study.from_single_channel(values, PROTEIN_SAMPLES, log2=True)
    annotation = {
        "name": convert_to_texts(f"clone{index}" for index in range(300)),
        "Gene Symbol": convert_to_texts("NA" if i == 1 else f"SYM{i}" for i in range(300)),
    }
    return replace(study, annotation=annotation, feature_kind="protein")


@cache
def fit_protein_contrasts():
    contrasts = {"b-a": "b - a", "c-a": "`<u>c</u>` - a"}
    return gibbscal.Mixture().fit_contrasts(
        build_protein_study(), contrasts, any_change=True, **SHORT_RUN
    )


class ParsedPage(HTMLParser):
    """A page's elements, its text outside scripts and styles, and its JSON data."""

    def __init__(self, source):
        super().__init__()
        self.elements, self.text, self.data = [], "", None
        self.feed(source if isinstance(source, str) else source.decode())

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        if self.cdata_elem not in ("script", "style"):
            self.text += data
        elif self.elements[-1][1].get("type") == "application/json":
            self.data = json.loads(data)

    @property
    def header_text(self):
        return self.text[: self.text.index("Changes")]

    def list_attributes(self, tag, name):
        return [values[name] for other, values in self.elements if other == tag and name in values]


def parse_report(outcome):
    return ParsedPage(render_report(outcome))
