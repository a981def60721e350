"""The protein tables of MaxQuant, DIA-NN and FragPipe."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gibbscal._utils.typing import Floats, Texts
from gibbscal._utils.validation import format_names
from gibbscal.data.conversion import convert_to_texts
from gibbscal.exceptions import InputError
from gibbscal.io import limits
from gibbscal.io.column_parsing import Columns
from gibbscal.io.intensity_table import ValueOptions
from gibbscal.io.table import Headers, Table, has_any_header, normalise_array_name, normalise_header
from gibbscal.io.targets import Targets, derive_array_name

LABEL_CODES = {"Light": "L", "Medium": "M", "Heavy": "H"}
_SILAC_RATIO = "Ratio"
_REPORTER_CHANNEL = r"(?P<channel>\d+)( (?P<run>.+))?"
_EXCLUDED_ID_PATTERNS = {
    "contaminant": r"(?i)^(con__|contam_|cont_|crap-)",
    "decoy": r"(?i)^(rev_|decoy_)",
}
_MARKED_PATTERN = r"(?i)^('?\+|true|yes|1)$"


@dataclass(frozen=True)
class ProteinFormat:
    """A search engine's headers."""

    name: str
    signature: Sequence[Headers]  # one header of each tuple is present
    # The first is the protein's id. The last stands in for one that repeats, and has its prefix.
    id_headers: Headers
    annotation: Mapping[str, Headers]
    # Name -> pattern of its headers, with the groups "run" and "channel". The default is first.
    quantities: Mapping[str, str]
    exclusions: Mapping[str, Headers] = field(default_factory=dict)  # a later reason wins


MAXQUANT = ProteinFormat(
    "MaxQuant",
    signature=[("Majority protein IDs",)],
    id_headers=("Majority protein IDs",),
    annotation={
        "name": ("Gene names",),
        "description": ("Protein names", "Fasta headers"),
        "peptides": ("Razor + unique peptides", "Peptides"),
    },
    quantities={
        "Reporter intensity corrected": f"reporter intensity corrected {_REPORTER_CHANNEL}",
        "Reporter intensity": f"reporter intensity( not corrected)? {_REPORTER_CHANNEL}",
        _SILAC_RATIO: r"ratio [HM].L (?!(normalized|variability|(iso.)?count|type)\b)(?P<run>.+)",
        "LFQ intensity": r"lfq intensity (?P<run>.+)",
        "Intensity": r"intensity (?P<run>.+)",
        "iBAQ": r"ibaq (?!peptides$)(?P<run>.+)",
    },
    exclusions={
        "only identified by site": ("Only identified by site",),
        "contaminant": ("Potential contaminant", "Contaminant"),
        "decoy": ("Reverse", "Decoy"),
    },
)
DIANN = ProteinFormat(
    "DIA-NN",
    signature=[("Protein.Group",), ("Protein.Names", "Protein.Ids", "First.Protein.Description")],
    id_headers=("Protein.Group",),
    annotation={
        "name": ("Genes",),
        "description": ("First.Protein.Description", "Protein.Names"),
        "peptides": ("N.Sequences",),
    },
    quantities={
        "MaxLFQ": r"(?!(protein (group|ids|names)|genes|first protein description|"
        r"n (proteotypic )?sequences)$)(?P<path>.+)"
    },
)
FRAGPIPE = ProteinFormat(
    "FragPipe",
    signature=[("Protein ID",), ("Entry Name",), ("Protein",)],
    id_headers=("Protein ID", "Protein"),
    annotation={
        "name": ("Gene", "Gene Names"),
        "description": ("Description", "Protein Description"),
        "peptides": ("Combined Total Peptides", "Unique Stripped Peptides"),
    },
    quantities={
        "MaxLFQ Intensity": r"(?P<run>.+) max ?lfq intensity",
        "Intensity": r"(?P<run>.+)(?<!lfq)(?<! unique)(?<! total)(?<! razor) intensity",
        "Razor Intensity": r"(?P<run>.+)(?<!lfq) razor intensity",
    },
)
FORMATS = (MAXQUANT, DIANN, FRAGPIPE)


@dataclass(frozen=True)
class Run:
    """A measurement column: a run, or one reporter channel of a multiplexed run."""

    name: str
    column: int
    channel: str = ""
    plex: str = ""


