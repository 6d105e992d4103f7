"""What an image is, and the one place where it is decoded.

An image is a path, the bytes of a file, an open file, a Pillow image or an array. A `Sample`
carries one together with what is known about it, and `load_picture` decodes it into a `Picture`. A
`Reading` says which of its values are black and white, and which of its bands count. Boxes, maps
and fixations always refer to the upright picture at its original size, however much it was reduced
for speed.
"""

from pinfast.images._crops import crop_map
from pinfast.images._decoding import image_suffixes
from pinfast.images._digest import content_digest
from pinfast.images._learning import LevelsLike, learn_reading, with_reading
from pinfast.images._levels import LevelWarning
from pinfast.images._lists import as_samples
from pinfast.images._loading import ImageError, image_shape, load_picture, to_pillow
from pinfast.images._raster import MAX_PIXELS
from pinfast.images._reading import Reading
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
    image_name,
    image_path,
)

__all__ = [
    "MAX_PIXELS",
    "Fixations",
    "ImageError",
    "ImageLike",
    "LevelWarning",
    "LevelsLike",
    "MapLike",
    "PathLike",
    "Picture",
    "Reading",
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
    "learn_reading",
    "load_picture",
    "to_pillow",
    "with_reading",
]
