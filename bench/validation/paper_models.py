"""The error rates of the paper's four models, on the design that they were made for."""

from pathlib import Path

from bench.page import format_table
from bench.validation.planting import plant_effects, read_null_designs

_MODELS = ("hierarchical", "tseng", "tseng-anova", "hierarchical-loess")
_DESIGNS = ("yeast 00+-", "kidney 000+-")
_SAMPLING = {"chains": 2, "warmup": 150, "draws": 200}


def build_paper_model_table(data_directory: Path, seed: int) -> str:
    rows = []
    designs = {design.name: design for design in read_null_designs(data_directory)}
    for name in _DESIGNS:
        for group in ("sparse", "strong"):
            case = plant_effects(designs[name], group, seed)
            results = [case.fit_model(), *(case.fit_model(model, **_SAMPLING) for model in _MODELS)]
            cells = ["{:,} / {:,}".format(*case.count_calls(result.columns)) for result in results]
            rows.append([f"`{name.split()[0]}`, {group}", *cells])
    return format_table(["Planting", *(f"`{model}`" for model in ("mixture", *_MODELS))], rows)
