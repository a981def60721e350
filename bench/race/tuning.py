"""Find the number of leapfrog steps at which NumPyro's HMC is fastest, for each model and size.

Each grid point's bulk and tail ESS per second is saved in step_counts.json, which the race reads.
"""

import argparse
import json
from pathlib import Path

from bench.process import measure_function
from bench.race.peers.engines import BEST_PEER, run_peer
from bench.race.problem import DRAW_COUNTS, MODELS

_PATH = Path(__file__).with_name("step_counts.json")
_GRID = (3, 4, 6, 8, 12, 16, 24, 32)
_TIMING_NOISE = 0.03  # one step count suffices if it is this close to the best in both kinds


def get_best_step_counts(model, gene_count):
    """Return the step counts that are best in bulk and in tail ESS, at the nearest tuned size."""
    by_size = json.loads(_PATH.read_text())[model]
    rates = by_size[min(by_size, key=lambda size: abs(int(size) - gene_count))]
    best = [max(pair[kind] for pair in rates.values()) for kind in (0, 1)]
    for steps, (bulk, tail) in rates.items():
        if min(bulk / best[0], tail / best[1]) >= 1 - _TIMING_NOISE:
            return [int(steps)]
    return [int(max(rates, key=lambda steps: rates[steps][kind])) for kind in (0, 1)]


def tune_step_counts():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    parser.add_argument("--genes", nargs="+", type=int, choices=DRAW_COUNTS, default=DRAW_COUNTS)
    parser.add_argument("--steps", nargs="+", type=int, default=_GRID)
    options = parser.parse_args()
    for model in options.models:
        for gene_count in options.genes:
            for step_count in options.steps:
                sizes = {"gene_count": gene_count, "draw_count": DRAW_COUNTS[gene_count]}
                rates = measure_function(
                    run_peer, peer=BEST_PEER, model=model, step_count=step_count, **sizes
                )["rates"]
                print(model, gene_count, step_count, rates, flush=True)
                table = json.loads(_PATH.read_text())
                by_steps = table.setdefault(model, {}).setdefault(str(gene_count), {})
                by_steps[step_count] = [float(f"{rates[kind]:.3g}") for kind in ("bulk", "tail")]
                lines = [f' "{name}": {json.dumps(entry)}' for name, entry in table.items()]
                _PATH.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    tune_step_counts()
