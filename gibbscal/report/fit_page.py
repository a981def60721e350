"""Build the template context for one result, several contrasts or a comparison of models."""

from typing import Any

from gibbscal._utils.cautions import Caution
from gibbscal.plots import gene_effects, gene_profiles, model_overlap
from gibbscal.plots.chart import Chart
from gibbscal.report import methods_text, tables
from gibbscal.report.array_section import build_array_section
from gibbscal.report.model_section import build_convergence_section, build_noise_charts
from gibbscal.report.page_data import ROWS_PER_PAGE, build_page_data
from gibbscal.report.verdict import build_verdict, describe_unchecked_data
from gibbscal.results.model_comparison import Comparison
from gibbscal.results.outcome import Outcome
from gibbscal.results.result import Result
from gibbscal.results.text_summary import format_data_notes, format_sampling_notes

_NOT_CONVERGED = Caution(
    "not-converged",
    "The chains did not converge, so some estimates would change from run to run. They need more "
    "--draws; the report's section for specialists has the details.",
)


def build_notebook_context(outcome: Outcome) -> dict[str, Any]:
    """Return the context of notebook.html.

    `runs` has every model or contrast. `contrasts` has those whose calls are shown, which for a
    comparison is the default model alone.
    """
    comparison = outcome if isinstance(outcome, Comparison) else None
    runs = dict(outcome.get_runs())
    if len(runs) == 1:
        runs = {"": next(iter(runs.values()))}
    contrasts = {"mixture": runs["mixture"]} if comparison else runs
    runs = contrasts | runs
    result = next(iter(contrasts.values()))
    arrays = result.metadata.arrays
    warnings = {name: _list_warnings(run) for name, run in runs.items()}
    if comparison:  # the calls shown are mixture's, and the table of methods states each rule
        warnings = {
            name: tuple(caution for caution in cautions if caution.code != "no-fdr-control")
            for name, cautions in warnings.items()
        }
    return {
        "result": result,
        "comparison": comparison,
        "runs": runs,
        "contrasts": contrasts,
        "verdict": build_verdict(warnings),
        "gene_tables": [tables.build_gene_table(run) for run in contrasts.values()],
        "joint_table": comparison and tables.build_joint_table(comparison),
        "gene": arrays.terms.gene,
        "terms": arrays.terms,
    }


def build_fit_context(outcome: Outcome) -> dict[str, Any]:
    """Return the context of fit.html."""
    context = build_notebook_context(outcome)
    result, comparison, runs = context["result"], context["comparison"], context["runs"]
    results = list(context["contrasts"].values())
    charts = [_build_contrast_charts(run) for run in results]
    one_sided_tables = [tables.build_one_sided_table(run) for run in results]
    page_tables = context["gene_tables"] + one_sided_tables
    if comparison:
        page_tables.append(context["joint_table"])
        charts[0]["overlap"] = model_overlap.build_overlap_chart(comparison)
        charts[0]["agreement"] = model_overlap.build_agreement_chart(
            comparison, "hierarchical", "tseng"
        )
    noise_result = runs["hierarchical"] if comparison else result
    is_normalised = result.metadata.preprocessing.normalise != "none"
    all_charts = [chart for group in charts for chart in group.values()]
    methods = methods_text.format_methods(runs, is_comparison=bool(comparison))
    return context | {
        "unchecked_reason": describe_unchecked_data(
            context["terms"], len(result.metadata.ids), result.metadata.quality_checked
        ),
        "charts": charts,
        "gene_chart": gene_profiles.build_gene_value_chart(result, page_tables[0].spots[0]),
        "one_sided_tables": one_sided_tables,
        "page_tables": page_tables,
        "page_data": build_page_data(result, page_tables, all_charts),
        "max_annotation_columns": tables.MAX_ANNOTATION_COLUMNS,
        "rows_per_page": ROWS_PER_PAGE,
        "notes": [format_data_notes(run) for run in results],
        "technical_notes": [format_sampling_notes(run) for run in results],
        "section": build_array_section(result, context["verdict"].flagged_arrays, is_normalised),
        "noise_metadata": noise_result.metadata,
        "noise_charts": build_noise_charts(noise_result),
        "convergence": {
            name: build_convergence_section(run, is_detailed=run is result or not comparison)
            for name, run in runs.items()
        },
        "methods": methods,
        "references": methods_text.list_references(methods),
        "is_background_rescaled": methods_text.is_background_rescaled(result.metadata),
        "settings": {name: methods_text.format_settings(run) for name, run in runs.items()},
    }


def _list_warnings(result: Result) -> tuple[Caution, ...]:
    return result.warnings if result.converged else (*result.warnings, _NOT_CONVERGED)


def _build_contrast_charts(result: Result) -> dict[str, Chart]:
    charts = {
        "volcano": gene_effects.build_volcano_chart(result),
        "heatmap": gene_profiles.build_heatmap_chart(result),
        "ma": gene_effects.build_ma_chart(result),
    }
    if not result.metadata.contrast.is_any_change:
        charts["intervals"] = gene_effects.build_interval_chart(result)
    if "p_value" in result.columns:
        charts["p_values"] = gene_effects.build_p_value_chart(result)
    return charts
