"""The columns of each image-analysis program's output."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from gibbscal._utils.cautions import Caution
from gibbscal._utils.typing import Bools, Floats
from gibbscal.exceptions import InputError
from gibbscal.io.delimited import split_line
from gibbscal.io.dyes import identify_dye
from gibbscal.io.intensity_table import is_flagged
from gibbscal.io.table import Headers, Table, has_any_header, normalise_header

TWO_CHANNEL_ROLES, SINGLE_CHANNEL_ROLES = ("cy3", "cy5"), ("signal",)
ROLES = (
    *("cy3", "cy5", "signal", "cy3_bg", "cy5_bg", "signal_bg"),
    *("block", "block_row", "row", "column", "id", "probe", "name", "flag", "pixels", "control"),
)
COMMON_ROLES: Mapping[str, Headers] = {
    "block": ("Block",),
    "row": ("Row",),
    "column": ("Column", "Col"),
    "probe": ("ID",),
    "name": ("Name",),
    "control": ("ControlType",),
}
_AUTOMATIC_SEGMENTATION = re.compile(r"(?i)segmentation method\W+auto")
_MIN_WAVELENGTH = 300  # GenePix numbers its unused channels 3 and 4


@dataclass(frozen=True)
class ScannerFormat:
    """A program's headers, in which `{}` stands for a channel's tag."""

    name: str
    signature: str  # matches a normalised foreground header; its group is the channel's tag
    foreground: Mapping[str, str]  # statistic -> header, limma's default first
    background: Headers = ()
    flags: Headers = ()  # all of these count
    saturation: Headers = ()  # all of these count
    roles: Mapping[str, Headers] = field(default_factory=dict)  # these replace COMMON_ROLES
    is_flagged: Callable[[Floats], Bools] = is_flagged
    # Takes the sorted tags, and returns those in use: Cy3, then Cy5.
    order_tags: Callable[[Table, list[str]], list[str]] = lambda table, tags: tags
    required: Headers = ()  # one of these must be present too

    def get_tag(self, header: str) -> str | None:
        """Return the channel's tag if `header` is that of a foreground."""
        match = re.fullmatch(self.signature, normalise_header(header))
        return match and match[1]

    def find_tags(self, table: Table) -> list[str]:
        """Return the tags of the table's channels, Cy3 first."""
        tags = {tag for header in table.header if (tag := self.get_tag(header)) is not None}
        return self.order_tags(table, sorted(tags))


def _order_genepix_tags(table: Table, tags: list[str]) -> list[str]:
    """Return the wavelengths, shorter first, whichever way round the ratio was taken."""
    wavelengths = sorted((t for t in tags if t.isdigit() and int(t) >= _MIN_WAVELENGTH), key=int)
    for pair in (["cy3", "cy5"], ["532", "635"]):
        if set(pair) <= set(tags):
            return pair
    if not wavelengths and {"1", "2"} <= set(tags):
        # Numbered channels follow the preamble's wavelengths, which list red first by default.
        lines = [line for line in table.preamble if re.search("(?i)wavelengths=|imagename=", line)]
        numbers = re.findall(r"\b\d{3}(?!\d)", "".join(lines))[:2]
        return ["1", "2"] if len(numbers) == 2 and numbers[0] < numbers[1] else ["2", "1"]
    return wavelengths or tags


def _find_scanarray_dyes(table: Table) -> dict[str, str]:
    """Return the tag of each dye that the IMAGE INFO section declares."""
    tags_by_dye: dict[str, str] = {}
    fluorophore_index = 3
    for line in table.preamble:
        cells = list(map(normalise_header, split_line(line, table.delimiter)))
        channel = next(filter(None, (re.fullmatch(r"ch(\d)", cell) for cell in cells)), None)
        if "fluorophore" in cells:
            fluorophore_index = cells.index("fluorophore")
        elif channel and (dye := identify_dye("".join(cells[fluorophore_index:][:1]))):
            tags_by_dye[dye] = channel[1]
    return tags_by_dye


