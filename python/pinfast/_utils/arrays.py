"""Array types, and the checks that give bad arrays an error naming the argument."""

import math
import numbers
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

Array = NDArray[Any]


def real_array(
    values: ArrayLike, name: str, dtype: DTypeLike = np.float32, *, check_finite: bool = True
) -> Array:
    """``values`` as a C-ordered array of finite ``dtype``, copied only if it must be.

    ``check_finite=False`` spares a pass where a kernel, or `finite_extremes`, looks at them anyway.
    """
    array = np.asarray(values)
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{name} must hold real numbers, not {array.dtype}")
    if array.dtype != dtype or not array.flags.c_contiguous:
        with np.errstate(over="ignore"):
            array = np.asarray(array, dtype=dtype, order="C")
    if check_finite:
        finite_extremes(array, name)
    return array


def finite_extremes(array: Array, name: str) -> tuple[float, float]:
    """The lowest and the highest of values that must be finite; (inf, -inf) if there are none."""
    if array.size == 0:
        return math.inf, -math.inf
    low, high = float(array.min()), float(array.max())
    if not (math.isfinite(low) and math.isfinite(high)):
        raise ValueError(f"{name} contains NaN, infinity or a value too large for {array.dtype}")
    return low, high


def real_matrix(
    values: ArrayLike,
    name: str,
    width: int | None = None,
    dtype: DTypeLike = np.float32,
    *,
    check_finite: bool = True,
) -> Array:
    """Like `real_array`, for one item per row and, if given, ``width`` columns."""
    matrix = real_array(values, name, dtype, check_finite=check_finite)
    if matrix.ndim != 2:
        raise ValueError(f"{name} must be a matrix of one item per row, not shape {matrix.shape}")
    if width is not None and matrix.shape[1] != width:
        raise ValueError(f"{name} has {matrix.shape[1]} columns, but {width} are expected")
    return matrix


def weight_array(values: ArrayLike, name: str, count: int, dtype: DTypeLike = np.float32) -> Array:
    """Like `real_array`, for non-negative weights whose first axis has ``count`` entries."""
    weights = real_array(values, name, dtype, check_finite=False)
    if weights.shape[:1] != (count,):
        raise ValueError(f"{name} has shape {weights.shape}, but {count} weights are expected")
    if finite_extremes(weights, name)[0] < 0:
        raise ValueError(f"{name} must not be negative")
    return weights


def whole_number(value: object, name: str, least: int = 1, most: int | None = None) -> int:
    """``value`` as an ``int`` of at least ``least`` and, if that is given, at most ``most``."""
    if not isinstance(value, int | np.integer) or value < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}")
    if most is not None and value > most:
        raise ValueError(f"{name} must be at most {most:,}, not {value:,}")
    return int(value)


def non_negative(value: object, name: str, most: float = math.inf) -> float:
    """``value`` as a finite ``float`` from 0 to ``most``."""
    if not (isinstance(value, numbers.Real) and 0 <= float(value) <= most and math.isfinite(value)):
        span = "of at least 0" if most == math.inf else f"from 0 to {most:g}"
        raise ValueError(f"{name} must be a number {span}, not {value!r}")
    return float(value)


def positive_number(value: object, name: str) -> float:
    """``value`` as a finite ``float`` above 0."""
    if not (isinstance(value, numbers.Real) and 0 < float(value) < math.inf):
        raise ValueError(f"{name} must be a positive number, not {value!r}")
    return float(value)
