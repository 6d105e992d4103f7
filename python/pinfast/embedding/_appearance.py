"""The little that is known of an image from its pixels alone, whatever the model's sources.

Descriptors discard contrast, so they cannot tell a blank frame from a plain background, and they
change more under brightening or resizing than they differ between some distinct images.
"""

from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy.fft import dctn

from pinfast._utils.arrays import Array
from pinfast.images import Picture

HASH_BITS = 256
N_STATISTICS = 5

_THUMBNAIL = 32
_FREQUENCIES = 16
# Pixels are skipped down to about this many per side, which leaves 16 for each of the thumbnail's.
_SAMPLED_SIDE = 128


class Appearance(NamedTuple):
    """One image's appearance. Without pixels, it is all zero.

    Attributes
    ----------
    hash : uint8 ndarray of shape (32,)
        The signs of the 16 x 16 lowest spatial frequencies, one per bit.
    statistics : ndarray of shape (5,)
        With white at 1: the contrast, or standard deviation of a thumbnail, which is 0 for a flat
        frame; the smoothness, or correlation of neighbouring pixels, which is 0 for noise; the mean
        brightness; and the mean of red less blue, and of green less both.
    """

    hash: Array
    statistics: Array


def appearance_of(image: object) -> Appearance:
    """The appearance of a `Picture`. Anything else is an image that no source decodes."""
    if not isinstance(image, Picture):
        return Appearance(np.zeros(HASH_BITS // 8, np.uint8), np.zeros(N_STATISTICS))
    pixels = image.pixels
    down, across = (max(1, side // _SAMPLED_SIDE) for side in pixels.shape[:2])
    sampled = pixels[down // 2 :: down, across // 2 :: across]
    grey = _grey(sampled)
    thumbnail = np.asarray(Image.fromarray(grey).resize((_THUMBNAIL,) * 2, Image.Resampling.BOX))
    spectrum = dctn(thumbnail, norm="ortho")[:_FREQUENCIES, :_FREQUENCIES]
    # A few whole rows and columns, since the pixels that were sampled are no longer neighbours.
    lines = _grey(pixels[:: 8 * down]), _grey(pixels[:, :: 8 * across]).T
    steps = [np.mean(np.diff(line) ** 2) if line.shape[1] > 1 else 0 for line in lines]
    smoothness = 1 - np.mean(steps) / (2 * grey.var() + 1e-12)
    red, green, blue = np.resize(sampled[::4, ::4].mean(axis=(0, 1)), 3) / _white(pixels)
    statistics = [
        thumbnail.std(),
        smoothness,
        thumbnail.mean(),
        red - blue,
        green - (red + blue) / 2,
    ]
    return Appearance(np.packbits(spectrum > 1e-4), np.array(statistics))


def _white(pixels: Array) -> int:
    return 255 if pixels.dtype == np.uint8 else 1


def _grey(pixels: Array) -> Array:
    planes = np.moveaxis(pixels, 2, 0)
    return sum(planes[1:], planes[0].astype(np.float32)) / np.float32(_white(pixels) * len(planes))
