"""Compose a methods paragraph for a manuscript from the settings of the runs."""

import json
from collections.abc import Callable, Mapping

from gibbscal._version import __version__
from gibbscal.design import Contrast
from gibbscal.models.method_phrases import join_words
from gibbscal.models.registry import MODELS
from gibbscal.results.metadata import FitMetadata
from gibbscal.results.model_comparison import SAM_RULE
from gibbscal.results.result import Result

type Runs = Mapping[str, Result]  # by model or by contrast

# By the author that the paragraph cites.
_REFERENCES = {
    "Blangiardo": "Blangiardo M, et al. (2006) Using a calibration experiment to assess "
    "gene-specific information: full Bayesian and empirical Bayesian models for two-channel "
    "microarray data. Bioinformatics 22(1):50-57. doi:10.1093/bioinformatics/bti750",
    "Storey": "Storey JD, et al. (2004) Strong control, conservative point estimation and "
    "simultaneous conservative consistency of false discovery rates: a unified approach. Journal "
    "of the Royal Statistical Society B 66(1):187-205.",
    "Tusher": "Tusher VG, et al. (2001) Significance analysis of microarrays applied to the "
    "ionizing radiation response. PNAS 98:5116-5121.",
    "Vehtari": "Vehtari A, et al. (2021) Rank-normalization, folding, and localization: an "
    "improved R-hat for assessing convergence of MCMC. Bayesian Analysis 16(2):667-718.",
}
_FILTER_CLAUSES = {
    "none": "No spots were filtered by flag or quality",
    "flags": "Any flagged or blank spots were removed",
    "paper": "Spots were filtered by the rules of Blangiardo et al. (2006), keeping the genes "
    "that passed on every array",
}
_BACKGROUND_CLAUSES = {
    "none": "no background correction was applied",
    "subtract": "any recorded background was subtracted",
    "normexp": "any recorded background was corrected by normexp",
}


def format_methods(runs: Runs, is_comparison: bool = False) -> str:
    """Return the paragraph for one run, several contrasts, or a comparison of models."""
    results = list(runs.values())
    sentences = [_describe_study(results), *_describe_preprocessing(results[0].metadata)]
    descriptions = [MODELS[result.metadata.model].describe_method(result) for result in results]
    if is_comparison:
        sentences += [sentence for description in descriptions for sentence in description]
    else:  # a sentence that differs between contrasts is given for the first
        sentences += [
            sentence
            if all(sentence in description for description in descriptions)
            else f"{sentence.removesuffix('.')} (for {next(iter(runs))}; likewise for the others)."
            for sentence in descriptions[0]
        ]
    models = [MODELS[result.metadata.model] for result in results]
    sentences += dict.fromkeys(note for model in models for note in model.method_notes)
    sentences += _merge_clauses(runs, _describe_sampling)
    sentences += _merge_clauses(runs, lambda run: f"calls followed this rule: {run.calling_rule}")
    if is_comparison:
        sentences.append(
            "One-class SAM (Tusher et al. 2001) was run on the log-ratios given to tseng, calling "
            f"by a {SAM_RULE}."
        )
    elif len(results) == 1:
        sentences.append(_describe_counts(results[0]))
    return " ".join([*sentences, _describe_convergence(runs)])


def list_references(paragraph: str) -> list[str]:
    """Return the works that `paragraph` cites."""
    return [text for author, text in _REFERENCES.items() if f"{author} et al." in paragraph]


def is_background_rescaled(metadata: FitMetadata) -> bool:
    """Return whether the log2 ratios, but not the arrays' values, allow for any background."""
    return "max_background_gain" in metadata.plug_ins


def format_settings(result: Result) -> dict[str, str]:
    """Return the settings in run.json as text."""
    return {
        name: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for name, value in result.record()["settings"].items()
    }


