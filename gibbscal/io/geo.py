"""GEO's series matrices, SOFT data set (GDS) and family files, and platform annotation."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from gibbscal._utils.validation import format_names
from gibbscal.data.conversion import convert_to_texts
from gibbscal.data.spot_matching import find_indices
from gibbscal.exceptions import InputError
from gibbscal.io import limits
from gibbscal.io.dataframe import build_memory_table
from gibbscal.io.delimited import open_table, split_line
from gibbscal.io.input_file import InputFile
from gibbscal.io.intensity_table import ValueOptions, read_intensity_table
from gibbscal.io.table import Headers, Table, has_any_header, normalise_array_name
from gibbscal.io.targets import Targets

_SIGNATURE = re.compile(
    rb'(?im)^[ "]*(\^(database|series|platform|sample|dataset|annotation)\b|!(series|sample)_)'
)
_SIGNATURE_BYTES = 1 << 16
_ENTITY_START = re.compile(rb'\n[ "]*\^')
_TABLE_START = re.compile(rb'(?i)\n[ "]*(!\w+_table_begin|id_ref\b)')
_ATTRIBUTE = re.compile(r'[ "]*([!#^])([^=]*)=?(.*)')
_PADDING = ' \t",;'
_ANNOTATION_HEADERS: Mapping[str, Headers] = {
    "probe": ("ProbeName", "NAME"),
    "name": ("Gene Symbol", "Gene_Sym", "Symbol", "gene_assignment", "ORF", "IDENTIFIER"),
    "description": ("Gene Title", "GENE_NAME", "Gene_Desc", "Definition", "Description"),
    "accession": ("GB_ACC",),
}
_LOG_BASE_PATTERNS = {
    2.0: r"log[ _(]*(base[ -]?)?2|base[ -]?2\b",
    10.0: r"log[ _(]*(base[ -]?)?10|base[ -]?10\b",
    math.e: r"\bln[ (]|log ?e ratio|natural log",
}

type Attributes = dict[str, list[str]]  # by lower-case name, without the entity's prefix


@dataclass(frozen=True)
class _Entity:
    """A section of a SOFT file. A series matrix is a single section with no kind."""

    kind: str
    name: str
    attributes: Attributes  # a column's definition is under "#" and its header
    header_lines: list[str]
    table_section: InputFile | None

    def open_table(self, id_header: str) -> Table:
        def is_header(row: Sequence[str]) -> bool:
            return len(row) > 1 and row[0][:1] != "#" and has_any_header(row, [id_header])

        assert self.table_section is not None
        if not (table := open_table(self.table_section, is_header)):
            raise InputError(
                f"{self.table_section.name} has no table with the column {id_header} from line "
                f"{self.table_section.first_line} on."
            )
        return table


@dataclass(frozen=True)
class GeoFile:
    """The samples of a GEO file, and the sections that hold their values."""

    name: str
    samples: dict[str, Attributes]  # by accession
    matrix: Table | None  # of a series matrix or a data set
    entities: Sequence[_Entity]

    def require_samples(self) -> None:
        """Raise InputError if the file has no samples."""
        if not self.samples:
            raise InputError(
                f"{self.name} has no table of sample values. It is truncated, or it is a "
                "platform's annotation, which --platform reads."
            )

    def open_values(self, accessions: Sequence[str], quantity: str | None = None) -> Table:
        """Return a table with ID_REF and a column for each of `accessions`."""
        if self.matrix is not None:
            if quantity:
                raise InputError(f"{self.name} has only one quantity, so omit --quantity.")
            return self.matrix
        if len(platforms := self.get_values(accessions, "platform_id")) > 1:
            raise InputError(
                f"The samples in {self.name} are of the platforms {format_names(platforms)}. "
                "List only those of one platform in the targets."
            )
        entities = {entity.name: entity for entity in self.entities if entity.kind == "sample"}
        rows_by_id: dict[str, int] = {}
        samples = []
        for accession in accessions:
            if entities[accession].table_section is None:
                raise InputError(f"{self.name} has no values for the sample {accession!r}.")
            table = entities[accession].open_table("ID_REF")
            id_index, index = map(table.require_column, ("ID_REF", quantity or "VALUE"))
            columns = table.read_columns([id_index], [index], allow_short_rows=True)
            ids = columns.parse_ids(id_index).tolist()
            rows = np.array([rows_by_id.setdefault(spot, len(rows_by_id)) for spot in ids])
            samples.append((rows, columns.parse_numbers(index)))
            limits.check_study_size(self.name, len(accessions), len(rows_by_id))
        values = np.full((len(samples), len(rows_by_id)), np.nan)
        for row, (indices, numbers) in zip(values, samples, strict=True):
            row[indices] = numbers
        pairs = [("ID_REF", list(rows_by_id)), *zip(accessions, values, strict=True)]
        return build_memory_table(self.name, pairs)

    def get_values(self, accessions: Sequence[str], *keys: str) -> list[str]:
        """Return the distinct values that the samples have for the attributes `keys`."""
        values = (v for name in accessions for key in keys for v in self.samples[name].get(key, ()))
        return list(dict.fromkeys(filter(None, values)))

    def find_log_base(self, accessions: Sequence[str]) -> float | None:
        """Return the base of the samples' log-ratios (2 unless stated), or None for one channel."""
        keys = {key for accession in accessions for key in self.samples[accession]}
        value_types = " ".join(self.get_values(accessions, "value_type"))
        if "source_name_ch2" not in keys and "ratio" not in value_types:
            return 2.0 if "2" in self.get_values(accessions, "channel_count") else None
        for key in ("value_type", "#value", "data_processing"):
            text = " ".join(self.get_values(accessions, key)).casefold()
            if bases := [
                b for b, pattern in _LOG_BASE_PATTERNS.items() if re.search(pattern, text)
            ]:
                return bases[0]
        return 2.0