def _order_scanarray_tags(table: Table, tags: list[str]) -> list[str]:
    tags_by_dye = _find_scanarray_dyes(table)
    ranks = {tags_by_dye.get("Cy3"): 0, tags_by_dye.get("Cy5"): 2}
    declared = [tag for tag in tags if tag in ranks]
    return sorted(declared if len(declared) == 2 else tags, key=lambda tag: ranks.get(tag, 1))


GENEPIX = ScannerFormat(
    "GenePix",
    signature=r"f(\d{1,4}|cy[35])(?:nm)?(?:median|mean)",
    foreground={"mean": "F{} Mean", "median": "F{} Median"},
    background=("B{} Median", "B{}", "B{} Mean"),
    flags=("Flags",),
    saturation=("F{} % Sat.",),
    roles={"pixels": ("F Pixels",)},
    is_flagged=lambda codes: codes < 0,
    order_tags=_order_genepix_tags,
)
AGILENT = ScannerFormat(
    "Agilent Feature Extraction",
    signature=r"([gr])(?:median|mean)signal",
    foreground={"median": "{}MedianSignal", "mean": "{}MeanSignal"},
    background=("{}BGMedianSignal", "{}BGMeanSignal"),
    flags=("IsManualFlag", "{}IsFeatNonUnifOL", "{}IsFeatPopnOL"),
    saturation=("{}IsSaturated",),
    roles={
        "number": ("FeatureNum",),
        "probe": ("ProbeName",),
        "name": ("GeneName", "SystematicName"),
        "pixels": ("gNumPix",),
    },
)
SPOT = ScannerFormat(
    "Spot",
    signature=r"([gr])(?:median|mean)",
    foreground={"mean": "{}mean", "median": "{}median"},
    background=("morph{}", "bg{}med", "bg{}median"),
    flags=("badspot",),
    roles={
        "block": ("grid.c",),
        "block_row": ("grid.r",),
        "row": ("spot.r",),
        "column": ("spot.c",),
        "pixels": ("area",),
    },
)
SCANALYZE = ScannerFormat(
    "ScanAlyze",
    signature=r"ch([12])i",
    foreground={"mean": "CH{}I"},
    background=("CH{}B",),
    flags=("FLAG",),
    roles={"block": ("GRID",), "pixels": ("SPIX",)},
)
SCANARRAY = ScannerFormat(
    "ScanArray",
    signature=r"ch(\d)(?:median|mean)",
    foreground={"mean": "Ch{} Mean", "median": "Ch{} Median"},
    background=("Ch{} B Median", "Ch{} B Mean"),
    flags=("Flags",),
    saturation=("Ch{} F % Sat.",),
    roles={
        "block": ("Array Column",),
        "block_row": ("Array Row",),
        "row": ("Spot Row",),
        "column": ("Spot Column",),
        "pixels": ("F Pixels",),
    },
    is_flagged=lambda codes: ~np.isin(codes, (0, 2, 3)),  # 2 is found and 3 is good
    order_tags=_order_scanarray_tags,
    required=("Spot Row",),
)
IMAGENE = ScannerFormat(
    "ImaGene",
    signature=r"signal(?:median|mean)([12]?)",
    foreground={"mean": "Signal Mean {}", "median": "Signal Median {}"},
    background=("Background Median {}", "Background Mean {}"),
    flags=("Flag", "Flag {}"),
    roles={
        "field": ("Field",),
        "block": ("Meta Column",),
        "block_row": ("Meta Row",),
        "probe": ("Gene ID",),
        "pixels": ("Signal Area", "Signal Area 1"),
    },
    required=("Meta Row",),
)
_SMD_ROLES: Mapping[str, Headers] = {
    "number": ("Spot",),
    "block": ("Sector",),
    "row": ("SECTORROW", "Y Grid Coordinate (within sector)"),
    "column": ("SECTORCOL", "X Grid Coordinate (within sector)"),
    "probe": ("Clone ID", "SUID"),
    "name": ("Gene Symbol", "Name"),
    "pixels": ("TOT_SPIX", "Number of Spot Pixels"),
}
SMD = ScannerFormat(
    "SMD",
    signature=r"ch([12])intensity(?:median|mean)",
    foreground={"mean": "Ch{} Intensity (Mean)", "median": "Ch{} Intensity (Median)"},
    background=("Ch{} Background (Median)", "Ch{} Background (Mean)"),
    flags=("Spot Flag",),
    roles=_SMD_ROLES,
)
EARLY_SMD = ScannerFormat(
    "SMD",
    signature=r"ch([12])i(?:median|mean)",
    foreground={"mean": "CH{}I_MEAN", "median": "CH{}I_MEDIAN"},
    background=("CH{}B_MEDIAN", "CH{}B_MEAN"),
    flags=("FLAG",),
    roles=_SMD_ROLES,
)
FORMATS = (GENEPIX, AGILENT, SPOT, SCANALYZE, SCANARRAY, IMAGENE, SMD, EARLY_SMD)
# Programs disagree on which flags are bad, so an unknown format's count only when they are named.
_UNKNOWN_FORMAT = ScannerFormat("other", "(?!)", {})
_ANY_SIGNATURE = re.compile("|".join(scanner.signature for scanner in FORMATS))


