"""A ``.npy`` file that is written one row at a time, and can be resumed after a kill.

Rows are appended to ``<name>.part``. After each, ``<name>.journal`` gains a line of JSON: null, or
the reason why that item has no row. The journal's first line identifies the job. Both files only
grow, so wherever a kill falls, the start on which they agree is good and the rest is cut off.
"""

import fcntl
import json
import os
from contextlib import ExitStack
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import DTypeLike

from pinfast._utils.arrays import Array
from pinfast.vectors import check_free_space

_HEADER_BYTES = 128  # NumPy pads a matrix's header to this, however many rows it has


class OtherJobError(ValueError):
    """The unfinished file belongs to another job."""


def working_files(path: Path) -> tuple[Path, Path]:
    """The rows and the journal, which exist only while ``path`` is unfinished."""
    return path.with_name(f"{path.name}.part"), path.with_name(f"{path.name}.journal")


class VectorFile:
    """Starts or resumes ``path``, in a ``with`` block. The file appears on `finish`.

    Parameters
    ----------
    path : Path
    job : dict
        Digests of what decides the rows, by a name that an error can show, such as ``"model"``.
    dtype : dtype
    total : int
        The number of items.
    restart : bool
        Discard any unfinished work.

    Attributes
    ----------
    done : int
        How many items have been dealt with.
    skipped : dict
        The reason for each of them that has no row, by its position.
    """

    def __init__(
        self, path: Path, job: dict[str, str], dtype: DTypeLike, total: int, restart: bool = False
    ) -> None:
        self.path, self.dtype, self.total = path, np.dtype(dtype), total
        self.done, self.width = 0, 0
        self.skipped: dict[int, str] = {}
        job = {**job, "precision": self.dtype.name}
        with ExitStack() as files:
            self._rows, self._journal = (
                files.enter_context(os.fdopen(os.open(name, os.O_RDWR | os.O_CREAT, 0o666), "rb+"))
                for name in working_files(path)
            )
            try:
                fcntl.flock(self._journal, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError as error:
                raise ValueError(f"another process is writing {path}") from error
            if restart or not self._resume(job):
                self._rows.truncate(0)
                self._journal.truncate(0)
                self._journal.seek(0)
                self._record(job)
            self._files = files.pop_all()

    @property
    def n_rows(self) -> int:
        return self.done - len(self.skipped)

    def append(self, vector: Array) -> None:
        """Write the next item's row."""
        if not self.width:
            self.width = len(vector)
            self._check_space()
            self._write_header()
        if vector.shape != (self.width,):
            raise ValueError(
                f"a vector has shape {vector.shape}, but others have {self.width} values"
            )
        self._rows.write(vector.astype(self.dtype, copy=False).tobytes())
        self._rows.flush()
        self._record(None)
        self.done += 1

    def skip(self, reason: str) -> None:
        """Note that the next item has no row."""
        self._record(reason)
        self.skipped[self.done] = reason
        self.done += 1

    def finish(self) -> None:
        """Put the complete file in place."""
        self._write_header()
        os.fsync(self._rows.fileno())
        rows, journal = working_files(self.path)
        rows.replace(self.path)
        journal.unlink()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        with self._files:
            if not self.n_rows:  # there is nothing to resume
                for name in working_files(self.path):
                    name.unlink(missing_ok=True)

    def _resume(self, job: dict[str, str]) -> bool:
        """Move to the end of the good work, if there is any."""
        size, first = os.fstat(self._rows.fileno()).st_size, self._journal.readline()
        if size <= _HEADER_BYTES or not first.endswith(b"\n"):
            return False
        try:
            recorded = dict(json.loads(first))
            np.lib.format.read_magic(self._rows)
            _, width = np.lib.format.read_array_header_1_0(self._rows)[0]
        except (ValueError, TypeError) as error:
            raise OtherJobError(f"the unfinished {self.path} is damaged") from error
        if changed := [name for name in job if recorded.get(name) != job[name]]:
            raise OtherJobError(f"the unfinished {self.path} was begun with another {changed[0]}")
        self.width = width
        whole_rows, end = (size - _HEADER_BYTES) // self._row_bytes, len(first)
        for line in self._journal:
            try:
                reason = json.loads(line)
            except ValueError:
                break
            if not line.endswith(b"\n") or (reason is None and self.n_rows == whole_rows):
                break
            if reason is not None:
                self.skipped[self.done] = reason
            self.done, end = self.done + 1, end + len(line)
        self._journal.truncate(self._journal.seek(end))
        self._rows.truncate(self._rows.seek(_HEADER_BYTES + self.n_rows * self._row_bytes))
        self._check_space()
        return True

    @property
    def _row_bytes(self) -> int:
        return self.width * self.dtype.itemsize

    def _check_space(self) -> None:
        check_free_space(self.path.parent, (self.total - self.done) * self._row_bytes, "output")

    def _write_header(self) -> None:
        shape = self.n_rows, self.width
        self._rows.seek(0)
        np.lib.format.write_array_header_1_0(
            self._rows, {"descr": self.dtype.str, "fortran_order": False, "shape": shape}
        )
        self._rows.flush()

    def _record(self, entry: object) -> None:
        self._journal.write(json.dumps(entry).encode() + b"\n")
        self._journal.flush()
