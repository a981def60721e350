"""Extract a study's values and labels from an AnnData object, without importing anndata."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gibbscal._utils.typing import Floats, Texts
from gibbscal._utils.validation import format_names
from gibbscal.data.conversion import convert_to_floats, convert_to_texts, get_columns
from gibbscal.data.value_checks import is_log_scale
from gibbscal.exceptions import InputError


def extract_values(adata: Any, layer: str | None) -> tuple[Floats, bool]:
    """Return the (array, spot) matrix of `layer` or X, and whether it is known to be log2."""
    if not all(hasattr(adata, name) for name in ("X", "obs", "var", "layers", "uns")):
        raise InputError(f"adata must be an AnnData object, not {type(adata).__name__}.")
    if layer is not None and layer not in adata.layers:
        raise InputError(f"The AnnData object has no layer {layer!r}.")
    if (matrix := adata.X if layer is None else adata.layers[layer]) is None:
        raise InputError("The AnnData object has no X. Name one of its layers.")
    values = convert_to_floats("X", matrix.toarray() if hasattr(matrix, "toarray") else matrix)
    if layer is None and "log1p" in adata.uns and is_log_scale(values):  # scanpy's record
        return values * math.log2(adata.uns["log1p"].get("base") or math.e), True
    return values, layer is None and "gibbscal" in adata.uns


def extract_annotation(adata: Any) -> dict[str, Texts]:
    """Return the columns of `var` that hold labels or counts."""
    return {
        header: convert_to_texts(column)
        for header, column in get_columns("var", adata.var)
        if header != "id" and (column.dtype.kind != "f" or not np.any(column.dropna() % 1))
    }


def extract_samples(adata: Any, headers: Sequence[str]) -> list[list[str]]:
    """Return each array's cells in these columns of `obs`."""
    columns = dict(get_columns("obs", adata.obs))
    for header in headers:
        if header not in columns:
            raise InputError(f"obs has no column {header!r}, only {format_names(list(columns))}.")
    return np.transpose([convert_to_texts(columns[header]) for header in headers]).tolist()
