"""From a map to one weight per patch."""

from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from pinfast import _core
from pinfast._utils.arrays import Array, finite_extremes, real_matrix, weight_array
from pinfast.images import Shape

Reduce = Literal["mean", "max", "center"]


def patch_weights(
    saliency_map: ArrayLike, boxes: ArrayLike, reduce: Reduce = "mean", shape: Shape | None = None
) -> Array:
    """The saliency of each patch.

    Parameters
    ----------
    saliency_map : array of shape (h, w) or (h, w, C)
        Non-negative. It is stretched over the image, and is constant within each of its cells.
    boxes : array of shape (T, 4)
        Rows of (x0, y0, x1, y1) in the image's pixels. What lies outside the image is left out.
    reduce : {"mean", "max", "center"}
        The mean over the box, the maximum in it, or the value at its centre.
    shape : (H, W), optional
        The size of the image, if it is not that of the map.

    Returns
    -------
    weights : float32 array of shape (T,) or (T, C)
        All ones for a map that is zero on every patch.

    Examples
    --------
    >>> patch_weights([[1, 0]], [[0, 0, 1, 1], [0, 0, 2, 1]])
    array([1. , 0.5], dtype=float32)
    """
    checked = checked_map(saliency_map, "saliency_map")
    size = checked_shape(checked.shape[:2] if shape is None else shape)
    return reduce_map(checked, checked_boxes(boxes), reduce, size)


def reduce_map(saliency_map: Array, boxes: Array, reduce: Reduce, shape: Shape) -> Array:
    """`patch_weights` of arrays that are known to be valid."""
    check_reduce(reduce)
    if saliency_map.ndim == 3:
        planes = np.moveaxis(saliency_map, 2, 0)
        return np.stack([reduce_map(plane, boxes, reduce, shape) for plane in planes], axis=1)
    weights = _core.saliency.patch_weights(saliency_map, boxes, *shape, reduce)
    return weights if finite_extremes(weights, "the weights")[1] > 0 else np.ones_like(weights)


def checked_map(values: ArrayLike, name: str) -> Array:
    array = np.asarray(values)
    if array.ndim not in (2, 3) or array.size == 0:
        raise ValueError(f"{name} must be H x W or H x W x C, not of shape {array.shape}")
    return weight_array(array, name, len(array))


def checked_boxes(boxes: ArrayLike) -> Array:
    corners = rows_of(boxes, "boxes", 4)
    x0, y0, x1, y1 = corners.T
    if np.count_nonzero(x1 < x0) or np.count_nonzero(y1 < y0):
        raise ValueError("boxes must be rows of (x0, y0, x1, y1) with x0 <= x1 and y0 <= y1")
    return corners


def rows_of(values: ArrayLike, name: str, width: int) -> Array:
    """Like `real_matrix`, but an empty list is a matrix of no rows."""
    array = np.asarray(values)
    return real_matrix(array if array.size else np.empty((0, width)), name, width)


def checked_shape(shape: Any) -> Shape:
    sides = tuple(shape) if np.iterable(shape) else ()
    if len(sides) != 2 or not all(isinstance(n, int | np.integer) and n > 0 for n in sides):
        raise ValueError(f"shape must be (height, width) in whole pixels, not {shape!r}")
    return int(sides[0]), int(sides[1])


def check_reduce(reduce: str) -> None:
    if reduce not in get_args(Reduce):
        raise ValueError(f"reduce must be 'mean', 'max' or 'center', not {reduce!r}")
