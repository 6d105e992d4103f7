"""Which decoder reads which kind of image. A file is judged by its content, never by its name."""

import functools
import io
import os
import threading
import time
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np
from PIL import Image

from pinfast.images._pillow import (
    is_deep_mode,
    is_deep_pillow_file,
    pillow_file_raster,
    pillow_raster,
)
from pinfast.images._raster import Raster, Request, array_raster
from pinfast.images._reading import Reading
from pinfast.images._sample import PathLike, Picture, Sample
from pinfast.images._tiff import is_deep_tiff, is_tiff, tiff_raster

_SUFFIXES = """
    jpg jpeg jpe jfif mpo png apng gif bmp dib webp avif heic heif hif tif tiff btf
    jp2 j2k j2c jpc jpf jpx pbm pgm pnm ppm pfm tga pcx qoi psd sgi ras dds
"""
# Pillow decodes on first use, which breaks if two threads share the image. Its id picks a lock.
_LOCKS = [threading.Lock() for _ in range(127)]
# A file that changed more recently could change again without getting a new time stamp.
_SETTLED_SECONDS = 0.05


def image_suffixes() -> frozenset[str]:
    """The suffixes of image files, in lower case and with their dot.

    A file is decoded by its content, whatever its name; this says which files to look at.
    HEIC is listed even without its extra, since an error is better than passing a file over.

    Returns
    -------
    frozenset of str
    """
    return frozenset(f".{suffix}" for suffix in _SUFFIXES.split())


def decode(sample: Sample, request: Request) -> Raster:
    """The whole image of a sample, whatever its crop."""
    image, blue_first = _source(sample), sample.channel_order == "bgr"
    if isinstance(image, str | os.PathLike | bytes):
        return _file_raster(image, request)
    if not isinstance(image, Image.Image):
        return array_raster(np.asarray(image), request, blue_first)
    request.check(image.height, image.width)
    with _LOCKS[id(image) % len(_LOCKS)]:
        raster = pillow_raster(image, request)
    return replace(raster, values=raster.values[..., ::-1]) if blue_first else raster


def decode_for_crops(sample: Sample, reading: Reading, backdrop: int) -> Raster:
    """The whole image at full size. The last two files are kept for their other crops."""
    if isinstance(sample.image, str | os.PathLike):
        status = Path(sample.image).stat()
        if abs(time.time() - status.st_ctime) > _SETTLED_SECONDS:
            version = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
            return _remembered(os.fspath(sample.image), version, reading, backdrop)
    return decode(sample, Request(reading, backdrop=backdrop))


def is_deep(sample: Sample) -> bool:
    """Whether an image needs a white level. Of a file, only the header is read."""
    image = _source(sample)
    if isinstance(image, str | os.PathLike | bytes):
        with _opened(image) as file:
            return is_deep_tiff(file) if is_tiff(file.read(4)) else is_deep_pillow_file(file)
    if isinstance(image, Image.Image):
        return is_deep_mode(image)
    return not isinstance(image, Picture) and np.asarray(image).dtype not in (np.uint8, bool)


@functools.lru_cache(maxsize=2)
def _remembered(path: str, version: object, reading: Reading, backdrop: int) -> Raster:
    return _file_raster(path, Request(reading, backdrop=backdrop))


def _source(sample: Sample) -> Any:
    """A TIFF that Pillow has opened but not decoded stands for its file, which it may garble."""
    image: Any = sample.image
    is_unread = (
        isinstance(image, Image.Image) and image.format == "TIFF" and vars(image).get("tile")
    )
    if is_unread and image.tell() == 0 and Path(os.fsdecode(image.filename)).is_file():
        return os.fsdecode(image.filename)
    return image


def _opened(source: PathLike | bytes) -> IO[bytes]:
    if isinstance(source, bytes):
        return io.BytesIO(source)
    file = Path(source).open("rb")  # noqa: SIM115
    if file.seekable():
        return file
    with file:  # a pipe
        return io.BytesIO(file.read())


def _file_raster(source: PathLike | bytes, request: Request) -> Raster:
    with _opened(source) as file:
        raster = tiff_raster(file, request) if is_tiff(file.read(4)) else None
        return raster or pillow_file_raster(file, request)
