"""Each gene's sufficient statistics on a set of two-channel arrays."""

from dataclasses import dataclass, replace

import numpy as np

from gibbscal._utils.typing import Floats, Ints
from gibbscal.kernel_inputs.gene_index import GeneIndex


@dataclass(frozen=True, eq=False)
class ChannelStatistics:
    """Statistics of m_i = delta + d_i tau + error, over the arrays on which a gene is observed."""

    genes: GeneIndex
    array_count: Floats  # n
    oriented_mean: Floats  # mean of d m
    imbalance: Floats  # mean of d
    leverage: Floats  # rss(delta) = min_rss + leverage (delta - dye_effect_estimate)^2
    dye_effect_estimate: Floats
    min_rss: Floats
    intensity: Floats  # abar
    a: Floats  # (array, spot)

    @classmethod
    def from_log_ratios(
        cls, genes: GeneIndex, m: Floats, a: Floats, signs: Floats
    ) -> ChannelStatistics:
        """Reduce log-ratios and log-intensities to their sufficient statistics.

        Parameters
        ----------
        genes : GeneIndex
            The spots to include, and their order.
        m, a : ndarray of shape (array, spot)
            The log2 ratios and the mean log2 intensities, with NaN where missing.
        signs : ndarray of shape (array,)
            d: +1 with the treatment in Cy5, -1 with it in Cy3, and 0 on a self-self array.
        """
        values = m[:, genes.spots]
        observed = ~np.isnan(values)
        values[~observed] = 0
        d = signs[:, None] * observed
        count = observed.sum(axis=0).astype(np.float64)
        oriented_mean, imbalance = (d * values).sum(axis=0) / count, d.sum(axis=0) / count
        values -= d * oriented_mean
        dye = observed - d * imbalance  # the residual of the dye column after regression on d
        leverage = (dye**2).sum(axis=0)
        dye_effect = (dye * values).sum(axis=0) / np.where(leverage > 0, leverage, 1)
        min_rss = ((values - dye * dye_effect) ** 2).sum(axis=0)
        intensity = np.where(observed, a[:, genes.spots], 0).sum(axis=0) / count
        return cls(
            genes, count, oriented_mean, imbalance, leverage, dye_effect, min_rss, intensity, a
        )

    @property
    def median_dye_effect(self) -> float:
        """The median of the genes' identifiable dye effects, or 0 if there are none."""
        identifiable = self.dye_effect_estimate[self.leverage > 0]
        return float(np.median(identifiable)) if len(identifiable) else 0.0

    def reorder_genes(self, order: Ints) -> ChannelStatistics:
        """Return a copy whose genes are permuted by `order`."""
        genes = self.genes
        genes = replace(genes, spots=genes.spots[order], inclusion_mask=genes.inclusion_mask[order])
        rows = {name: row[order] for name, row in vars(self).items() if name not in ("genes", "a")}
        return replace(self, genes=genes, **rows)

    def compute_rss(self, dye_effect: float) -> Floats:
        """Return each gene's residual sum of squares at delta = `dye_effect`."""
        return self.min_rss + self.leverage * (dye_effect - self.dye_effect_estimate) ** 2

    def estimate_log2_ratios(self, dye_effect: float) -> Floats:
        """Return y, each gene's least-squares log2 ratio at delta = `dye_effect`."""
        return self.oriented_mean - dye_effect * self.imbalance
