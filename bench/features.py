"""Time each feature through the command line and Python, from small studies to very large ones."""

import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import gibbscal
from bench import page, studies
from bench.process import CORE_COUNT, create_scratch_directory, measure_function, measure_gibbscal
from bench.studies import CONTRAST, CONTROL, TREATMENT

_SIZES = ("200x6", "450000x4", "45000x100", "2887x1000")
_COMMAND_LINE, _PYTHON = "Command line", "Python"
_MIN_ARRAYS_FOR_THREE_GROUPS = 6


class Feature(NamedTuple):
    arguments: tuple  # of the command
    prepare_call: Callable | None  # loads the inputs, and returns the Python call to time
    interfaces: tuple[str, ...] = (_COMMAND_LINE,)  # those that are timed by default


def write_inputs(directory, gene_count, array_count):
    """Write a two-colour study, and a one-channel study of several groups in each format."""
    study = studies.simulate_two_colour_study(gene_count, array_count)
    studies.write_wide_table(directory, study)
    studies.write_scanner_files(directory, study)
    studies.write_grouped_study(directory, gene_count, array_count)


def list_features(directory, array_count):
    """Return the features by name. Later ones read the output of the first."""
    two_colour = (directory / "arrays.tsv", "--table", directory / "table.tsv")
    grouped = (directory / "groups.tsv", "--table", directory / "values.tsv")
    run, both = directory / "run", (_COMMAND_LINE, _PYTHON)

    def read_study(arguments=two_colour):
        return gibbscal.read(*arguments[::2])

    def prepare_fit(arguments, **options):
        return lambda: partial(gibbscal.Mixture().fit_contrasts, read_study(arguments), **options)

    sides = {"treatment": TREATMENT, "control": CONTROL}
    features = {
        "Default fit": Feature(
            ("fit", *two_colour, *CONTRAST, "--out", run), prepare_fit(two_colour, **sides), both
        ),
        "Formula": Feature(
            ("fit", *grouped, *CONTRAST, "--covariates", "log2(Age)"),
            prepare_fit(grouped, covariates="log2(Age)", **sides),
        ),
    }
    if array_count >= _MIN_ARRAYS_FOR_THREE_GROUPS:
        features["All pairs"] = Feature(
            ("fit", *grouped, "--all-pairs"), prepare_fit(grouped, all_pairs=True), both
        )
        features["Any change"] = Feature(
            ("fit", *grouped, "--any-change"), prepare_fit(grouped, any_change=True)
        )
    features |= {
        "Calibrate": Feature(
            ("calibrate", *two_colour), lambda: gibbscal.calibrate(read_study()).baseline
        ),
        "Quality checks": Feature(
            ("qc", *two_colour), lambda: partial(gibbscal.check_quality, read_study())
        ),
        "Power": Feature(
            ("power", run), lambda: partial(gibbscal.estimate_power, gibbscal.open_run(run))
        ),
        "Report": Feature(
            ("report", run), lambda: partial(gibbscal.open_run(run).report, directory / "a.html")
        ),
        "Export `matrix`": Feature(("export", run, "--format", "matrix"), None),
        "Export `rnk`": Feature(("export", run, "--format", "rnk"), None),
        "Export `h5ad`": Feature(
            ("export", run, "--format", "h5ad"), lambda: gibbscal.open_run(run).to_anndata
        ),
    }
    readers = {"GenePix files": (directory / "scans.tsv",)} | {
        name: (grouped[0], "--table", directory / file_name)
        for name, file_name in studies.GROUPED_FILES.items()
        if (directory / file_name).exists()
    }
    return features | {
        f"Read {name}": Feature(
            ("fit", *arguments, *CONTRAST), partial(partial, read_study, arguments), (_PYTHON,)
        )
        for name, arguments in readers.items()
    }


def time_python_call(directory, array_count, name):
    call = list_features(Path(directory), array_count)[name].prepare_call()
    start_time = time.perf_counter()
    call()
    return {"wall": time.perf_counter() - start_time}


def measure_features(gene_count, array_count, use_both_interfaces):
    """Yield the name, the interface and the usage of each feature at one size."""
    with create_scratch_directory() as directory:
        write_inputs(directory, gene_count, array_count)
        for name, feature in list_features(directory, array_count).items():
            if use_both_interfaces or _COMMAND_LINE in feature.interfaces:
                with create_scratch_directory() as parent:
                    output = () if "--out" in feature.arguments else ("--out", parent / "output")
                    usage = measure_gibbscal(*feature.arguments, *output, cores=CORE_COUNT)
                yield name, _COMMAND_LINE, usage
            if feature.prepare_call and (use_both_interfaces or _PYTHON in feature.interfaces):
                arguments = {"directory": directory, "array_count": array_count, "name": name}
                result = measure_function(time_python_call, cores=CORE_COUNT, **arguments)
                yield name, _PYTHON, result["process"] | {"wall": result["wall"]}


def run_benchmark():
    parser = page.create_parser(__doc__)
    parser.add_argument("--sizes", nargs="+", metavar="GENESxARRAYS", help="writes under build/")
    parser.add_argument(
        "--both", action="store_true", help="both interfaces for every feature; writes under build/"
    )
    options = parser.parse_args()
    sizes = options.sizes or (_SIZES[:1] if options.quick else _SIZES)
    shapes = [tuple(map(int, size.split("x"))) for size in sizes]
    cells = {}
    for shape in shapes:
        for name, interface, usage in measure_features(*shape, options.both):
            cell = f"{usage['wall']:.{1 + (usage['wall'] < 1)}f} ({usage['peak_mb']:,.0f})"
            cells.setdefault((name, interface), {})[shape] = cell
            print(f"{shape}, {name}, {interface}: {cell}", file=sys.stderr)
    header = ["Feature", "Through", *(f"{genes:,} x {arrays:,}" for genes, arrays in shapes)]
    rows = [[*key, *(row.get(shape, "") for shape in shapes)] for key, row in cells.items()]
    paragraphs = [page.describe_machine(), page.format_table(header, rows)]
    page.publish_section("features", paragraphs, sizes != _SIZES or options.both)


if __name__ == "__main__":
    run_benchmark()
