"""Writes all the HDF5 structure of a chain file, so that a run only overwrites values in place."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gibbscal._utils.typing import Texts
from gibbscal.sampling.chain import build_state_dtype
from gibbscal.storage.chain_header import (
    CHECKPOINTS,
    COMMITTED_SWEEPS,
    CRC_BYTES,
    CURRENT_SLOTS,
    RunManifest,
    encode_manifest,
)
from gibbscal.storage.hdf5_container import add_dimension, create_container, write_bytes_dataset

_LABEL_CHUNK_LENGTH = 1 << 20
_CHAINS_PER_FREE_SLOT = 4


class RunLabels(NamedTuple):
    """The gene ids and the serialised metadata. Shards have neither."""

    ids: Texts | None = None
    metadata: bytes = b""


def count_slots(chain_count: int) -> int:
    """Return the number of checkpoint slots: one for each chain, and free ones to write to."""
    return chain_count + -(-chain_count // _CHAINS_PER_FREE_SLOT)


def _compute_slot_bytes(manifest: RunManifest) -> int:
    return build_state_dtype(manifest.state_layout, manifest.plan).itemsize + CRC_BYTES


def estimate_file_bytes(manifest: RunManifest, chain_count: int) -> int:
    """Return the size of a file of `chain_count` chains, excluding its RunLabels."""
    variables = manifest.state_layout.get_variables(manifest.plan.keep)
    draw_bytes = chain_count * sum(variable.nbytes for variable in variables.values()) + 8
    checkpoint_bytes = count_slots(chain_count) * _compute_slot_bytes(manifest)
    return manifest.plan.stored_draws * draw_bytes + checkpoint_bytes


def write_structure(
    path: Path, manifest: RunManifest, indices: Sequence[int], labels: RunLabels, allocate: bool
) -> None:
    """Create a chain file whose draws and checkpoints are contiguous datasets, not yet written.

    Parameters
    ----------
    path, manifest, indices, labels
        The new file, its run, the chains that it holds, and its gene ids and metadata.
    allocate : bool
        If False, the draws have no disk space and read as NaN.
    """
    import h5py

    def add_dataset(name: str, dtype: Any, scales: list[h5py.Dataset]) -> None:
        properties = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        properties.set_obj_track_times(False)
        if name in mutable_names:
            properties.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
            properties.set_fill_time(h5py.h5d.FILL_TIME_NEVER)
        else:
            properties.set_fill_value(np.array(np.nan, dtype))
        space = h5py.h5s.create_simple(tuple(len(scale) for scale in scales))
        datatype = h5py.h5t.py_create(np.dtype(dtype))
        dataset = h5py.h5d.create(file.id, name.encode(), datatype, space, properties)
        for axis, scale in enumerate(scales):
            h5py.h5ds.attach_scale(dataset, scale.id, axis)

    config = manifest.plan
    variables = manifest.state_layout.get_variables(config.keep)
    mutable_names = [COMMITTED_SWEEPS, CURRENT_SLOTS, CHECKPOINTS]
    mutable_names += [f"posterior/{name}" for name in variables if allocate]
    with create_container(path, "chain", mutable_names) as file:
        write_bytes_dataset(file, "manifest", encode_manifest(manifest, indices))
        if labels.metadata:
            write_bytes_dataset(file, "context", labels.metadata)
        group = file["gibbscal"]
        chain_scale = add_dimension(group, "chain", len(indices))
        slot_scale = add_dimension(group, "slot", count_slots(len(indices)))
        byte_scale = add_dimension(group, "slot_byte", _compute_slot_bytes(manifest))
        add_dataset(COMMITTED_SWEEPS, "i8", [chain_scale])
        add_dataset(CURRENT_SLOTS, "i8", [chain_scale])
        add_dataset(CHECKPOINTS, "u1", [slot_scale, byte_scale])

        group = file.create_group("posterior")
        scales = {"chain": add_dimension(group, "chain", len(indices), list(indices))}
        scales["draw"] = draw_scale = group.create_dataset("draw", (config.stored_draws,), "i8")
        draw_scale.make_scale("draw")
        for start in range(0, config.stored_draws, _LABEL_CHUNK_LENGTH):
            end = min(start + _LABEL_CHUNK_LENGTH, config.stored_draws)
            draw_scale[start:end] = (np.arange(start, end) + 1) * config.stride - 1
        for name, variable in variables.items():
            for axis, length in zip(variable.dimensions, variable.shape, strict=True):
                if axis not in scales:
                    values: Any = np.arange(length)
                    if axis == "gene":
                        ids = labels.ids
                        values = None if ids is None else ids.astype(h5py.string_dtype())
                    scales[axis] = add_dimension(group, axis, length, values)
            axes = ("chain", "draw", *variable.dimensions)
            add_dataset(f"posterior/{name}", variable.dtype, [scales[axis] for axis in axes])
