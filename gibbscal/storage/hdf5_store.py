"""Reads draws and checkpoints from a chain file, which is open only during each read."""

import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gibbscal._utils.hashing import compute_digest
from gibbscal._utils.typing import Floats
from gibbscal.exceptions import StorageError
from gibbscal.sampling.chain import Chain
from gibbscal.sampling.chain_summary import ChainSummary, add_checksums
from gibbscal.storage import format_v1
from gibbscal.storage._strided_read import read_rows
from gibbscal.storage.chain_header import (
    COMMITTED_SWEEPS,
    CRC_BYTES,
    CURRENT_SLOTS,
    ChainHeader,
    RunManifest,
)
from gibbscal.storage.file_index import DamagedFileError, read_index_bytes, translate_read_errors
from gibbscal.storage.hdf5_layout import RunLabels, count_slots
from gibbscal.storage.protocol import ALL, CancellationCheck, ignore_cancellation, split_draws
from gibbscal.storage.serialisation import deserialise_tree, serialise_tree
from gibbscal.storage.state_format import restore_chain


class ChainFile:
    """A Store in a chain file of any format. It remains valid if the run is extended.

    Parameters
    ----------
    path : Path
        The file.
    header : ChainHeader, optional
        Its header, if that has been verified already.
    """

    def __init__(self, path: Path, header: ChainHeader | None = None) -> None:
        self.path = path.absolute()
        if header is None:
            with translate_read_errors(path, "chain"), path.open("rb", buffering=0) as stream:
                header = ChainHeader.from_file(stream.fileno(), path)
        self.header = self._latest_header = header
        self.manifest, self.indices = header.manifest, header.indices
        self.state_layout, self.plan = self.manifest.state_layout, self.manifest.plan
        self.variables, self.is_adaptive = header.variables, self.manifest.is_adaptive

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopen_file, (self.path, self.manifest)

    @property
    def study_digest(self) -> str | None:
        """A digest of the run's data. None in format 1, whose digest is not comparable."""
        data = self.manifest.identity["data"]
        return (
            None
            if format_v1.STUDY_DIGEST_KEY in data
            else compute_digest(data | {"covariates": {}})
        )

    @cached_property
    def metadata(self) -> Any:
        """The record that the model stored with the draws."""
        with self._open_file() as (descriptor, header):
            content = header.file_index.read_dataset(descriptor, "gibbscal/context")
            is_format_1 = header.file_index.version == 1
            return (format_v1.decode_metadata if is_format_1 else deserialise_tree)(content)

    def read_labels(self) -> RunLabels:
        """Return the gene ids and the metadata in the current format, to copy to another file."""
        import h5py

        # A Python stream bypasses HDF5's own file locking.
        with (
            self._open_file() as (descriptor, _),
            open(descriptor, "rb", closefd=False) as stream,
            h5py.File(stream, "r") as file,
        ):
            ids = file["posterior/gene"].asstr()[()] if "posterior/gene" in file else None
        return RunLabels(ids, serialise_tree(self.metadata))

    def load_summary(self, index: int) -> ChainSummary:
        """Return the summary in the checkpoint of chain `index`, without the kernel's structs."""
        buffer, header = self._read_checkpoint(index)
        return ChainSummary(header.state_format.view_members(buffer).__getitem__)

    def load_chain(self, index: int) -> Chain:
        """Return chain `index` as it was last committed, converted to the current structs."""
        buffer, header = self._read_checkpoint(index)
        return restore_chain(buffer, header.state_format, self.state_layout, self.plan)

    def read_draws(
        self, name: str, chains: Iterable[int], draws: slice = ALL, columns: slice = ALL
    ) -> Floats:
        """Return stored values of the parameter `name`, shaped (chain, draw, column)."""
        variable, chains = self.variables[name], list(chains)
        rows, column_range = range(self.plan.stored_draws)[draws], range(variable.size)[columns]
        values = np.empty((len(chains), len(rows), len(column_range)), variable.dtype)
        is_contiguous = rows.step == 1 and len(column_range) == variable.size
        with self._open_file() as (descriptor, header):
            for index, out in zip(chains if values.size else (), values, strict=False):
                offset = header.get_draw_offset(name, index, rows.start)
                offset += column_range.start * values.itemsize
                out = out.reshape(1, -1) if is_contiguous else out
                self._read_rows(descriptor, offset, rows.step * variable.nbytes, out)
        return values

    def verify_chain(self, index: int, check: CancellationCheck = ignore_cancellation) -> int:
        """Return the sweeps of chain `index`, after verifying the checksums of its draws."""
        summary = self.load_summary(index)
        for name, variable in self.variables.items():
            checksums = np.zeros(variable.nbytes // 4 + 1, np.uint32)
            for draws in split_draws(variable, self.plan.count_stored_draws(summary.sweeps)):
                check()
                add_checksums(checksums, self.read_draws(name, [index], draws)[0], draws.start)
            stored = summary.get_checksums(name)  # format 1 lacks the last checksum
            if not np.array_equal(stored, checksums[: len(stored)]):
                cause = f"chain {index}'s {name} does not match its checksum"
                raise DamagedFileError.from_cause(self.path, cause)
        return summary.sweeps

    @contextmanager
    def _open_file(self) -> Iterator[tuple[int, ChainHeader]]:
        """Yield a descriptor and header of this file, or of the extension that replaced it."""
        with translate_read_errors(self.path, "chain"), self.path.open("rb", buffering=0) as stream:
            header = self._latest_header
            if read_index_bytes(stream.fileno()) != header.file_index.content:
                header = ChainHeader.from_file(stream.fileno(), self.path)
                run_id, config = header.manifest.run_id, header.manifest.plan
                is_extension = run_id == self.manifest.run_id and config.draws >= self.plan.draws
                if not is_extension or config.stride != self.plan.stride:
                    raise StorageError(
                        f"The run in {self.path} has been replaced since it was opened. Use "
                        "open_run to read the new one."
                    )
                self._latest_header = header
            yield stream.fileno(), header

    def _read_checkpoint(self, index: int) -> tuple[NDArray[np.uint8], ChainHeader]:
        previous_entries = None
        while True:
            with self._open_file() as (descriptor, header):
                committed_sweeps = self._read_entry(descriptor, header, COMMITTED_SWEEPS, index)
                if header.file_index.version == 1:  # two slots for each chain, and no table
                    position = header.indices.index(index)
                    slots, crc_seed = [2 * position, 2 * position + 1], 0
                else:
                    slot = self._read_entry(descriptor, header, CURRENT_SLOTS, index)
                    slots = [slot] if 0 <= slot < count_slots(len(header.indices)) else []
                    crc_seed = index
                states = {}
                for slot in slots:
                    buffer = np.empty(header.state_format.nbytes + CRC_BYTES, np.uint8)
                    self._read_rows(descriptor, header.get_slot_offset(slot), 0, buffer[None])
                    state, crc = buffer[:-CRC_BYTES], buffer[-CRC_BYTES:].view("<u4")[0]
                    if zlib.crc32(state.data, crc_seed) == crc:
                        states[int(header.state_format.view_members(state)["clock.sweeps"])] = state
            if states and max(states) >= committed_sweeps:
                return states[max(states)], header
            if previous_entries == (committed_sweeps, slots):  # no writer has overtaken this read
                cause = f"the checkpoint of chain {index} does not match its checksum"
                raise DamagedFileError.from_cause(self.path, cause)
            previous_entries = committed_sweeps, slots

    def _read_entry(self, descriptor: int, header: ChainHeader, dataset: str, index: int) -> int:
        value = np.empty((1, 1), "<i8")
        self._read_rows(descriptor, header.get_entry_offset(dataset, index), 0, value)
        return int(value[0, 0])

    def _read_rows(self, descriptor: int, offset: int, pitch: int, out: NDArray[Any]) -> None:
        if not read_rows(descriptor, offset, pitch, out.view(np.uint8)):
            raise DamagedFileError.from_cause(self.path, "it is truncated")


def open_finished_run(path: Path) -> ChainFile:
    """Return the verified chain file at `path`, or raise StorageError if it is unfinished."""
    file = ChainFile(path)
    if not all(file.verify_chain(index) >= file.plan.sweeps for index in file.indices):
        raise StorageError(f"The run in {path} has not finished. Repeat its fit to resume it.")
    return file


def _reopen_file(path: Path, manifest: RunManifest) -> ChainFile:
    file = ChainFile(path)
    if (file.manifest.run_id, file.plan) != (manifest.run_id, manifest.plan):
        raise StorageError(f"The run in {path} has changed since it was pickled. Use open_run.")
    return file
