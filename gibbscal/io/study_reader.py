"""Read a study: recognise the format of its values, and combine them with its targets."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import Any

import pyarrow as pa

from gibbscal._utils.hashing import compute_file_digest
from gibbscal._utils.output_guard import check_outputs
from gibbscal._utils.typing import File
from gibbscal.data.annotated_matrix import extract_annotation, extract_values
from gibbscal.data.study import Study, build_study, validate_channels
from gibbscal.exceptions import InputError
from gibbscal.io.dataframe import build_memory_table, open_frame
from gibbscal.io.delimited import open_table
from gibbscal.io.geo import open_geo_file, read_geo_file, read_platform
from gibbscal.io.h5ad import is_hdf5_file, read_h5ad
from gibbscal.io.input_file import read_input_file
from gibbscal.io.intensity_table import (
    ValueOptions,
    build_header_tests,
    build_table_columns,
    find_channel_pairs,
    read_intensity_table,
)
from gibbscal.io.proteomics import find_labels, identify_protein_format, read_protein_table
from gibbscal.io.table import Table
from gibbscal.io.table_writer import write_table
from gibbscal.io.targets import Targets, TargetsSheet, is_sdrf_header, open_targets


def read(
    targets: File,
    table: File | None = None,
    *,
    log2: bool = False,
    ratios: bool = False,
    foreground: str | None = None,
    gal: File | None = None,
    platform: File | None = None,
    quantity: str | None = None,
    columns: Mapping[str, str] | None = None,
    channels: Sequence[str] | None = None,
    sample_columns: Sequence[str] | None = None,
    threads: int | None = None,
) -> Study:
    """Read the study that a targets sheet describes.

    Parameters
    ----------
    targets : str or path-like
        The targets sheet, or a MAGE-TAB SDRF.
    table : str or path-like, optional
        The values of all arrays: a plain table, a GEO file, a protein table or an .h5ad file.
        Default: the scanner files that the sheet names.
    log2 : bool
        Whether the values are on the log2 scale.
    ratios : bool
        Whether `table` has one Cy5 / Cy3 ratio for each array.
    foreground : {"mean", "median"}, optional
        The pixel statistic to read from scanner files. Default: limma's for the format.
    gal : str or path-like, optional
        A GAL file that names the spots of scanner files.
    platform : str or path-like, optional
        A GEO platform table that annotates the ids.
    quantity : str, optional
        The columns of a protein table or a SOFT family file, or the layer of an .h5ad file.
    columns : mapping of str to str, optional
        The headers of a scanner format that is not recognised, by their roles.
    channels : pair of str, optional
        The sheet's two sample columns, the Cy3-like one first.
    sample_columns : sequence of str, optional
        Columns of the sheet whose cells, joined with "_", name each array's sample.
    threads : int, optional
        The number of scanner files to read at once. Default: the available CPUs.

    Returns
    -------
    Study
    """
    sheet, checksums = _read_sheet(targets, channels, sample_columns)
    if table is None:
        if ratios or quantity:
            raise InputError("--ratios and --quantity apply to --table, not to scanner files.")
        fields = _read_scans(sheet.read_targets(), targets, foreground, gal, columns or {}, threads)
        fields["log2"] = bool(log2)
    elif foreground or gal or columns:
        raise InputError("--foreground, --gal and --column apply to scanner files, not to --table.")
    else:
        fields = _read_table_file(table, sheet, ValueOptions(bool(log2), bool(ratios), quantity))
    if platform is not None:
        platform_file = read_input_file(platform)
        fields |= read_platform(platform_file, fields)
        checksums[Path(platform).name] = platform_file.checksum
    fields.pop("platforms", None)
    pa.default_memory_pool().release_unused()  # NumPy cannot reuse the parser's freed memory
    return build_study(fields | {"checksums": checksums | fields["checksums"]})


def read_frames(
    table: Any,
    targets: Any,
    log2: bool,
    ratios: bool,
    quantity: str | None,
    channels: Sequence[str] | None,
    sample_columns: Sequence[str] | None,
) -> Study:
    """Read a study from data frames, as `Study.from_frames` describes."""
    sheet = TargetsSheet(
        open_frame("targets", targets), *_validate_column_names(channels, sample_columns)
    )
    options = ValueOptions(bool(log2), bool(ratios), quantity)
    return build_study(_read_table(open_frame("table", table), sheet, options))


def convert(
    targets: File,
    out: File,
    *,
    foreground: str | None = None,
    gal: File | None = None,
    columns: Mapping[str, str] | None = None,
    channels: Sequence[str] | None = None,
    threads: int | None = None,
) -> Study:
    """Write the raw values of a sheet's scanner files as one table.

    Parameters
    ----------
    targets : str or path-like
        The targets sheet, which needs no sample columns.
    out : str or path-like
        The table to write. An existing file is replaced only if `convert` wrote it.
    foreground, gal, columns, channels, threads
        As in `read`.

    Returns
    -------
    Study
    """
    check_outputs([out], "convert", inputs=[targets, gal])
    sheet, checksums = _read_sheet(targets, channels, None)
    sheet_targets = sheet.read_targets(require_samples=False)
    if len(sheet_targets.channels) == 1:  # a Sample column does not restrict what is converted
        sheet_targets = replace(sheet_targets, channels=())
    fields = _read_scans(sheet_targets, targets, foreground, gal, columns or {}, threads)
    study = build_study(fields | {"checksums": checksums | fields["checksums"]})
    write_table(out, build_table_columns(study), kind="convert")
    return study


def _validate_column_names(
    channels: Any, sample_columns: Any
) -> tuple[Sequence[str] | None, Sequence[str]]:
    headers = sample_columns.split(",") if isinstance(sample_columns, str) else sample_columns
    return (
        None if channels is None else validate_channels(channels),
        () if headers is None else tuple(map(str, headers)),
    )


def _read_sheet(
    path: File, channels: Sequence[str] | None, sample_columns: Sequence[str] | None
) -> tuple[TargetsSheet, dict[str, str]]:
    input_file = read_input_file(path)
    if open_geo_file(input_file):
        raise InputError(
            f"{path} is a GEO file, not a targets sheet. Draft the sheet with `gibbscal targets "
            f"{path} --out targets.tsv`, and pass the file to --table."
        )
    channels, sample_columns = _validate_column_names(channels, sample_columns)
    table = open_targets(input_file, sample_columns)
    if is_sdrf_header(table.header):
        from gibbscal.io.sdrf import convert_sdrf

        table = convert_sdrf(table)
    return TargetsSheet(table, channels, sample_columns), {Path(path).name: input_file.checksum}


def _read_scans(sheet_targets: Targets, path: File, *options: Any) -> dict[str, Any]:
    from gibbscal.io.scanner_study import read_scanner_files

    return read_scanner_files(sheet_targets, Path(path).parent, *options)


def _read_table_file(path: File, sheet: TargetsSheet, options: ValueOptions) -> dict[str, Any]:
    if is_hdf5_file(path):
        adata = read_h5ad(path)
        values, is_log2 = extract_values(adata, options.quantity)
        pairs = [("id", adata.var_names), *extract_annotation(adata).items()]
        table = build_memory_table(str(path), [*pairs, *zip(adata.obs_names, values, strict=True)])
        fields = _read_table(table, sheet, ValueOptions(options.log2 or is_log2, options.ratios))
        return fields | {"checksums": {Path(path).name: compute_file_digest(path)}}
    input_file = read_input_file(path)
    if geo := open_geo_file(input_file):
        fields = read_geo_file(geo, sheet.read_targets(), options)
    else:
        is_header, is_incomplete = build_header_tests(sheet.read_targets(require_samples=False))
        text_table = open_table(
            input_file,
            lambda row: is_header(row) or identify_protein_format(row) is not None,
            is_incomplete,
        )
        if text_table is None:
            raise InputError(
                f"{path} is not a table of values: no header row names the arrays of "
                f"{sheet.table.name}."
            )
        fields = _read_table(text_table, sheet, options)
    return fields | {"checksums": {Path(path).name: input_file.checksum}}


def _read_table(table: Table, sheet: TargetsSheet, options: ValueOptions) -> dict[str, Any]:
    if protein_format := identify_protein_format(table.header):
        targets = sheet.read_targets(other_pairs=list(combinations(find_labels(table), 2)))
        return read_protein_table(table, protein_format, targets, options)
    if options.quantity:
        raise InputError(f"{table.name} has only one quantity, so omit --quantity.")
    targets = sheet.read_targets(other_pairs=find_channel_pairs(table, sheet.table))
    return read_intensity_table(table, targets, options)
