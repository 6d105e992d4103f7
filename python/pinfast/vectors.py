"""Many long rows, in memory or on disk, and the products that classifiers need from them."""

import errno
import os
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from pinfast import _core
from pinfast._utils.arrays import Array, real_matrix
from pinfast._utils.threads import thread_count

DEFAULT_MEMORY_LIMIT = 2 * 2**30
_BLOCK_VALUES = 2**24  # 64 MB as float32


def to_float16(values: ArrayLike) -> Array:
    """``values`` rounded from float32 to float16, many times faster than ``astype``."""
    return _core.vectors.to_float16(np.asarray(values)).view(np.float16)


def to_float32(values: ArrayLike) -> Array:
    """``values`` as float32, many times faster than ``astype`` if they are float16."""
    array = np.asarray(values)
    if array.dtype == np.float16:
        return _core.vectors.to_float32(array.view(np.uint16))
    return array.astype(np.float32, copy=False)


def apply_weights(rows: Array, weights: Array, n_jobs: int | None = None) -> Array:
    """``rows @ weights.T``, reading float16 weights as they are."""
    if weights.dtype != np.float16:
        return rows @ weights.T
    return _core.vectors.dot_rows(weights.view(np.uint16), rows, thread_count(n_jobs)).T


def scaled_float16(rows: Array) -> tuple[Array, Array]:
    """Rows as float16, and the power of two that each is to be multiplied by."""
    peaks = np.maximum(rows.max(axis=1), -rows.min(axis=1))
    scales = np.ldexp(np.float32(1), np.maximum(np.frexp(peaks)[1] - 8, -126))
    return to_float16(rows / scales[:, None]), scales


def check_free_space(folder: Path, needed: int, setting: str = "cache_dir") -> None:
    free = shutil.disk_usage(folder).free
    if needed > free:
        raise OSError(
            errno.ENOSPC,
            f"the vectors need {needed / 1e9:,.1f} GB, but {folder} has {free / 1e9:,.1f} GB "
            f"free; choose another {setting}",
        )


class _RowFile:
    """Rows of float16 bits in a file without a name, which therefore outlives no process.

    It is read and written by position, so threads need no lock and nothing stays resident.
    """

    def __init__(self, shape: tuple[int, int], folder: str | os.PathLike[str] | None) -> None:
        path = Path(tempfile.gettempdir() if folder is None else folder).expanduser()
        path.mkdir(parents=True, exist_ok=True)
        needed = 2 * shape[0] * shape[1]
        check_free_space(path, needed)
        self.width = shape[1]
        self.file = tempfile.TemporaryFile(dir=path, buffering=0)  # noqa: SIM115
        self.close = weakref.finalize(self, self.file.close)
        self.file.truncate(needed)

    def __setitem__(self, rows: Array, values: Array) -> None:
        for row, bits in zip(rows.tolist(), values, strict=True):
            if os.pwrite(self.file.fileno(), bits, 2 * row * self.width) < bits.nbytes:
                raise OSError(errno.ENOSPC, "the disk is full; choose another cache_dir")

    def read(self, rows: Array, columns: slice) -> Array:
        start, stop, _ = columns.indices(self.width)
        values = np.empty((len(rows), stop - start), np.uint16)
        for row, bits in zip(rows.tolist(), values, strict=True):
            os.preadv(self.file.fileno(), [bits.data], 2 * (row * self.width + start))
        return values


