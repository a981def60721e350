"""Read the scanner files that a targets sheet names."""

import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from gibbscal._utils.parallel import map_in_threads
from gibbscal._utils.typing import File
from gibbscal.data.spot_matching import find_indices, match_spots, stack_optional_rows
from gibbscal.data.study import DYES, SINGLE_CHANNEL
from gibbscal.exceptions import InputError
from gibbscal.io import limits
from gibbscal.io.dyes import identify_dye
from gibbscal.io.scanner_file import Scan, Spots, format_position_ids, read_gal, read_scan
from gibbscal.io.scanner_formats import SINGLE_CHANNEL_ROLES, TWO_CHANNEL_ROLES, validate_roles
from gibbscal.io.targets import Targets, derive_array_name

_STATISTICS = ("mean", "median")


def read_scanner_files(
    targets: Targets,
    directory: Path,
    foreground: str | None,
    gal: File | None,
    columns: Mapping[str, str],
    threads: int | None,
) -> dict[str, Any]:
    """Return the arguments of `Study`.

    Parameters
    ----------
    targets : Targets
        The sheet. If it names no samples, the files determine the channels.
    directory : Path
        The directory that the file names are relative to.
    foreground, gal, columns, threads
        As in `gibbscal.read`.
    """
    if foreground not in (None, *_STATISTICS):
        raise InputError(f"foreground must be mean or median, not {foreground!r}.")
    if targets.files is None:
        raise InputError(f"{targets.name} has no FileName column, so pass the values with --table.")
    arrays = tuple(derive_array_name(*files) for files in targets.files)
    rows_by_array: dict[str, int] = {}
    for row, array in enumerate(arrays):
        if (earlier := rows_by_array.setdefault(array, row)) != row:
            line = targets.locations[earlier].rpartition(", ")[2]
            raise InputError(f"{targets.locations[row]}: the array {array!r} is already on {line}.")
    file_count = len(targets.files[0])
    if file_count > len(targets.channels) == 1:
        raise InputError(f"{targets.name} has a file for each channel, so it needs Cy3 and Cy5.")
    roles_by_file = [((), SINGLE_CHANNEL_ROLES, TWO_CHANNEL_ROLES)[len(targets.channels)]]
    if file_count == 2:
        roles_by_file = [(role,) for role in TWO_CHANNEL_ROLES]
    requests = [
        (_locate_file(directory, file, location), roles)
        for files, location in zip(targets.files, targets.locations, strict=True)
        for file, roles in zip(files, roles_by_file, strict=True)
    ]
    overrides = validate_roles(columns)
    first = read_scan(*requests[0], foreground, overrides)
    limits.check_study_size(targets.name, len(arrays), len(first.spots.ids))
    scans = [first]
    scans += map_in_threads(
        lambda request: _align_scan(read_scan(*request, foreground, overrides, first.spots), first),
        requests[1:],
        threads,
    )
    file_names = [file for files in targets.files for file in files]
    checksums = {file: scan.spots.checksum for file, scan in zip(file_names, scans, strict=True)}
    if file_count == 2:
        scans = list(map(_merge_channels, scans[::2], scans[1::2], strict=True))
    spots = first.spots
    if gal := gal or (None if spots.annotation else _find_only_gal(directory)):
        gal_spots = read_gal(gal)
        spots = _annotate_spots(spots, gal_spots)
        checksums[Path(gal).name] = gal_spots.checksum
    fields: dict[str, Any] = targets.get_study_fields()
    for name in list(first.fields):
        rows = (scan.fields.pop(name) for scan in scans)
        fields[name] = stack_optional_rows(rows, len(scans), name)
    if not targets.channels:
        fields["channels"] = DYES if fields["foreground"].shape[1] == 2 else SINGLE_CHANNEL
        fields["samples"] = (("",) * len(fields["channels"]),) * len(arrays)
    return fields | {
        "ids": spots.ids,
        "arrays": arrays,
        "annotation": spots.annotation,
        "control": spots.control,
        "layout": spots.layout,
        "checksums": checksums,
        "statistic": first.statistic if first.statistic in _STATISTICS else None,
        "cautions": tuple(dict.fromkeys(caution for scan in scans for caution in scan.cautions)),
    }


