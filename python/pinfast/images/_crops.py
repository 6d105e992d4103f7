"""Where a sample's crop lies, in its picture and in maps of that picture."""

import math

import numpy as np
from PIL import Image

from pinfast._utils.arrays import Array
from pinfast.images._sample import Box, Shape


def pixel_box(crop: Box, shape: Shape) -> tuple[int, int, int, int]:
    """The pixels that ``crop`` touches in a picture of ``shape``, as (x0, y0, x1, y1)."""
    height, width = shape
    left, top = max(0, math.floor(crop[0])), max(0, math.floor(crop[1]))
    right, bottom = min(width, math.ceil(crop[2])), min(height, math.ceil(crop[3]))
    if left >= right or top >= bottom:
        raise ValueError(f"the crop lies outside its {width} x {height} pixels")
    return left, top, right, bottom


def crop_map(values: Array, crop: Box, shape: Shape) -> Array:
    """The part of a map that lies under a crop.

    Parameters
    ----------
    values : array of shape (h, w) or (h, w, C)
        A map of the whole picture, at any resolution.
    crop : (x0, y0, x1, y1)
        In the picture's pixels.
    shape : (H, W)
        The size of the whole picture.

    Returns
    -------
    array of float32
        The map of the crop, with one value per pixel of the crop.
    """
    if values.ndim == 3:
        return np.dstack([crop_map(plane, crop, shape) for plane in np.moveaxis(values, 2, 0)])
    left, top, right, bottom = pixel_box(crop, shape)
    (rows, columns), (height, width) = values.shape, shape
    cells = left * columns / width, top * rows / height
    ends = right * columns / width, bottom * rows / height
    whole = Image.fromarray(values.astype(np.float32, copy=False))
    size = right - left, bottom - top
    return np.array(whole.resize(size, Image.Resampling.BILINEAR, (*cells, *ends)))
