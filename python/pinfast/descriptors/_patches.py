"""A set of descriptors, with the places that they describe."""

from __future__ import annotations

from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from pinfast import _core
from pinfast._utils.arrays import Array, real_matrix
from pinfast.images import Shape


class Patches:
    """Descriptors, and optionally where in an image each was taken.

    Parameters
    ----------
    descriptors : array of shape (T, D)
        Of any real type; held as float32.
    boxes : array of shape (T, 4), optional
        Rows of (x0, y0, x1, y1) in the image's own pixels. Pyramids, appended positions and
        saliency need them.
    shape : (H, W), optional
        The size of that image; by default, the boxes' extent.

    Examples
    --------
    >>> patches = Patches([[0.1, 0.2]], boxes=[[0, 0, 20, 10]], shape=(10, 40))
    >>> patches.centres
    array([[-0.25,  0.  ]], dtype=float32)
    """

    def __init__(
        self, descriptors: ArrayLike, boxes: ArrayLike | None = None, shape: Shape | None = None
    ) -> None:
        matrix = real_matrix(descriptors, "descriptors")
        self.rows = _core.descriptors.array_rows(matrix)
        self._descriptors: Array | None = matrix
        self._boxes = None if boxes is None else real_matrix(boxes, "boxes", 4)
        if self._boxes is not None and len(self._boxes) != len(self):
            raise ValueError(f"there are {len(self._boxes)} boxes for {len(self)} descriptors")
        if shape is not None and (len(shape) != 2 or min(shape) <= 0):
            raise ValueError(f"shape must be the image's (H, W), not {shape!r}")
        self._shape = shape

    @classmethod
    def from_rows(
        cls, rows: _core.descriptors.Rows, boxes: Array | None, shape: Shape | None
    ) -> Patches:
        """Patches whose descriptors a kernel makes on demand.

        Parameters
        ----------
        rows : compiled rows
            The source of the descriptors, such as the ``rows`` of other patches.
        boxes : float32 ndarray of shape (T, 4), or None
        shape : (H, W) or None

        Returns
        -------
        Patches
        """
        patches = cls.__new__(cls)
        patches.rows, patches._descriptors = rows, None
        patches._boxes, patches._shape = boxes, shape
        return patches

    @property
    def descriptors(self) -> Array:
        """T x D float32."""
        if self._descriptors is None:
            self._descriptors = self.rows.read(None, 1)
        return self._descriptors

    @property
    def boxes(self) -> Array:
        """T x 4 float32."""
        if self._boxes is None:
            raise ValueError(
                "these descriptors have no positions, which pyramids, appended positions and "
                "saliency need; pass Patches(descriptors, boxes, shape)"
            )
        return self._boxes

    @property
    def has_boxes(self) -> bool:
        """Whether the descriptors have positions."""
        return self._boxes is not None

    @property
    def shape(self) -> Shape:
        """The image's (H, W)."""
        if self._shape is not None:
            return self._shape
        width, height = np.ceil(self.boxes[:, 2:].max(axis=0, initial=1))
        return int(height), int(width)

    @property
    def width(self) -> int:
        """D, the length of a descriptor."""
        return self.rows.width

    @cached_property
    def centres(self) -> Array:
        """T x 2: each box's centre (x, y) as a share of the image, from -1/2 to 1/2."""
        return _core.encoding.centres(self.boxes, self.shape)

    def with_rows(self, rows: _core.descriptors.Rows) -> Patches:
        """The same places, described by other rows.

        Parameters
        ----------
        rows : compiled rows
            The source of the descriptors, such as the ``rows`` of other patches.

        Returns
        -------
        Patches
        """
        return Patches.from_rows(rows, self._boxes, self._shape)

    def held(self, threads: int = 1) -> Patches:
        """The same patches, with the descriptors made once and held in an array.

        Parameters
        ----------
        threads : int
            The number of threads.

        Returns
        -------
        Patches
        """
        if self._descriptors is not None:
            return self
        return _holding(self.rows.read(None, threads), self._boxes, self._shape)

    def __len__(self) -> int:
        return len(self.rows)

    def __reduce__(self) -> tuple[Any, ...]:
        return Patches, (self.descriptors, self._boxes, self._shape)

    def __repr__(self) -> str:
        return f"<Patches: {len(self)} descriptors of {self.width} values>"


SetLike: TypeAlias = Patches | ArrayLike


def as_patches(descriptors: SetLike, name: str, width: int | None = None) -> Patches:
    """Check a set of descriptors, and wrap it as `Patches` if it is an array.

    Parameters
    ----------
    descriptors : Patches or array-like of shape (T, D)
    name : str
        What an error calls the set.
    width : int, optional
        The D that it must have.

    Returns
    -------
    Patches
    """
    if isinstance(descriptors, Patches):
        if width is not None and descriptors.width != width:
            raise ValueError(f"{name} has {descriptors.width} columns, but {width} are expected")
        return descriptors
    array = np.asarray(descriptors)
    if width is not None and array.shape in ((0,), (0, 0)):
        array = np.empty((0, width))
    return _holding(real_matrix(array, name, width), None, None)


def _holding(descriptors: Array, boxes: Array | None, shape: Shape | None) -> Patches:
    """Patches from arrays that have been checked already."""
    patches = Patches.from_rows(_core.descriptors.array_rows(descriptors), boxes, shape)
    patches._descriptors = descriptors
    return patches
