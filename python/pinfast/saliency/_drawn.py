"""A learned map of one image, and the steps that all learned maps take to draw it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from pinfast._utils.arrays import Array
from pinfast.encoding import Codes
from pinfast.images import ImageLike, Shape, image_shape
from pinfast.saliency._base import resized
from pinfast.saliency._weights import Reduce, checked_boxes, reduce_map

CELLS = (32, 32)
# A smooth map gains nothing from more patches of one source.
_MOST_PATCHES = 2000


@dataclass(frozen=True, eq=False)
class DrawnMap:
    """One image's map, as cells stretched over it. It stands in for the map that drew it."""

    cells: Array
    shape: Shape
    reduce: Reduce

    def map(self, image: ImageLike) -> Array:
        return resized(self.cells, image_shape(image))

    def weights(self, image: ImageLike, boxes: ArrayLike) -> Array:
        return reduce_map(self.cells, checked_boxes(boxes), self.reduce, self.shape)


def rows_for_map(codes: Codes) -> Array:
    """The patches that a map is drawn from: all, or a fixed sample that has no pattern."""
    count = len(codes.patches)
    if count <= _MOST_PATCHES:
        return np.arange(count)
    return np.flatnonzero(
        np.random.default_rng(0).random(count, np.float32) < _MOST_PATCHES / count
    )


def rescaled(layers: Array) -> Array:
    """Each layer stretched over [0, 1]; one that is constant but for rounding becomes ones."""
    lowest = layers.min(axis=(1, 2), keepdims=True)
    extent = layers.max(axis=(1, 2), keepdims=True) - lowest
    varies = extent > 1e-5 * np.abs(lowest)
    return np.divide(layers - lowest, extent, out=np.ones_like(layers), where=varies)