def identify_protein_format(header: Sequence[str]) -> ProteinFormat | None:
    """Return the format that has this header row and at least one measurement column."""
    if has_any_header(header, ["Precursor.Id"]):  # DIA-NN's other reports share its signature
        return None
    for engine in FORMATS:
        if all(has_any_header(header, headers) for headers in engine.signature) and any(
            _match_runs(header, pattern) for pattern in engine.quantities.values()
        ):
            return engine
    return None


def find_runs(table: Table, engine: ProteinFormat, quantity: str | None) -> tuple[str, list[Run]]:
    """Return the name of the requested or the default quantity, and its columns."""
    runs = {name: _match_runs(table.header, pattern) for name, pattern in engine.quantities.items()}
    available = [name for name in runs if runs[name]]
    key = normalise_header(quantity or "")
    matches = [name for name in available if normalise_header(name).startswith(key)]
    if not matches:
        raise InputError(
            f"{table.name} has no quantity {quantity!r}, only {format_names(available)}."
        )
    name = min(matches, key=lambda match: normalise_header(match) != key)
    return name, runs[name]


def find_labels(table: Table) -> list[str]:
    """Return the isotopic labels of a MaxQuant table, or none if it has no such ratios."""
    keys = tuple(map(normalise_header, table.header))
    heavier = [
        label
        for label in ("Medium", "Heavy")
        if any(key.startswith(f"ratio{LABEL_CODES[label].lower()}l") for key in keys)
    ]
    return ["Light", *heavier] if heavier else []


def read_protein_table(
    table: Table, engine: ProteinFormat, targets: Targets, options: ValueOptions
) -> dict[str, Any]:
    """Return the arguments of `Study` for the runs that `targets` lists."""
    if options.ratios:
        raise InputError(f"{table.name} is a {engine.name} table, so omit --ratios.")
    quantity, runs = find_runs(table, engine, options.quantity)
    match_runs = _match_labelled_runs if len(targets.channels) == 2 else _match_unlabelled_runs
    indices_by_run = match_runs(table, targets, quantity, runs)
    id_indices = [table.require_column(header) for header in engine.id_headers]
    annotation_indices = table.find_columns(engine.annotation)
    exclusion_indices = table.find_columns(engine.exclusions)
    columns = table.read_columns(
        [*id_indices, *annotation_indices.values(), *exclusion_indices.values()],
        [index for indices in indices_by_run.values() for index in indices],
    )
    limits.check_study_size(table.name, len(indices_by_run), len(columns.lines))
    values = np.array([list(map(columns.parse_numbers, row)) for row in indices_by_run.values()])
    values[values == 0] = np.nan
    if values.shape[1] > len(targets.channels):
        if options.log2:
            raise InputError(f"The ratios of {table.name} must be linear, so omit --log2.")
        values = _divide_by_ratios(values[:, :2], values[:, 2])

    exclusions = np.full(len(columns.lines), "", dtype=object)
    for reason, index in exclusion_indices.items():
        exclusions[columns.find_matches(index, _MARKED_PATTERN)] = reason
    for reason, pattern in _EXCLUDED_ID_PATTERNS.items():
        exclusions[columns.find_matches(id_indices[-1], pattern) & (exclusions != "decoy")] = reason
    annotation = columns.parse_annotation(annotation_indices)
    if "name" not in annotation and "description" in annotation:
        # Without a Gene names column, UniProt's FASTA headers still have them.
        genes = [re.findall(r"\bGN=([^\s;]+)", text) for text in annotation["description"]]
        if any(genes):
            names = convert_to_texts(";".join(dict.fromkeys(row)) for row in genes)
            annotation = {"name": names, **annotation}
    plex_by_column = {run.column: run.plex for run in runs}
    plexes = tuple(plex_by_column.get(indices[0], "") for indices in indices_by_run.values())
    covariates = targets.covariates
    if all(plexes) and len(set(plexes)) > 1 and not has_any_header(covariates, ["Batch"]):
        covariates = covariates | {"Batch": plexes}  # the design fits this column by default
    return targets.get_study_fields() | {
        "covariates": covariates,
        "ids": _parse_protein_ids(columns, id_indices),
        "arrays": tuple(indices_by_run),
        "foreground": values,
        "log2": options.log2,
        "annotation": annotation,
        "exclusions": exclusions,
        "feature_kind": "protein",
    }


