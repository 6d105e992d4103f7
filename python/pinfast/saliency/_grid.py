"""Equal, nearly square cells that cover an image."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from pinfast._utils.arrays import Array
from pinfast.images import Shape

_BLUR = 1.5  # cells


class Grid(NamedTuple):
    """Equal, nearly square cells that cover an image, numbered in reading order.

    Attributes
    ----------
    shape : (H, W)
        The size of the image.
    rows, columns : int
    """

    shape: Shape
    rows: int
    columns: int

    @classmethod
    def of(cls, shape: Shape, size: int) -> Grid:
        """Cover an image with about ``size`` cells, and at least two along each side.

        Parameters
        ----------
        shape : (H, W)
        size : int

        Returns
        -------
        Grid
        """
        rows = min(max(2, round(math.sqrt(size * shape[0] / shape[1]))), size // 2)
        return cls(shape, rows, round(size / rows))

    @property
    def size(self) -> int:
        """The number of cells."""
        return self.rows * self.columns

    def boxes(self, span: int = 1) -> Array:
        """The box of every square of cells.

        Parameters
        ----------
        span : int
            The side of a square, in cells.

        Returns
        -------
        float32 ndarray of shape (n, 4)
            Rows of (x0, y0, x1, y1).
        """
        y, x = np.indices((self.rows - span + 1, self.columns - span + 1)).reshape(2, -1)
        height, width = self.shape[0] / self.rows, self.shape[1] / self.columns
        corners = [x * width, y * height, (x + span) * width, (y + span) * height]
        return np.stack(corners, axis=1, dtype=np.float32)

    def cells_of(self, boxes: Array) -> Array:
        """The cell that holds each box's centre.

        Parameters
        ----------
        boxes : ndarray of shape (T, 4)

        Returns
        -------
        int ndarray of shape (T,)
        """
        x = (boxes[:, 0] + boxes[:, 2]) * (self.columns / 2 / self.shape[1])
        y = (boxes[:, 1] + boxes[:, 3]) * (self.rows / 2 / self.shape[0])
        row, column = y.clip(0, self.rows - 1), x.clip(0, self.columns - 1)
        return row.astype(int) * self.columns + column.astype(int)

    def paint(self, shares: Array, boxes: Array) -> Array:
        """Spread each patch's shares over its box, and blur the result a little.

        Parameters
        ----------
        shares : ndarray of shape (T, m)
        boxes : ndarray of shape (T, 4)

        Returns
        -------
        ndarray of shape (m, rows, columns)
            Each map has the sum of its column of shares.
        """
        from scipy.ndimage import gaussian_filter  # slow to import

        size = np.array([self.columns, self.rows])
        corners = np.rint(boxes.reshape(-1, 2, 2) * size / self.shape[::-1]).astype(int)
        first = corners[:, 0].clip(0, size - 1)
        (x0, y0), (x1, y1) = first.T, corners[:, 1].clip(first + 1, size).T
        heights = shares / ((x1 - x0) * (y1 - y0))[:, None]
        steps = np.zeros((self.rows + 1, self.columns + 1, shares.shape[1]))
        for y, x, sign in ((y0, x0, 1), (y0, x1, -1), (y1, x0, -1), (y1, x1, 1)):
            np.add.at(steps, (y, x), sign * heights)
        maps = steps.cumsum(axis=0).cumsum(axis=1)[:-1, :-1].transpose(2, 0, 1)
        return gaussian_filter(maps, (0, _BLUR, _BLUR))