def open_geo_file(input_file: InputFile) -> GeoFile | None:
    """Parse the metadata of a GEO file. Return None for a file of another format."""
    texts = [text for text in input_file.texts if _SIGNATURE.search(text, 0, _SIGNATURE_BYTES)]
    if not texts:
        return None
    entities = _split_entities(input_file, texts[0])
    samples = {entity.name: entity.attributes for entity in entities if entity.kind == "sample"}
    matrix = None
    for entity in entities:
        if entity.kind in ("", "dataset") and entity.table_section:
            matrix = entity.open_table("ID_REF")
            if entity.kind:
                samples = _parse_dataset_samples(entities, matrix)
            else:
                samples = _parse_matrix_samples(entity.header_lines, matrix)
    limits.check_limit(input_file.name, len(samples), limits.MAX_ARRAYS, "arrays")
    return GeoFile(input_file.name, samples, matrix, entities)


def read_geo_file(geo: GeoFile, targets: Targets, options: ValueOptions) -> dict[str, Any]:
    """Return the arguments of `Study` for the samples that `targets` lists."""
    geo.require_samples()
    accessions_by_key = {normalise_array_name(accession): accession for accession in geo.samples}
    accessions = targets.match_arrays(
        geo.name,
        lambda name: accessions_by_key.get(normalise_array_name(name)),
        "array",
        f"whose samples are {format_names(list(geo.samples))}",
    )
    listed = list(accessions.values())
    table = geo.open_values(listed, options.quantity)
    options = replace(options, log_base=geo.find_log_base(listed))
    fields = read_intensity_table(table, targets, options, _ANNOTATION_HEADERS)
    fields["platforms"] = geo.get_values(listed, "platform_id")
    for entity in geo.entities:
        is_own_platform = entity.kind == "platform" and entity.name in fields["platforms"]
        if is_own_platform and entity.table_section:
            fields |= _match_platform(entity.open_table("ID"), fields)
    return fields


def read_platform(input_file: InputFile, fields: Mapping[str, Any]) -> dict[str, Any]:
    """Return the `annotation` and `control` of a study's `fields`, with a platform's added."""
    geo = open_geo_file(input_file)
    kinds = ("platform", "annotation")
    entities = [e for e in geo.entities if e.kind in kinds and e.table_section] if geo else []
    if expected := [name.upper() for name in fields.get("platforms", ())]:
        names = [e.attributes.get("platform", [e.name])[0] for e in entities]
        entities = [
            entity for entity, n in zip(entities, names, strict=True) if n.upper() in expected
        ]
        if names and not entities:
            raise InputError(
                f"{input_file.name} describes {format_names(names)}, but the samples are of the "
                f"platform {expected[0]}."
            )
    entity = entities[0] if entities else _Entity("platform", "", {}, [], input_file)
    matched = _match_platform(entity.open_table("ID"), fields)
    if not matched:
        raise InputError(f"{input_file.name} annotates none of the study's ids.")
    return matched


