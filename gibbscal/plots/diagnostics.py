"""Plots of convergence and of the model's fit."""

from collections.abc import Mapping, Sequence

import numpy as np

from gibbscal._utils.typing import Floats, Ints
from gibbscal.exceptions import InputError
from gibbscal.models.predictive import Replicates
from gibbscal.models.registry import predictive_check
from gibbscal.plots import primitives
from gibbscal.plots.chart import (
    Axis,
    Chart,
    Label,
    Layer,
    Lines,
    ReferenceLine,
    Text,
    compute_range,
)
from gibbscal.plots.labels import build_spot_labels
from gibbscal.plots.matplotlib_renderer import Axes, draw_chart
from gibbscal.plots.style import BLUE, CATEGORY_COLOURS, GREY, LIGHT_GREY
from gibbscal.results.result import Result
from gibbscal.stats.diagnostics import MAX_RHAT, STRICT_RHAT

MAX_TRACED_CHAINS = 6
_WORST_GENE_COUNT = 3
_MAX_TRACED_DRAWS = 250
_STATISTIC_TITLES = {"estimate": "Measured log2 ratio", "residual_sd": "Residual SD, log2"}
_MAX_REPLICATES, _MAX_REPLICATED_VALUES = 20, 100_000

type Trace = tuple[Label, Floats]  # the draws have the shape (chain, draw)


def traces(
    result: Result,
    ax: Axes | None = None,
    *,
    parameters: Sequence[str] | None = None,
    genes: Sequence[str] | None = None,
) -> Axes:
    """Plot a row of draws per parameter and gene, each on its own scale, with a colour per chain.

    Parameters
    ----------
    result : Result
        A finished fit.
    ax : Axes, optional
        The axes to draw on. Defaults to those of a new figure.
    parameters : sequence of str, optional
        Keys of `result.shared`. Defaults to all but the calibration's.
    genes : sequence of str, optional
        Spot ids. Defaults to the three with the highest R-hat.
    """
    return draw_chart(build_trace_chart(result, parameters, genes), ax)


def build_trace_chart(
    result: Result, parameters: Sequence[str] | None, genes: Sequence[str] | None = None
) -> Chart:
    """Describe the plot of `traces`."""
    rows = _read_shared_traces(result, parameters) + _read_gene_traces(result, genes)
    if not rows:
        raise InputError("parameters and genes are both empty, so there is nothing to plot.")
    layers: list[Layer] = []
    for row, (_, draws) in enumerate(rows):
        chains = primitives.subsample_columns(draws[:MAX_TRACED_CHAINS], _MAX_TRACED_DRAWS)
        low, high = compute_range(chains)
        x, y = np.linspace(0, 100, chains.shape[1]), row + 0.4 - 0.8 * (chains - low) / (high - low)
        layers += [Lines(x, line, CATEGORY_COLOURS[i], 0.5, 0.8) for i, line in enumerate(y)]
        layers.append(Text(101.5, row, _format_range(chains), "left", GREY))
    y_axis = primitives.build_category_axis([label for label, _ in rows], is_reversed=True)
    return Chart(Axis("Position in the retained draws, %", (0, 100)), y_axis, layers)


def convergence(result: Result, ax: Axes | None = None) -> Axes:
    """Plot each gene's R-hat against its effective sample size, with the convergence thresholds.

    Parameters
    ----------
    result : Result
        A finished fit.
    ax : Axes, optional
        The axes to draw on. Defaults to those of a new figure.
    """
    return draw_chart(build_convergence_chart(result), ax)


