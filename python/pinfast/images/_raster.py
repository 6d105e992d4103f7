"""What every decoder is asked for, and what it returns: the numbers as they were stored."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pinfast._utils.arrays import Array
from pinfast.images._reading import Reading
from pinfast.images._sample import Shape

MAX_PIXELS = 175_000_000
_MAX_SIDE = 200_000  # filters work on strips of whole rows
_MAX_VALUES = 4 * MAX_PIXELS

# Pictures up to this size are never reduced, so a file gives exactly what its pixels give.
_REDUCE_ABOVE = 4_000_000


class SizeError(ValueError):
    """An image is refused for its size, so no other way of decoding it is worth trying."""


@dataclass(frozen=True)
class Request:
    """The arguments of `load_picture` that decoders need."""

    reading: Reading
    max_pixels: int | None = None
    backdrop: int = 255
    check_size: Callable[[Shape], object] = lambda sides: None

    def check(self, height: int, width: int, n_bands: int = 1) -> None:
        """Refuse a size that a header states, before anything is decoded."""
        size = f"it has {width} x {height} pixels"
        if not 0 < height * width <= MAX_PIXELS:
            raise SizeError(f"{size}; the limit is 1 to {MAX_PIXELS:,}")
        if max(height, width) > _MAX_SIDE:
            raise SizeError(f"{size}; the limit is {_MAX_SIDE:,} per side")
        if height * width * n_bands > _MAX_VALUES:
            raise SizeError(f"{size} in {n_bands} bands; the limit is {_MAX_VALUES:,} values")
        try:
            self.check_size((height, width))
        except ValueError as error:
            raise SizeError(error) from error

    def reduction(self, shape: Shape) -> int:
        """The side of the squares of pixels to average.

        It is 1, 2, 4 or 8, since a JPEG decoder gives those averages without decoding every pixel.
        """
        area = shape[0] * shape[1]
        if self.max_pixels is None or area <= _REDUCE_ABOVE:
            return 1
        most = max(1, int(math.sqrt(area / self.max_pixels)))
        return most if self.reading.format_1 else max(side for side in (1, 2, 4, 8) if side <= most)


@dataclass(frozen=True, eq=False)
class Raster:
    """An upright image whose values are not yet scaled.

    Attributes
    ----------
    values : array of shape (h, w, C)
        One to three bands, of any real type.
    shape : (H, W)
        The size before any reduction by the decoder.
    opacity : array of shape (h, w) or None
        From 0 to the largest value of its integer type, or to 1.
    declared_white : int or None
        The white level, if the file declares fewer bits than its type has.
    white_is_zero : bool
    is_array : bool
        Whether the caller gave an array. Its scale is the caller's to state, and is never guessed.
    """

    values: Array
    shape: Shape
    opacity: Array | None = None
    declared_white: int | None = None
    white_is_zero: bool = False
    is_array: bool = False

    def cut(self, left: int, top: int, right: int, bottom: int) -> "Raster":
        """The part in a box, as views."""
        part = np.s_[top:bottom, left:right]
        opacity = None if self.opacity is None else self.opacity[part]
        shape = bottom - top, right - left
        return replace(self, values=self.values[part], opacity=opacity, shape=shape)


def raster_of(values: Array, bands: Sequence[int] | None, has_alpha: bool) -> Raster:
    """The chosen bands of an H x W x C array, or else its grey or colour and its last as alpha."""
    shape, count = (values.shape[0], values.shape[1]), values.shape[2]
    if values.dtype == bool:
        values = values * np.uint8(255)
    if bands is not None:
        check_bands(bands, count)
        return Raster(values[..., list(bands)], shape)
    if count - has_alpha not in (1, 3):
        raise ValueError(
            f"it has {count} bands; choose up to three with bands=(0, 1, 2), or --bands 0,1,2"
        )
    return Raster(values[..., :-1], shape, values[..., -1]) if has_alpha else Raster(values, shape)


def check_bands(bands: Sequence[int], count: int) -> None:
    if max(bands) >= count:
        raise ValueError(f"band {max(bands)} is asked for, but its last band is {count - 1}")


def array_raster(array: Array, request: Request, blue_first: bool) -> Raster:
    """An array with its bands last, or first as in PyTorch and rasterio."""
    if array.dtype.kind not in "biuf":
        raise ValueError(
            "an image is a path, a Pillow image, an array of numbers, bytes or an open file"
        )
    if array.ndim not in (2, 3):
        raise ValueError("an image array is H x W, H x W x C or C x H x W")
    values = array[..., None] if array.ndim == 2 else array
    if values.shape[2] not in (1, 3, 4) and values.shape[0] < values.shape[2]:
        values = np.moveaxis(values, 0, 2)
    request.check(*values.shape)
    if blue_first and values.shape[2] == 3:
        values = values[..., ::-1]
    elif blue_first and values.shape[2] > 3:
        values = values[..., [2, 1, 0, *range(3, values.shape[2])]]
    return replace(raster_of(values, request.reading.bands, values.shape[2] == 4), is_array=True)


def is_sideways(orientation: object) -> bool:
    return orientation in (5, 6, 7, 8)


def upright(values: Array, orientation: object) -> Array:
    """A view of stored pixels as a viewer turns them, by the Orientation tag of TIFF and EXIF."""
    if is_sideways(orientation):
        values = values.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        values = values[:, ::-1]
    return values[::-1] if orientation in (3, 4, 7, 8) else values
