"""The formats that Pillow reads, and Pillow's own images."""

import io
import math
from contextlib import suppress
from dataclasses import replace
from typing import IO, Any

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from pinfast._utils.arrays import Array
from pinfast._utils.extras import import_extra
from pinfast.images._raster import Raster, Request, SizeError, is_sideways, raster_of, upright
from pinfast.images._repair import JPEG_START, PNG_START, without_metadata

_HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")


def pillow_file_raster(file: IO[bytes], request: Request) -> Raster:
    """The first picture of a file, which may be damaged anywhere but in its pixels."""
    try:
        with _opened(file) as image:
            return _file_raster(image, file, request)
    except (MemoryError, SizeError, Image.DecompressionBombError):
        raise
    except Exception:  # Pillow's decoders answer damage with errors of many classes
        bare, exif = without_metadata(file)
        if not bare:
            raise
    with _opened(copy := io.BytesIO(bare)) as image:
        image.info["exif"] = exif
        return _file_raster(image, copy, request)


def is_deep_pillow_file(file: IO[bytes]) -> bool:
    """Whether the header announces more than 8 bits."""
    file.seek(0)
    start = file.read(25)
    if start.startswith((JPEG_START, PNG_START)):
        return start.startswith(PNG_START) and start[24:] == b"\x10"
    with _opened(file) as image:
        return is_deep_mode(image) or _netpbm_white(image) > 255


def is_deep_mode(image: Image.Image) -> bool:
    return image.mode.startswith(("I", "F"))


def pillow_raster(image: Image.Image, request: Request, *, may_draft: bool = False) -> Raster:
    """The pixels of an image. With ``may_draft``, the image itself may be made smaller."""
    shape = image.height, image.width
    if may_draft and image.format in ("JPEG", "MPO"):
        _draft(image, request)
    is_drafted = (image.height, image.width) != shape
    image.load()
    # Asked after loading, when the formats that Pillow turns by itself have dropped the tag.
    orientation = _orientation(image)
    shape = shape if is_drafted else (image.height, image.width)
    if is_deep_mode(image):
        values = upright(np.asarray(image)[..., None], orientation)
        raster = raster_of(values, request.reading.bands, has_alpha=False)
        if "transparency" in image.info:
            return replace(raster, opacity=values[..., 0] != image.info["transparency"])
        return raster
    image = _opaque_grey_or_rgb(image, request.backdrop)
    # Reducing here saves a copy, but a turned picture must be reduced on the upright grid.
    if request.reading.format_1 or not (is_drafted or orientation in range(2, 9)):
        side = request.reduction((image.height, image.width))
        image = image.reduce(side) if side > 1 else image
    values = upright(np.atleast_3d(np.asarray(image)), orientation)
    raster = raster_of(values, request.reading.bands, has_alpha=False)
    return replace(raster, shape=shape[::-1] if is_sideways(orientation) else shape)


def laid_over(image: Image.Image, backdrop: int) -> Image.Image:
    """An image of mode LA or RGBA over a grey level."""
    mode = image.mode.removesuffix("A")
    canvas = Image.new(mode, image.size, (backdrop,) * len(mode))
    canvas.paste(image, mask=image)
    return canvas


def _opened(file: IO[bytes]) -> Any:
    file.seek(0)
    start = file.read(12)
    try:
        return Image.open(file)
    except UnidentifiedImageError:
        if start[4:8] != b"ftyp" or start[8:] not in _HEIF_BRANDS:
            raise
    file.seek(0)
    # Used without being registered, which would change Pillow for the whole program.
    return import_extra("pillow_heif", "heic").HeifImageFile(file)


def _file_raster(image: Any, file: IO[bytes], request: Request) -> Raster:
    if image.format == "EPS":
        raise ValueError("PostScript is a program, which pinfast does not run")
    request.check(image.height, image.width)
    if not request.reading.format_1:
        if image.format == "PNG" and not is_deep_mode(image) and is_deep_pillow_file(file):
            return _deep_colour_png(image, file, request)
        if _netpbm_white(image) > 255:
            return _deep_netpbm(image, file, request)
    return pillow_raster(image, request, may_draft=True)


def _draft(image: Image.Image, request: Request) -> None:
    width, height = image.size
    if request.max_pixels == 1:  # only the size is wanted
        image.draft(None, (1, 1))
    elif not request.reading.format_1:
        side = request.reduction((height, width))
        image.draft(None, (max(1, width // side), max(1, height // side)))
    elif request.max_pixels and width * height >= 4 * request.max_pixels:
        scale = math.sqrt(request.max_pixels / (width * height))
        image.draft(None, (math.ceil(width * scale), math.ceil(height * scale)))


def _orientation(image: Image.Image) -> object:
    with suppress(Exception):  # a viewer shows a picture with unreadable EXIF as it is stored
        return image.getexif().get(ExifTags.Base.Orientation)
    return None


def _opaque_grey_or_rgb(image: Image.Image, backdrop: int) -> Image.Image:
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    if image.has_transparency_data:
        return laid_over(image.convert(f"{mode}A"), backdrop)
    return image if image.mode == mode else image.convert(mode)


def _deep_colour_png(image: Image.Image, file: IO[bytes], request: Request) -> Raster:
    """Pillow would keep only the upper 8 bits, which are nearly empty in 10- or 12-bit data."""
    import imagecodecs

    file.seek(0)
    values = upright(imagecodecs.png_decode(file.read()), _orientation(image))
    return raster_of(values, request.reading.bands, has_alpha=values.shape[2] != 3)


def _netpbm_white(image: Any) -> int:
    """The white level in the header of a binary PGM or PPM file, and 0 for any other file."""
    if image.format != "PPM":
        return 0
    decoder, _, _, arguments = image.tile[0]
    return arguments[-1] if decoder == "ppm" else 0


def _deep_netpbm(image: Any, file: IO[bytes], request: Request) -> Raster:
    """Pillow would scale the values one by one, and colour down to 8 bits."""
    shape, white = (image.height, image.width, len(image.getbands())), _netpbm_white(image)
    file.seek(image.tile[0][2])
    values: Array = np.frombuffer(file.read(), ">u2", math.prod(shape)).reshape(shape)
    raster = raster_of(values, request.reading.bands, has_alpha=False)
    return replace(raster, declared_white=white if white < 65535 else None)
