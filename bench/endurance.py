"""Show that time and memory stay constant in very long runs, and that time is linear in genes."""

import time

import numpy as np

import gibbscal
from bench import page, targets
from bench.process import CORE_COUNT, create_scratch_directory, measure_function, measure_gibbscal
from bench.studies import CONTRAST, CONTROL, TREATMENT, simulate_two_colour_study, write_wide_table


def time_long_run(gene_count, draws):
    """Return the wall seconds of each tenth of one chain's draws, and the file's megabytes."""
    timestamps = []

    def record_time(batch):
        if batch.stage == "comparison":
            timestamps.append((batch.sweeps - batch.plan.warmup, time.perf_counter()))

    with create_scratch_directory() as directory:
        store = directory / "chains.h5"
        settings = {"chains": 1, "draws": draws, "summaries_only": True, "store": store}
        gibbscal.Hierarchical().fit(
            simulate_two_colour_study(gene_count),
            TREATMENT,
            CONTROL,
            seed=1,
            callback=record_time,
            **settings,
        )
        size = store.stat().st_size / 1e6
    clock = np.interp(np.linspace(0, draws, 11), *np.transpose(timestamps))
    return {"tenths": np.diff(clock), "file_mb": size}


def time_wide_run(gene_count, sweeps):
    """Return the CPU seconds of a fit, and of its sampling."""
    study = simulate_two_colour_study(gene_count)
    with create_scratch_directory() as directory:
        settings = {
            "chains": 1,
            "warmup": sweeps,
            "draws": sweeps,
            "store": directory / "chains.h5",
        }
        start_time = time.process_time()
        result = gibbscal.Mixture().fit(study, TREATMENT, CONTROL, seed=1, **settings)
        return {"fit": time.process_time() - start_time, "sample": result.cpu_seconds["sample"]}


def tabulate_long_run(gene_count, draws):
    result = measure_function(time_long_run, gene_count=gene_count, draws=draws)
    first, *_, last = result["tenths"]
    figures = {
        "Iterations": draws,
        "Genes": gene_count,
        "Wall s": result["process"]["wall"],
        "First tenth, s": first,
        "Last tenth, s": last,
        "Last / first": targets.LAST_TENTH_TIME.format_result(last / first),
        "Peak MB": result["process"]["peak_mb"],
        "File MB": result["file_mb"],
    }
    return page.format_table(list(figures), [figures.values()])


def tabulate_memory(gene_count, draw_counts):
    rows = []
    with create_scratch_directory() as directory:
        study = write_wide_table(directory, simulate_two_colour_study(gene_count))
        for draws in draw_counts:
            output_directory = directory / str(draws)
            run = ("--draws", draws, "--seed", 1, "--out", output_directory)
            peak = measure_gibbscal("fit", *study, *CONTRAST, *run, cores=CORE_COUNT)["peak_mb"]
            size = (output_directory / "chains.h5").stat().st_size / 1e6
            rows.append([gene_count, draws, size, targets.PEAK_MB.format_result(peak)])
    return page.format_table(["Genes", "Draws in each of 4 chains", "File MB", "Peak MB"], rows)


def tabulate_time_per_gene(gene_counts, sweeps):
    runs = {
        gene_count: measure_function(time_wide_run, gene_count=gene_count, sweeps=sweeps)
        for gene_count in gene_counts
    }
    nanoseconds = {
        gene_count: 1e9 * run["sample"] / (gene_count * sweeps) for gene_count, run in runs.items()
    }
    rows = []
    for gene_count, run in runs.items():
        ratio = nanoseconds[gene_count] / nanoseconds[gene_counts[0]]
        rows.append(
            [
                gene_count,
                nanoseconds[gene_count],
                targets.TIME_PER_GENE.format_result(ratio),
                1e6 * run["fit"] / gene_count,
                run["process"]["peak_mb"],
            ]
        )
    header = ["Genes", "Sampling, ns a gene a draw", "Against the first row"]
    return page.format_table([*header, f"Fit of {sweeps} + {sweeps}, µs a gene", "Peak MB"], rows)


def run_benchmark():
    quick = page.create_parser(__doc__).parse_args().quick
    if quick:
        tables = [
            tabulate_long_run(200, 50_000),
            tabulate_memory(500, (50, 200)),
            tabulate_time_per_gene((500, 5000), 20),
        ]
    else:
        tables = [
            tabulate_long_run(targets.PAPER_GENES, 1_000_000),
            tabulate_memory(targets.LARGE_GENES, (500, 4000)),
            tabulate_time_per_gene((10_000, 100_000, 300_000, 1_000_000, 2_000_000), 100),
        ]
    page.publish_section("endurance", [page.describe_machine(), *tables], quick)


if __name__ == "__main__":
    run_benchmark()
