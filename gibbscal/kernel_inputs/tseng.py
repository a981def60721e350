"""The input of the kernel for Tseng's model."""

import numpy as np

from gibbscal._utils.typing import Floats
from gibbscal._utils.validation import validate_names
from gibbscal.kernel_inputs.channel_statistics import ChannelStatistics
from gibbscal.kernel_inputs.parameters import ParameterOverrides
from gibbscal.sampling.state_layout import SamplerInput, StateLayout, count_blocks

_GENE_PATHS = {"log2_ratio": "log2_ratio", "variance": "variance"}


def build_tseng_input(
    statistics: ChannelStatistics, k: float, w: Floats, overrides: ParameterOverrides
) -> SamplerInput:
    """Build the sampler input for d m ~ N(tau, r), with r ~ IG(k / 2, k w / 2) and tau flat.

    Parameters
    ----------
    statistics : ChannelStatistics
        The comparison arrays, after loess.
    k : float
        The prior degrees of freedom.
    w : ndarray of shape (gene,)
        Each gene's prior variance, in the order of `statistics.genes`.
    overrides : ParameterOverrides
        Only validated: no parameter is shared, and the draws do not depend on starting values.
    """
    validate_names("start", overrides.start, _GENE_PATHS)
    order = np.argsort(statistics.array_count, kind="stable")  # a block of one shape is faster
    statistics, w = statistics.reorder_genes(order), w[order]
    genes, rss = statistics.genes, statistics.compute_rss(0)
    inputs = {
        **overrides.build_inputs({}),
        "shared.gene_count": len(genes),
        "blocks.array_count": statistics.array_count,
        "blocks.oriented_mean": statistics.oriented_mean,
        "blocks.rss": rss,
        "blocks.shape": (k + statistics.array_count - 1) / 2,
        "blocks.scale": (k * w + rss) / 2,
    }
    start = {"blocks.log2_ratio": statistics.oriented_mean, "blocks.variance": w}
    layout = StateLayout("tseng", len(genes), count_blocks(len(genes)), _GENE_PATHS, {})
    return SamplerInput(layout, genes.ids, genes.output_indices, inputs, lambda rng: start)