def build_convergence_chart(result: Result) -> Chart:
    """Describe the plot of `convergence`."""
    ess, rhat = result.columns["ess_bulk"], result.columns["rhat"]
    scatter = primitives.build_scatter(ess, rhat, BLUE, max_count=primitives.MAX_POINTS // 3)
    layers: list[Layer] = [scatter, ReferenceLine("y", STRICT_RHAT)]
    if result.convergence.worst_rhat > (STRICT_RHAT + MAX_RHAT) / 2:
        layers.append(ReferenceLine("y", MAX_RHAT))
    x_axis = Axis("Effective sample size (bulk)", (0, 1.05 * compute_range(ess)[1]))
    return Chart(x_axis, Axis("R-hat"), layers)


def predictive(
    result: Result,
    ax: Axes | None = None,
    *,
    statistic: str = "residual_sd",
    check: Mapping[str, Replicates] | None = None,
) -> Axes:
    """Plot a histogram of a per-gene statistic beside those of replicates from the fitted model.

    Parameters
    ----------
    result : Result
        A finished fit.
    ax : Axes, optional
        The axes to draw on. Defaults to those of a new figure.
    statistic : {"residual_sd", "estimate"}
        The statistic to plot.
    check : mapping, optional
        The output of `gibbscal.predictive_check(result)`, to share between plots.
    """
    if statistic not in _STATISTIC_TITLES:
        raise InputError(f"statistic must be {' or '.join(_STATISTIC_TITLES)}, not {statistic!r}.")
    check = check or run_bounded_predictive_check(result)
    return draw_chart(build_predictive_chart(result, statistic, check[statistic]), ax)


def build_predictive_chart(result: Result, statistic: str, replicates: Replicates) -> Chart:
    """Describe the plot of `predictive`."""
    values = np.vstack([replicates.observed[:1], replicates.replicated])
    if is_sd := statistic == "residual_sd":
        values = np.log10(np.where(values > 0, values, np.nan))
    sample = primitives.subsample_columns(values)
    edges = primitives.compute_bin_edges(sample, values.shape[1] // 2, 0.002 if is_sd else 0.0)
    counts = np.array([primitives.compute_histogram(row, edges) for row in values])
    x, edges = (10**v if is_sd else v for v in (primitives.compute_bin_centres(edges), edges))
    peak, replicate_count = float(counts.max(initial=1)), len(counts) - 1
    y_title = f"{result.metadata.arrays.terms.gene.title()}s"
    return Chart(
        Axis(_STATISTIC_TITLES[statistic], is_log=is_sd),
        Axis(y_title, (0, 1.05 * peak) if is_sd else (0.7, 1.5 * peak), is_log=not is_sd),
        [
            primitives.build_histogram_bars(edges, counts[0], LIGHT_GREY),
            Lines(x, counts[1:], BLUE, 0.8, min(1, 2 / replicate_count + 0.2)),
        ],
        [("observed", LIGHT_GREY), (f"{replicate_count} simulated from the model", BLUE)],
    )


def run_bounded_predictive_check(result: Result) -> dict[str, Replicates]:
    """Run a predictive check with fewer replicates for more genes, whose histograms vary less."""
    replicate_count = _MAX_REPLICATED_VALUES // result.counts["analysed"]
    return predictive_check(result, min(max(replicate_count, 2), _MAX_REPLICATES))


def find_worst_spots(result: Result) -> Ints:
    """Return the indices of the analysed spots with the highest R-hat."""
    spots = np.flatnonzero(result.metadata.analysed)
    rhat = np.nan_to_num(result.columns["rhat"][spots], nan=np.inf)
    return spots[np.argsort(-rhat)[:_WORST_GENE_COUNT]]


def _read_shared_traces(result: Result, names: Sequence[str] | None) -> list[Trace]:
    draws = _flatten_parameters(result.posterior.get_shared_draws(), "")
    names = list(draws) if names is None else names
    if (estimates := result.metadata.baseline) and estimates.posterior:
        draws |= _flatten_parameters(estimates.posterior.draws, "calibration.")
    if unknown := [name for name in names if name not in draws]:
        raise InputError(f"{unknown[0]!r} was not sampled. Choose from: {', '.join(draws)}.")
    return [(name, draws[name]) for name in names]


def _flatten_parameters(draws: Mapping[str, Floats], prefix: str) -> dict[str, Floats]:
    return {
        f"{prefix}{name}{list(index) or ''}": values[(..., *index)]
        for name, values in draws.items()
        for index in np.ndindex(values.shape[2:])
    }


def _read_gene_traces(result: Result, genes: Sequence[str] | None) -> list[Trace]:
    analysed_spots = np.flatnonzero(result.metadata.analysed)
    if genes is None:
        indices = np.searchsorted(analysed_spots, find_worst_spots(result)).tolist()
    else:
        index_by_id = {gene: index for index, gene in enumerate(result.genes.tolist())}
        if unknown := [gene for gene in genes if gene not in index_by_id]:
            raise InputError(f"No spot with the id {unknown[0]!r} was analysed.")
        indices = [index_by_id[gene] for gene in genes]
    labels = build_spot_labels(result.metadata, analysed_spots[indices])
    return [
        (label, result.posterior.read_spaced_draws("log2_ratio", slice(index, index + 1))[:, :, 0])
        for label, index in zip(labels, indices, strict=True)
    ]


def _format_range(values: Floats) -> str:
    """Format the range of `values` with enough significant digits for its ends to differ."""
    low, high = values.min(), values.max()
    digits = next((n for n in (3, 4, 5) if f"{low:.{n}g}" != f"{high:.{n}g}"), 3)
    return f"{low:.{digits}g} to {high:.{digits}g}"