def _match_runs(header: Sequence[str], pattern: str) -> list[Run]:
    # R replaces the spaces of headers with points, and other tools with underscores.
    compiled = re.compile(pattern.replace(" ", "[ ._]"), re.IGNORECASE)
    runs: dict[str, Run] = {}
    for index, cell in enumerate(header):
        if match := compiled.fullmatch(cell):
            groups = match.groupdict("")
            name = groups.get("run") or derive_array_name(groups.get("path", ""))
            if channel := groups.get("channel"):
                run = Run(f"{name} channel{channel}".strip(), index, channel, name)
            else:
                run = Run(cell if name in runs and "path" in groups else name, index)
            runs.setdefault(run.name, run)
    # Beside the channels of several plexes, MaxQuant writes their sums.
    return [run for run in runs.values() if run.plex] or list(runs.values())


def _match_unlabelled_runs(
    table: Table, targets: Targets, quantity: str, runs: Sequence[Run]
) -> dict[str, tuple[int, ...]]:
    """Return each run's column. A run is named as `Run.name`, by its header or by its channel."""
    indices: dict[str, int] = {}
    for run in runs if quantity != _SILAC_RATIO else ():
        aliases = [run.name, f"{run.channel} {run.plex}".strip()]
        indices |= {normalise_array_name(alias): run.column for alias in aliases if alias}
    if len({run.plex for run in runs}) == 1:
        indices |= {f"{p}{run.channel}": run.column for run in runs for p in ("", "channel")}

    def find_run(name: str) -> tuple[int] | None:
        index = indices.get(normalise_array_name(name))
        index = table.find_column(name, key=normalise_array_name) if index is None else index
        return None if index is None else (index,)

    advice = f"whose {quantity} columns are those of {format_names([run.name for run in runs])}"
    if quantity == _SILAC_RATIO:
        advice = "as one column: it has isotopic labels, so the targets need Light and Heavy"
    return targets.match_arrays(table.name, find_run, "run", advice)


def _match_labelled_runs(
    table: Table, targets: Targets, quantity: str, runs: Sequence[Run]
) -> dict[str, tuple[int, ...]]:
    """Return each run's columns: the two labels' intensities and, by default, their ratio."""
    if not find_labels(table):
        raise InputError(
            f"{table.name} has no isotopic labels, so {targets.name} needs a Sample column and "
            "a row for each run or reporter channel."
        )
    first, second = (
        LABEL_CODES.get(channel.title(), default)
        for channel, default in zip(targets.channels, "LH", strict=True)
    )
    prefixes = [f"{quantity} {first}", f"{quantity} {second}"]
    if quantity == _SILAC_RATIO:
        prefixes = [f"Intensity {first}", f"Intensity {second}", f"Ratio {second}/{first}"]

    def find_run(name: str) -> tuple[int, ...] | None:
        matches = [
            table.find_column(header, header.replace("/", "."), key=normalise_array_name)
            for header in (f"{prefix} {name}" for prefix in prefixes)
        ]
        return None if None in matches else tuple(index or 0 for index in matches)

    headers = " and ".join(f"'{prefix} {{}}'" for prefix in prefixes)
    return targets.match_arrays(
        table.name, find_run, "run", f"which would need the columns {headers}"
    )


def _divide_by_ratios(intensities: Floats, ratios: Floats) -> Floats:
    """Divide each summed intensity between the labels by MaxQuant's ratio, which is more robust."""
    total = intensities.sum(axis=1)
    with np.errstate(over="ignore", invalid="ignore"):
        light = total / (1 + np.where(ratios > 0, ratios, np.nan))
        divided = np.stack([light, light * ratios], axis=1)
    # A protein with one label only has no ratio, and keeps that one intensity.
    return np.where(np.isnan(total)[:, None], intensities, divided)


def _parse_protein_ids(columns: Columns, indices: Sequence[int]) -> Texts:
    if len(indices) == 1:
        return columns.parse_ids(indices[0])
    ids = columns.parse_texts(indices[0])
    _, inverse, counts = np.unique(ids, return_inverse=True, return_counts=True)
    return np.where((counts[inverse] > 1) | (ids == ""), columns.parse_ids(indices[-1]), ids)
