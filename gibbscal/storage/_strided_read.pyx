"""Reads a band of columns from a row-major matrix in a file, without the GIL."""

from libc.errno cimport EINTR, errno
from posix.types cimport off_t
from posix.unistd cimport pread

import os


def read_rows(int descriptor, off_t start, off_t pitch, unsigned char[:, ::1] out):
    """Fill each row of `out` from `start`, `start + pitch` and so on. False if the file ends."""
    cdef Py_ssize_t row = 0, done = 0, got = 1, width = out.shape[1]
    with nogil:
        while row < out.shape[0]:
            got = pread(descriptor, &out[row, done], width - done, start + row * pitch + done)
            if got < 0 and errno == EINTR:
                continue
            if got <= 0:
                break
            done += got
            if done == width:
                row += 1
                done = 0
    if got < 0:
        raise OSError(errno, os.strerror(errno))
    return got > 0
