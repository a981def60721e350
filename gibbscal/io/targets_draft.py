"""Draft a targets sheet from data files, by their format."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from gibbscal._utils.validation import format_names
from gibbscal.data.annotated_matrix import extract_values
from gibbscal.data.conversion import convert_to_texts, get_columns
from gibbscal.data.study import DYES
from gibbscal.data.value_checks import is_log_scale
from gibbscal.exceptions import InputError
from gibbscal.io import limits
from gibbscal.io.delimited import open_table
from gibbscal.io.drafts import TargetsDraft, infer_sample_column
from gibbscal.io.dyes import identify_dye, remove_dye
from gibbscal.io.geo import open_geo_file
from gibbscal.io.geo_draft import draft_geo_targets
from gibbscal.io.h5ad import is_hdf5_file, read_h5ad
from gibbscal.io.input_file import read_input_file
from gibbscal.io.proteomics import find_labels, find_runs, identify_protein_format
from gibbscal.io.scanner_formats import identify_format
from gibbscal.io.sdrf import convert_sdrf
from gibbscal.io.table import Table
from gibbscal.io.targets import derive_array_name, is_sdrf_header, rename_reserved_header

# Of the upper-quartile channel's median: isotopic impurities leave this much in an unused one.
_MAX_UNUSED_CHANNEL_SIGNAL = 0.15
_SMD_DESCRIPTION = re.compile(r'(?im)^"?!Channel ([12]) Description=([^\t"\n]*)')


def draft_targets(paths: Sequence[Path], output_directory: Path) -> TargetsDraft:
    """Draft the targets sheet of one GEO file, SDRF, protein table or .h5ad, or of scanner files.

    Parameters
    ----------
    paths : sequence of Path
        The data files.
    output_directory : Path
        The directory of the sheet, which its file names are relative to.
    """
    limits.check_limit("The list of files", len(paths), 2 * limits.MAX_ARRAYS, "files")
    scans = []
    for path in paths:
        if isinstance(result := _inspect_file(path, output_directory), TargetsDraft):
            if len(paths) > 1:
                raise InputError(f"{path} describes a whole study, so pass it alone.")
            return result
        scans.append(result)
    files = [
        os.path.relpath(path.parent.resolve() / path.name, output_directory.resolve())
        for path in paths
    ]
    return _draft_scanner_targets(files, scans)


def _inspect_file(path: Path, output_directory: Path) -> TargetsDraft | tuple[list[str], list[str]]:
    """Return the draft of a whole study, or a scanner file's channel tags and sample names."""
    if is_hdf5_file(path):
        draft = _draft_h5ad_targets(path)
    elif geo := open_geo_file(input_file := read_input_file(path)):
        draft = draft_geo_targets(geo)
    else:
        table = open_table(
            input_file,
            lambda row: bool(
                is_sdrf_header(row) or identify_format(row) or identify_protein_format(row)
            ),
        )
        if table is None:
            raise InputError(
                f"{path} is not a GEO file, an SDRF, a protein table or a known scanner file. For "
                "a plain table, write a sheet with its headers under Array, and a Sample column."
            )
        if is_sdrf_header(table.header):
            return _draft_sdrf_targets(convert_sdrf(table), path.parent, output_directory)
        if scanner_format := identify_format(table.header):
            descriptions = sorted(_SMD_DESCRIPTION.findall("".join(table.preamble)))
            return scanner_format.find_tags(table), [text.strip(" ,;") for _, text in descriptions]
        draft = _draft_protein_targets(table)
    return replace(draft, fit_options=("--table", str(path), *draft.fit_options))


def _draft_h5ad_targets(path: Path) -> TargetsDraft:
    adata = read_h5ad(path)
    columns: dict[str, Sequence[str]] = {"Array": list(adata.obs_names)}
    columns["Sample"], notes = infer_sample_column(columns["Array"], "observation's name")
    for header, column in get_columns("obs", adata.obs):
        columns[rename_reserved_header(header)] = convert_to_texts(column).tolist()
    if is_log_scale(extract_values(adata, None)[0]):
        return TargetsDraft(columns, [*notes, "The values are taken as log2."], ("--log2",))
    return TargetsDraft(columns, notes)


