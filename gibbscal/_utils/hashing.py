"""Stable digests of data, and settings as JSON values."""

import hashlib
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from gibbscal._utils.typing import File

_MAX_JSON_ARRAY_SIZE = 32


def compute_digest(*parts: Any) -> str:
    """Return the SHA-256 of `parts`: arrays, mappings and built-in values.

    Files store these digests, so the result for given `parts` must never change.
    """
    hasher = hashlib.sha256()
    for part in parts:
        if isinstance(part, Mapping):
            hasher.update(
                compute_digest(*(item for pair in sorted(part.items()) for item in pair)).encode()
            )
        elif not isinstance(part, np.ndarray):
            hasher.update(repr(part).encode())
        elif part.dtype == object:
            hasher.update("\0".join(part.tolist()).encode())
        else:
            for row in np.atleast_2d(part):  # NaN has many bit patterns, which differ by processor
                hasher.update(np.ascontiguousarray(np.where(row == row, row, np.inf)).data)
    return hasher.hexdigest()


def compute_file_digest(path: File) -> str:
    """Return the SHA-256 of a file's content."""
    with open(path, "rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def convert_to_json_value(value: Any) -> Any:
    """Return the setting `value` in JSON types. A long array is replaced by its digest."""
    if is_dataclass(value):
        return {
            field.name: convert_to_json_value(getattr(value, field.name)) for field in fields(value)
        }
    if isinstance(value, Mapping):
        return {key: convert_to_json_value(value[key]) for key in sorted(value)}
    if value is None or isinstance(value, str | bool):
        return value
    if isinstance(value, tuple) and all(isinstance(item, str) for item in value):
        return list(value)
    numbers = np.asarray(value, dtype=np.float64)
    return numbers.tolist() if numbers.size <= _MAX_JSON_ARRAY_SIZE else compute_digest(numbers)
