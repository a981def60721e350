"""The export command."""

from pathlib import Path

import click

from gibbscal._utils.output_guard import check_outputs
from gibbscal.cli import options
from gibbscal.cli.terminal import print_message
from gibbscal.exceptions import InputError
from gibbscal.results import export as writers
from gibbscal.results.output_files import read_contrast_names
from gibbscal.results.result import open_run, read_metadata


@click.command()
@click.argument("directory", metavar="DIR", type=options.PATH)
@click.option(
    "--format",
    "format_name",
    type=click.Choice(["matrix", "rnk", "h5ad"]),
    required=True,
    help="The normalised values, a ranked list for GSEA, or AnnData.",
)
@options.make_out_option("FILE", "The file to write.")
@click.option(
    "--label-column",
    metavar="NAME",
    help="rnk: the column of genes.tsv that names the genes. Default: the gene symbol, or id.",
)
@options.threads_option
def export(
    directory: Path, format_name: str, out: Path, label_column: str | None, threads: int | None
) -> None:
    """Write the results in DIR in a format that other tools read."""
    if label_column and format_name != "rnk":
        raise InputError("--label-column applies to --format rnk only.")
    check_outputs([out], writers.OUTPUT_KIND)
    names = read_contrast_names(directory)
    run_directory = directory / names[0] if names else directory
    if format_name == "matrix":  # the contrasts share it
        content = writers.write_matrix(read_metadata(run_directory), out)
    elif len(names) > 1:
        raise InputError(
            f"{directory} has the contrasts {', '.join(names)}. Export one of them, such as "
            f"{run_directory}."
        )
    elif format_name == "rnk":
        content = writers.write_ranked_list(
            open_run(run_directory, threads=threads), out, label_column
        )
    else:
        content = writers.write_h5ad(open_run(run_directory, threads=threads), out)
    print_message(f"Wrote {out}: {content}.")
