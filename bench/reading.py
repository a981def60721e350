"""Time reading and loess-normalising GenePix files, beside limma.

    python -m bench.reading [--arrays 18] [--spots 45000] [--threads N] [--repeats 3] [--quick]

The files are simulated, with all 56 columns of GenePix Pro's results. Both programs read the
mean foreground, the median background and the flags, and fit loess without the flagged spots.
Times are the best of the repeats and leave out start-up. limma needs Rscript on the path.
"""

import subprocess
import time

import numpy as np

from bench import page
from bench.process import create_scratch_directory
from bench.studies import compute_spot_positions, write_genepix
from gibbscal.io import read, write_table
from gibbscal.preprocess import Preprocessing, prepare

LIMMA = """
suppressMessages(library(limma))
for (run in seq_len(as.integer(commandArgs(TRUE)))) {
  reading <- system.time(
    raw <- read.maimages(readTargets("targets.txt"), "genepix", wt.fun = wtflags(0),
                         verbose = FALSE))
  fitting <- system.time(fit <- normalizeWithinArrays(raw, method = "loess", bc.method = "none"))
  cat(reading[3], fitting[3], sum(reading[1:2], fitting[1:2]), "\n")
}
writeBin(c(fit$M), "limma.bin")
"""
RATIOS = ["Ratio of Medians", "Ratio of Means", "Median of Ratios", "Mean of Ratios", "Ratios SD"]
RATIOS += ["Rgn Ratio", "Rgn R2", "Sum of Medians", "Sum of Means", "Log Ratio"]


def simulate_genepix_columns(level, rng):
    spots = np.arange(len(level))
    columns = compute_spot_positions(len(spots))
    block, column, row = columns.values()
    columns |= {"Name": [f"gene {n}" for n in spots], "ID": [f"probe_{n:07}" for n in spots]}
    columns |= {"X": column * 170, "Y": block * 5500 + row * 170, "Dia.": spots * 0 + 100}
    for wavelength, gain in ((635, 0.97), (532, 1.0)):
        background = rng.poisson(60, len(spots))
        signal = np.exp2(gain * level + rng.normal(0, 0.15, len(spots))).astype(int)
        mean = np.minimum(signal + background, 65535)
        columns |= {f"F{wavelength} {name}": mean for name in ("Median", "Mean")}
        columns |= {f"F{wavelength} {name} - B{wavelength}": signal for name in ("Median", "Mean")}
        columns |= {f"B{wavelength}{name}": background for name in ("", " Median", " Mean")}
        others = ["F{} SD", "F{} CV", "B{} SD", "B{} CV", "% > B{}+1SD", "% > B{}+2SD", "SNR {}"]
        columns |= {name.format(wavelength): rng.integers(0, 100, len(spots)) for name in others}
        columns |= {
            f"F{wavelength} % Sat.": 100 * (mean == 65535),
            f"F{wavelength} Total Intensity": 80 * mean,
        }
    columns |= {f"{name} (635/532)": rng.lognormal(size=len(spots)).round(3) for name in RATIOS}
    for name in ("F Pixels", "B Pixels", "Circularity"):
        columns[name] = rng.integers(60, 100, len(spots))
    flags = -50 * (rng.random(len(spots)) < 0.02)
    return columns | {"Flags": flags, "Normalize": 0 * flags, "Autoflag": 0 * flags}


def write_study(directory, arrays, spots):
    rng = np.random.default_rng(1)
    level = 5 + rng.gamma(3, 1.1, spots)
    files = [directory / f"slide{number}.gpr" for number in range(arrays)]
    for file in files:
        write_genepix(file, simulate_genepix_columns(level, rng))
    design = {"FileName": [f.name for f in files], "Cy3": ["a"] * arrays, "Cy5": ["b"] * arrays}
    write_table(directory / "targets.txt", design)


def run_gibbscal(directory, threads):
    cpu, start = time.process_time(), time.perf_counter()
    study = read(directory / "targets.txt", threads=threads)
    middle = time.perf_counter()
    m = prepare(study, Preprocessing(background="none"), "loess", threads).m
    return [middle - start, time.perf_counter() - middle, time.process_time() - cpu], m


def run_limma(directory, repeats):
    (directory / "limma.R").write_text(LIMMA)
    output = subprocess.check_output(["Rscript", "limma.R", str(repeats)], cwd=directory, text=True)
    return np.loadtxt(output.splitlines(), ndmin=2), np.fromfile(directory / "limma.bin")


def format_best_run(program, runs):
    reading, fitting, cpu = min(runs, key=lambda run: run[0] + run[1])
    return [program, reading, fitting, reading + fitting, cpu]


def run_benchmark():
    create_parser = page.create_parser(__doc__)
    for name, default in {"arrays": 18, "spots": 45_000, "threads": None, "repeats": 3}.items():
        create_parser.add_argument(f"--{name}", type=int, default=default)
    options = create_parser.parse_args()
    arrays, spots = (2, 1000) if options.quick else (options.arrays, options.spots)
    with create_scratch_directory() as directory:
        write_study(directory, arrays, spots)
        gibbscal_runs = [run_gibbscal(directory, options.threads) for _ in range(options.repeats)]
        rows = [format_best_run("gibbscal", [times for times, _ in gibbscal_runs])]
        try:
            times, m = run_limma(directory, options.repeats)
        except FileNotFoundError, subprocess.CalledProcessError:
            note = "limma was skipped: Rscript could not run it."
        else:
            rows.append(format_best_run("limma", times))
            difference = np.nanmax(abs(gibbscal_runs[0][1].ravel() - m))
            note = f"The largest difference in a log2 ratio is {difference:.1e}."
    header = [f"{arrays} files of {spots:,} spots", "Read, s", "Normalise, s", "Total, s", "CPU s"]
    page.publish_section(
        "reading", [page.describe_machine(), page.format_table(header, rows), note], options.quick
    )


if __name__ == "__main__":
    run_benchmark()
