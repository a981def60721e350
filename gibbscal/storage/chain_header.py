"""The immutable part of a chain file: its manifest, and the byte offsets that follow from it."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from gibbscal.sampling.config import SamplingConfig
from gibbscal.sampling.state_layout import StateLayout, Variable
from gibbscal.storage import format_v1
from gibbscal.storage.file_index import FileIndex, read_index
from gibbscal.storage.serialisation import deserialise_tree, serialise_tree
from gibbscal.storage.state_format import (
    StateFormat,
    describe_state,
    get_stored_names,
    translate_paths,
)
from gibbscal.storage.state_members import MEMBER_PATHS

CRC_BYTES = 4  # after the state, in each checkpoint slot
CHECKPOINTS = "gibbscal/checkpoints"
CURRENT_SLOTS = "gibbscal/current_slots"
COMMITTED_SWEEPS = "gibbscal/committed_sweeps"


@dataclass(frozen=True)
class RunManifest:
    """What every file of a run records about it."""

    run_id: str  # random, and kept when the run is extended
    state_layout: StateLayout
    plan: SamplingConfig
    identity: Mapping[str, Any]  # JSON values: the data and settings that resuming must match
    is_adaptive: bool  # whether the model, not the caller, chooses the number of draws


def encode_manifest(manifest: RunManifest, indices: Sequence[int]) -> bytes:
    """Return the dataset `gibbscal/manifest` of a file that holds the chains `indices`."""
    layout = manifest.state_layout
    return serialise_tree(
        {
            "run_id": manifest.run_id,
            "state_layout": translate_paths(layout, get_stored_names(layout.family)),
            "plan": manifest.plan,
            "identity": json.dumps(manifest.identity),
            "is_adaptive": manifest.is_adaptive,
            "indices": list(indices),
            "state_format": describe_state(layout, manifest.plan),
        }
    )


@dataclass(frozen=True)
class ChainHeader:
    """A chain file's verified index and decoded manifest."""

    file_index: FileIndex
    manifest: RunManifest
    indices: tuple[int, ...]  # of the chains in the file
    state_format: StateFormat

    @classmethod
    def from_file(cls, descriptor: int, path: Path) -> ChainHeader:
        """Read the header of the chain file of any format that is open as `descriptor`."""
        file_index = read_index(descriptor, path, "chain")
        content = file_index.read_dataset(descriptor, "gibbscal/manifest")
        if file_index.version == 1:
            values = format_v1.decode_manifest(content)
        else:
            values = deserialise_tree(content)
            values["identity"] = json.loads(values["identity"])
        layout = values["state_layout"]
        layout = translate_paths(layout, MEMBER_PATHS.get(layout.family, {}))
        manifest = RunManifest(
            values["run_id"], layout, values["plan"], values["identity"], values["is_adaptive"]
        )
        return cls(file_index, manifest, values["indices"], values["state_format"])

    @cached_property
    def variables(self) -> dict[str, Variable]:
        """The parameters that have stored draws."""
        return self.manifest.state_layout.get_variables(self.manifest.plan.keep)

    @property
    def is_allocated(self) -> bool:
        """Whether the file has disk space for draws. Without it, they all read as NaN."""
        return all(f"posterior/{name}" in self.file_index.byte_ranges for name in self.variables)

    @property
    def is_writable(self) -> bool:
        """Whether the current kernels can continue the run in this file, without rewriting it."""
        current_format = describe_state(self.manifest.state_layout, self.manifest.plan)
        return self.is_allocated and self.state_format == current_format

    def get_draw_offset(self, name: str, index: int, draw: int) -> int:
        """Return the byte offset of stored draw `draw` of parameter `name` in chain `index`."""
        row = self.indices.index(index) * self.manifest.plan.stored_draws + draw
        start = self.file_index.byte_ranges[f"posterior/{name}"][0]
        return start + row * self.variables[name].nbytes

    def get_slot_offset(self, slot: int) -> int:
        """Return the byte offset of checkpoint slot number `slot`."""
        start = self.file_index.byte_ranges[CHECKPOINTS][0]
        return start + slot * (self.state_format.nbytes + CRC_BYTES)

    def get_entry_offset(self, dataset: str, index: int) -> int:
        """Return the byte offset of chain `index` in CURRENT_SLOTS or COMMITTED_SWEEPS."""
        return self.file_index.byte_ranges[dataset][0] + 8 * self.indices.index(index)
