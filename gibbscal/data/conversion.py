"""Convert in-memory matrices and labels to the fields of a study, aligning labelled axes."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypedDict

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gibbscal._utils.typing import Floats, Ints, Texts
from gibbscal.exceptions import InputError

LAYOUT_COLUMNS = ("block", "row", "column")
_ARRAY_AXIS, _SPOT_AXIS = 0, 1
_MEASUREMENT_SUFFIX = re.compile(r"(?i)[\s._-]*(cy[35]|[fb]g)(?![a-z\d])")


class StudyDetails(TypedDict, total=False):
    """The optional keywords of `Study.from_arrays` and the other constructors from matrices.

    Attributes
    ----------
    ids, arrays : iterable
        The names of the spots and of the arrays. Default: a DataFrame's labels, or numbers.
    log2 : bool
        Whether the values are on the log2 scale.
    replicates : iterable
        Per array, a label that technical replicates share.
    annotation, covariates : mapping or data frame
        Columns with a value per spot, and with a value per array.
    background : array-like
        A matrix for one channel, or a (Cy3, Cy5) pair of matrices.
    control : array-like of bool
        Per spot, whether it is a control probe. A missing value is False.
    flagged, saturated, pixels : array-like
        (array, spot) matrices. A missing mark is False.
    layout : array-like of int
        (spot, 3): block, row and column. Default: those columns of `annotation`.
    """

    ids: Iterable[object] | None
    arrays: Iterable[object] | None
    log2: bool
    replicates: Iterable[object] | None
    annotation: Mapping[str, Iterable[object]] | Any
    covariates: Mapping[str, Iterable[object]] | Any
    background: ArrayLike | Sequence[ArrayLike] | None
    control: ArrayLike | None
    flagged: ArrayLike | None
    saturated: ArrayLike | None
    pixels: ArrayLike | None
    layout: ArrayLike | None


def is_missing(value: object) -> bool:
    """Return whether a scalar is None, NaN, or a pandas or NumPy missing-value marker."""
    if isinstance(value, float | np.floating):
        return bool(np.isnan(value))
    return value is None or type(value).__name__ in ("NAType", "NaTType", "MaskedConstant")


def convert_to_texts(values: Iterable[object]) -> Texts:
    """Return an array of Python strings, with "" for a missing value and "1" for 1.0."""
    if hasattr(values, "to_pylist"):
        values = values.to_pylist()
    return np.array([v if type(v) is str else _format_scalar(v) for v in values], dtype=object)


def get_columns(name: str, frame: Any) -> list[tuple[str, Any]]:
    """Return the (header, column) pairs of a mapping, or of a pandas, polars or Arrow frame."""
    if hasattr(frame, "items"):
        return [(str(header), column) for header, column in frame.items()]
    if (headers := _get_labels(frame, _SPOT_AXIS)) is None:
        raise InputError(f"{name} must be a data frame or a mapping, not {type(frame).__name__}.")
    return [(header, frame[header]) for header in headers]


def convert_to_floats(name: str, values: Any) -> Floats:
    """Return an array of doubles with NaN for every kind of missing value."""
    try:
        array = values if np.ma.isMaskedArray(values) else np.asarray(values)
        if array.dtype == object:
            array = np.where(np.vectorize(is_missing, otypes=[bool])(array), np.nan, array)
        return np.ma.filled(array.astype(np.float64, copy=False), np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold only numbers: {error}.") from None


def convert_to_fields(
    matrices: Mapping[str, Any], samples: Any, channels: Sequence[str], details: StudyDetails
) -> dict[str, Any]:
    """Return the arguments of `Study`.

    Parameters
    ----------
    matrices : mapping of str to array-like
        The (array, spot) matrices by parameter name, which are stacked as `foreground`. The
        labels of the first give the order of every other labelled argument.
    samples : array-like
        A name per array and channel.
    channels : sequence of str
        The channel names.
    details : StudyDetails
        The optional keywords.
    """
    if unknown := details.keys() - StudyDetails.__annotations__.keys():
        raise InputError(f"{min(unknown)!r} is not a keyword of the Study.from_ methods.")
    options: dict[str, Any] = {key: value for key, value in details.items() if value is not None}
    axes = _Axes(matrices, options.get("arrays"), options.get("ids"))
    fields: dict[str, Any] = {
        "foreground": axes.stack_matrices(matrices),
        "arrays": tuple(axes.names[_ARRAY_AXIS]),
        "ids": axes.names[_SPOT_AXIS],
        "channels": tuple(map(str, channels)),
        "samples": _convert_samples(samples, channels, axes),
        "log2": bool(options.get("log2", False)),
        "annotation": axes.convert_columns("annotation", options.get("annotation", {}), _SPOT_AXIS),
    }
    covariates = axes.convert_columns("covariates", options.get("covariates", {}), _ARRAY_AXIS)
    fields["covariates"] = {header: tuple(cells) for header, cells in covariates.items()}
    if "replicates" in options:
        fields["replicates"] = tuple(axes.convert_labels("replicates", options["replicates"], 0))
    if "background" in options:
        layers = [options["background"]] if len(channels) == 1 else options["background"]
        if not isinstance(layers, Iterable):
            raise InputError("background must be a (Cy3, Cy5) pair of matrices.")
        layers = {f"background[{index}]": layer for index, layer in enumerate(layers)}
        fields["background"] = axes.stack_matrices(layers)
    for name in options.keys() & {"flagged", "saturated", "pixels"}:
        fields[name] = axes.convert_matrix(name, options[name])
    for name in options.keys() & {"control", "layout"}:
        numbers = convert_to_floats(name, options[name])
        fields[name] = axes.align_values(name, options[name], numbers, _SPOT_AXIS)
    for name in fields.keys() & {"flagged", "saturated", "control"}:
        fields[name] = np.nan_to_num(fields[name]) != 0
    fields["layout"] = _convert_layout(fields.get("layout"), fields["annotation"])
    return fields


class _Axes:
    """The array and spot labels of the first matrix, to which other inputs are aligned."""

    def __init__(self, matrices: Mapping[str, Any], arrays: Any, ids: Any) -> None:
        self.name, matrix = next(iter(matrices.items()))
        self.shape = convert_to_floats(self.name, matrix).shape
        if len(self.shape) != 2:
            raise InputError(f"{self.name} must be an (array, spot) matrix, not {self.shape}.")
        self.labels = [_get_labels(matrix, axis) for axis in (_ARRAY_AXIS, _SPOT_AXIS)]
        self.names = [
            self._resolve_names("arrays", arrays, _ARRAY_AXIS, "array"),
            self._resolve_names("ids", ids, _SPOT_AXIS, ""),
        ]

    def _resolve_names(self, name: str, explicit_names: Any, axis: int, prefix: str) -> Texts:
        labels, count = self.labels[axis], self.shape[axis]
        if explicit_names is not None:
            names = _convert_vector(name, explicit_names)
            if labels is None or sorted(labels) == sorted(names):
                self.labels[axis] = names.tolist()
        elif labels and not _is_default(labels) and len(set(labels)) == count:
            names = convert_to_texts(labels)
        else:
            names = convert_to_texts(f"{prefix}{index + 1}" for index in range(count))
        if "" in names:
            raise InputError(f"{name} has a missing name at index {names.tolist().index('')}.")
        return names

    def align_values(
        self, name: str, source: Any, values: NDArray[Any], axis: int, is_matrix: bool = False
    ) -> NDArray[Any]:
        """Reorder `values` by the labels of `source`: its rows, or a matrix's own `axis`."""
        source_axis = axis if is_matrix else 0
        labels, expected = _get_labels(source, source_axis), self.labels[axis]
        if labels is None or expected is None or labels == expected:
            return values
        for keys, expected_keys in (
            (labels, expected),
            (labels, self.names[axis].tolist()),
            ([_MEASUREMENT_SUFFIX.sub("", key) for key in side] for side in (labels, expected)),
        ):
            index_by_key = {key: index for index, key in enumerate(keys)}
            if len(index_by_key) == len(keys) and index_by_key.keys() == set(expected_keys):
                return values.take([index_by_key[key] for key in expected_keys], source_axis)
        is_unrelated = not is_matrix and set(labels).isdisjoint(expected)
        if is_unrelated or _is_default(labels) or _is_default(expected):
            return values
        raise InputError(
            f"The {('array', 'spot')[axis]} labels of {name} do not match those of {self.name}, "
            f"such as {min(set(labels) ^ set(expected), default=labels[0])!r}. Give both the same "
            "unique labels, or pass NumPy arrays to match by position."
        )

    def convert_matrix(self, name: str, matrix: Any) -> Floats:
        values = convert_to_floats(name, matrix)
        if values.shape != self.shape:
            raise InputError(f"{name} has the shape {values.shape}, but needs {self.shape}.")
        for axis in (_ARRAY_AXIS, _SPOT_AXIS):
            values = self.align_values(name, matrix, values, axis, is_matrix=True)
        return values

    def stack_matrices(self, matrices: Mapping[str, Any]) -> Floats:
        return np.stack([self.convert_matrix(*item) for item in matrices.items()], axis=1)

    def convert_labels(self, name: str, labels: Any, axis: int) -> Texts:
        return self.align_values(name, labels, _convert_vector(name, labels), axis)

    def convert_columns(self, name: str, frame: Any, axis: int) -> dict[str, Texts]:
        return {
            header: self.convert_labels(f"{name}[{header!r}]", column, axis)
            for header, column in get_columns(name, frame)
        }


