"""The other samplers. Each module's `sample_chain` returns draws by name and CPU seconds."""

from functools import cache
from importlib.util import find_spec

from bench.race import problem, scoring
from bench.race.peers import with_jags, with_numpyro, with_nutpie

BEST_PEER = "NumPyro HMC"
PEERS = {
    BEST_PEER: with_numpyro,
    "NumPyro NUTS": with_numpyro,
    "nutpie": with_nutpie,
    "JAGS": with_jags,
}


@cache
def is_installed(peer):
    if peer == "JAGS":
        return with_jags.get_version() is not None
    return all(map(find_spec, ["nutpie", "pymc"] if peer == "nutpie" else ["numpyro"]))


def run_peer(peer, model, gene_count, draw_count, **options):
    """Return a peer's scores on one of the race's posteriors."""
    data = problem.compute_statistics(model, *problem.simulate_arrays(model, gene_count))
    return scoring.score_chain(*PEERS[peer].sample_chain(model, data, draw_count, **options))
