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
_LINES = 16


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
    """From a few whole rows and columns."""
    down, across = (max(1, side // _LINES) for side in pixels.shape[:2])
    rows, columns = pixels[down // 2 :: down], pixels[:, across // 2 :: across]
    lines = _grey(rows), _grey(columns).T
    steps = np.mean([np.square(np.diff(own)).mean() if own.shape[1] > 1 else 0 for own in lines])
    values = np.concatenate(lines, axis=None)
    variance = float(values.var())
    red, green, blue = np.resize(rows[:, ::across].mean(axis=(0, 1)), 3) / _white(pixels)
    smoothness = 1 - steps / (2 * variance + 1e-12)
    place = len(values) * 9 // 10
    highlights = np.partition(values, place)[place]
    colours = red - blue, green - (red + blue) / 2
    return np.array([variance**0.5, smoothness, values.mean(), *colours, highlights])


def _white(pixels: Array) -> int:
    return 255 if pixels.dtype == np.uint8 else 1


def _grey(pixels: Array) -> Array:
    planes = np.moveaxis(pixels, 2, 0)
    return sum(planes[1:], planes[0].astype(np.float32)) / np.float32(_white(pixels) * len(planes))
