"""The records that carry an image through the pipeline."""

import math
import os
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from pinfast._utils.arrays import Array, real_matrix
from pinfast.images._reading import Reading

Shape: TypeAlias = tuple[int, int]
Box: TypeAlias = tuple[float, float, float, float]
PathLike: TypeAlias = str | os.PathLike[str]


@dataclass(frozen=True, eq=False)
class Picture:
    """A decoded image: upright, and with anything transparent laid over white.

    Attributes
    ----------
    pixels : array of shape (h, w, 1) or (h, w, 3)
        C-ordered uint8, or float32 in [0, 1] for deeper input.
    shape : (H, W)
        The size before any reduction. Boxes and maps refer to it.
    name : str
        What errors call the image.
    crop : (x0, y0, x1, y1) or None
        The crop that has been cut out, if any.
    whole_shape : (H, W) or None
        The size of the picture that the crop was cut from.
    """

    pixels: Array
    shape: Shape
    name: str
    crop: Box | None = None
    whole_shape: Shape | None = None


@dataclass(frozen=True, eq=False)
class Regions:
    """Where the objects of an image are: boxes or a mask.

    Attributes
    ----------
    boxes : array of shape (N, 4), optional
        Rows of (x0, y0, x1, y1) in pixels; the whole image is (0, 0, W, H).
    labels : sequence of length N, optional
        The class of each box.
    mask : array of shape (h, w) or path, optional
        Non-zero on the objects, at any resolution.
    """

    boxes: Array | None = None
    labels: Sequence[Hashable] | None = None
    mask: Array | PathLike | None = None

    def __post_init__(self) -> None:
        if (self.boxes is None) == (self.mask is None):
            raise ValueError("Regions takes either boxes or a mask")
        if self.boxes is None:
            return
        boxes = real_matrix(self.boxes if len(self.boxes) else np.empty((0, 4)), "boxes", 4)
        if (boxes[:, 2:] <= boxes[:, :2]).any():
            raise ValueError("boxes must be rows of (x0, y0, x1, y1) with x0 < x1 and y0 < y1")
        if self.labels is not None and len(self.labels) != len(boxes):
            raise ValueError(f"there are {len(self.labels)} labels for {len(boxes)} boxes")
        object.__setattr__(self, "boxes", boxes)


@dataclass(frozen=True, eq=False)
class Fixations:
    """Where people looked or clicked. It stands for the map `saliency.from_fixations` draws.

    Attributes
    ----------
    xy : array of shape (N, 2)
        Column and row; the top left pixel is (0, 0).
    durations : array of shape (N,), optional
        The weight of each point.
    """

    xy: Array
    durations: Array | None = None


MapLike: TypeAlias = ArrayLike | PathLike | Image.Image | Fixations | Callable[[Shape], ArrayLike]


