"""ORH and COL: the two descriptors of the PinView report, on a dense grid at several scales."""

from __future__ import annotations

import functools
import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np

from pinfast import _core
from pinfast._utils.arrays import Array, non_negative, positive_number, whole_number
from pinfast._utils.registry import saveable
from pinfast.descriptors._extractor import Extractor
from pinfast.descriptors._patches import Patches
from pinfast.images import ImageLike, Shape, load_picture

MAX_DESCRIPTORS = 20_000_000
_MAX_PATCH_SIZE = 4096  # of the smallest patch, to which a small image is enlarged
_MAX_SCALES = 64
_MAX_STEP = 1_000_000
_MAX_ENLARGED_PIXELS = 100_000_000

# Each channel's weights of R, G and B, and its typical contrast against grey's.
_GREY = (0.299, 0.587, 0.114), 1.0
_OPPONENTS = [((0.5, -0.5, 0.0), 0.1), ((0.25, 0.25, -0.5), 0.1)]
# Float32 rounding gives a flat patch a raw norm of up to 4e-7.
_ROUNDING_CONTRAST = 1e-6


class _Grid(NamedTuple):
    """Patches of one size and step, on the image at each of the scales that hold one."""

    size: int
    step: int
    levels: list[Shape]  # the image's size at those scales
    scales: list[int]  # their numbers, with 0 for the finest of all