def _format_scalar(value: object) -> str:
    if is_missing(value):
        return ""
    return str(value).removesuffix(".0") if isinstance(value, float | np.floating) else str(value)


def _convert_vector(name: str, values: Any) -> Texts:
    try:
        return convert_to_texts(values)
    except TypeError:
        raise InputError(f"{name} must be a sequence, not {type(values).__name__}.") from None


def _get_labels(source: Any, axis: int) -> list[str] | None:
    """Return the row (0) or column (1) labels of a frame or Series, if it has any."""
    if axis:
        labels = getattr(source, "column_names", None) or getattr(source, "columns", None)
    else:
        labels = source.index if hasattr(source, "iloc") else None
    return None if labels is None else convert_to_texts(labels).tolist()


def _is_default(labels: Sequence[str]) -> bool:
    return all(label in (f"{index}", f"column_{index}") for index, label in enumerate(labels))


def _convert_samples(
    samples: Any, channels: Sequence[str], axes: _Axes
) -> tuple[tuple[str, ...], ...]:
    if set(channels) <= set(_get_labels(samples, _SPOT_AXIS) or ()):
        cells = np.stack([convert_to_texts(samples[channel]) for channel in channels], axis=1)
    else:
        cells = np.asarray(samples, dtype=object)
    if cells.ndim == len(channels) == 1:
        cells = cells[:, None]
    array_count, spot_count = axes.shape
    if cells.shape != (array_count, len(channels)):
        raise InputError(
            f"The values are read as {array_count} arrays of {spot_count} spots, so samples needs "
            f"{array_count} entries of {len(channels)} names each. Transpose a matrix that has a "
            "row per spot."
        )
    rows = tuple(
        tuple(convert_to_texts(row)) for row in axes.align_values("samples", samples, cells, 0)
    )
    for array, row in zip(axes.names[_ARRAY_AXIS], rows, strict=False):
        if not all(map(str.strip, row)):
            raise InputError(f"samples has a missing name for the array {array!r}.")
    return rows


def _convert_layout(layout: Floats | None, annotation: Mapping[str, Texts]) -> Ints | None:
    if layout is None:
        columns = {header.casefold(): cells for header, cells in annotation.items()}
        positions = [columns.get(header, [""]) for header in LAYOUT_COLUMNS]
        if not all(cell.isdecimal() for cells in positions for cell in cells):
            return None
        layout = convert_to_floats("The block, row and column of annotation", positions).T
    if not np.all((np.abs(layout) < 2**31) & (layout == np.floor(layout))):
        raise InputError("layout must hold an integer block, row and column for every spot.")
    return layout.astype(np.int64)
