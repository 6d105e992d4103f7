"""What an image is, and the one place where it is decoded.

An image is a path, a Pillow image or an array. A `Sample` carries one together with what is known
about it, and a `Picture` is one decoded. Boxes, maps and fixations always refer to the upright
picture at its original size, however much it was reduced for speed.
"""

from pinfast.images._crops import crop_map
from pinfast.images._digest import content_digest
from pinfast.images._loading import (
    MAX_PIXELS,
    ImageError,
    image_shape,
    image_suffixes,
    load_picture,
    to_pillow,
)
from pinfast.images._sample import (
    Fixations,
    ImageLike,
    MapLike,
    PathLike,
    Picture,
    Regions,
    Sample,
    Shape,
    as_sample,
    as_samples,
    image_name,
    image_path,
)

__all__ = [
    "MAX_PIXELS",
    "Fixations",
    "ImageError",
    "ImageLike",
    "MapLike",
    "PathLike",
    "Picture",
    "Regions",
    "Sample",
    "Shape",
    "as_sample",
    "as_samples",
    "content_digest",
    "crop_map",
    "image_name",
    "image_path",
    "image_shape",
    "image_suffixes",
    "load_picture",
    "to_pillow",
]