class DenseExtractor(Extractor):
    """Patches on a grid. Larger ones are taken by shrinking the image, so they cost no more."""

    patch_size: int | Sequence[int]
    step: int
    n_scales: int
    min_pixels: int | None
    max_zoom: float | None

    def check_parameters(self) -> None:
        super().check_parameters()
        self._sizes()
        whole_number(self.step, "step", most=_MAX_STEP)
        if self.min_pixels is not None:
            whole_number(self.min_pixels, "min_pixels", most=_MAX_ENLARGED_PIXELS)
        if self.max_pixels is not None:
            whole_number(self.max_pixels, "max_pixels")
        if self.max_zoom is not None:
            positive_number(self.max_zoom, "max_zoom")

    def stream(self, image: ImageLike, threads: int = 1) -> Patches:
        self.check_parameters()
        picture = load_picture(image, self.max_pixels, check_size=self._check_work)
        parts = self._parts(picture.pixels, self._grid(picture.shape), threads)
        rows = functools.reduce(
            _core.descriptors.join, parts[1:], cast(_core.descriptors.Rows, parts[0])
        )
        return Patches.from_rows(rows, parts[0].boxes(picture.shape), picture.shape)

    def check_size(self, sides: Shape) -> None:
        self.check_parameters()
        self._check_work(sides)

    def _check_work(self, sides: Shape) -> None:
        size, step, levels, _ = self._grid(sides)
        # Twice the limit on min_pixels leaves room for rounding; only a stretched strip gets past.
        if (pixels := math.prod(levels[0])) > max(2 * _MAX_ENLARGED_PIXELS, math.prod(sides)):
            raise ValueError(
                f"it would be enlarged to {pixels:,} pixels to hold a patch; lower patch_size"
            )
        count = sum(((h - size) // step + 1) * ((w - size) // step + 1) for h, w in levels)
        if count > MAX_DESCRIPTORS:
            raise ValueError(
                f"it would give {count:,} descriptors, and the limit is {MAX_DESCRIPTORS:,}; "
                "set max_pixels or a larger step"
            )

    @abstractmethod
    def _parts(self, pixels: Array, grid: _Grid, threads: int) -> list[_core.descriptors.DenseRows]:
        """The parts of the descriptors, from left to right."""

    def _sizes(self) -> tuple[int, list[float]]:
        """The smallest patch, and each scale's patch as a multiple of it."""
        sizes = sorted(whole_number(size, "patch_size", 4) for size in np.ravel(self.patch_size))
        if not 1 <= len(sizes) <= _MAX_SCALES:
            raise ValueError(f"patch_size must name from 1 to {_MAX_SCALES} sizes")
        whole_number(sizes[0], "patch_size", most=_MAX_PATCH_SIZE)
        if np.ndim(self.patch_size):
            return sizes[0], [size / sizes[0] for size in sizes]
        n_scales = whole_number(self.n_scales, "n_scales", most=_MAX_SCALES)
        return sizes[0], [2 ** (i / 2) for i in range(n_scales)]

    def _grid(self, shape: Shape) -> _Grid:
        size, factors = self._sizes()
        pixels = shape[0] * shape[1]
        wanted = min(max(pixels, self.min_pixels or 0), self.max_pixels or math.inf)
        zoom = math.sqrt(wanted / pixels)
        height, width = shape[0] * zoom, shape[1] * zoom
        levels = [(round(height / factor), round(width / factor)) for factor in factors]
        scales = [scale for scale, level in enumerate(levels) if min(level) >= size]
        if self.max_zoom is not None:
            most = self.max_zoom**2 * pixels
            scales = [scale for scale in scales if math.prod(levels[scale]) <= most] or scales[-1:]
        if not scales:  # only the sides that are too short are stretched, so a strip stays cheap
            scales, levels = [0], [(max(levels[0][0], size), max(levels[0][1], size))]
        return _Grid(size, int(self.step), [levels[scale] for scale in scales], scales)


@saveable("descriptors.ORH")
class ORH(DenseExtractor):
    """Histograms of gradient directions (upright dense SIFT), 128 values per patch.

    The order is cell row, cell column, direction; direction d points d/8 of a turn from the right
    towards the bottom of the image.

    Parameters
    ----------
    patch_size : int or sequence of int
        The side of the smallest patch in pixels, or the side at every scale.
    step : int
        Pixels between the smallest patches; it grows with the patch.
    n_scales : int
        How many scales, a factor sqrt(2) apart, unless ``patch_size`` lists them. Scales that do
        not fit the image are skipped, and an image too small for all of them is enlarged.
    root : bool
        Return the square root of the L1-normalised descriptor, which usually classifies better.
    smoothing : float
        The sigma of the blur before differentiation, as a share of the patch's side.
    min_contrast : float
        A patch whose histogram's norm is below this, for pixels in [0, 1], gives zeros.
    colour : bool
        Colour SIFT: follow the grey descriptor with those of the red-green and the yellow-blue
        opponent channels, for 384 values.
    mirrored_scales : sequence of int
        At these scales, counted from 0 for the finest, each patch is described as its mirror image.
        An image's vector then partly resembles those of things that face the other way, at no cost.
        A number past the last scale has no effect.
    min_pixels, max_pixels : int, optional
        Enlarge or shrink the image to this area first. Boxes stay in the original's pixels.
    max_zoom : float, optional
        Skip the scales at which ``min_pixels`` would enlarge the image's sides more than this many
        times, which cost most and show least. The last scale is always kept.
    n_jobs : int, optional
        The number of threads.

    Examples
    --------
    >>> patches = ORH(patch_size=16, step=8, n_scales=1).extract(np.zeros((32, 48)))
    >>> patches.descriptors.shape, patches.boxes[1].tolist()
    ((15, 128), [8.0, 0.0, 24.0, 16.0])
    """

    def __init__(
        self,
        patch_size: int | Sequence[int] = 24,
        step: int = 4,
        n_scales: int = 5,
        *,
        root: bool = False,
        smoothing: float = 1 / 40,
        min_contrast: float = 0.0,
        colour: bool = False,
        mirrored_scales: Sequence[int] = (),
        min_pixels: int | None = None,
        max_pixels: int | None = None,
        max_zoom: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.patch_size = patch_size
        self.step = step
        self.n_scales = n_scales
        self.root = root
        self.smoothing = smoothing
        self.min_contrast = min_contrast
        self.colour = colour
        self.mirrored_scales = mirrored_scales
        self.min_pixels = min_pixels
        self.max_pixels = max_pixels
        self.max_zoom = max_zoom
        self.n_jobs = n_jobs

    def check_parameters(self) -> None:
        super().check_parameters()
        non_negative(self.smoothing, "smoothing", most=1)
        non_negative(self.min_contrast, "min_contrast")
        for scale in np.ravel(self.mirrored_scales):
            whole_number(scale, "mirrored_scales", 0)

    def _parts(self, pixels: Array, grid: _Grid, threads: int) -> list[_core.descriptors.DenseRows]:
        wanted = set(np.ravel(self.mirrored_scales))
        mirrored = [level for level, scale in enumerate(grid.scales) if scale in wanted]
        return [
            _core.descriptors.orh(
                pixels,
                grid.size,
                grid.step,
                grid.levels,
                mirrored=mirrored,
                mix=mix,
                smoothing=self.smoothing * grid.size,
                min_contrast=max(_ROUNDING_CONTRAST, self.min_contrast * contrast),
                root=bool(self.root),
                threads=threads,
            )
            for mix, contrast in ([_GREY, *_OPPONENTS] if self.colour else [_GREY])
        ]


@saveable("descriptors.COL")
class COL(DenseExtractor):
    """The mean and the deviation of R, G and B in 4 x 4 cells, 96 values per patch.

    The order is cell row, cell column, channel, then mean and deviation.

    Parameters
    ----------
    patch_size, step, n_scales, min_pixels, max_pixels, max_zoom, n_jobs
        As for `ORH`.

    Examples
    --------
    >>> COL(patch_size=16, step=8, n_scales=1).extract(np.zeros((32, 48, 3)))
    <Patches: 15 descriptors of 96 values>
    """

    def __init__(
        self,
        patch_size: int | Sequence[int] = 24,
        step: int = 4,
        n_scales: int = 5,
        *,
        min_pixels: int | None = None,
        max_pixels: int | None = None,
        max_zoom: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.patch_size = patch_size
        self.step = step
        self.n_scales = n_scales
        self.min_pixels = min_pixels
        self.max_pixels = max_pixels
        self.max_zoom = max_zoom
        self.n_jobs = n_jobs

    def _parts(self, pixels: Array, grid: _Grid, threads: int) -> list[_core.descriptors.DenseRows]:
        return [_core.descriptors.col(pixels, grid.size, grid.step, grid.levels, threads)]