@dataclass(frozen=True, eq=False)
class Sample:
    """An image with what is known about it. A list of them passes through any splitter.

    Attributes
    ----------
    image : path, bytes, open file, Pillow image, array or Picture
        An open file is read at once, from its start, and may then be closed.
    saliency_map : array, path, Fixations or callable, optional
        A non-negative map of any resolution, the path of a map image or of a ``.npy`` file,
        points, or a function that draws the map for the image's shape (H, W).
    regions : Regions, optional
        Where the objects are, for training learned saliency.
    features : dict, optional
        By name, a precomputed vector, a descriptor set, or the path of a ``.npy`` file of either.
    crop : (x0, y0, x1, y1), optional
        A box in the pixels of the upright picture. It is cut out, and is then the image. A
        ``saliency_map`` is still that of the whole picture, and is cut with it.
    classes : tuple, optional
        The class names of the data set that the sample belongs to, in the order of the columns
        of its ``y``. All samples of a data set share one tuple.
    channel_order : {"rgb", "bgr"}
        The order of the colours in an array. OpenCV's frames are ``"bgr"``.
    reading : Reading, optional
        The white level and the bands of this image, in place of the model's.

    Examples
    --------
    >>> from pinfast import Sample
    >>> Sample("tray.jpg", crop=(40, 20, 200, 180)).name
    'tray.jpg [40, 20, 200, 180]'
    """

    image: "ImageLike"
    saliency_map: MapLike | None = None
    regions: Regions | None = None
    features: Mapping[str, Any] | None = None
    crop: Box | None = None
    classes: tuple[Hashable, ...] | None = None
    channel_order: Literal["rgb", "bgr"] = "rgb"
    reading: Reading | None = None

    def __post_init__(self) -> None:
        if hasattr(self.image, "read"):
            object.__setattr__(self, "image", _FileContent.of(self.image))
        elif isinstance(self.image, bytearray | memoryview):
            object.__setattr__(self, "image", bytes(self.image))
        if self.crop is not None:
            object.__setattr__(self, "crop", _checked_crop(self.crop))
            if self.regions is not None:
                raise ValueError("a sample takes either a crop or regions, not both")
        if not isinstance(self.reading, Reading | None):
            raise ValueError(f"reading must be a Reading, not {self.reading!r}")
        if self.channel_order != "rgb":
            self._check_channel_order()

    def __repr__(self) -> str:
        extras = ("saliency_map", "regions", "features", "reading")
        held = ", ".join(name for name in extras if getattr(self, name) is not None)
        return f"<Sample of {self.name}{f', with {held}' * bool(held)}>"

    def _check_channel_order(self) -> None:
        if self.channel_order != "bgr":
            raise ValueError(f"channel_order must be 'rgb' or 'bgr', not {self.channel_order!r}")
        if isinstance(self.image, str | os.PathLike | bytes):
            raise ValueError(
                f"{self.name} states its own channel order; channel_order is for arrays"
            )

    @property
    def name(self) -> str:
        """The path of the image, or else a short description, followed by any crop."""
        name = image_name(self.image)
        if self.crop is None or (isinstance(self.image, Picture) and self.image.crop == self.crop):
            return name
        return f"{name} [{', '.join(f'{side:g}' for side in self.crop)}]"


class _FileContent(bytes):
    """The bytes of an open file, with its name for messages."""

    name = ""

    @classmethod
    def of(cls, file: Any) -> "_FileContent":
        if hasattr(file, "seekable") and file.seekable():
            file.seek(0)
        if not isinstance(file.read(0), bytes):
            raise ValueError("an image file must be open in binary mode, as by open(path, 'rb')")
        content = cls(file.read())
        if isinstance(name := getattr(file, "name", None), str):
            content.name = name
        return content


def _checked_crop(crop: Any) -> Box:
    try:
        left, top, right, bottom = map(float, crop)
        if -math.inf < left < right < math.inf and -math.inf < top < bottom < math.inf:
            return left, top, right, bottom
    except (TypeError, ValueError):
        pass
    raise ValueError(f"crop must be (x0, y0, x1, y1) with x0 < x1 and y0 < y1, not {crop!r}")


ImageLike: TypeAlias = PathLike | bytes | IO[bytes] | Image.Image | Array | Picture | Sample


def image_name(image: object) -> str:
    """What errors and reports call an image.

    Parameters
    ----------
    image : path, bytes, open file, Pillow image, array, Picture or Sample

    Returns
    -------
    str
        Its path, or else a short description.
    """
    if isinstance(image, Sample | Picture):
        return image.name
    if isinstance(image, str | os.PathLike):
        return os.fspath(image)
    if isinstance(image, bytes):
        return getattr(image, "name", "") or f"an encoded image of {len(image):,} bytes"
    if isinstance(image, Image.Image):
        return str(getattr(image, "filename", "") or f"a {image.width}x{image.height} image")
    if hasattr(image, "shape"):
        return f"an array of shape {tuple(image.shape)}"
    return f"an object of type {type(image).__name__}"


def image_path(image: ImageLike) -> Path | None:
    """The file that an image is read from.

    Parameters
    ----------
    image : path, bytes, open file, Pillow image, array, Picture or Sample

    Returns
    -------
    Path or None
        None for an image in memory. For a crop, the file of the whole picture.
    """
    source = image.image if isinstance(image, Sample) else image
    return Path(source) if isinstance(source, str | os.PathLike) else None


def as_sample(image: ImageLike, saliency_map: MapLike | None = None) -> Sample:
    """An image as a `Sample`.

    Parameters
    ----------
    image : path, bytes, open file, Pillow image, array, Picture or Sample
    saliency_map : array, path, Fixations or callable, optional
        It replaces the sample's own map.

    Returns
    -------
    Sample
    """
    if not isinstance(image, Sample):
        return Sample(image, saliency_map)
    return image if saliency_map is None else replace(image, saliency_map=saliency_map)
