"""A ``.npy`` file that is written one row at a time, and can be resumed after a kill.

Rows go to ``<name>.part``. After each item, ``<name>.journal`` gains a line of JSON: a digest of
the item, and either the checksum of its row or the reason why it has none. The journal's first line
identifies the job. Resuming keeps the items up to the first that is missing, damaged or changed.
"""

import fcntl
import json
import os
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Self

import numpy as np
import xxhash
from numpy.typing import DTypeLike

from pinfast._utils.arrays import Array
from pinfast.vectors._row_file import RowFile, check_free_space


class OtherJobError(ValueError):
    """The unfinished file belongs to another job."""


def working_files(path: Path) -> tuple[Path, Path]:
    """The rows and the journal, which exist only while ``path`` is unfinished."""
    return path.with_name(f"{path.name}.part"), path.with_name(f"{path.name}.journal")


class ResumableFile:
    """Starts or resumes ``path``, in a ``with`` block. The file appears on `finish`.

    Parameters
    ----------
    path : Path
    job : dict
        Digests of what decides the rows, by a name that an error can show, such as ``"model"``.
    dtype : dtype
    total : int
        The number of items.
    digests : iterable of str
        Of the items as they are now. Only as many are read as were done already.
    restart : bool
        Discard any unfinished work.

    Attributes
    ----------
    done : int
        How many items have been dealt with.
    skipped : dict
        The reason for each of them that has no row, by its position.
    found_a_change : bool
        Whether work was discarded because item number ``done`` had changed.
    """

    def __init__(
        self,
        path: Path,
        job: dict[str, str],
        dtype: DTypeLike,
        total: int,
        digests: Iterable[str],
        restart: bool = False,
    ) -> None:
        self.path, self.dtype, self.total = path, np.dtype(dtype), total
        self.done, self.found_a_change = 0, False
        self.skipped: dict[int, str] = {}
        job = {**job, "precision": self.dtype.name}
        with ExitStack() as files:
            part, self._journal = (
                files.enter_context(os.fdopen(os.open(name, os.O_RDWR | os.O_CREAT, 0o666), "rb+"))
                for name in working_files(path)
            )
            try:
                fcntl.flock(self._journal, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError as error:
                raise ValueError(f"another process is writing {path}") from error
            self._rows = RowFile(part, self.dtype, 0)
            if restart or not self._resume(job, digests):
                self._journal.truncate(self._journal.seek(0))
                self._record(job)
            self._files = files.pop_all()

    @property
    def n_rows(self) -> int:
        """How many rows have been written."""
        return self.done - len(self.skipped)

    @property
    def width(self) -> int:
        """The length of a row."""
        return self._rows.width

    def append(self, digest: str, vector: Array) -> None:
        """Write the next item's row."""
        if not self.n_rows:
            self._rows = RowFile(self._rows.file, self.dtype, len(vector))
            self._make_room()
        if vector.shape != (self.width,):
            raise ValueError(
                f"a vector has shape {vector.shape}, but others have {self.width} values"
            )
        row = np.ascontiguousarray(vector[None], self.dtype)
        self._rows[np.array([self.n_rows])] = row
        self._record([digest, _checksum(row)])
        self.done += 1

    def skip(self, digest: str, reason: str) -> None:
        """Note that the next item has no row."""
        self._record([digest, reason])
        self.skipped[self.done] = reason
        self.done += 1

    def finish(self, companions: Mapping[Path, Path]) -> None:
        """Put the complete file in place, and move each of its companions' drafts to its name.

        The older array goes first and the new one comes last, so that an array is never seen beside
        the companions of another.
        """
        self._rows.resize(self.n_rows)
        os.fsync(self._rows.file.fileno())
        rows, journal = working_files(self.path)
        self.path.unlink(missing_ok=True)
        for draft, name in {**companions, rows: self.path}.items():
            draft.replace(name)
        journal.unlink()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        with self._files:
            if not self.n_rows:  # there is nothing to resume
                for name in working_files(self.path):
                    name.unlink(missing_ok=True)

    def _resume(self, job: dict[str, str], digests: Iterable[str]) -> bool:
        """Move to the end of the good work, if there is any."""
        first = self._journal.readline()
        try:
            recorded = dict(json.loads(first))
            self._rows = RowFile.reopen(self._rows.file)
        except (ValueError, TypeError):
            return False
        if changed := [name for name in job if recorded.get(name) != job[name]]:
            raise OtherJobError(f"the unfinished {self.path} was begun with another {changed[0]}")
        end = len(first)
        for line, digest in zip(self._journal, digests, strict=False):
            if not self._replay(line, digest):
                break
            self.done, end = self.done + 1, end + len(line)
        self._journal.truncate(self._journal.seek(end))
        self._make_room()
        return first.endswith(b"\n")

    def _replay(self, line: bytes, digest: str) -> bool:
        """Whether a line of the journal is whole, and still true of its item and its row."""
        try:
            recorded, outcome = json.loads(line[:-1])  # a line that was cut has no newline to drop
        except (ValueError, TypeError):
            return False
        if recorded != digest:
            self.found_a_change = True
            return False
        if isinstance(outcome, str):
            self.skipped[self.done] = outcome
            return True
        return outcome == _checksum(self._rows.read(np.array([self.n_rows])))

    def _make_room(self) -> None:
        self._rows.resize(self.n_rows)
        needed = (self.total - self.done) * self._rows.row_bytes
        check_free_space(self.path.parent, needed, "output")

    def _record(self, entry: object) -> None:
        self._journal.write(json.dumps(entry).encode() + b"\n")
        self._journal.flush()


def _checksum(row: Array) -> int:
    return xxhash.xxh3_64_intdigest(row.data)
