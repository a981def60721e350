"""Read studies from scanner files, tables and data frames, and write tables."""

from gibbscal.io.study_reader import convert, read, read_frames
from gibbscal.io.table_writer import write_table

__all__ = ["convert", "read", "read_frames", "write_table"]