@dataclass(frozen=True)
class ColumnMapping:
    """The indices of the columns to read from one scanner file."""

    scanner_format: ScannerFormat
    statistic: str  # "mean", "median", or the headers that the user named
    tags: Sequence[str]
    measurements: Mapping[str, list[int]]  # a field of `Study` -> a column per channel, or none
    flags: list[int]
    saturation: list[int]
    roles: Mapping[str, int]
    cautions: tuple[Caution, ...]


def validate_roles(columns: Mapping[str, str]) -> dict[str, str]:
    """Return the user's ROLE=HEADER pairs, with the roles spelled as in `ROLES`."""
    spellings = {normalise_header(role): role for role in ROLES} | {"cy3fg": "cy3", "cy5fg": "cy5"}
    for role in columns:
        if normalise_header(role) not in spellings:
            raise InputError(f"{role!r} is not a column role. The roles are {', '.join(ROLES)}.")
    headers = {spellings[normalise_header(role)]: header for role, header in columns.items()}
    for first, second in (("cy3", "cy5"), ("cy3_bg", "cy5_bg")):
        if (first in headers) != (second in headers):
            raise InputError(f"Name both of the columns {first} and {second}, or neither.")
    return headers


def identify_format(header: Sequence[str]) -> ScannerFormat | None:
    """Return the known format that has this header row."""
    foregrounds = [cell for cell in header if _ANY_SIGNATURE.fullmatch(normalise_header(cell))]
    for scanner in FORMATS if len(set(header)) > 2 else ():
        has_foreground = any(scanner.get_tag(cell) is not None for cell in foregrounds)
        if has_foreground and (not scanner.required or has_any_header(header, scanner.required)):
            return scanner
    return None


def get_named_foregrounds(headers_by_role: Mapping[str, str], roles: Sequence[str]) -> list[str]:
    """Return the foreground headers that the user named for the channel `roles`, if any."""
    if roles and set(roles) <= headers_by_role.keys():
        return [headers_by_role[role] for role in roles]
    if len(roles) != 2 and "signal" in headers_by_role:
        return [headers_by_role["signal"]]
    if not roles and "cy3" in headers_by_role:
        return [headers_by_role[role] for role in TWO_CHANNEL_ROLES]
    if headers_by_role.keys() & {"cy3", "signal"}:
        raise InputError(f"The channels of the targets need --column for {' and '.join(roles)}.")
    return []


