"""Array types, and the checks that give bad arrays an error naming the argument."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

Array = NDArray[Any]


def real_array(
    values: ArrayLike, name: str, dtype: DTypeLike = np.float32, *, check_finite: bool = True
) -> Array:
    """``values`` as a C-ordered array of finite ``dtype``, copied only if it must be.

    A kernel that finds NaN and infinity as it goes is spared two passes by ``check_finite=False``.
    """
    array = np.asarray(values)
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{name} must hold real numbers, not {array.dtype}")
    with np.errstate(over="ignore"):
        array = np.asarray(array, dtype=dtype, order="C")
    if check_finite and array.size and not (np.isfinite(array.min()) and np.isfinite(array.max())):
        raise ValueError(f"{name} contains NaN, infinity or a value too large for {array.dtype}")
    return array


def real_matrix(
    values: ArrayLike,
    name: str,
    width: int | None = None,
    dtype: DTypeLike = np.float32,
    *,
    check_finite: bool = True,
) -> Array:
    """Like `real_array`, for a matrix with one item a row and, if given, ``width`` columns."""
    matrix = real_array(values, name, dtype, check_finite=check_finite)
    if matrix.ndim != 2:
        raise ValueError(f"{name} must be a matrix with one item a row, not shape {matrix.shape}")
    if width is not None and matrix.shape[1] != width:
        raise ValueError(f"{name} has {matrix.shape[1]} columns, but {width} are expected")
    return matrix


def weight_array(values: ArrayLike, name: str, count: int, dtype: DTypeLike = np.float32) -> Array:
    """Like `real_array`, for non-negative weights whose first axis has ``count`` entries."""
    weights = real_array(values, name, dtype)
    if weights.shape[:1] != (count,):
        raise ValueError(f"{name} has shape {weights.shape}, but {count} weights are expected")
    if weights.size and weights.min() < 0:
        raise ValueError(f"{name} must not be negative")
    return weights


def whole_number(value: object, name: str, least: int = 1) -> int:
    """``value`` as an ``int`` of at least ``least``."""
    if not isinstance(value, int | np.integer) or value < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)
