"""Print the validation's tables, and with --write put them in docs/validation.md."""

import argparse
from pathlib import Path

from bench.validation.known_answers import build_known_answer_table
from bench.validation.paper_models import build_paper_model_table
from bench.validation.scorecard import build_scorecard
from bench.validation.section import replace_section

ROOT = Path(__file__).parents[2]
PAGE = ROOT / "docs" / "validation.md"
SECTIONS = ("known-answers", "paper-models", "scorecard")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.validation", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the directory of data sets")
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=SECTIONS)
    parser.add_argument("--first-seed", type=int, default=100)
    parser.add_argument("--seed-count", type=int, default=10, help="plantings of each setting")
    parser.add_argument(
        "--cache",
        type=Path,
        default=ROOT / "build" / "limma",
        help="a directory for limma's output",
    )
    parser.add_argument("--write", action="store_true", help="update the page's tables")
    options = parser.parse_args()
    if not options.data.is_dir() or options.seed_count < 1 or options.first_seed < 0:
        parser.error("--data must be a directory, --seed-count positive, --first-seed not negative")
    seeds = range(options.first_seed, options.first_seed + options.seed_count)
    builders = {
        "known-answers": lambda: build_known_answer_table(options.data),
        "paper-models": lambda: build_paper_model_table(options.data, seeds[0]),
        "scorecard": lambda: build_scorecard(options.data, seeds, options.cache),
    }
    for name in options.only:
        content = builders[name]()
        print(f"{name}\n\n{content}\n", flush=True)
        if options.write:
            PAGE.write_text(replace_section(PAGE.read_text(), name, content))


if __name__ == "__main__":
    main()
