"""A study as it was measured: its values, and the sample in each channel of each array."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from gibbscal._utils.cautions import Caution
from gibbscal._utils.records import register_record
from gibbscal._utils.typing import Bools, Floats, Ints, Texts
from gibbscal.data import annotated_matrix
from gibbscal.data.conversion import StudyDetails, convert_to_fields, convert_to_texts
from gibbscal.data.spot_matching import FILL_VALUES, match_spots, stack_optional_rows
from gibbscal.data.terminology import TERMS, Terms
from gibbscal.data.value_checks import (
    check_distinct_arrays,
    check_scale,
    is_log_ratio_scale,
    is_log_scale,
)
from gibbscal.exceptions import InputError

DYES = ("Cy3", "Cy5")
SINGLE_CHANNEL = ("Sample",)


@register_record(
    "study",
    "ids arrays channels samples foreground log2 background replicates annotation control flagged "
    "saturated layout checksums pixels mean_foreground statistic covariates ratios exclusions "
    "feature_kind cautions",
)
@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """Intensities shaped (array, channel, spot), with NaN where a value is missing.

    Build one with `gibbscal.read` or a ``from_`` method.
    """

    ids: Texts
    arrays: tuple[str, ...]
    channels: tuple[str, ...]  # DYES, other label names, or SINGLE_CHANNEL
    samples: tuple[tuple[str, ...], ...]  # [array][channel]
    foreground: Floats
    log2: bool = False  # whether the values are on the log2 scale
    background: Floats | None = None
    replicates: tuple[str, ...] | None = None  # per array; "" where there is no label
    annotation: Mapping[str, Texts] = field(default_factory=dict)  # "probe", "name" and others
    control: Bools | None = None  # (spot,): blanks and control probes
    flagged: Bools | None = None  # (array, spot)
    saturated: Bools | None = None  # (array, spot)
    layout: Ints | None = None  # (spot, 3): block, row, column, counted from 1
    checksums: Mapping[str, str] = field(default_factory=dict)  # input file name -> SHA-256
    pixels: Floats | None = None  # (array, spot): the size of the foreground
    mean_foreground: Floats | None = None  # where `foreground` is the median of the pixels
    statistic: str | None = None  # of the pixels, in `foreground`: "mean" or "median", if known
    # The targets' other columns, by header: each array's cell as text, "" where it is empty.
    covariates: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    # Whether only log2 ratios are known. One channel holds them; two hold -M/2 and +M/2.
    ratios: bool = False
    exclusions: Texts | None = None  # (spot,): a reason such as "decoy", or "" to analyse the spot
    feature_kind: str = "spot"  # a key of TERMS
    cautions: tuple[Caution, ...] = ()  # what reading inferred, for the user to check

    def __post_init__(self) -> None:
        self._check_shapes()
        terms = self.terms
        for kind, names in (
            (f"{terms.feature} id", self.ids.tolist()),
            (f"{terms.array} name", self.arrays),
        ):
            if len(set(names)) < len(names):
                name, count = Counter(names).most_common(1)[0]
                raise InputError(f"The {kind} {name!r} occurs {count} times; each must be unique.")
        for values in (self.foreground, self.background):
            if values is not None and np.isinf(values).any():
                array, channel, spot = np.argwhere(np.isinf(values))[0]
                raise InputError(
                    f"The {terms.array} {self.arrays[array]!r} has an infinite "
                    f"{self.channels[channel]} value at {terms.feature} {self.ids[spot]!r}. Mark "
                    "a missing value as NA."
                )
        check_scale(self.foreground, self.arrays, self.log2)

    def _check_shapes(self) -> None:
        array_count, channel_count, spot_count = map(len, (self.arrays, self.channels, self.ids))
        if not array_count or not spot_count:
            raise InputError("A study needs at least one array and one spot.")
        if channel_count not in (1, 2) or len(set(self.channels)) < channel_count:
            raise InputError(f"A study has one channel or two different ones, not {self.channels}.")
        if [len(row) for row in self.samples] != [channel_count] * array_count:
            raise InputError(f"samples must name {channel_count} for each of {array_count} arrays.")
        names_by_shape = [
            (
                (array_count, channel_count, spot_count),
                ("foreground", "background", "mean_foreground"),
            ),
            ((array_count, spot_count), ("flagged", "saturated", "pixels")),
            ((spot_count,), ("control", "exclusions")),
            ((spot_count, 3), ("layout",)),
            ((array_count,), ("replicates",)),
        ]
        checks = [(n, getattr(self, n), shape) for shape, names in names_by_shape for n in names]
        checks += [(f"annotation[{k!r}]", v, (spot_count,)) for k, v in self.annotation.items()]
        checks += [(f"covariates[{k!r}]", v, (array_count,)) for k, v in self.covariates.items()]
        for name, values, expected_shape in checks:
            if values is not None and np.shape(values) != expected_shape:
                raise InputError(
                    f"{name} has the shape {np.shape(values)}, but {array_count} arrays of "
                    f"{spot_count} spots need {expected_shape}."
                )

    def __repr__(self) -> str:
        names = list(dict.fromkeys(sample for row in self.samples for sample in row))
        listing = ", ".join(names[:6]) + (", ..." if len(names) > 6 else "")
        return (
            f"<Study: {len(self.ids):,} {self.terms.feature}s, {len(self.arrays)} "
            f"{self.terms.array}s ({self.self_self.sum()} self-self), {'/'.join(self.channels)}; "
            f"samples: {listing}>"
        )

    @classmethod
    def from_arrays(
        cls,
        cy3: ArrayLike,
        cy5: ArrayLike,
        samples: Sequence[Sequence[object]] | ArrayLike,
        *,
        channels: Sequence[str] = DYES,
        **details: Unpack[StudyDetails],
    ) -> Study:
        """Build a two-channel study from intensities.

        Parameters
        ----------
        cy3, cy5 : array-like
            (array, spot) matrices. DataFrames and Series are aligned by their labels.
        samples : sequence of pairs
            Each array's (Cy3, Cy5) sample names.
        channels : pair of str
            The names of the channels.
        **details
            The keywords of `StudyDetails`.
        """
        channels = validate_channels(channels)
        return build_study(convert_to_fields({"cy3": cy3, "cy5": cy5}, samples, channels, details))

    @classmethod
    def from_log_ratios(
        cls,
        m: ArrayLike,
        samples: Sequence[Sequence[object]] | ArrayLike,
        a: ArrayLike | None = None,
        *,
        channels: Sequence[str] = DYES,
        **details: Unpack[StudyDetails],
    ) -> Study:
        """Build a two-channel study from log-ratios.

        Parameters
        ----------
        m : array-like
            (array, spot): log2(Cy5 / Cy3).
        samples : sequence of pairs
            Each array's (Cy3, Cy5) sample names.
        a : array-like, optional
            (array, spot): the mean log2 intensity of the channels.
        channels : pair of str
            The names of the channels.
        **details
            The keywords of `StudyDetails`.
        """
        matrices = {"m": m} if a is None else {"m": m, "a": a}
        fields = convert_to_fields(matrices, samples, validate_channels(channels), details)
        values = fields["foreground"]
        if np.isinf(values).any():
            raise InputError("The log-ratios have an infinite value. Mark a missing value as NaN.")
        foreground = split_log_ratios(values[:, 0]) + (0 if a is None else values[:, 1:])
        return build_study(fields | {"foreground": foreground, "log2": True, "ratios": a is None})

    @classmethod
    def from_single_channel(
        cls,
        values: ArrayLike,
        samples: Sequence[object] | ArrayLike,
        **details: Unpack[StudyDetails],
    ) -> Study:
        """Build a single-channel study.

        Parameters
        ----------
        values : array-like
            An (array, spot) matrix. DataFrames and Series are aligned by their labels.
        samples : sequence
            Each array's sample name.
        **details
            The keywords of `StudyDetails`.
        """
        return build_study(convert_to_fields({"values": values}, samples, SINGLE_CHANNEL, details))

    @classmethod
    def from_frames(
        cls,
        table: Any,
        targets: Any,
        log2: bool = False,
        *,
        ratios: bool = False,
        quantity: str | None = None,
        channels: Sequence[str] | None = None,
        sample_columns: Sequence[str] | None = None,
    ) -> Study:
        """Build a study from data frames that have the columns of the files.

        Parameters
        ----------
        table, targets : data frame
            pandas, polars or Arrow frames, or mappings of header to column.
        log2, ratios, quantity, channels, sample_columns
            As in `gibbscal.read`.
        """
        from gibbscal.io import read_frames

        return read_frames(table, targets, log2, ratios, quantity, channels, sample_columns)

    @classmethod
    def from_anndata(
        cls,
        adata: Any,
        sample: str | Sequence[str] = "Sample",
        *,
        layer: str | None = None,
        log2: bool | None = None,
        ratios: bool = False,
        channels: Sequence[str] | None = None,
    ) -> Study:
        """Build a study from an AnnData object with an observation per array.

        Parameters
        ----------
        adata : anndata.AnnData
            `obs` gives the covariates, and `var` the annotation.
        sample : str or sequence of str
            The column of `obs` that names each array's sample, or several to join with "_".
        layer : str, optional
            The layer that holds the values. Default: X.
        log2 : bool, optional
            Whether the values are on the log2 scale. Default: whether all are below 36.
        ratios : bool
            Whether the values are log2 ratios to a common reference.
        channels : pair of str, optional
            For log2 ratios of two channels, the columns of `obs` that name their samples.
        """
        values, is_log2 = annotated_matrix.extract_values(adata, layer)
        details: StudyDetails = {
            "ids": adata.var_names,
            "arrays": adata.obs_names,
            "annotation": annotated_matrix.extract_annotation(adata),
            "covariates": adata.obs,
            "log2": is_log2 or bool(is_log_scale(values) if log2 is None else log2),
        }
        if (ratios or channels is not None) and not details["log2"]:
            raise InputError("The ratios of an AnnData object must be on the log2 scale.")
        if channels is not None:
            pairs = annotated_matrix.extract_samples(adata, validate_channels(channels))
            return cls.from_log_ratios(values, pairs, channels=channels, **details)
        rows = annotated_matrix.extract_samples(
            adata, convert_to_texts(np.atleast_1d(sample)).tolist()
        )
        samples = ["_".join(row) if all(row) else "" for row in rows]
        fields = convert_to_fields({"X": values}, samples, SINGLE_CHANNEL, details)
        if log2 is None and details["log2"] and not is_log2:
            message = "The values were taken to be on the log2 scale. Pass log2=True to confirm it."
            fields["cautions"] = (Caution("log-base", message),)
        return build_study(fields | {"ratios": bool(ratios)})

    @property
    def self_self(self) -> Bools:
        """Per array: whether it has the same sample in both channels."""
        return np.array([len(row) == 2 and row[0] == row[1] for row in self.samples])

    @property
    def is_expression(self) -> bool:
        """Whether the values are single-channel intensities, and not ratios."""
        return len(self.channels) == 1 and not self.ratios

    @property
    def terms(self) -> Terms:
        """The nouns for this study's features, arrays and channels."""
        return TERMS[self.feature_kind]

    @property
    def peptide_counts(self) -> Floats | None:
        """Per spot: the annotation "peptides" as numbers, with NaN where it is not a number."""
        if (cells := self.annotation.get("peptides")) is None:
            return None
        return np.array([float(c) if c.replace(".", "", 1).isdecimal() else np.nan for c in cells])

    def select(self, indices: ArrayLike) -> Study:
        """Return the study of some of the arrays.

        Parameters
        ----------
        indices : array-like
            The indices of the arrays, or a Boolean mask.
        """
        selector = np.asarray(indices)
        try:
            rows = np.arange(len(self.arrays))[selector].reshape(-1) if selector.size else []
        except IndexError as error:
            raise InputError(f"Cannot select from {len(self.arrays)} arrays: {error}.") from None
        changes: dict[str, Any] = {}
        for name in ("arrays", "samples", "replicates", *FILL_VALUES):
            if isinstance(values := getattr(self, name), np.ndarray):
                changes[name] = values[rows]
            elif values is not None:
                changes[name] = tuple(values[row] for row in rows)
        covariates = {key: tuple(cells[r] for r in rows) for key, cells in self.covariates.items()}
        return replace(self, covariates=covariates, **changes)

    def join(self, other: Study) -> Study:
        """Return the arrays of both studies, matched by spot id, in this study's spot order.

        Parameters
        ----------
        other : Study
            Other arrays of the same platform, with the same channels and scale.
        """
        joined = concatenate_studies(self, other)
        check_distinct_arrays(joined.foreground, joined.arrays)
        return joined


