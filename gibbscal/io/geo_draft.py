"""Draft a targets sheet from a GEO file's metadata, checked against the signs of its values."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from gibbscal._utils.typing import Bools, Floats
from gibbscal._utils.validation import format_names
from gibbscal.data.study import DYES
from gibbscal.data.value_checks import is_log_scale
from gibbscal.io.drafts import (
    TargetsDraft,
    infer_sample_column,
    is_grouping,
    remove_replicate_numbers,
    unify_letter_case,
)
from gibbscal.io.dyes import identify_dye, remove_dye
from gibbscal.io.geo import Attributes, GeoFile
from gibbscal.io.intensity_table import has_both_signs
from gibbscal.io.targets import INVERTED_HEADER, rename_reserved_header

_SWAP_PATTERN = re.compile(r"(?i)(dye|colou?r|fluor\w*).?(swap|flip|revers)|\bswap|reverse.?label")
_MIN_OPPOSITE_CORRELATION = 0.2
_MIN_OPPOSITE_Z_SCORE = 4.0
_MAX_SPOTS_TO_CORRELATE = 20_000
_ADVICE = {
    "no dyes": "The file states no dyes for {}, so channel 1 is listed under Cy3.",
    "unlisted swap": "Cy3 and Cy5 are left empty for {}. The metadata lists no dye swap, but the "
    "titles or the signs of the values suggest one (see Note). If so, enter the samples exchanged.",
    "same sign": "The metadata lists dye swaps for {}, but their values keep the same sign. Either "
    "that is dye bias, or the authors have inverted those ratios.",
    "same source": "Cy3 and Cy5 are left empty for {}, whose channels have one source name. Enter "
    "one name twice only for a self-self array.",
}


def draft_geo_targets(geo: GeoFile) -> TargetsDraft:
    """Return a row for each sample of the file's most used platform."""
    geo.require_samples()
    by_platform = defaultdict(list)
    notes = []
    if absent := [e.name for e in geo.entities if e.kind == "sample" and not e.table_section]:
        notes.append(f"The file has no values for {format_names(absent)}. It may be truncated.")
    for accession, attributes in geo.samples.items():
        if accession not in absent or len(absent) == len(geo.samples):
            by_platform[_get_text(attributes, "platform_id")].append(accession)
    platform = max(by_platform, key=lambda name: len(by_platform[name]))
    accessions = by_platform.pop(platform)
    if by_platform:
        notes.append(f"Only {platform} is listed, not {format_names(list(by_platform))}.")
    samples = [geo.samples[accession] for accession in accessions]
    table = geo.open_values(accessions)
    indices = list(map(table.require_column, accessions))
    values = np.stack(list(map(table.read_columns([], indices).parse_numbers, indices)))

    log_base = geo.find_log_base(accessions)
    is_log_ratio = log_base is not None and has_both_signs(values)
    is_logged = is_log_scale(values)
    options: tuple[str, ...] = ("--log2",) if is_logged else ()
    if is_log_ratio:
        options = ("--ratios", "--log2") if log_base == 2 else ("--ratios",)
        notes.append(f"The values are taken as log-ratios of base {log_base:.3g}.")
    elif log_base and 0.5 < np.median(np.nan_to_num(values, nan=1)) < 2:
        options = ("--ratios",)
        notes.append("The values are taken as linear ratios.")
    elif is_logged:
        notes.append("The values are logged, and are taken as log2.")
    has_two_channels = "--ratios" in options and all("source_name_ch2" in s for s in samples)
    if has_two_channels:
        columns = _draft_two_channels(accessions, samples, values if is_log_ratio else None, notes)
        definitions = geo.get_values(accessions, "#value")
        notes.append(
            "Each value is read as Cy5 / Cy3. Set Inverted to TRUE where the authors give "
            "Cy3 / Cy5, as many do for dye swaps."
            + (f" They define it as: {definitions[0]}" if definitions else "")
        )
    else:
        columns = _draft_one_channel(samples, notes)
    return TargetsDraft({"Array": accessions, **columns}, notes, options)


def _get_text(attributes: Attributes, key: str) -> str:
    return "; ".join(filter(None, attributes.get(key, ())))


def _collect_characteristics(channels: Sequence[Sequence[str]]) -> dict[str, Sequence[str]]:
    """Return a column for each "key: value" characteristic that is not the same throughout."""
    columns: dict[str, list[str]] = defaultdict(lambda: [""] * len(channels))
    for row, characteristics in enumerate(channels):
        for text in filter(None, characteristics):
            key, _, value = text.partition(": ") if ": " in text else ("Characteristics", "", text)
            cells = columns[rename_reserved_header(key.strip())]
            cells[row] = f"{cells[row]}; {value}" if cells[row] else value
    return {header: cells for header, cells in columns.items() if len(set(cells)) > 1}


def _draft_one_channel(samples: Sequence[Attributes], notes: list[str]) -> dict[str, Sequence[str]]:
    titles = [_get_text(sample, "title") for sample in samples]
    sources = [_get_text(sample, "source_name_ch1") for sample in samples]
    characteristics = _collect_characteristics([s.get("characteristics_ch1", ()) for s in samples])
    names, new_notes = infer_sample_column(titles, "title")
    factors = {header: cells for header, cells in characteristics.items() if is_grouping(cells)}
    if not new_notes and len(factors) == 1:
        ((header, cells),) = factors.items()
        names, new_notes = [*cells], [f"Sample is inferred: it is the characteristic {header!r}."]
    elif not new_notes and not factors and is_grouping(sources):
        names, new_notes = sources, ["Sample is inferred: it is the source name."]
    notes += new_notes
    source_column = {"Source": sources} if len(set(sources)) > 1 and sources != titles else {}
    return {"Sample": unify_letter_case(names), **characteristics, **source_column, "Title": titles}


