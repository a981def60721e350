"""The convergence rule of a run, allowing for the short chains of the mixture model."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from gibbscal.stats.diagnostics import Columns, Convergence, check_convergence
from gibbscal.stats.posterior import Posterior

_FULL_LENGTH, _MAX_TOLERANCE = 400, 4
_MAX_VARIANCE_FACTOR, _MAX_FRACTION_ABOVE = 1.2, 0.01


def check_run(
    posterior: Posterior, genes: Columns, shared: Mapping[str, Mapping[str, float]]
) -> Convergence:
    """Apply the convergence rule.

    Where the table comes from conditional means, a few draws suffice. R-hat exceeds 1 by chance
    in inverse proportion to their number, so its limits widen likewise. Most log2 ratios are then
    0 in any chain, so the genes' variances are compared too, which reveals a stuck chain.

    Parameters
    ----------
    posterior : Posterior
        The finished run.
    genes, shared : mapping
        As in `check_convergence`.
    """
    if "shrunk_log2_ratio" not in posterior.store.state_layout.gene_paths:
        return check_convergence(genes, shared)
    tolerance = float(np.clip(_FULL_LENGTH / posterior.ranked_draws, 1, _MAX_TOLERANCE))
    convergence = check_convergence(genes, shared, tolerance)
    factors = posterior.moments("variance")["gelman_rubin"]
    if (count := np.sum(factors > _MAX_VARIANCE_FACTOR)) <= _MAX_FRACTION_ABOVE * len(factors):
        return convergence
    problem = (
        f"{count:,} of {len(factors):,} genes have a variance with a Gelman-Rubin factor above "
        f"{_MAX_VARIANCE_FACTOR}"
    )
    return replace(convergence, problems=(*convergence.problems, problem))
