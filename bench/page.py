"""Markdown tables, and the marked sections of docs/benchmarks.md that hold them."""

import argparse
import platform
import re
from importlib import metadata
from pathlib import Path

import gibbscal
from bench.process import CORE_COUNT, OUTPUT_DIRECTORY, ROOT
from gibbscal._core import BUILD

PAGE = ROOT / "docs" / "benchmarks.md"


def create_parser(description):
    """Return a parser with the options that every benchmark has."""
    parser = argparse.ArgumentParser(description=description.splitlines()[0])
    parser.add_argument("--quick", action="store_true", help="a tiny run; writes only under build/")
    return parser


def format_figure(value):
    """Return three significant digits, with no exponent for large values."""
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def format_table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    cells = [[c if isinstance(c, str) else format_figure(c) for c in line] for line in lines]
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


def describe_machine(packages=(), programs=()):
    """Return a sentence that names the processor and the software versions."""
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    versions = [f"gibbscal {gibbscal.__version__}", f"Python {platform.python_version()}"]
    versions += [f"{name} {metadata.version(name)}" for name in ("numpy", *packages)]
    hardware = f"{model[1] if model else platform.machine()} ({CORE_COUNT} cores, {BUILD} build)"
    return f"Measured on {hardware} with {', '.join([*versions, *programs])}."


def publish_section(name, paragraphs, is_draft):
    """Print the text, and write it between the page's markers or, for a draft, under build/."""
    text = "\n\n".join(paragraphs)
    if is_draft:
        path = OUTPUT_DIRECTORY / f"{name}.md"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text + "\n")
    else:
        path, start, end = PAGE, f"<!-- {name} -->", f"<!-- /{name} -->"
        before, remainder = path.read_text().split(start)
        path.write_text(f"{before}{start}\n\n{text}\n\n{end}{remainder.split(end)[1]}")
    print(f"{text}\n\nWrote {path.relative_to(ROOT)}.")
