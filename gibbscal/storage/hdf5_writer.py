"""Writes draws and checkpoints so that a chain file is valid whenever the process is killed.

Values go directly to the byte offsets in the file's index, in this order: the draws, a free
checkpoint slot, the chain's entry in CURRENT_SLOTS, which commits both, and COMMITTED_SWEEPS.
"""

import os
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gibbscal._utils.atomic_write import check_writable, translate_write_errors
from gibbscal.sampling.chain import Chain
from gibbscal.sampling.draw_recorder import Draws
from gibbscal.storage.chain_header import CHECKPOINTS, COMMITTED_SWEEPS, CURRENT_SLOTS
from gibbscal.storage.hdf5_container import write_buffer
from gibbscal.storage.hdf5_layout import count_slots
from gibbscal.storage.hdf5_store import ChainFile
from gibbscal.storage.protocol import CancellationCheck

_FILL_CHUNK_BYTES = 1 << 19


class ChainWriter:
    """A Sink for the chains of one file, each of which may be written by its own thread."""

    def __init__(self, file: ChainFile, descriptor: int, always_sync: bool) -> None:
        self.file, self._header, self._descriptor = file, file.header, descriptor
        self._requires_fsync = always_sync
        self._slots = set(range(count_slots(len(file.indices))))
        self._reserved_slots: set[int] = set()
        self._slot_released = threading.Condition()

    def write_draws(self, index: int, first_draw: int, draws: Draws) -> None:
        """Store `draws` of chain `index`, starting at stored draw number `first_draw`."""
        for name, values in draws.items():
            self._write_array(self._header.get_draw_offset(name, index, first_draw), values)

    def save_checkpoint(self, index: int, chain: Chain) -> None:
        """Commit the draws of chain `index` written so far, with its state `chain`."""
        header, crc = self._header, np.array([zlib.crc32(chain.buffer.data, index)], "<u4")
        self._requires_fsync |= chain.requires_fsync
        with self._reserve_slot() as slot:
            self.sync_file()  # the entry that released this slot must be on disk first
            self._write_array(header.get_slot_offset(slot), chain.buffer)
            self._write_array(header.get_slot_offset(slot) + len(chain.buffer), crc)
            self.sync_file()
            self._write_array(
                header.get_entry_offset(CURRENT_SLOTS, index), np.array([slot], "<i8")
            )
        if self._requires_fsync:
            self.sync_file()  # a count that is ahead of the checkpoint reads as damage
        sweeps = np.array([chain.sweeps], "<i8")
        self._write_array(header.get_entry_offset(COMMITTED_SWEEPS, index), sweeps)

    def sync_file(self) -> None:
        """Call `os.fsync`, if the file is shared between nodes or a chain has required it."""
        if self._requires_fsync:
            with translate_write_errors(self.file.path):
                os.fsync(self._descriptor)

    def clear_checkpoints(self) -> None:
        """Mark every slot of a new file as free."""
        offset = self._header.file_index.byte_ranges[CURRENT_SLOTS][0]
        self._write_array(offset, np.full(len(self.file.indices), -1, "<i8"))

    def preallocate_datasets(self, check: CancellationCheck) -> None:
        """Fill the draws with NaN and the free slots with zeros, so the disk cannot fill later.

        Leading chunks that end in NaN were filled by an interrupted call, and are skipped.
        """
        byte_ranges = self._header.file_index.byte_ranges
        start = self._header.get_slot_offset(len(self.file.indices))
        self._write_array(start, np.zeros(sum(byte_ranges[CHECKPOINTS]) - start, np.uint8))
        for name, variable in self.file.variables.items():
            start, size = byte_ranges[f"posterior/{name}"]
            length = min(size, _FILL_CHUNK_BYTES) // np.dtype(variable.dtype).itemsize
            filler, is_filled = np.full(length, np.nan, variable.dtype).view(np.uint8), True
            for offset in range(start, start + size, len(filler)):
                chunk = filler[: start + size - offset]
                if is_filled:
                    is_filled = self._read_bytes(offset + len(chunk) - 4, 4) == bytes(chunk[-4:])
                if not is_filled:
                    check()
                    self._write_array(offset, chunk)

    @contextmanager
    def _reserve_slot(self) -> Iterator[int]:
        def find_free_slots() -> set[int]:
            table = self._read_bytes(*self._header.file_index.byte_ranges[CURRENT_SLOTS])
            return self._slots - self._reserved_slots - set(np.frombuffer(table, "<i8").tolist())

        with self._slot_released:
            slot = min(self._slot_released.wait_for(find_free_slots))
            self._reserved_slots.add(slot)
        try:
            yield slot
        finally:
            with self._slot_released:
                self._reserved_slots.remove(slot)
                self._slot_released.notify_all()

    def _read_bytes(self, offset: int, length: int) -> bytes:
        with translate_write_errors(self.file.path):
            return os.pread(self._descriptor, length, offset)

    def _write_array(self, offset: int, values: NDArray[Any]) -> None:
        with translate_write_errors(self.file.path):
            write_buffer(self._descriptor, offset, values.data)


@contextmanager
def open_writer(file: ChainFile, *, always_sync: bool = False) -> Iterator[ChainWriter]:
    """Yield the writer of `file`. Set `always_sync` if another node may read the file."""
    with translate_write_errors(file.path):
        check_writable(file.path)
        descriptor = os.open(file.path, os.O_RDWR)
    try:
        yield (writer := ChainWriter(file, descriptor, always_sync))
        writer.sync_file()
    except BaseException:
        with suppress(OSError):
            os.close(descriptor)
        raise
    with translate_write_errors(file.path):
        os.close(descriptor)  # NFS reports an exceeded quota here