def _merge_clauses(runs: Runs, describe: Callable[[Result], str]) -> list[str]:
    """Return a sentence per distinct clause, which names its runs unless it holds for all."""
    names_by_clause: dict[str, list[str]] = {}
    for name, result in runs.items():
        names_by_clause.setdefault(describe(result), []).append(name)
    if len(names_by_clause) == 1:
        return [f"{clause[0].upper()}{clause[1:]}." for clause in names_by_clause]
    return [f"For {join_words(names)}, {clause}." for clause, names in names_by_clause.items()]


def _describe_study(results: list[Result]) -> str:
    arrays = results[0].metadata.arrays
    contrasts = list(dict.fromkeys(result.metadata.contrast for result in results))
    study = f"{len(arrays.names):,} {arrays.terms.array}s"
    if arrays.terms.feature == "spot":
        study = study.replace(
            " ", " single-channel " if len(arrays.channels) == 1 else " two-channel "
        )
    if self_self_count := arrays.self_self.sum():
        study += f", {self_self_count} of them self-self"
    subject = "; ".join(map(_describe_contrast, contrasts))
    if len(contrasts) > 1:
        subject = f"{len(contrasts)} contrasts ({subject})"
    return f"A study of {study} was analysed with gibbscal {__version__}, to test {subject}."


def _describe_contrast(contrast: Contrast) -> str:
    if contrast.expression:
        return contrast.expression
    return f"{join_words(contrast.treatment)} against {join_words(contrast.control)}"


def _describe_preprocessing(metadata: FitMetadata) -> list[str]:
    settings, terms = metadata.preprocessing, metadata.arrays.terms
    clauses = []
    if terms.feature == "spot":
        clauses += [_FILTER_CLAUSES[settings.filter], _BACKGROUND_CLAUSES[settings.background]]
    if is_background_rescaled(metadata):
        clauses[-1] = "fold changes were corrected for compression by any recorded background"
    if settings.offset:
        clauses.append(f"{settings.offset:g} was added to every intensity")
    if settings.average_replicates:
        clauses.append("spots of the same probe were averaged after normalisation")
    if any(label.strip() for label in metadata.arrays.replicates or ()):
        clauses.append(f"any {terms.array}s marked as technical repeats were averaged")
    text = "; ".join(clauses)
    return [f"{text[0].upper()}{text[1:]}."] if text else []


def _describe_sampling(result: Result) -> str:
    config, posterior = result.posterior.plan, result.posterior
    chains = "one chain" if config.chains == 1 else f"{config.chains} chains"
    thinning = f", keeping one iteration in {config.thin}" if config.thin > 1 else ""
    clause = (
        f"the posterior was sampled by Markov chain Monte Carlo in {chains} of {config.draws:,} "
        f"draws after {config.warmup:,} warm-up iterations{thinning} (seed {config.seed})"
    )
    if posterior.approximate:
        clause += (
            f", with intervals and diagnostics from {posterior.ranked_draws:,} evenly spaced draws "
            "a chain"
        )
    return clause


def _describe_counts(result: Result) -> str:
    counts, noun = result.counts, result.metadata.arrays.terms.gene
    calls = f"{counts['up']:,} were called up and {counts['down']:,} down"
    if result.metadata.contrast.is_any_change:
        calls = f"{counts['called']:,} were called changed"
    return f"Of {counts['analysed']:,} {noun}s analysed, {calls}."


def _describe_convergence(runs: Runs) -> str:
    rhat = max(result.convergence.worst_rhat for result in runs.values())
    ess = min(result.convergence.min_ess_bulk for result in runs.values())
    sentence = (
        f"The largest rank-normalised split R-hat (Vehtari et al. 2021) of any log2 ratio was "
        f"{rhat:.3f}, and the smallest bulk effective sample size was {ess:,.0f}."
    )
    if names := [name or run.metadata.model for name, run in runs.items() if not run.converged]:
        sentence += f" The chains of {join_words(names)} did not converge."
    return sentence
