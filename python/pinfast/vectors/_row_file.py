"""A matrix in a ``.npy`` file, read and written row by row."""

import errno
import io
import os
import shutil
from pathlib import Path
from typing import IO, Self

import numpy as np
from numpy.typing import DTypeLike

from pinfast._utils.arrays import Array

_HEADER_BYTES = 128  # NumPy pads a matrix's header to this, however many rows it has


def check_free_space(folder: Path, needed: int, setting: str = "cache_dir") -> None:
    """Raise ``OSError`` unless ``needed`` bytes fit in ``folder``, which ``setting`` chose."""
    free = shutil.disk_usage(folder).free
    if needed > free:
        raise OSError(
            errno.ENOSPC,
            f"the vectors need {needed / 1e9:,.1f} GB, but {folder} has {free / 1e9:,.1f} GB "
            f"free; choose another {setting}",
        )


class RowFile:
    """Rows are read and written by position, so threads need no lock and nothing stays resident."""

    def __init__(self, file: IO[bytes], dtype: DTypeLike, width: int) -> None:
        self.file, self.dtype, self.width = file, np.dtype(dtype), width
        self.row_bytes = width * self.dtype.itemsize

    @classmethod
    def reopen(cls, file: IO[bytes]) -> Self:
        """Take the type and width from the file's header; ``ValueError`` if it has none."""
        header = io.BytesIO(os.pread(file.fileno(), _HEADER_BYTES, 0))
        np.lib.format.read_magic(header)
        (_, width), _, dtype = np.lib.format.read_array_header_1_0(header)
        return cls(file, dtype, width)

    def resize(self, n_rows: int) -> None:
        """Cut the matrix to this many rows, or extend it with zeros."""
        header = io.BytesIO()
        layout = {"descr": self.dtype.str, "fortran_order": False, "shape": (n_rows, self.width)}
        np.lib.format.write_array_header_1_0(header, layout)
        self._write(header.getbuffer(), 0)
        os.ftruncate(self.file.fileno(), _HEADER_BYTES + n_rows * self.row_bytes)

    def __setitem__(self, rows: Array, values: Array) -> None:
        for row, vector in zip(rows.tolist(), values, strict=True):
            self._write(vector.data, _HEADER_BYTES + row * self.row_bytes)

    def read(self, rows: Array, columns: slice = slice(None)) -> Array:
        """Some rows. Whatever lies beyond the end of the file is zero."""
        start, stop, _ = columns.indices(self.width)
        values = np.zeros((len(rows), stop - start), self.dtype)
        first = _HEADER_BYTES + start * self.dtype.itemsize
        for row, vector in zip(rows.tolist(), values, strict=True):
            os.preadv(self.file.fileno(), [vector.data], first + row * self.row_bytes)
        return values

    def _write(self, content: memoryview, offset: int) -> None:
        if os.pwrite(self.file.fileno(), content, offset) < content.nbytes:
            raise OSError(errno.ENOSPC, "the disk is full")