def build_study(fields: Mapping[str, Any]) -> Study:
    """Return a new study, refusing identical arrays and recognising log-ratios by their scale."""
    study = Study(**fields)
    check_distinct_arrays(study.foreground, study.arrays)
    if study.is_expression and study.log2 and is_log_ratio_scale(study.foreground):
        caution = Caution(
            "values-are-ratios",
            "The values are spread around 0, so they were read as log2 ratios to a common "
            "reference and not as intensities. Pass --ratios to confirm this.",
        )
        return replace(study, ratios=True, cautions=(*study.cautions, caution))
    return study


def concatenate_studies(first: Study, second: Study) -> Study:
    """Join two studies without checking for arrays whose values are identical."""
    parts = first, second
    if [name.casefold() for name in first.channels] != [n.casefold() for n in second.channels]:
        raise InputError(f"The channels differ: {first.channels} and {second.channels}.")
    if first.log2 != second.log2:
        raise InputError("One set of arrays is on the log2 scale and the other is linear.")
    if first.statistic and second.statistic and first.statistic != second.statistic:
        raise InputError(
            f"The foreground is the pixels' {first.statistic} in one set of arrays and their "
            f"{second.statistic} in the other. Read both with the same --foreground."
        )
    order = match_spots(first.ids, first.annotation, second.ids, second.annotation)

    def concatenate_cells(*columns: tuple[str, ...] | None) -> tuple[str, ...]:
        filled = (cells or ("",) * len(p.arrays) for cells, p in zip(columns, parts, strict=True))
        return sum(filled, ())

    changes: dict[str, Any] = {}
    for name in FILL_VALUES:
        head, tail = getattr(first, name), getattr(second, name)
        rows = [None] * len(first.arrays) if head is None else list(head)
        rows += [None] * len(second.arrays) if tail is None else list(tail[..., order])
        changes[name] = stack_optional_rows(rows, len(rows), name)
    for name in ("control", "layout", "exclusions"):
        if getattr(first, name) is None and getattr(second, name) is not None:
            changes[name] = getattr(second, name)[order]
    if first.replicates or second.replicates:
        changes["replicates"] = concatenate_cells(first.replicates, second.replicates)
    added_annotation = {key: cells[order] for key, cells in second.annotation.items()}
    return replace(
        first,
        arrays=first.arrays + second.arrays,
        samples=first.samples + second.samples,
        statistic=first.statistic or second.statistic,
        ratios=first.ratios or second.ratios,
        annotation={**first.annotation, **added_annotation, **first.annotation},
        covariates={
            key: concatenate_cells(first.covariates.get(key), second.covariates.get(key))
            for key in {**first.covariates, **second.covariates}
        },
        checksums={**second.checksums, **first.checksums},
        cautions=tuple(dict.fromkeys(first.cautions + second.cautions)),
        **changes,
    )


def split_log_ratios(log_ratios: Floats) -> Floats:
    """Return (array, spot) log-ratios as two channels whose mean is 0."""
    return np.stack([-log_ratios / 2, log_ratios / 2], axis=1)


def validate_channels(channels: Any) -> tuple[str, ...]:
    """Return `channels` as two names, or raise InputError."""
    if isinstance(channels, str) or np.shape(channels) != (2,):
        raise InputError(f"channels must be two names, not {channels!r}.")
    return tuple(convert_to_texts(channels))
