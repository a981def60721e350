"""Describes a checkpoint's bytes by stored name, and converts them to the current structs."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gibbscal._utils.records import register_record
from gibbscal.sampling.chain import Chain, build_state_dtype
from gibbscal.sampling.config import SamplingConfig
from gibbscal.sampling.state_layout import StateLayout
from gibbscal.storage.state_members import MEMBER_PATHS


@register_record("state_format", "nbytes members")
@dataclass(frozen=True)
class StateFormat:
    """The size of a chain's state, and each member's (dtype, byte offset, shape, strides)."""

    nbytes: int
    members: Mapping[str, tuple[str, int, tuple[int, ...], tuple[int, ...]]]  # by stored name

    @classmethod
    def from_dtype(cls, dtype: np.dtype[np.void], stored_names: Mapping[str, str]) -> StateFormat:
        """Describe `dtype`. `stored_names` maps each path that differs from its stored name."""
        state, members = np.empty((), dtype), {}
        for path, view in _iterate_members(state):
            offset = view.ctypes.data - state.ctypes.data
            members[stored_names.get(path, path)] = view.dtype.str, offset, view.shape, view.strides
        return cls(dtype.itemsize, members)

    def view_members(self, buffer: NDArray[np.uint8]) -> dict[str, NDArray[Any]]:
        """Return a view of each member of the state in `buffer`, by stored name."""
        return {
            name: np.ndarray(shape, dtype, buffer, offset, strides)
            for name, (dtype, offset, shape, strides) in self.members.items()
        }


def _iterate_members(struct: NDArray[Any], prefix: str = "") -> Iterator[tuple[str, NDArray[Any]]]:
    for name in struct.dtype.names or ():
        if struct[name].dtype.names:
            yield from _iterate_members(struct[name], f"{prefix}{name}.")
        elif struct[name].size:
            yield prefix + name, struct[name]


def get_stored_names(family: str) -> dict[str, str]:
    """Return the stored name of each struct path of the kernel `family`."""
    return {path: name for name, path in MEMBER_PATHS.get(family, {}).items()}


def describe_state(layout: StateLayout, config: SamplingConfig) -> StateFormat:
    """Return the format of a chain's state under the current kernels."""
    dtype = build_state_dtype(layout, config)
    return StateFormat.from_dtype(dtype, get_stored_names(layout.family))


def restore_chain(
    buffer: NDArray[np.uint8], stored: StateFormat, layout: StateLayout, config: SamplingConfig
) -> Chain:
    """Return the chain whose state `buffer` holds in the format `stored`."""
    current = describe_state(layout, config)
    if current == stored:
        return Chain(layout, config, buffer)
    chain, sources = Chain(layout, config), stored.view_members(buffer)
    for name, target in current.view_members(chain.buffer).items():
        if (source := sources.get(name)) is not None:
            common = tuple(map(slice, map(min, source.shape, target.shape, strict=True))) or ...
            target[common] = source[common]
    return chain


def translate_paths(layout: StateLayout, names: Mapping[str, str]) -> StateLayout:
    """Return `layout` with its paths mapped by `names`, whose paths start at the state's root."""

    def translate_path(root: str, path: str) -> str:
        return names.get(root + path, root + path).removeprefix(root)

    return replace(
        layout,
        gene_paths={
            name: translate_path("blocks.", path) for name, path in layout.gene_paths.items()
        },
        shared_paths={
            name: (translate_path("shared.", path), length)
            for name, (path, length) in layout.shared_paths.items()
        },
    )
