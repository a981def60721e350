"""Time the default `gibbscal fit` and the same job in limma, each as a whole process."""

import json
import shutil
import subprocess
from pathlib import Path

from bench import page, targets
from bench.process import (
    compute_medians,
    create_scratch_directory,
    measure_disk_mb,
    measure_gibbscal,
    measure_process,
)

_CORE_COUNT = 2
_LIMMA_SCRIPT = Path(__file__).with_name("limma_fit.R")
_STUDIES = {  # targets, table, treatment, control
    "ccl4": ("ccl4/targets.tsv", "ccl4/intensities.tsv.gz", "CCl4", "DMSO"),
    "yeast/study": ("yeast/study_targets.tsv", "yeast/study.tsv.gz", "spiked", "pool"),
}


def measure_fit(data, name, *options):
    """Return the usage of one `gibbscal fit`, with its disk use and its summary's CPU fraction."""
    targets_file, table, treatment, control = _STUDIES[name]
    arguments = (data / targets_file, "--table", data / table, "--treatment", treatment)
    with create_scratch_directory() as output_directory:
        arguments += ("--control", control, "--out", output_directory, *options)
        usage = measure_gibbscal("fit", *arguments, cores=_CORE_COUNT)
        stages = json.loads((output_directory / "run.json").read_text())["cpu_seconds"]
        return usage | {
            "disk_mb": measure_disk_mb(output_directory),
            "summary_fraction": stages["summarise"] / sum(stages.values()),
        }


def measure_limma(data, name):
    targets_file, table, treatment, _ = _STUDIES[name]
    with create_scratch_directory() as directory:
        arguments = (data / targets_file, data / table, treatment, directory / "genes.tsv")
        return measure_process("Rscript", _LIMMA_SCRIPT, *arguments, cores=_CORE_COUNT)


def compare_with_limma(data, name, repeat_count):
    """Return a table row. The programs alternate, so that both see the same machine load."""
    runs = [(measure_fit(data, name), measure_limma(data, name)) for _ in range(repeat_count)]
    ours, limma = map(compute_medians, zip(*runs, strict=True))
    wall, cpu, peak = (
        f"{page.format_figure(ours[key])} / {page.format_figure(limma[key])}"
        for key in ("wall", "cpu", "peak_mb")
    )
    ratio = targets.TIME_OVER_LIMMA.format_result(ours["wall"] / limma["wall"])
    return [f"`{name}`", wall, ratio, cpu, peak, targets.DISK_MB.format_result(ours["disk_mb"])]


def run_benchmark():
    parser = page.create_parser(__doc__)
    parser.add_argument(
        "--data", type=Path, required=True, help="the directory of ccl4/ and yeast/"
    )
    options = parser.parse_args()
    data, repeat_count = options.data.resolve(), 1 if options.quick else 5
    if missing := [paths[1] for paths in _STUDIES.values() if not (data / paths[1]).exists()]:
        parser.error(f"--data has no {missing[0]}.")
    if not shutil.which("Rscript"):
        parser.error("Rscript is not on PATH. Install R and limma.")
    command = ["Rscript", "-e", "cat(format(packageVersion('limma')))"]
    limma_version = subprocess.check_output(command, text=True)
    rows = [compare_with_limma(data, name, repeat_count) for name in _STUDIES]
    header = ["Study", "Wall s: ours / limma", "Ratio", "CPU s", "Peak MB", "Our disk MB"]
    hierarchical = compute_medians(
        measure_fit(data, "yeast/study", "--model", "hierarchical") for _ in range(repeat_count)
    )
    fraction = targets.SUMMARY_FRACTION.format_result(hierarchical["summary_fraction"])
    paragraphs = [
        page.describe_machine(programs=[f"limma {limma_version}"]),
        page.format_table(header, rows),
        f"With `--model hierarchical`, `yeast/study` takes {hierarchical['wall']:.3g} s. The "
        f"fraction of its stages' CPU time spent on summaries and diagnostics is {fraction}.",
    ]
    page.publish_section("whole-job", paragraphs, options.quick)


if __name__ == "__main__":
    run_benchmark()
