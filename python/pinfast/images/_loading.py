"""From any kind of image to the picture that a viewer shows."""

import os
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from PIL import Image, UnidentifiedImageError

from pinfast._utils.arrays import Array
from pinfast.images._crops import pixel_box
from pinfast.images._decoding import decode, decode_for_crops
from pinfast.images._levels import LevelWarning, Span, levels_of
from pinfast.images._pillow import laid_over
from pinfast.images._raster import Raster, Request
from pinfast.images._reading import Reading
from pinfast.images._sample import ImageLike, Picture, Sample, Shape, as_sample


class ImageError(ValueError):
    """An image that cannot be read. The message names it."""


def load_picture(
    image: ImageLike,
    max_pixels: int | None = None,
    *,
    backdrop: int = 255,
    check_size: Callable[[Shape], object] = lambda sides: None,
) -> Picture:
    """Decode an image.

    Parameters
    ----------
    image : path, bytes, open file, Pillow image, array, Picture or Sample
        An array is H x W, H x W x C or C x H x W with 1, 3 or 4 channels, of uint8, uint16 or
        floats in [0, 1]. Other types, ranges and bands need a `Sample` with a `Reading`. A
        `Picture` is returned as it is.
    max_pixels : int, optional
        How many pixels the caller needs. An image of over 4 million pixels is reduced 2, 4 or 8
        times, but never below this number.
    backdrop : int
        The grey level, from 0 to 255, that shows through whatever is transparent.
    check_size : callable, optional
        Gets the two sides, in either order, and may refuse the image with a ``ValueError``. Except
        for a crop, it is called before anything is decoded.

    Returns
    -------
    Picture

    Raises
    ------
    ImageError
        If the image is missing, lacks pixels, is of an unknown kind or is larger than `MAX_PIXELS`.

    Examples
    --------
    >>> import numpy as np
    >>> from pinfast.images import Sample, load_picture
    >>> frame = np.zeros((480, 640, 3), np.uint8)
    >>> load_picture(Sample(frame, crop=(100, 50, 300, 150))).pixels.shape
    (100, 200, 3)
    """
    if max_pixels is not None and not max_pixels >= 1:
        raise ValueError(f"max_pixels must be None or at least 1, not {max_pixels!r}")
    sample = as_sample(image)
    reading = sample.reading or Reading()
    if reading.format_1 and not isinstance(sample.image, str | os.PathLike | bytes):
        max_pixels = None
    request = Request(reading, max_pixels, backdrop, check_size)
    try:
        return _picture(sample, request)
    except (MemoryError, LevelWarning):  # the program may have turned warnings into errors
        raise
    except Exception as error:  # decoders answer damage with errors of many classes
        raise ImageError(f"cannot read {sample.name}: {_reason(error)}") from error


def image_shape(image: ImageLike) -> Shape:
    """The size of the upright picture, or of its crop.

    The image is decoded in the cheapest way, so this also shows that it can be read.

    Parameters
    ----------
    image : path, bytes, open file, Pillow image, array, Picture or Sample

    Returns
    -------
    (H, W)

    Raises
    ------
    ImageError
        As `load_picture` does.
    """
    return load_picture(image, max_pixels=1).shape


def to_pillow(pixels: Array) -> Image.Image:
    """The pixels of a `Picture` as a Pillow image.

    Parameters
    ----------
    pixels : array of shape (h, w, 1) or (h, w, 3)
        Of uint8, or of floats in [0, 1].

    Returns
    -------
    PIL.Image.Image
        Grey or RGB, with 8 bits.
    """
    if pixels.dtype != np.uint8:
        pixels = np.rint(255 * pixels).astype(np.uint8)
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)


def _reason(error: Exception) -> str:
    if isinstance(error, UnidentifiedImageError):
        return "it is not an image in a known format"
    return getattr(error, "strerror", None) or str(error)


def _picture(sample: Sample, request: Request) -> Picture:
    if isinstance(sample.image, Picture):
        return _from_picture(sample, sample.image, request)
    if sample.crop is None:
        raster = whole = decode(sample, request)
    else:
        whole = decode_for_crops(sample, request.reading, request.backdrop)
        raster = whole.cut(*pixel_box(sample.crop, whole.shape))
        request.check_size(raster.shape)
    is_reduced = raster.values.shape[:2] != raster.shape
    side = 1 if is_reduced else request.reduction(raster.shape)
    if raster.values.dtype == np.uint8:
        pixels = _shallow_pixels(raster, side, request.backdrop)
    else:  # all crops of an image share its levels
        levels = levels_of(whole, request.reading, sample.name)
        pixels = _deep_pixels(raster, levels, side, request.backdrop)
    if sample.crop is None:
        return Picture(np.ascontiguousarray(pixels), raster.shape, sample.name)
    return Picture(pixels.copy(), raster.shape, sample.name, sample.crop, whole.shape)


def _from_picture(sample: Sample, picture: Picture, request: Request) -> Picture:
    """The picture itself, unless the sample's crop has yet to be cut from it."""
    if sample.crop is not None and sample.crop != picture.crop:
        if picture.pixels.shape[:2] != picture.shape:
            raise ValueError("it was reduced while it was decoded, so crop its file instead")
        plain = _picture(Sample(picture.pixels, crop=sample.crop), Request(Reading()))
        picture = replace(plain, name=sample.name)
    request.check_size(picture.shape)
    return picture


def _shallow_pixels(raster: Raster, side: int, backdrop: int) -> Array:
    pixels = _with_blue(255 - raster.values if raster.white_is_zero else raster.values)
    if raster.opacity is not None:
        layers = Image.fromarray(np.dstack([pixels, raster.opacity]))
        pixels = np.atleast_3d(np.asarray(laid_over(layers, backdrop)))
    return pixels if side == 1 else np.atleast_3d(np.asarray(to_pillow(pixels).reduce(side)))


def _deep_pixels(raster: Raster, levels: Span, side: int, backdrop: int) -> Array:
    """Float32 in [0, 1]. Bands are scaled and reduced one at a time, to save memory."""
    black, white = levels
    opacity = raster.opacity
    if opacity is not None and opacity.dtype.kind in "iu":
        opacity = opacity / np.float32(np.iinfo(opacity.dtype).max)
    planes = []
    for band in np.moveaxis(raster.values, 2, 0):
        plane = np.subtract(band, black, dtype=np.result_type(band.dtype, np.float32))
        plane /= white - black
        plane = plane.clip(0, 1, out=plane).astype(np.float32, copy=False)
        if raster.white_is_zero:
            plane = 1 - plane
        if opacity is not None:
            level = backdrop / 255
            plane = level - _checked_opacity(opacity) * (level - plane)
        planes.append(plane if side == 1 else np.asarray(Image.fromarray(plane).reduce(side)))
    return _with_blue(np.dstack(planes))


def _checked_opacity(opacity: Array) -> Array:
    if not np.isfinite(opacity).all():
        raise ValueError("its alpha channel has NaN or infinite values")
    return opacity.astype(np.float32, copy=False).clip(0, 1)


def _with_blue(pixels: Array) -> Array:
    """Two bands are red and green."""
    return np.pad(pixels, [(0, 0), (0, 0), (0, 1)]) if pixels.shape[2] == 2 else pixels
