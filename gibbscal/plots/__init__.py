"""Plots of a result. Each function draws on `ax`, or on a new figure, and returns the axes.

None of them uses pyplot or changes a Matplotlib setting. Each has a `build_*_chart` counterpart,
which describes the plot for both Matplotlib and the report.
"""

from gibbscal.plots.array_quality import array_ma, array_weights, densities, spatial
from gibbscal.plots.array_similarity import correlations, pca
from gibbscal.plots.calibration import dye_bias, self_self, variance_trend, variances
from gibbscal.plots.diagnostics import convergence, predictive, traces
from gibbscal.plots.gene_effects import intervals, ma, p_values, volcano
from gibbscal.plots.gene_profiles import gene_values, heatmap
from gibbscal.plots.model_overlap import agreement, overlap
from gibbscal.plots.power_curves import power

__all__ = [
    "agreement",
    "array_ma",
    "array_weights",
    "convergence",
    "correlations",
    "densities",
    "dye_bias",
    "gene_values",
    "heatmap",
    "intervals",
    "ma",
    "overlap",
    "p_values",
    "pca",
    "power",
    "predictive",
    "self_self",
    "spatial",
    "traces",
    "variance_trend",
    "variances",
    "volcano",
]