def _match_platform(table: Table, fields: Mapping[str, Any]) -> dict[str, Any]:
    """Look up the study's ids. A spot that the platform lacks gets empty labels."""
    id_index, control_index = table.require_column("ID"), table.find_column("ControlType")
    indices = table.find_columns(_ANNOTATION_HEADERS)
    columns = table.read_columns(
        [id_index, control_index, *indices.values()], allow_short_rows=True
    )
    order = find_indices(fields["ids"], columns.parse_texts(id_index))
    if (order < 0).all():
        return {}
    annotation = columns.parse_annotation(indices)
    if "name" in annotation and indices["name"] == table.find_column("gene_assignment"):
        # Affymetrix writes "accession // symbol // title // ...".
        symbols = ([*cell.split(" // "), ""][1] for cell in annotation["name"])
        annotation["name"] = convert_to_texts(symbols)
    labels = {key: np.where(order < 0, "", cells[order]) for key, cells in annotation.items()}
    matched: dict[str, Any] = {"annotation": {**fields["annotation"], **labels}}
    if control_index is not None:
        matched["control"] = columns.parse_control_types(control_index)[order] & (order >= 0)
    return matched


def _split_entities(input_file: InputFile, text: bytes) -> list[_Entity]:
    starts = [0, *(match.start() + 1 for match in _ENTITY_START.finditer(text)), len(text)]
    entities, line = [], 1
    for start, stop in pairwise(starts):
        marker = _TABLE_START.search(text, start, stop)
        table_start = marker.start() + 1 if marker else stop
        header_lines = text[start:table_start].decode().split("\n")
        line += len(header_lines) - 1
        section = replace(input_file, texts=(text[table_start:stop],), first_line=line)
        line += section.texts[0].count(b"\n")
        kind = name = ""
        attributes: Attributes = {}
        for match in filter(None, map(_ATTRIBUTE.match, header_lines)):
            key, value = (match[n].strip(_PADDING).partition("\t")[0] for n in (2, 3))
            key = key.casefold()
            if match[1] == "^":
                kind, name = key, value
            elif kind:
                key = f"#{key}" if match[1] == "#" else key.partition("_")[2]
                attributes.setdefault(key, []).append(value)
        entities.append(_Entity(kind, name, attributes, header_lines, section if marker else None))
    return entities


def _parse_matrix_samples(lines: Sequence[str], matrix: Table) -> dict[str, Attributes]:
    rows = [
        split_line(line, matrix.delimiter)
        for line in lines
        if line.lstrip(' "').casefold().startswith("!sample_")
    ]
    listed = next((row for row in rows if row[0].casefold() == "!sample_geo_accession"), None)
    samples: dict[str, Attributes] = {name: {} for name in matrix.header[1:] if name}
    for key, *cells in rows:
        for accession, cell in zip((listed or matrix.header)[1:], cells, strict=False):
            attributes = samples.get(accession, {})
            attributes.setdefault(key.casefold().partition("_")[2], []).append(cell)
    return samples


def _parse_dataset_samples(entities: Sequence[_Entity], matrix: Table) -> dict[str, Attributes]:
    """Describe a data set's samples as a series would, with its subsets as characteristics."""
    dataset = {k: v for e in entities if e.kind == "dataset" for k, v in e.attributes.items()}
    samples: dict[str, Attributes] = {}
    for accession in filter(re.compile(r"(?i)GSM\d+").fullmatch, matrix.header):
        definition = "".join(dataset.get(f"#{accession.casefold()}", ()))
        samples[accession] = {
            "title": [definition.partition(": ")[2].partition("; src:")[0]],
            "value_type": dataset.get("value_type", []),
            "platform_id": dataset.get("platform", []),
            "characteristics_ch1": [],
        }
    for subset in (entity.attributes for entity in entities if entity.kind == "subset"):
        key, value, members = (
            ",".join(subset.get(name, ())) for name in ("type", "description", "sample_id")
        )
        for accession in samples.keys() & re.findall(r"\w+", members):
            samples[accession]["characteristics_ch1"].append(f"{key}: {value}")
    return samples
