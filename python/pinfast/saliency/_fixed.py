"""The maps that need no learning (section 3 of the PinView report)."""

import numpy as np
from numpy.typing import ArrayLike

from pinfast import _core
from pinfast._utils.arrays import Array, non_negative, positive_number
from pinfast._utils.registry import saveable
from pinfast.images import ImageLike, Picture, Sample, Shape
from pinfast.saliency._base import FixedSaliency, resized
from pinfast.saliency._gaussians import from_boxes
from pinfast.saliency._supplied import region_mask, supplied_map
from pinfast.saliency._weights import Reduce, checked_boxes


@saveable("saliency.Uniform")
class Uniform(FixedSaliency):
    """All ones: every patch counts alike."""

    _pixels_needed = 1

    def weights(self, image: ImageLike, boxes: ArrayLike) -> Array:
        return np.ones(len(checked_boxes(boxes)), np.float32)

    def _draw(self, sample: Sample, picture: Picture, size: Shape) -> Array:
        return np.ones(size, np.float32)


@saveable("saliency.CenteredGaussian")
class CenteredGaussian(FixedSaliency):
    """A Gaussian of peak 1 on the middle of the image, where photographers put their subject.

    Parameters
    ----------
    scale : float
        The standard deviations, as a share of the image's width and height.
    reduce : {"mean", "max", "center"}
        How a patch gets its weight; see `patch_weights`.

    Examples
    --------
    >>> boxes = [[40, 20, 60, 40], [0, 0, 20, 20]]
    >>> middle, corner = CenteredGaussian().weights(np.zeros((60, 100)), boxes)
    >>> bool(middle > 3 * corner)
    True
    """

    _pixels_needed = 1

    def __init__(self, scale: float = 0.3, reduce: Reduce = "mean") -> None:
        self.scale = scale
        self.reduce = reduce

    def _draw(self, sample: Sample, picture: Picture, size: Shape) -> Array:
        return from_boxes([(0, 0, size[1], size[0])], size, self.scale)

    def check_parameters(self) -> None:
        super().check_parameters()
        positive_number(self.scale, "scale")


@saveable("saliency.IttiKoch")
class IttiKoch(FixedSaliency):
    """What stands out in intensity, colour or orientation (Walther and Koch, 2006).

    Parameters
    ----------
    smoothing : float
        The standard deviation of a final blur, as a share of the image's height. The report's
        smoothed variant has 0.08.
    reduce : {"mean", "max", "center"}
        How a patch gets its weight; see `patch_weights`.

    Examples
    --------
    >>> image = np.full((240, 320, 3), 0.5)
    >>> image[60:90, 200:230] = 1, 0, 0
    >>> on, off = IttiKoch().weights(image, [[200, 60, 230, 90], [20, 180, 50, 210]])
    >>> bool(on > off)
    True
    """

    def __init__(self, smoothing: float = 0.0, reduce: Reduce = "mean") -> None:
        self.smoothing = smoothing
        self.reduce = reduce

    def _draw(self, sample: Sample, picture: Picture, size: Shape) -> Array:
        cells = _core.saliency.itti_koch(picture.pixels)
        # The last row and column of cells may overhang the picture.
        height, width = np.divide(picture.pixels.shape[:2], _core.saliency.ITTI_KOCH_CELL)
        if self.smoothing:
            from scipy.ndimage import gaussian_filter  # slow to import

            cells = gaussian_filter(cells, self.smoothing * height)
        return resized(cells, size, extent=(height, width))

    def check_parameters(self) -> None:
        super().check_parameters()
        non_negative(self.smoothing, "smoothing", most=1)


@saveable("saliency.Supplied")
class Supplied(FixedSaliency):
    """The ``saliency_map`` of each `Sample`: gaze, clicks, or the output of any other program.

    Parameters
    ----------
    reduce : {"mean", "max", "center"}
        How a patch gets its weight; see `patch_weights`.

    Examples
    --------
    >>> sample = Sample(np.zeros((10, 20)), saliency_map=np.array([[1.0, 0.0]]))
    >>> Supplied().weights(sample, [[0, 0, 5, 10], [15, 0, 20, 10]])
    array([1., 0.], dtype=float32)
    """

    _pixels_needed = 1

    def __init__(self, reduce: Reduce = "mean") -> None:
        self.reduce = reduce

    def _draw(self, sample: Sample, picture: Picture, size: Shape) -> Array:
        return supplied_map(sample)


@saveable("saliency.SoftBoxes")
class SoftBoxes(FixedSaliency):
    """`from_boxes` of each `Sample`'s regions, or their mask.

    It needs the true regions at prediction time too, so its results are those of an oracle.

    Parameters
    ----------
    scale : float
        The standard deviations, as a share of each box's width and height.
    reduce : {"mean", "max", "center"}
        How a patch gets its weight; see `patch_weights`.
    """

    _pixels_needed = 1

    def __init__(self, scale: float = 0.5, reduce: Reduce = "mean") -> None:
        self.scale = scale
        self.reduce = reduce

    def _draw(self, sample: Sample, picture: Picture, size: Shape) -> Array:
        if sample.regions is None:
            raise ValueError(
                f"{sample.name} has no regions, but soft boxes need those of every image, "
                "at prediction time too"
            )
        if sample.regions.boxes is None:
            return region_mask(sample).astype(np.float32)
        zoom = np.divide(size, picture.shape)[[1, 0, 1, 0]]
        return from_boxes(sample.regions.boxes * zoom, size, self.scale)

    def check_parameters(self) -> None:
        super().check_parameters()
        positive_number(self.scale, "scale")
