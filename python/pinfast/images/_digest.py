"""Recognising an image by its content."""

import hashlib

import joblib
import numpy as np
from PIL import Image

from pinfast._utils.digests import file_digest
from pinfast.images._decoding import decode
from pinfast.images._raster import Request
from pinfast.images._reading import Reading
from pinfast.images._sample import ImageLike, Picture, as_sample, image_path


def content_digest(image: ImageLike) -> bytes:
    """A digest that is equal for equal images, wherever they are kept.

    It covers the image, its crop and its channel order, but not its saliency map, regions or
    features. A file is not decoded, so two encodings of one picture have different digests.

    Parameters
    ----------
    image : path, bytes, open file, Pillow image, array, Picture or Sample

    Returns
    -------
    bytes
        32 bytes. For a whole file, or its bytes, they are the SHA-256 of the file.

    Raises
    ------
    OSError
        If the file cannot be opened.
    """
    sample = as_sample(image)
    path = image_path(sample)
    digest = _digest_in_memory(sample.image) if path is None else file_digest(path)
    if sample.crop is None and sample.channel_order == "rgb":
        return digest
    return hashlib.sha256(digest + repr((sample.crop, sample.channel_order)).encode()).digest()


def _digest_in_memory(content: object) -> bytes:
    if isinstance(content, bytes):
        return hashlib.sha256(content).digest()
    if isinstance(content, Picture):
        content = content.pixels
    elif isinstance(content, Image.Image):
        content = decode(as_sample(content), Request(Reading())).values
    if not hasattr(content, "__array__"):  # descriptors may stand in for the image
        return hashlib.sha256(joblib.hash(content, "sha1").encode()).digest()
    array = np.ascontiguousarray(np.asarray(content))
    digest = hashlib.sha256(repr((array.dtype.str, array.shape)).encode())
    digest.update(array.data)
    return digest.digest()
