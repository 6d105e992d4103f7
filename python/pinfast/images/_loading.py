"""From a path, a Pillow image or an array to the picture that a viewer shows."""

import io
import math
import os
import threading
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from pinfast._utils.arrays import Array
from pinfast.images._crops import pixel_box
from pinfast.images._sample import ImageLike, Picture, Sample, Shape, as_sample, image_name

MAX_PIXELS = 175_000_000
_MAX_SIDE = 200_000  # filters work on strips of whole rows

# Smaller files go to the caller whole, and so give exactly what their pixels give as an array.
_REDUCE_ABOVE = 4_000_000
# Resampling in floating point overshoots [0, 1] by rounding.
_ROUNDING = 1e-5

_SUFFIXES = """
    jpg jpeg jpe jfif mpo png apng gif bmp dib webp avif heic heif hif tif tiff btf
    jp2 j2k j2c jpc jpf jpx pbm pgm pnm ppm pfm tga pcx qoi psd sgi ras dds
"""

_TO_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_SIDEWAYS = (5, 6, 7, 8)
# Pillow decodes on first use, which breaks if two threads share the image. Its id picks a lock.
_LOCKS = [threading.Lock() for _ in range(127)]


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
    image : path, Pillow image, array, Picture or Sample
        An array is H x W, or H x W x C with 1, 3 or 4 channels, of uint8, uint16 or floats in
        [0, 1]. A `Picture` is returned as it is.
    max_pixels : int, optional
        How many pixels the caller needs. A larger file may be reduced by a whole factor while it
        is decoded, but never below this number.
    backdrop : int
        The grey level, from 0 to 255, that shows through whatever is transparent.
    check_size : callable, optional
        Gets the two sides, in either order, before anything is decoded, and may refuse the image
        with a ``ValueError``.

    Raises
    ------
    ImageError
        If the image is missing, damaged, of an unknown kind or larger than `MAX_PIXELS`.
    """
    sample = as_sample(image)
    image = sample.image
    if sample.crop is not None and not (isinstance(image, Picture) and image.crop == sample.crop):
        return _cropped(sample, backdrop, check_size)
    if max_pixels is not None and not max_pixels >= 1:
        raise ValueError(f"max_pixels must be None or at least 1, not {max_pixels!r}")
    name = image_name(image)

    def check(sides: Shape) -> None:
        _check_limits(*sides)
        check_size(sides)

    try:
        if isinstance(image, Picture):
            check_size(image.shape)
            return image
        if isinstance(image, str | os.PathLike | bytes):
            with Image.open(io.BytesIO(image) if isinstance(image, bytes) else image) as opened:
                check((opened.height, opened.width))
                pixels, shape = _decode(opened, max_pixels, backdrop)
        elif isinstance(image, Image.Image):
            check((image.height, image.width))
            with _LOCKS[id(image) % len(_LOCKS)]:  # not reduced, which would alter the object
                pixels, shape = _decode(image, None, backdrop)
        else:
            array = _with_channels(np.asarray(image))
            check(shape := (array.shape[0], array.shape[1]))
            pixels = _opaque_pixels(array, backdrop)
    except MemoryError:
        raise
    except Exception as error:  # Pillow's decoders answer damage with errors of many classes
        raise ImageError(f"cannot read {name}: {_reason(error)}") from error
    if sample.channel_order == "bgr":
        pixels = np.ascontiguousarray(pixels[..., ::-1])
    return Picture(pixels, shape, name)


def _cropped(sample: Sample, backdrop: int, check_size: Callable[[Shape], object]) -> Picture:
    assert sample.crop is not None
    whole = load_picture(replace(sample, crop=None), backdrop=backdrop)
    try:
        left, top, right, bottom = pixel_box(sample.crop, whole.shape)
        check_size(shape := (bottom - top, right - left))
    except ValueError as error:
        raise ImageError(f"cannot read {sample.name}: {error}") from error
    pixels = whole.pixels[top:bottom, left:right].copy()
    return Picture(pixels, shape, sample.name, sample.crop, whole.shape)


def image_suffixes() -> frozenset[str]:
    """The suffixes of image files, in lower case and with their dot.

    A file is decoded by its content, whatever its name; this says which files to look at.
    HEIC is listed even without its extra, since an error is better than passing a file over.

    Returns
    -------
    frozenset of str
    """
    return frozenset(f".{suffix}" for suffix in _SUFFIXES.split())


def image_shape(image: ImageLike) -> Shape:
    """The upright (H, W) of an image, by the cheapest decoding."""
    return load_picture(image, max_pixels=1).shape


def to_pillow(pixels: Array) -> Image.Image:
    """The pixels of a `Picture` as an 8-bit grey or RGB image."""
    if pixels.dtype != np.uint8:
        pixels = np.rint(255 * pixels).astype(np.uint8)
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)


def _reason(error: Exception) -> str:
    if isinstance(error, UnidentifiedImageError):
        return "it is not an image in a known format"
    return getattr(error, "strerror", None) or str(error)


def _check_limits(height: int, width: int) -> None:
    if not 0 < height * width <= MAX_PIXELS:
        raise ValueError(f"it has {width} x {height} pixels; the limit is 1 to {MAX_PIXELS:,}")
    if max(height, width) > _MAX_SIDE:
        raise ValueError(f"it has {width} x {height} pixels; the limit is {_MAX_SIDE:,} a side")


def _decode(image: Image.Image, max_pixels: int | None, backdrop: int) -> tuple[Array, Shape]:
    width, height = image.size
    if image.format == "EPS":
        raise ValueError("PostScript is a program, which pinfast does not run")
    if max_pixels and width * height >= 4 * max_pixels:
        scale = math.sqrt(max_pixels / (width * height))
        image.draft(None, (math.ceil(width * scale), math.ceil(height * scale)))
    image.load()
    # Asked after loading, when the formats that Pillow turns by itself have dropped the tag.
    orientation = image.getexif().get(ExifTags.Base.Orientation)
    image = _opaque_grey_or_rgb(image, backdrop)
    if max_pixels and image.width * image.height > max(_REDUCE_ABOVE, 4 * max_pixels):
        image = image.reduce(int(math.sqrt(image.width * image.height / max_pixels)))
    if orientation in _TO_UPRIGHT:
        image = image.transpose(_TO_UPRIGHT[orientation])
    shape = (width, height) if orientation in _SIDEWAYS else (height, width)
    return _opaque_pixels(_with_channels(np.asarray(image)), backdrop), shape


def _opaque_grey_or_rgb(image: Image.Image, backdrop: int) -> Image.Image:
    """The image in mode L, RGB or F."""
    if image.mode.startswith("I"):  # Pillow's own conversion clips 16-bit grey to white
        levels = np.asarray(image)
        if levels.min() < 0 or levels.max() > 65535:
            raise ValueError("its grey levels lie outside [0, 65535]")
        grey = levels / np.float32(65535)
        if "transparency" in image.info:
            grey[levels == image.info["transparency"]] = backdrop / 255
        return Image.fromarray(grey.astype(np.float32, copy=False))
    if image.mode == "F":
        return image
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    if image.has_transparency_data:
        return _laid_over(image.convert(f"{mode}A"), mode, backdrop)
    return image if image.mode == mode else image.convert(mode)


def _laid_over(image: Image.Image, mode: str, backdrop: int) -> Image.Image:
    canvas = Image.new(mode, image.size, (backdrop,) * len(mode))
    canvas.paste(image, mask=image)
    return canvas


def _with_channels(array: Array) -> Array:
    if array.dtype.kind not in "biuf":
        raise ValueError("an image is a path, a Pillow image or an array of numbers")
    pixels = array[..., None] if array.ndim == 2 else array
    if pixels.ndim != 3 or pixels.shape[2] not in (1, 3, 4):
        raise ValueError("an image array is H x W, or H x W x C with 1, 3 or 4 channels last")
    return pixels


def _opaque_pixels(pixels: Array, backdrop: int) -> Array:
    if pixels.dtype != np.uint8:
        pixels = _unit_floats(pixels)
    if pixels.shape[2] == 4 and pixels.dtype == np.uint8:
        pixels = np.asarray(_laid_over(Image.fromarray(pixels), "RGB", backdrop))
    elif pixels.shape[2] == 4:
        level = backdrop / 255
        pixels = level - pixels[..., 3:] * (level - pixels[..., :3])
    return np.ascontiguousarray(pixels)


def _unit_floats(pixels: Array) -> Array:
    if pixels.dtype.kind == "u" and pixels.itemsize == 2:
        return pixels / np.float32(65535)
    if pixels.dtype.kind in "iu":
        raise ValueError(f"the range of {pixels.dtype} pixels is unknown; use uint8 or uint16")
    low, high = float(pixels.min()), float(pixels.max())
    if not (low >= -_ROUNDING and high <= 1 + _ROUNDING):
        raise ValueError(f"float pixels must lie in [0, 1], but these span [{low:g}, {high:g}]")
    pixels = pixels.astype(np.float32, copy=False)
    return pixels.clip(0, 1) if low < 0 or high > 1 else pixels
