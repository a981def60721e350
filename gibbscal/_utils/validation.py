"""Argument checks that raise InputError."""

import os
from collections.abc import Collection, Sequence
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np

from gibbscal._utils.typing import Floats
from gibbscal.exceptions import InputError

_MAX_MAGNITUDE, _MIN_POSITIVE = 1e12, 1e-12
_MAX_LISTED_NAMES = 20


def validate_integer(name: str, value: object, minimum: int, maximum: int) -> int:
    """Return `value` as an int, if it is an integer from `minimum` to `maximum`."""
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not minimum <= int(value) <= maximum
    ):
        raise InputError(f"{name} must be an integer from {minimum} to {maximum:,}, not {value!r}.")
    return int(value)


def validate_real(name: str, value: object) -> float:
    """Return `value` as a float, if it is a Python or NumPy real number."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise InputError(f"{name} must be a number, not {value!r:.80}.")
    return float(value)


def validate_boolean(name: str, value: object) -> bool:
    """Return `value` as a bool, if it is a Python or NumPy Boolean, 0 or 1."""
    if not isinstance(value, Integral | np.bool_) or value not in (0, 1):
        raise InputError(f"{name} must be True or False, not {value!r:.80}.")
    return bool(value)


def validate_path(name: str, value: object) -> Path:
    """Return `value` as a Path, if it is a string or path-like."""
    if not isinstance(value, str | os.PathLike):
        raise InputError(f"{name} must be a path, not {value!r:.80}.")
    return Path(value)


def validate_numbers(name: str, value: Any, size: int, positive: bool = False) -> Floats:
    """Return `value` broadcast to `size` finite numbers, which may have to be positive."""
    try:
        numbers = np.broadcast_to(np.asarray(value, dtype=np.float64), (size,))
    except TypeError, ValueError:
        raise InputError(f"{name} needs {size} number(s), not {value!r:.80}.") from None
    minimum = _MIN_POSITIVE if positive else -_MAX_MAGNITUDE
    if not np.all((numbers >= minimum) & (numbers <= _MAX_MAGNITUDE)):
        raise InputError(
            f"{name} must be between {minimum:g} and {_MAX_MAGNITUDE:g}, not {value!r:.80}."
        )
    return numbers


def validate_names(label: str, names: Collection[str], valid_names: Collection[str]) -> None:
    """Raise InputError if `names` has a parameter that is not in `valid_names`."""
    if unknown := [name for name in names if name not in valid_names]:
        raise InputError(
            f"{label} names {unknown[0]!r}, but this model has "
            f"{', '.join(valid_names) or 'none to set'}."
        )


def format_names(names: Sequence[str]) -> str:
    """Join names with commas, truncating a long list."""
    omitted_count = len(names) - _MAX_LISTED_NAMES
    suffix = f" and {omitted_count} more" if omitted_count > 0 else ""
    return ", ".join(names[:_MAX_LISTED_NAMES]) + suffix