class Vectors:
    """A matrix that is written row by row, from any threads, and read in float32 blocks.

    Rows are held as float16, each under a scale of its own, so that values of any size keep 11
    bits. Rows that were never written are zero. Leaving a ``with`` block, `close`, or dropping the
    last reference frees the storage.

    Parameters
    ----------
    n_rows, n_features : int
    memory_limit : float
        Bytes. Larger matrices go to a file.
    cache_dir : path, optional
        The folder for that file; by default the system's temporary folder.
    """

    _values: Array | _RowFile
    _scales: Array | None  # None for a wrapped array

    def __init__(
        self,
        n_rows: int,
        n_features: int,
        memory_limit: float = DEFAULT_MEMORY_LIMIT,
        cache_dir: str | os.PathLike[str] | None = None,
    ) -> None:
        self.shape = int(n_rows), int(n_features)
        if 2 * self.shape[0] * self.shape[1] > memory_limit:
            self._values = _RowFile(self.shape, cache_dir)
        else:
            self._values = np.zeros(self.shape, np.uint16)
        self._scales = np.ones(n_rows, np.float32)

    @classmethod
    def wrap(cls, array: "ArrayLike | Vectors") -> "Vectors":
        """An array or a memory map as read-only `Vectors`, neither copied nor rounded."""
        if isinstance(array, Vectors):
            return array
        values = np.asarray(array)
        if values.ndim != 2 or values.dtype.kind not in "biuf":
            raise ValueError(f"expected a real matrix, not {values.dtype} of shape {values.shape}")
        return cls._holding(values, None)

    @classmethod
    def _holding(cls, values: Array, scales: Array | None) -> Self:
        vectors = cls.__new__(cls)
        vectors.shape, vectors._values, vectors._scales = values.shape, values, scales
        return vectors

    @property
    def on_disk(self) -> bool:
        """Whether the rows lie in a file."""
        return isinstance(self._values, _RowFile)

    def __len__(self) -> int:
        return self.shape[0]

    def __setitem__(self, rows: int | slice | Array, values: ArrayLike) -> None:
        if self._scales is None:
            raise TypeError("wrapped arrays are read-only")
        numbers = self._row_numbers(rows)
        block = real_matrix(np.atleast_2d(values), "vectors", self.shape[1])
        if len(block) != len(numbers):
            raise ValueError(f"{len(block)} vectors were given for {len(numbers)} rows")
        halves, scales = scaled_float16(block)
        self._values[numbers] = halves.view(np.uint16)
        self._scales[numbers] = scales

    def __getitem__(self, rows: int | slice | Array) -> Array:
        if self._scales is None:
            block = to_float32(self._read(rows))
        else:
            block = _core.vectors.to_float32(self._read(rows))
            block *= self._scales[rows].reshape(-1, 1)
        return block[0] if isinstance(rows, int | np.integer) else block

    def exact(self, rows: slice | Array) -> Array:
        """Like ``self[rows]``, but a wrapped float64 array stays float64."""
        return self._read(rows) if self.dtype == np.float64 else self[rows]

    def take(self, rows: slice | Array) -> "Vectors":
        """Some rows as `Vectors` in memory."""
        return self._holding(self._read(rows), None if self._scales is None else self._scales[rows])

    def directions(self, rows: Array) -> Array:
        """A copy of some rows, each up to a positive factor, in float16 if held so."""
        return self[rows] if self._scales is None else self._read(rows).view(np.float16)

    def blocks(self) -> Iterator[tuple[slice, Array]]:
        """Yield ``(rows, self[rows])`` for slices of about 64 MB."""
        for rows in spans(*self.shape):
            yield rows, self[rows]

    def gram(self, n_jobs: int | None = None) -> Array:
        """The dot product of every pair of rows.

        Stored rows are multiplied as int16, within about 1e-5 of the product of their norms for
        long rows. Wrapped arrays go through BLAS, in float64 if that is their type.
        """
        count, width = self.shape
        if self._scales is None:
            panels = (self._panel(columns) for columns in spans(width, count))
            products = (panel @ panel.T for panel in panels)
            gram = next(products)
            for product in products:
                gram += product
            return gram
        gram = np.zeros((count, count), np.float32)
        # The kernel works 1,024 columns at a time, so whole multiples give the bits of one call.
        for columns in spans(width, count // 2, unit=1024) if self.on_disk else [slice(None)]:
            _core.vectors.add_gram(self._read(slice(None), columns), gram, thread_count(n_jobs))
        gram *= self._scales
        gram *= self._scales[:, None]
        return gram

    def dot(self, weights: Array, n_jobs: int | None = None, coarse: bool = False) -> Array:
        """``self @ weights.T`` for weights of shape (m, n_features).

        With ``coarse``, a block of up to 1,024 stored rows is multiplied in int16, like `gram`.
        """
        if self._scales is None:
            parts = [
                apply_weights(self.exact(rows), weights, n_jobs) for rows in spans(*self.shape)
            ]
            return np.concatenate(parts)
        weights, threads = np.ascontiguousarray(to_float32(weights)), thread_count(n_jobs)
        parts = [
            _core.vectors.dot_rows(self._read(r), weights, threads, coarse) for r in self._passes()
        ]
        return np.concatenate(parts) * self._scales[:, None]

    def combine(
        self,
        factors: Array,
        n_jobs: int | None = None,
        into: Array | None = None,
        coarse: bool = False,
    ) -> Array:
        """``factors @ self`` for factors of shape (m, n_rows), added to ``into`` if given.

        ``coarse`` is as for `dot`.
        """
        if factors.shape[1:] != (len(self),):
            raise ValueError(f"factors has shape {factors.shape}, but there are {len(self)} rows")
        if into is None:
            into = np.zeros((len(factors), self.shape[1]), self.dtype)
        if self._scales is None:
            for rows in spans(*self.shape):
                into += factors[:, rows].astype(self.dtype) @ self.exact(rows)
            return into
        for rows in self._passes():
            scaled = factors[:, rows] * self._scales[rows]
            _core.vectors.add_combinations(
                scaled, self._read(rows), into, thread_count(n_jobs), coarse
            )
        return into

    @property
    def dtype(self) -> type[np.floating]:
        """The type of products: float64 for a wrapped float64 array, otherwise float32."""
        return np.float64 if getattr(self._values, "dtype", None) == np.float64 else np.float32

    def close(self) -> None:
        """Free the storage; no rows remain."""
        if isinstance(self._values, _RowFile):
            self._values.close()
        self.shape = 0, self.shape[1]
        self._values, self._scales = np.zeros(self.shape, np.uint16), np.ones(0, np.float32)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _row_numbers(self, rows: int | slice | Array) -> Array:
        if isinstance(rows, slice):
            return np.arange(*rows.indices(len(self)))
        numbers = np.atleast_1d(rows)
        if numbers.dtype == bool and numbers.shape == (len(self),):
            return np.flatnonzero(numbers)
        if (
            numbers.dtype.kind not in "iu"
            or ((numbers < -len(self)) | (numbers >= len(self))).any()
        ):
            raise IndexError(f"rows must be whole numbers below {len(self)}")
        return numbers.astype(np.intp) % len(self)

    def _read(self, rows: int | slice | Array, columns: slice = slice(None)) -> Array:
        if isinstance(self._values, _RowFile):
            return self._values.read(self._row_numbers(rows), columns)
        return self._values[rows if isinstance(rows, slice) else self._row_numbers(rows), columns]

    def _panel(self, columns: slice) -> Array:
        return self._holding(self._read(slice(None), columns), None).exact(slice(None))

    def _passes(self) -> list[slice]:
        """Row slices for the float16 kernels, which need no blocks in memory."""
        return spans(len(self), self.shape[1] // 4) if self.on_disk else [slice(None)]


def spans(count: int, values_each: int, unit: int = 1) -> list[slice]:
    """Slices of ``range(count)``, in multiples of ``unit``, that each cover a block of values."""
    step = max(1, _BLOCK_VALUES // max(1, values_each) // unit) * unit
    return [slice(start, min(start + step, count)) for start in range(0, max(1, count), step)]
