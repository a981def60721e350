"""The location of a model's parameters in its kernel's structs."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gibbscal._core import kernels
from gibbscal._utils.records import register_record
from gibbscal._utils.typing import Ints, Texts
from gibbscal.exceptions import InputError

BLOCK = kernels.BLOCK_LENGTH
# Parameters that no sweep reads, with the parameters from whose stored draws they are sampled.
DERIVED_PARAMETERS = {"array_effect": ("variance",), "ratio_mean": ("log2_ratio", "ratio_variance")}
_DEFAULT_MOMENTS = {
    "log2_ratio": ("value", "square", "positive"),
    "variance": ("value", "square"),
    "ratio_variance": ("value", "square"),
    "p_null": ("value",),
}


class Variable(NamedTuple):
    """The dimensions, shape and dtype of one draw of a stored parameter."""

    dimensions: tuple[str, ...]
    shape: tuple[int, ...]
    dtype: type[np.floating[Any]]

    @property
    def size(self) -> int:
        """The number of values in one draw."""
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        """The number of bytes in one draw."""
        return self.size * np.dtype(self.dtype).itemsize


@register_record(
    "state_layout",
    "family gene_count block_count gene_paths shared_paths fixed_parameters derived_parameters "
    "array_count moments",
)
@dataclass(frozen=True)
class StateLayout:
    """The sizes of a chain's state, and the struct member that holds each parameter.

    Attributes
    ----------
    family : str
        The kernel, as a key of `kernels.LAYOUTS`.
    gene_count, block_count, array_count : int
        The numbers of genes in the output, of block structs, and of arrays with an array effect.
    gene_paths : mapping
        Each per-gene parameter's dotted path within the block struct.
    shared_paths : mapping
        Each shared parameter's dotted path within the shared struct, and its length (0 if scalar).
    fixed_parameters, derived_parameters : tuple of str
        The shared parameters that are not sampled, and the available DERIVED_PARAMETERS.
    moments : tuple of (str, str)
        The running sums, as (per-gene parameter, moment). A parameter's moments are adjacent, and
        a prefix of "value", "square" and "positive". A stored run keeps those that it started with.
    """

    family: str
    gene_count: int
    block_count: int
    gene_paths: Mapping[str, str]
    shared_paths: Mapping[str, tuple[str, int]]
    fixed_parameters: tuple[str, ...] = ()
    derived_parameters: tuple[str, ...] = ()
    array_count: int = 0
    moments: tuple[tuple[str, str], ...] = ()

    def __post_init__(self) -> None:
        names = [name for name in _DEFAULT_MOMENTS if name in self.gene_paths]
        defaults = [(name, moment) for name in names for moment in _DEFAULT_MOMENTS[name]]
        object.__setattr__(self, "moments", tuple(self.moments or defaults))

    @property
    def sampled_parameters(self) -> list[str]:
        """The shared parameters that are not fixed."""
        return [name for name in self.shared_paths if name not in self.fixed_parameters]

    def get_variables(self, keep: tuple[str, ...]) -> dict[str, Variable]:
        """Return what a run stores: `log2_ratio`, `keep` and the sampled shared parameters."""
        per_gene = [*self.gene_paths, *self.derived_parameters]
        if unknown := [name for name in keep if name not in per_gene + self.sampled_parameters]:
            raise InputError(
                f"This model has no parameter {unknown[0]!r} to keep. It has {', '.join(per_gene)}."
            )
        variables = {}
        for name in [name for name in per_gene if name == "log2_ratio" or name in keep]:
            if name == "array_effect":
                variables[name] = Variable(
                    ("array", "gene"), (self.array_count, self.gene_count), np.float32
                )
            else:
                variables[name] = Variable(("gene",), (self.gene_count,), np.float32)
        for name in self.sampled_parameters:
            length = self.shared_paths[name][1]
            dimensions, shape = ((f"{name}_index",), (length,)) if length else ((), ())
            variables[name] = Variable(dimensions, shape, np.float64)
        return variables


@dataclass(frozen=True, eq=False)
class SamplerInput:
    """A model with its data. Values are keyed by their path from the root of a chain's state."""

    state_layout: StateLayout
    ids: Texts  # of the genes, in output order
    output_indices: Ints  # the index in the output of each gene in kernel order
    inputs: Mapping[str, ArrayLike]
    start: Callable[[np.random.Generator], Mapping[str, ArrayLike]]  # draws the initial values
    metadata: Any = None  # a registered record that is stored with the draws


def get_field(struct: NDArray[Any], path: str) -> NDArray[Any]:
    """Return a view of the member of `struct` at the dotted `path`."""
    for name in path.split("."):
        struct = struct[name]
    return struct


def get_field_offset(dtype: np.dtype[Any], path: str) -> int:
    """Return the byte offset of the member of `dtype` at the dotted `path`."""
    byte_offset = 0
    for name in path.split("."):
        assert dtype.fields is not None
        dtype, member_offset = dtype.fields[name][:2]
        byte_offset += member_offset
    return byte_offset


def count_blocks(gene_count: int) -> int:
    """Return the number of blocks that hold `gene_count` genes."""
    return -(-gene_count // BLOCK)


def fill_blocks(values: ArrayLike, filler: float | None = None) -> NDArray[Any]:
    """Pad the last axis of `values` to whole blocks with `filler`, by default the last value."""
    values = np.asarray(values)
    padding_shape = (*values.shape[:-1], -values.shape[-1] % BLOCK)
    padding = np.broadcast_to(values[..., -1:] if filler is None else filler, padding_shape)
    return np.concatenate([values, padding], axis=-1)


def flatten_blocks(rows: NDArray[Any], output_indices: Ints) -> NDArray[Any]:
    """Return (block, gene) `rows` as one vector without padding, ordered by `output_indices`."""
    values = np.empty(len(output_indices), rows.dtype)
    values[output_indices] = rows.reshape(-1)[: len(values)]
    return values
