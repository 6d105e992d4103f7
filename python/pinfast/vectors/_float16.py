"""Packing values as float16, and products that read them as they are."""

import numpy as np
from numpy.typing import ArrayLike

from pinfast import _core
from pinfast._utils.arrays import Array
from pinfast._utils.threads import thread_count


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
    """Finite rows as float16, and the power of two that each is to be multiplied by."""
    halves, scales = _core.vectors.scaled_float16(rows)
    return halves.view(np.float16), scales
