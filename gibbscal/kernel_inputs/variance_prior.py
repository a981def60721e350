"""The inputs of the lognormal prior of the gene variances, which every model but Tseng's has."""

import numpy as np
from numpy.typing import ArrayLike

from gibbscal._utils.typing import Floats
from gibbscal.sampling.state_layout import fill_blocks

_VARIANCE_RANGE = (1e-20, 1e20)


def build_variance_prior_inputs(
    inclusion_mask: Floats, shape: Floats, basis: Floats
) -> dict[str, ArrayLike]:
    """Return the constant inputs of the variance prior, by path.

    Parameters
    ----------
    inclusion_mask : ndarray of shape (gene,)
        1 for a gene that informs the shared parameters, else 0.
    shape : ndarray of shape (gene,)
        Half the number of observations of each variance.
    basis : ndarray of shape (column, gene)
        The design matrix of the trend in log variance.
    """
    return {
        "blocks.noise.inclusion_mask": fill_blocks(inclusion_mask, 0),
        "blocks.noise.shape": shape,
        "blocks.noise.basis": basis,
        "shared.noise.column_count": len(basis),
        "shared.noise.included_count": inclusion_mask.sum(),
        "shared.noise.gram": np.einsum("ig,jg->ij", basis * inclusion_mask, basis),
        "shared.noise.information": np.einsum("ig,jg->ij", basis * inclusion_mask * shape, basis),
    }


def build_variance_start(path: str, expansion_point: Floats, start: Floats) -> dict[str, ArrayLike]:
    """Return the initial state of a per-gene variance, by path.

    Parameters
    ----------
    path : str
        The variance's struct within a block.
    expansion_point : ndarray of shape (gene,)
        Point estimates, around which proposals are built until warm-up has adapted them.
    start : ndarray of shape (gene,)
        The initial values.
    """
    start, expansion_point = (
        np.clip(start, *_VARIANCE_RANGE),
        np.clip(expansion_point, *_VARIANCE_RANGE),
    )
    return {
        f"blocks.{path}.value": start,
        f"blocks.{path}.log_value": np.log(start),
        f"blocks.{path}.expansion_point": expansion_point,
        f"blocks.{path}.log_expansion_point": np.log(expansion_point),
    }


def disperse_variances(rng: np.random.Generator, variance: Floats | np.floating) -> Floats:
    """Return `variance` times independent standard lognormal factors from `rng`."""
    return variance * np.exp(rng.normal(size=np.shape(variance)))


def compute_pooled_variance(rss: Floats, df: Floats, prior: float) -> Floats:
    """Return `rss` / `df`, shrunk towards `prior` with a weight of two observations."""
    return (rss + 2 * prior) / (df + 2)
