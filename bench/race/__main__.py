"""Compare gibbscal's effective sample size per CPU second with that of the best peer.

Exits 1 if two engines disagree on a posterior. A missed target is only reported.
"""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

from bench import page
from bench.process import measure_function
from bench.race import scoring
from bench.race.peers.engines import BEST_PEER, PEERS, is_installed, run_peer
from bench.race.problem import DRAW_COUNTS, MODELS
from bench.race.tuning import get_best_step_counts
from bench.race.with_gibbscal import run_gibbscal
from bench.targets import PAPER_GENES, SPEED_UPS

_QUICK_DRAW_COUNTS = {600: 400}
_REPEAT_COUNT = 3


def submit_case(pool, model, gene_count, draw_count, other_peers):
    """Return the future of gibbscal's scores, and those of the peers' by label."""
    case = {"model": model, "gene_count": gene_count, "draw_count": draw_count}
    entries = {
        f"HMC, {count} steps": {"peer": BEST_PEER, "step_count": count}
        for count in get_best_step_counts(model, gene_count)
    }
    entries |= {peer: {"peer": peer} for peer in other_peers if gene_count <= PAPER_GENES}
    return pool.submit(measure_function, run_gibbscal, repeat_count=_REPEAT_COUNT, **case), {
        label: pool.submit(measure_function, run_peer, **entry, **case)
        for label, entry in entries.items()
    }


def format_comparison(model, gibbscal_scores, peers):
    """Return the cells that compare gibbscal with the best of `peers` in each kind of ESS."""
    cells = []
    for kind, rate in gibbscal_scores["rates"].items():
        best = max(peer["rates"].get(kind, 0) for peer in peers.values())
        cells.append(f"{page.format_figure(rate)} / {page.format_figure(best)}")
        cells.append(
            rate / best if kind == "variances" else SPEED_UPS[model].format_result(rate / best)
        )
    return cells


def run_race():
    parser = page.create_parser(__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    parser.add_argument("--all-peers", action="store_true", help="add NUTS, nutpie and JAGS")
    options = parser.parse_args()
    if not is_installed(BEST_PEER):
        parser.error('NumPyro is not installed. Run `pip install ".[bench]"`.')
    others = [p for p in PEERS if options.all_peers and p != BEST_PEER and is_installed(p)]
    sizes = _QUICK_DRAW_COUNTS if options.quick else DRAW_COUNTS
    cores = list(os.sched_getaffinity(0))
    # Each worker thread pins itself to a core, which its child processes inherit.
    with ThreadPoolExecutor(
        len(cores), initializer=lambda: os.sched_setaffinity(0, [cores.pop()])
    ) as pool:
        futures = {
            (model, gene_count): submit_case(pool, model, gene_count, sizes[gene_count], others)
            for gene_count in reversed(sizes)
            for model in options.models
        }
    rows, peer_rows, disagreements = [], [], []
    for (model, gene_count), (future, peer_futures) in sorted(
        futures.items(), key=lambda item: item[0][1]
    ):
        gibbscal_scores, peers = (
            future.result(),
            {label: f.result() for label, f in peer_futures.items()},
        )
        rows.append([f"`{model}`", gene_count, *format_comparison(model, gibbscal_scores, peers)])
        peer_rows += [
            [f"`{model}`", gene_count, label, p["rates"]["bulk"], p["rates"]["tail"]]
            for label, p in peers.items()
        ]
        reference = max(peers.values(), key=lambda peer: peer["rates"]["tail"])
        if not scoring.check_agreement(gibbscal_scores["moments"], reference["moments"]):
            disagreements.append(f"`{model}` at {gene_count:,} genes")
    header = ["Model", "Genes"]
    header += [
        text for kind in ("Bulk", "Tail", "Variances") for text in (f"{kind}: ours / peer", "Ratio")
    ]
    paragraphs = [page.describe_machine(["numpyro", "jax"]), page.format_table(header, rows)]
    if others:
        paragraphs.append(page.format_table(["Model", "Genes", "Peer", "Bulk", "Tail"], peer_rows))
    paragraphs.append(
        f"The engines **disagree** on {', '.join(disagreements)}."
        if disagreements
        else "The engines agree on every posterior."
    )
    page.publish_section("race", paragraphs, options.quick or len(options.models) < len(MODELS))
    sys.exit(bool(disagreements))


if __name__ == "__main__":
    run_race()