def _draft_two_channels(
    accessions: Sequence[str],
    samples: Sequence[Attributes],
    values: Floats | None,
    notes: list[str],
) -> dict[str, Sequence[str]]:
    sources, characteristics = [], []
    conflicts: dict[int, tuple[str, str]] = {}  # row -> a key of _ADVICE, and the row's note
    for row, sample in enumerate(samples):
        first, second = (
            identify_dye(
                _get_text(sample, f"label_ch{n}") or _get_text(sample, f"source_name_ch{n}")
            )
            for n in (1, 2)
        )
        for n in (2, 1) if first != second and (first == "Cy5" or second == "Cy3") else (1, 2):
            sources.append(remove_dye(_get_text(sample, f"source_name_ch{n}")))
            characteristics.append(sample.get(f"characteristics_ch{n}", ()))
        if first == second:
            conflicts[row] = "no dyes", "The dyes are not stated, so channel 1 is under Cy3."
    names = sources if is_grouping(sources) else remove_replicate_numbers(sources) or sources
    names = unify_letter_case(names)
    pairs = list(zip(names[::2], names[1::2], strict=True))
    titles = [_get_text(sample, "title") for sample in samples]
    conflicts |= _check_orientations(accessions, pairs, titles, values)

    notes.append("Cy3 and Cy5 are the source names. Give one sample the same name throughout.")
    for kind, advice in _ADVICE.items():
        if affected := [accessions[row] for row in sorted(conflicts) if conflicts[row][0] == kind]:
            notes.append(advice.format(format_names(affected)))
    for row, (kind, _) in conflicts.items():
        if kind in ("unlisted swap", "same source"):
            pairs[row] = "", ""
    columns: dict[str, Sequence[str]] = dict(zip(DYES, zip(*pairs, strict=True), strict=True))
    columns |= {INVERTED_HEADER: ["FALSE"] * len(pairs), "Title": titles}
    if conflicts:
        columns["Note"] = [conflicts.get(row, ("", ""))[1] for row in range(len(pairs))]
    for header, cells in _collect_characteristics(characteristics).items():
        columns |= {f"{header} {dye}": cells[index::2] for index, dye in enumerate(DYES)}
    return columns


def _check_orientations(
    accessions: Sequence[str],
    pairs: Sequence[tuple[str, str]],
    titles: Sequence[str],
    values: Floats | None,
) -> dict[int, tuple[str, str]]:
    """Compare the arrays of each pair of samples with the first whose title names no swap."""
    is_titled_swap = [bool(_SWAP_PATTERN.search(title)) for title in titles]
    rows_by_comparison = defaultdict(list)
    conflicts = {}
    for row in sorted(range(len(pairs)), key=is_titled_swap.__getitem__):
        if pairs[row][0] == pairs[row][1]:
            conflicts[row] = "same source", f"The source name of both channels is {pairs[row][0]}."
        else:
            rows_by_comparison[frozenset(pairs[row])].append(row)
    for rows in rows_by_comparison.values():
        reference = rows[0]
        signs = np.array([1 if pairs[row] == pairs[reference] else -1 for row in rows])
        is_opposite = np.zeros(len(rows), dtype=bool)
        if values is not None and len(rows) > 1:
            is_opposite = _find_opposite_arrays(values[rows] * signs[:, None])
        for row, sign, opposite in zip(rows, signs, is_opposite, strict=True):
            evidence = ["its title names a dye swap"] * (
                is_titled_swap[row] > is_titled_swap[reference]
            )
            evidence += ["its values have the opposite sign"] * bool(opposite)
            if sign > 0 and evidence:
                note = (
                    f"The metadata says Cy3 = {pairs[row][0]} and Cy5 = {pairs[row][1]}, as for "
                    f"{accessions[reference]}, but {' and '.join(evidence)}."
                )
                conflicts[row] = "unlisted swap", note
            elif opposite:
                note = f"A dye swap of {accessions[reference]}, but its values have the same sign."
                conflicts[row] = "same sign", note
    return conflicts


def _find_opposite_arrays(values: Floats) -> Bools:
    """Return which arrays correlate negatively with those that agree with the first."""
    values = values[:, :: 1 + values.shape[1] // _MAX_SPOTS_TO_CORRELATE]
    scores = np.zeros(values.shape)
    for row, array_values in zip(scores, values, strict=True):
        if (is_observed := ~np.isnan(array_values)).any():
            # Signs about the median, so that a few extreme control spots do not decide.
            row[is_observed] = np.sign(array_values[is_observed] - np.nanmedian(array_values))
    # For bivariate normal values, this is Pearson's correlation.
    correlations = np.sin(np.pi / 2 * scores @ scores.T / values.shape[1])
    leading_vector = np.linalg.eigh(correlations)[1][:, -1]
    agrees = leading_vector * leading_vector[0] >= 0
    threshold = max(_MIN_OPPOSITE_CORRELATION, _MIN_OPPOSITE_Z_SCORE / np.sqrt(values.shape[1]))
    return ~agrees & (correlations[:, agrees].mean(axis=1) < -threshold)
