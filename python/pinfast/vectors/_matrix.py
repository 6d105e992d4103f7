"""Many long rows, in memory or on disk, and the products that classifiers need from them."""

import os
import tempfile
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from pinfast import _core
from pinfast._utils.arrays import Array, real_matrix
from pinfast._utils.threads import thread_count
from pinfast.vectors._float16 import apply_weights, scaled_float16, to_float32
from pinfast.vectors._row_file import RowFile, check_free_space

DEFAULT_MEMORY_LIMIT = 2 * 2**30
_BLOCK_VALUES = 2**24  # 64 MB as float32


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

    Examples
    --------
    >>> with Vectors(2, 3) as vectors:
    ...     vectors[0] = [1, 2, 2]
    ...     vectors.gram().round(2)
    array([[9., 0.],
           [0., 0.]], dtype=float32)
    """

    _values: Array | RowFile
    _scales: Array | None  # None for a wrapped array
    _folder: str | os.PathLike[str] | None = None

    def __init__(
        self,
        n_rows: int,
        n_features: int,
        memory_limit: float = DEFAULT_MEMORY_LIMIT,
        cache_dir: str | os.PathLike[str] | None = None,
    ) -> None:
        self.shape, self._folder = (int(n_rows), int(n_features)), cache_dir
        if (size := 2 * self.shape[0] * self.shape[1]) > memory_limit:
            self._values = RowFile(_unnamed_file(size, cache_dir), np.uint16, self.shape[1])
            self._values.resize(self.shape[0])
            weakref.finalize(self, self._values.file.close)
        else:
            self._values = np.zeros(self.shape, np.uint16)
        self._scales = np.ones(n_rows, np.float32)

    @classmethod
    def wrap(cls, array: "ArrayLike | Vectors") -> "Vectors":
        """An array or a memory map as read-only `Vectors`, neither copied nor rounded.

        Parameters
        ----------
        array : array-like of shape (n_rows, n_features), or Vectors

        Returns
        -------
        Vectors
        """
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
        return isinstance(self._values, RowFile)

    def __len__(self) -> int:
        return self.shape[0]

    def __setitem__(self, rows: int | slice | Array, values: ArrayLike) -> None:
        if self._scales is None:
            raise TypeError("wrapped arrays are read-only")
        numbers = self._row_numbers(rows)
        block = real_matrix(np.atleast_2d(values), "vectors", self.shape[1], check_finite=False)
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
        """Like ``self[rows]``, but a wrapped float64 array stays float64.

        Parameters
        ----------
        rows : slice or array of row numbers

        Returns
        -------
        ndarray of shape (m, n_features)
        """
        return self._read(rows) if self.dtype == np.float64 else self[rows]

    def take(self, rows: slice | Array, memory_limit: float = np.inf) -> "Vectors":
        """Some rows as `Vectors` of their own.

        Parameters
        ----------
        rows : slice or array of row numbers
        memory_limit : float
            Bytes. Rows that need more even as float16 go to a file.

        Returns
        -------
        Vectors
        """
        numbers, width = self._row_numbers(rows), self.shape[1]
        if 2 * len(numbers) * width <= memory_limit:
            scales = None if self._scales is None else self._scales[rows]
            return self._holding(self._read(rows), scales)
        taken = Vectors(len(numbers), width, memory_limit, self._folder)
        for span in spans(*taken.shape):
            taken[span] = self[numbers[span]]
        return taken

    def directions(self, rows: Array) -> Array:
        """A copy of some rows, each up to a positive factor, in float16 if held so.

        Parameters
        ----------
        rows : array of m row numbers

        Returns
        -------
        ndarray of shape (m, n_features)
        """
        return self[rows] if self._scales is None else self._read(rows).view(np.float16)

    def blocks(self) -> Iterator[tuple[slice, Array]]:
        """Read the matrix in blocks of about 4 MB.

        Yields
        ------
        rows : slice
        block : float32 ndarray
            ``self[rows]``.
        """
        for rows in passing_spans(*self.shape):
            yield rows, self[rows]

    def square(self, dtype: DTypeLike, on_disk: bool = False) -> Array:
        """A matrix of zeros, with a value for every pair of rows.

        Parameters
        ----------
        dtype : data type
        on_disk : bool
            Map a temporary file, which the system holds in memory only while it has room.

        Returns
        -------
        ndarray of shape (n_rows, n_rows)
        """
        shape = len(self), len(self)
        if not on_disk:
            return np.zeros(shape, dtype)
        with _unnamed_file(np.dtype(dtype).itemsize * len(self) ** 2, self._folder) as file:
            return np.asarray(np.memmap(file, dtype, "w+", shape=shape))

    def gram(self, n_jobs: int | None = None, on_disk: bool = False) -> Array:
        """The dot product of every pair of rows.

        Stored rows are multiplied as int16, within about 1e-5 of the product of their norms for
        long rows. Wrapped arrays go through BLAS, in float64 if that is their type.

        Parameters
        ----------
        n_jobs : int, optional
        on_disk : bool
            As for `square`.

        Returns
        -------
        ndarray of shape (n_rows, n_rows)
        """
        (count, width), gram = self.shape, self.square(self.dtype, on_disk)
        if self._scales is None:
            panels, product = map(self._panel, spans(width, count)), None
            np.matmul(first := next(panels), first.T, out=gram)
            for panel in panels:
                product = self.square(self.dtype, on_disk) if product is None else product
                gram += np.matmul(panel, panel.T, out=product)
            return gram
        # The kernel works 1,024 columns at a time, so whole multiples give the bits of one call.
        for columns in spans(width, count // 2, unit=1024) if self.on_disk else [slice(None)]:
            _core.vectors.add_gram(self._read(slice(None), columns), gram, thread_count(n_jobs))
        gram *= self._scales
        gram *= self._scales[:, None]
        return gram

    def dot(self, weights: Array, n_jobs: int | None = None, coarse: bool = False) -> Array:
        """``self @ weights.T``.

        Parameters
        ----------
        weights : ndarray of shape (m, n_features)
        n_jobs : int, optional
        coarse : bool
            Multiply a block of up to 1,024 stored rows in int16, like `gram`.

        Returns
        -------
        ndarray of shape (n_rows, m)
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
        """``factors @ self``.

        Parameters
        ----------
        factors : ndarray of shape (m, n_rows)
        n_jobs : int, optional
        into : ndarray of shape (m, n_features), optional
            The product is added to this array, in place.
        coarse : bool
            As for `dot`.

        Returns
        -------
        ndarray of shape (m, n_features)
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
        return np.float64 if self._values.dtype == np.float64 else np.float32

    def close(self) -> None:
        """Free the storage; no rows remain."""
        if isinstance(self._values, RowFile):
            self._values.file.close()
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
        if isinstance(self._values, RowFile):
            return self._values.read(self._row_numbers(rows), columns)
        return self._values[rows if isinstance(rows, slice) else self._row_numbers(rows), columns]

    def _panel(self, columns: slice) -> Array:
        return self._holding(self._read(slice(None), columns), None).exact(slice(None))

    def _passes(self) -> list[slice]:
        """Row slices for the float16 kernels, which need no blocks in memory."""
        return spans(len(self), self.shape[1] // 4) if self.on_disk else [slice(None)]


def _unnamed_file(size: int, folder: str | os.PathLike[str] | None) -> IO[bytes]:
    """A file with room for ``size`` bytes. It has no name, and therefore outlives no process."""
    path = Path(tempfile.gettempdir() if folder is None else folder).expanduser()
    path.mkdir(parents=True, exist_ok=True)
    check_free_space(path, size)
    return tempfile.TemporaryFile(dir=path, buffering=0)


def spans(count: int, values_each: int, unit: int = 1) -> list[slice]:
    """Slices of ``range(count)``, in multiples of ``unit``, that each cover a block of values."""
    step = max(1, _BLOCK_VALUES // max(1, values_each) // unit) * unit
    return [slice(start, min(start + step, count)) for start in range(0, max(1, count), step)]


def passing_spans(count: int, values_each: int, unit: int = 1) -> list[slice]:
    """Like `spans`, for work that looks at each value once: blocks of 4 MB stay in the cache."""
    return spans(count, 16 * values_each, unit)
