"""The models by name, which is how a stored result refers to its model."""

from gibbscal._utils.validation import validate_integer
from gibbscal.models.base import Model
from gibbscal.models.blangiardo import Hierarchical, HierarchicalLoess, Tseng, TsengAnova
from gibbscal.models.mixture import Mixture
from gibbscal.models.predictive import Replicates
from gibbscal.results.result import Result

MODELS: dict[str, type[Model]] = {
    model.name: model for model in (Hierarchical, Tseng, TsengAnova, HierarchicalLoess, Mixture)
}


def predictive_check(result: Result, replicates: int = 20) -> dict[str, Replicates]:
    """Return each gene's statistics, and replicates of them from the fitted model.

    Parameters
    ----------
    result : Result
        A finished fit. It needs no stored draws of the variances.
    replicates : int
        The number of replicates.

    Returns
    -------
    dict
        "estimate" is the least-squares log2 ratio. "residual_sd" is NaN if there is no residual.
    """
    replicate_count = validate_integer("replicates", replicates, 1, 10_000)
    return MODELS[result.metadata.model].simulate_replicates(result, replicate_count)
