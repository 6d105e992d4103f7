"""The little that is known of an image from its pixels alone, whatever the model's sources.

Descriptors discard contrast, so they cannot tell a blank frame from a plain background, and they
change more under brightening or resizing than they differ between some distinct images.
"""

from typing import NamedTuple

import numpy as np
from PIL import Image

from pinfast._utils.arrays import Array
from pinfast.images import Picture, to_pillow

THUMBNAIL_SIDE = 32
N_STATISTICS = 6

_NO_THUMBNAIL = np.zeros((THUMBNAIL_SIDE, THUMBNAIL_SIDE), np.int8)
_LINES = 16  # the statistics come from about this many rows, and as many columns


class Appearance(NamedTuple):
    """One image's appearance. Without pixels, it is all zero.

    Attributes
    ----------
    thumbnail : int8 ndarray of shape (32, 32)
        In grey, less its mean and at full contrast.
    statistics : ndarray of shape (6,)
        With white at 1: the contrast, or standard deviation of the pixels, which is 0 for a flat
        frame; the smoothness, or correlation of neighbouring pixels, which is 0 for noise; the mean
        brightness; the mean of red less blue, and of green less both; and the brightness that a
        tenth of the pixels exceed, which is that of a light background.
    """

    thumbnail: Array
    statistics: Array


def appearance_of(image: object, with_thumbnail: bool = True) -> Appearance:
    """The appearance of a `Picture`. Anything else is an image that no source decodes."""
    if not isinstance(image, Picture):
        return Appearance(_NO_THUMBNAIL, np.zeros(N_STATISTICS))
    thumbnail = _thumbnail(image.pixels) if with_thumbnail else _NO_THUMBNAIL
    return Appearance(thumbnail, _statistics(image.pixels))


def _thumbnail(pixels: Array) -> Array:
    grey = to_pillow(pixels).convert("L").convert("F")
    thumbnail = np.asarray(grey.resize(_NO_THUMBNAIL.shape, Image.Resampling.BOX))
    centred = thumbnail - thumbnail.mean()
    return np.rint(127 * centred / max(np.abs(centred).max(), 0.25)).astype(np.int8)


def _statistics(pixels: Array) -> Array:
    """From a few whole rows and columns. A pixel's brightness is the sum of its bands."""
    down, across = (max(1, side // _LINES) for side in pixels.shape[:2])
    planes, n_bands = pixels.transpose(2, 0, 1), pixels.shape[2]
    rows = np.ascontiguousarray(planes[:, down // 2 :: down], np.float32)
    columns = np.ascontiguousarray(planes[:, :, across // 2 :: across], np.float32)
    grey_rows, grey_columns = rows.sum(axis=0), columns.sum(axis=0)
    steps = _mean_square(np.diff(grey_rows, axis=1)) + _mean_square(np.diff(grey_columns, axis=0))
    values = np.concatenate([grey_rows, grey_columns], axis=None)
    mean = float(values.sum(dtype=np.float64)) / len(values)
    variance, place = _mean_square(values - mean), len(values) * 9 // 10
    values.partition(place)
    band_white = 255 if pixels.dtype == np.uint8 else 1
    white = n_bands * band_white
    bands = rows[:, :, ::across].mean(axis=(1, 2)) / band_white
    red, green, blue = bands.tolist() * (3 // n_bands)
    # Between unrelated pixels, a step across and a step down each have twice the variance.
    smoothness = 1 - steps / (4 * variance + 2e-12 * white**2)
    colours = red - blue, green - (red + blue) / 2
    contrast, brightness, highlights = variance**0.5 / white, mean / white, values[place] / white
    return np.array([contrast, smoothness, brightness, *colours, highlights])


def _mean_square(values: Array) -> float:
    """It is 0 if there are no values."""
    return float(np.square(values).sum()) / max(1, values.size)