def _draft_sdrf_targets(sheet: Table, directory: Path, output_directory: Path) -> TargetsDraft:
    cells = sheet.read_columns(range(len(sheet.header)))
    columns: dict[str, Sequence[str]] = {}
    prefix = os.path.relpath(directory.resolve(), output_directory.resolve())
    for index, header in enumerate(sheet.header):
        columns[header] = cells.parse_texts(index).tolist()
        if header.startswith("FileName"):
            columns[header] = [file and str(Path(prefix, file)) for file in columns[header]]
    notes = ["The samples are the SDRF's factor values or, without any, its material names."]
    has_files = any(header.startswith("FileName") for header in columns)
    return TargetsDraft(columns, notes, () if has_files else ("--table", "TABLE"))


def _draft_protein_targets(table: Table) -> TargetsDraft:
    protein_format = identify_protein_format(table.header)
    assert protein_format is not None
    quantity, runs = find_runs(table, protein_format, None)
    names = [run.name for run in runs]
    columns: dict[str, Sequence[str]] = {"Array": names}
    notes = [f"The values are {protein_format.name}'s {quantity} columns."]
    if not runs[0].channel and (labels := find_labels(table)):
        if len(labels) > 2:
            notes.append("A fit compares two labels: name the samples of those two only.")
        return TargetsDraft(columns | dict.fromkeys(labels, [""] * len(runs)), notes)
    if not runs[0].channel:
        columns["Sample"], sample_notes = infer_sample_column(names, "run's name")
        return TargetsDraft(columns, notes + sample_notes)
    columns |= {"Sample": [""] * len(runs), "Channel": [run.channel for run in runs]}
    if len({run.plex for run in runs}) > 1:
        columns["Batch"] = [run.plex for run in runs]
        notes.append("Batch is the plex, which the fit uses as a block.")
    cells = table.read_columns([], [run.column for run in runs])
    signals = np.median(np.nan_to_num([cells.parse_numbers(run.column) for run in runs]), axis=1)
    is_unused = signals <= _MAX_UNUSED_CHANNEL_SIGNAL * np.quantile(signals, 0.75)
    if is_unused.any():
        columns["Note"] = np.where(is_unused, "Little signal: unused?", "").tolist()
        unused_names = format_names(np.array(names)[is_unused].tolist())
        notes.append(f"These have little signal: {unused_names}. Delete the rows of unused labels.")
    return TargetsDraft(columns, notes)


def _draft_scanner_targets(
    files: Sequence[str], scans: Sequence[tuple[list[str], list[str]]]
) -> TargetsDraft:
    if len({len(tags) > 1 for tags, _ in scans}) > 1:
        raise InputError("Some of the files have one channel and others two. Pass one kind only.")
    if len(scans[0][0]) > 1:
        pairs = [samples if len(samples) == 2 else ["", ""] for _, samples in scans]
        notes = ["Cy3 and Cy5 are the files' channel descriptions."] * any(map(any, pairs))
        samples = dict(zip(DYES, zip(*pairs, strict=True), strict=True))
        return TargetsDraft({"FileName": files, **samples}, notes)
    files_by_array: dict[str, dict[str | None, str]] = defaultdict(dict)
    for file, (tags, _) in zip(files, scans, strict=True):
        name = derive_array_name(file)
        files_by_array[remove_dye(name)][identify_dye(tags[0]) or identify_dye(name)] = file
    arrays = files_by_array.values()
    if 2 * len(arrays) == len(files) and all(array.keys() == set(DYES) for array in arrays):
        columns = {f"FileName{dye}": [array[dye] for array in arrays] for dye in DYES}
        notes = ["The files are paired by their names, as the two channels of one array each."]
        return TargetsDraft({**columns, **dict.fromkeys(DYES, [""] * len(arrays))}, notes)
    names, notes = infer_sample_column(list(map(derive_array_name, files)), "file's name")
    return TargetsDraft({"FileName": files, "Sample": names}, notes)