def map_columns(
    table: Table, channel_roles: Sequence[str], statistic: str | None, overrides: Mapping[str, str]
) -> ColumnMapping:
    """Recognise a table's format, and find its columns.

    Parameters
    ----------
    table : Table
        The scanner file.
    channel_roles : sequence of str
        The channels to read: "cy3", "cy5", both, or "signal". If empty, all that the file has.
    statistic : {"mean", "median", None}
        The foreground. Default: the format's.
    overrides : mapping of str to str
        The user's headers by role, which override the format's.
    """
    scanner = identify_format(table.header) or _UNKNOWN_FORMAT
    explicit = {role: table.require_column(header) for role, header in overrides.items()}
    tags, cautions = scanner.find_tags(table), []

    def find_channels(template: str) -> list[int]:
        matches = [table.find_column(*(template.format(t + nm) for nm in ("", "nm"))) for t in tags]
        return [index for index in matches if index is not None and None not in matches]

    def find_all(templates: Headers) -> list[int]:
        matches = {table.find_column(header.format(tag)) for header in templates for tag in tags}
        return sorted(index for index in matches if index is not None)

    foreground = list(map(table.require_column, get_named_foregrounds(overrides, channel_roles)))
    backgrounds = ["signal_bg"] if "signal_bg" in explicit else [f"{r}_bg" for r in channel_roles]
    background = [
        explicit[role] for role in backgrounds or ("cy3_bg", "cy5_bg") if role in explicit
    ]
    has_known_channels = True
    if foreground:
        statistic = " and ".join(table.header[index] for index in foreground)
        matches = [scanner.get_tag(table.header[index]) for index in foreground]
        # The format's own background could be another channel's, unless the tags are known.
        if has_known_channels := None not in matches:
            if (
                scanner is SCANARRAY
                and tags == matches[::-1] != matches
                and _find_scanarray_dyes(table)
            ):
                foreground, background = foreground[::-1], background[::-1]
                message = (
                    f"--column names Ch{tags[1]} as Cy3, but the scanner files declare Ch{tags[0]} "
                    "as Cy3. The declared dyes were used."
                )
                cautions.append(Caution("declared-dyes", message))
            else:
                tags = list(map(str, matches))
    else:
        tags = _select_tags(table, scanner, tags, channel_roles)
        available = [name for name, header in scanner.foreground.items() if find_channels(header)]
        if not available or (statistic and statistic not in available):
            raise InputError(f"{table.name} has no {statistic or 'common'} foreground.")
        statistic = statistic or available[0]
        foreground = find_channels(scanner.foreground[statistic])
    mean_foreground = []
    if has_known_channels:
        templates = scanner.background
        if scanner is IMAGENE and _AUTOMATIC_SEGMENTATION.search("".join(table.preamble)):
            templates = templates[::-1]  # as limma does: the mean excludes outlying pixels then
        background = background or next(filter(None, map(find_channels, templates)), [])
        mean_foreground = find_channels(scanner.foreground["mean"])
    if len(background) not in (0, len(foreground)):
        raise InputError("--column must name a background for each foreground, or none.")
    roles = {r: h for r, h in {**COMMON_ROLES, **scanner.roles}.items() if r not in explicit}
    return ColumnMapping(
        scanner_format=scanner,
        statistic=statistic,
        tags=tags,
        measurements={
            "foreground": foreground,
            "background": background,
            "mean_foreground": [] if mean_foreground == foreground else mean_foreground,
        },
        flags=[explicit["flag"]] if "flag" in explicit else find_all(scanner.flags),
        saturation=find_all(scanner.saturation),
        roles=table.find_columns(roles) | explicit,
        cautions=tuple(cautions),
    )


def _select_tags(
    table: Table, scanner: ScannerFormat, tags: list[str], roles: Sequence[str]
) -> list[str]:
    """Return the tags of the channels that `roles` asks for."""
    first, last = (next(iter(scanner.foreground.values())).format(tags[i]) for i in (0, -1))
    if len(tags) > 2:
        raise InputError(
            f"{table.name} has the channels {', '.join(tags)}. Choose two, as in "
            f"--column cy3='{first}' --column cy5='{last}', or one with --column signal=HEADER."
        )
    if len(roles) > len(tags):
        raise InputError(
            f"{table.name} is a one-channel {scanner.name} file. Give the targets a Sample column "
            "in place of Cy3 and Cy5, or list two files under FileNameCy3 and FileNameCy5."
        )
    if len(tags) == 1 or len(roles) != 1:
        return tags
    if roles == SINGLE_CHANNEL_ROLES:
        raise InputError(
            f"{table.name} has two channels, but the targets have one. Give them Cy3 and Cy5 "
            f"columns, or choose a channel, as in --column signal='{first}'."
        )
    return [tags[TWO_CHANNEL_ROLES.index(roles[0])]]