def _locate_file(directory: Path, file: str, location: str) -> Path:
    """Find a file in any letter case, with underscores for spaces, or gzipped."""

    def normalise_name(name: str) -> str:
        return unicodedata.normalize("NFC", name).casefold().removesuffix(".gz").replace(" ", "_")

    path = directory / file.replace("\\", "/")
    try:
        if path.is_file():
            return path
        # A sheet that was written on another computer may have that computer's directories.
        parent = directory if PureWindowsPath(file).drive else path.parent
        siblings = parent.iterdir() if parent.is_dir() else ()
        matches = [p for p in siblings if normalise_name(p.name) == normalise_name(path.name)]
        matches = [match for match in matches if match.name == f"{path.name}.gz"] or matches
    except OSError as error:
        raise InputError(f"{location}: cannot search for {file!r}: {error.strerror}.") from None
    if len(matches) != 1 or not matches[0].is_file():
        raise InputError(
            f"{location}: there is no file {file!r} in {directory}. For values that are in one "
            "table, pass --table."
        )
    return matches[0]


def _align_scan(scan: Scan, first: Scan) -> Scan:
    """Reorder a scan to the first file's rows. It shares that file's labels, to save memory."""
    expected, spots = first.spots, scan.spots
    subject = f"{expected.file} and {spots.file}"
    order = match_spots(expected.ids, expected.annotation, spots.ids, spots.annotation, subject)
    if np.shape(scan.fields["foreground"]) != np.shape(first.fields["foreground"]):  # type: ignore[arg-type]
        raise InputError(f"{subject} have different numbers of channels.")
    if scan.statistic != first.statistic and first.statistic in _STATISTICS:
        raise InputError(
            f"{subject} would give different foregrounds, the {first.statistic} and the "
            f"{scan.statistic}. Choose one with --foreground."
        )
    return replace(
        scan,
        spots=replace(expected, file=spots.file, checksum=spots.checksum),
        fields={name: v if v is None else v[..., order] for name, v in scan.fields.items()},
    )


def _merge_channels(cy3: Scan, cy5: Scan) -> Scan:
    """Combine the files of one array's two channels."""
    subject = f"{cy3.spots.file} (Cy3) and {cy5.spots.file} (Cy5)"
    if [identify_dye("".join(scan.tags)) for scan in (cy5, cy3)] == list(DYES):
        raise InputError(f"{subject} were scanned at the wavelength of the other dye.")
    fields: dict[str, Any] = {}
    for name, values in cy3.fields.items():
        pair: Sequence[Any] = values, cy5.fields[name]
        if values is None or pair[1] is None:
            fields[name] = None
        elif name == "foreground" and np.array_equal(values, pair[1], equal_nan=True):
            raise InputError(f"{subject} have identical values, so one channel is listed twice.")
        else:
            fields[name] = np.concatenate(pair) if values.ndim == 2 else np.fmax(*pair)
    return replace(cy3, fields=fields)


def _find_only_gal(directory: Path) -> Path | None:
    paths = [
        path
        for path in directory.glob("[!.]*")
        if path.name.casefold().endswith((".gal", ".gal.gz")) and path.is_file()
    ]
    return paths[0] if len(paths) == 1 else None


def _annotate_spots(spots: Spots, gal: Spots) -> Spots:
    if spots.layout is None:
        raise InputError(f"{spots.file} has no block, row and column to look up in {gal.file}.")
    position_ids = format_position_ids(spots.layout)
    order = find_indices(position_ids, gal.ids)
    if (order < 0).any():
        raise InputError(
            f"{gal.file} is of another layout than {spots.file}, or truncated: it has no spot "
            f"{position_ids[np.argmin(order)]}."
        )
    annotation = {key: cells[order] for key, cells in gal.annotation.items()}
    control = spots.control if gal.control is None else gal.control[order]
    return replace(spots, annotation={**spots.annotation, **annotation}, control=control)
