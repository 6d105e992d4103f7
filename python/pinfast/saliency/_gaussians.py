"""Maps made of Gaussians of peak 1 around fixations or boxes, each a product of two profiles."""

import functools
import operator

import numpy as np
from numpy.typing import ArrayLike

from pinfast._utils.arrays import Array, positive_number, weight_array
from pinfast.images import Shape
from pinfast.saliency._weights import checked_boxes, checked_shape, rows_of

_MAX_MAP_PIXELS = 1_000_000_000
_POINTS_AT_ONCE = 4096
# Profiles level off here, so that the product of two is not a slow, denormal float32.
_LOWEST_EXPONENT = -30


def from_fixations(
    xy: ArrayLike, shape: Shape, sigma: float = 0.08, durations: ArrayLike | None = None
) -> Array:
    """The sum of one Gaussian for each gaze fixation or mouse click.

    Parameters
    ----------
    xy : array of shape (N, 2)
        Column and row; the top left pixel is (0, 0). Points outside the image are dropped.
    shape : (H, W)
    sigma : float
        The Gaussians' standard deviation, as a share of H.
    durations : array of shape (N,), optional
        The weight of each point.

    Returns
    -------
    map : float32 array of shape (H, W)
        All ones if no point counts.
    """
    height, width = _map_shape(shape)
    positive_number(sigma, "sigma")
    points = rows_of(xy, "xy", 2) + 0.5
    weights = np.ones(len(points), np.float32)
    if durations is not None:
        weights = weight_array(np.ravel(durations), "durations", len(points))
    counts = ((points >= 0) & (points < (width + 0.5, height + 0.5))).all(axis=1) & (weights > 0)
    points, weights = points[counts], weights[counts]
    if not len(points):
        return np.ones((height, width), np.float32)

    def drawn(block: slice) -> Array:
        down = _profiles(points[block, 1], sigma * height, height)
        across = _profiles(points[block, 0], sigma * height, width)
        return (down.T * weights[block]) @ across

    blocks = (
        slice(first, first + _POINTS_AT_ONCE) for first in range(0, len(points), _POINTS_AT_ONCE)
    )
    return functools.reduce(operator.iadd, map(drawn, blocks))


def from_boxes(boxes: ArrayLike, shape: Shape, scale: float = 0.5) -> Array:
    """Soft bounding boxes: at each pixel, the highest of one Gaussian for each box.

    Parameters
    ----------
    boxes : array of shape (N, 4)
        Rows of (x0, y0, x1, y1); the whole image is (0, 0, W, H). Boxes of no area are dropped.
    shape : (H, W)
    scale : float
        The standard deviations, as a share of the box's width and height.

    Returns
    -------
    map : float32 array of shape (H, W)
        All ones if no box counts.
    """
    height, width = _map_shape(shape)
    positive_number(scale, "scale")
    corners = checked_boxes(boxes).astype(np.float64)
    corners = corners[(corners[:, 2:] > corners[:, :2]).all(axis=1)]
    if not len(corners):
        return np.ones((height, width), np.float32)

    def drawn(box: Array) -> Array:
        x0, y0, x1, y1 = box
        down = _profiles((y0 + y1) / 2, scale * (y1 - y0), height)
        return np.outer(down, _profiles((x0 + x1) / 2, scale * (x1 - x0), width))

    highest = drawn(corners[0])
    for box in corners[1:]:
        np.maximum(highest, drawn(box), out=highest)
    return highest


def _profiles(centres: ArrayLike, sigma: float, size: int) -> Array:
    """One Gaussian of peak 1 per centre, sampled at the middles of ``size`` pixels."""
    with np.errstate(over="ignore"):
        squares = (np.subtract.outer(centres, np.arange(size) + 0.5) / sigma) ** 2
    return np.exp(np.maximum(-squares / 2, _LOWEST_EXPONENT), dtype=np.float32)


def _map_shape(shape: Shape) -> Shape:
    height, width = checked_shape(shape)
    if height * width > _MAX_MAP_PIXELS:
        raise ValueError(f"shape must have at most {_MAX_MAP_PIXELS:,} pixels, not {shape}")
    return height, width
