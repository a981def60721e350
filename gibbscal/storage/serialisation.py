"""Nested records, mappings and arrays as bytes: an .npz archive with a JSON `outline`.

Nothing is pickled, so opening a file runs no code. The archive's CRCs detect corruption.
"""

import io
import json
from collections.abc import Callable, Mapping
from dataclasses import is_dataclass
from typing import Any

import numpy as np

from gibbscal._utils.records import decode_record, encode_record

type RecordDecoder = Callable[[str, dict[str, Any]], Any]


def serialise_tree(tree: Any) -> bytes:
    """Encode `tree`, whose dataclasses must have been declared with `register_record`."""
    arrays: dict[int, tuple[str, Any]] = {}  # the name and the array, by object id
    outline = np.frombuffer(json.dumps(_encode_node(tree, arrays)).encode(), np.uint8)
    np.savez(archive := io.BytesIO(), outline=outline, **dict(arrays.values()))
    return archive.getvalue()


def _encode_node(node: Any, arrays: dict[int, tuple[str, Any]]) -> Any:
    if is_dataclass(node) or isinstance(node, Mapping):
        tag, values = encode_record(node) if is_dataclass(node) else ("dict", node)
        return {tag: {name: _encode_node(value, arrays) for name, value in values.items()}}
    if isinstance(node, np.ndarray) and node.dtype == object:
        return {"texts": node.tolist()}
    if isinstance(node, np.ndarray):
        return {"array": arrays.setdefault(id(node), (f"array{len(arrays)}", node))[0]}
    if isinstance(node, tuple | list):
        return [_encode_node(item, arrays) for item in node]
    return node.item() if isinstance(node, np.generic) else node


def deserialise_tree(content: bytes, decode: RecordDecoder = decode_record) -> Any:
    """Decode `content`, calling `decode(tag, values)` for each record. Lists become tuples."""
    with np.load(io.BytesIO(content)) as archive:
        arrays = dict(archive)
    return _decode_node(json.loads(arrays.pop("outline").tobytes()), arrays, decode)


def _decode_node(node: Any, arrays: Mapping[str, Any], decode: RecordDecoder) -> Any:
    if isinstance(node, list):
        return tuple(_decode_node(item, arrays, decode) for item in node)
    if not isinstance(node, dict):
        return node
    ((tag, payload),) = node.items()
    if tag == "array":
        return arrays[payload]
    if tag == "texts":
        return np.array(payload, dtype=object)
    values = {name: _decode_node(value, arrays, decode) for name, value in payload.items()}
    return values if tag == "dict" else decode(tag, values)
