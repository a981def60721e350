"""Conversions between Arrow and NumPy. Arrow's own import pandas, which is slow to load."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from gibbscal._utils.typing import Bools, Floats, Texts


def match_pattern(cells: pa.Array, pattern: str) -> Bools:
    """Return whether each cell contains a match of an RE2 `pattern`."""
    return convert_to_mask(pc.match_substring_regex(cells, pattern))


def contains_byte(cells: pa.Array, byte: bytes) -> bool:
    """Return whether the text buffer of `cells` contains `byte`."""
    buffer = cells.buffers()[2]
    return buffer is not None and byte in buffer.to_pybytes()


def convert_to_floats(cells: pa.Array) -> Floats:
    """Return cells as doubles. Raises ArrowInvalid if a text is not a number."""
    return np.from_dlpack(cells.cast(pa.float64(), safe=False))


def convert_to_mask(cells: pa.Array) -> Bools:
    """Return whether each Boolean or number is non-zero."""
    return np.from_dlpack(cells.cast(pa.int32())) != 0


def convert_to_objects(cells: pa.Array) -> Texts:
    """Return cells as Python strings."""
    return np.array(cells.to_pylist(), dtype=object)


def build_number_array(values: NDArray[Any], is_valid: Bools | None = None) -> pa.Array:
    """Return an Arrow array of `values`, null where `is_valid` is False."""
    validity = None if is_valid is None else pa.py_buffer(np.packbits(is_valid, bitorder="little"))
    buffers = [validity, pa.py_buffer(np.ascontiguousarray(values))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def build_text_array(texts: Sequence[str]) -> pa.Array:
    """Return an Arrow array of strings."""
    encoded = "".join(texts).encode(errors="replace")
    sizes = np.fromiter(map(len, texts), np.int32, len(texts))
    if sizes.sum() != len(encoded):
        sizes[:] = [len(text.encode(errors="replace")) for text in texts]
    offsets = np.concatenate([[0], np.cumsum(sizes)], dtype=np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(encoded)]
    return pa.Array.from_buffers(pa.string(), len(texts), buffers)
