"""The targets command."""

import shlex
from pathlib import Path

import click

from gibbscal._utils.output_guard import check_outputs
from gibbscal._utils.validation import format_names
from gibbscal.cli import options
from gibbscal.cli.terminal import print_message
from gibbscal.io import write_table
from gibbscal.io.targets_draft import draft_targets

_SAMPLE_HEADERS = ("Sample", "Cy3", "Cy5", "Light", "Medium", "Heavy")


@click.command()
@click.argument("files", metavar="FILE...", type=options.PATH, nargs=-1, required=True)
@options.make_out_option("TARGETS", "The targets sheet to write.")
def targets(files: tuple[Path, ...], out: Path) -> None:
    """Draft a targets sheet from a GEO file, an SDRF, a protein table or scanner files."""
    check_outputs([out], "targets", inputs=files)
    draft = draft_targets(files, out.parent)
    write_table(out, draft.columns, kind="targets")

    row_count = len(next(iter(draft.columns.values())))
    sample_columns = {h: draft.columns[h] for h in _SAMPLE_HEADERS if h in draft.columns}
    lines = [f"Wrote {out}, a draft with {row_count} row{'s' * (row_count > 1)}. Check it."]
    lines += [f"- {note}" for note in draft.notes]
    if names := [name for cells in sample_columns.values() for name in cells if name]:
        lines.append(f"- Samples: {format_names(list(map(repr, dict.fromkeys(names))))}.")
    if incomplete := [header for header, cells in sample_columns.items() if not all(cells)]:
        lines.append(f"- Fill in the empty cells of {', '.join(incomplete)}.")
    command = shlex.join(["gibbscal", "fit", str(out), *draft.fit_options])
    lines.append(f"Then run: {command} --treatment NAME --control NAME --out DIR")
    print_message("\n".join(lines))
