"""What every kind of map can do."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image
from sklearn.base import BaseEstimator
from sklearn.utils.metadata_routing import UNUSED

from pinfast._utils.arrays import Array
from pinfast.images import ImageLike, Picture, Sample, Shape, as_sample, load_picture
from pinfast.saliency._weights import Reduce, check_reduce, checked_boxes, reduce_map

# The longer side of a map that is fine enough for patch weights.
_COARSE_SIDE = 160


class Saliency(BaseEstimator, ABC):
    """The base of all maps. A subclass implements `map` and `weights`."""

    reduce: Reduce = "mean"

    __metadata_request__fit: ClassVar = {"images": UNUSED}

    def check_parameters(self) -> None:
        """Check the settings, without reading an image.

        Raises
        ------
        ValueError
            Names the setting that is wrong or past its limit.
        """
        check_reduce(self.reduce)

    def fit(self, images: Iterable[ImageLike], y: ArrayLike | None = None) -> Self:
        """Check the settings. A map without learning works without this call too.

        Parameters
        ----------
        images, y : ignored

        Returns
        -------
        self
        """
        self.check_parameters()
        return self

    @abstractmethod
    def map(self, image: ImageLike) -> Array:
        """Draw the map of one image.

        Parameters
        ----------
        image : path, Pillow image, array or Sample

        Returns
        -------
        float32 ndarray of shape (H, W) or (H, W, C)
            The second shape is for a map that depends on the class.
        """

    @abstractmethod
    def weights(self, image: ImageLike, boxes: ArrayLike) -> Array:
        """The saliency of some patches of one image.

        Parameters
        ----------
        image : path, Pillow image, array or Sample
        boxes : array-like of shape (T, 4)
            Rows of (x0, y0, x1, y1) in the image's pixels.

        Returns
        -------
        float32 ndarray of shape (T,) or (T, C)
        """

    def _check_state(self) -> None:
        self.check_parameters()


class FixedSaliency(Saliency):
    """The base of the maps without learning. A subclass implements `_draw`."""

    # The `max_pixels` to decode with: a map that ignores the pixels needs only the shape.
    _pixels_needed: ClassVar[int | None] = None

    def map(self, image: ImageLike) -> Array:
        sample, picture = self._loaded(image)
        return resized(self._draw(sample, picture, picture.shape), picture.shape)

    def weights(self, image: ImageLike, boxes: ArrayLike) -> Array:
        sample, picture = self._loaded(image)
        height, width = picture.shape
        scale = min(1, _COARSE_SIDE / max(height, width))
        coarse = max(1, round(height * scale)), max(1, round(width * scale))
        drawn = self._draw(sample, picture, coarse)
        if drawn.shape[0] < coarse[0] and drawn.shape[1] < coarse[1]:
            drawn = resized(drawn, coarse)  # so that the weights vary as smoothly as `map`
        return reduce_map(drawn, checked_boxes(boxes), self.reduce, picture.shape)

    @abstractmethod
    def _draw(self, sample: Sample, picture: Picture, size: Shape) -> Array:
        """The map of the whole picture at any resolution; ``size`` is enough."""

    def _loaded(self, image: ImageLike) -> tuple[Sample, Picture]:
        self.check_parameters()
        picture = load_picture(image, self._pixels_needed)
        return replace(as_sample(image), image=picture), picture

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = type(self).fit is not Saliency.fit
        return tags


def resized(saliency_map: Array, shape: Shape, extent: tuple[float, float] | None = None) -> Array:
    """A map at another resolution, by bilinear filtering.

    ``extent`` is the height and width, in cells, of the part at the top left to keep.
    """
    if saliency_map.shape[:2] == shape and extent is None:
        return saliency_map
    if saliency_map.ndim == 3:
        planes = np.moveaxis(saliency_map, 2, 0)
        return np.stack([resized(plane, shape, extent) for plane in planes], axis=2)
    image = Image.fromarray(saliency_map.astype(np.float32, copy=False))
    box = None if extent is None else (0, 0, extent[1], extent[0])
    return np.array(image.resize((shape[1], shape[0]), Image.Resampling.BILINEAR, box))
