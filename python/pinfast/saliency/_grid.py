"""Equal, nearly square cells that cover an image."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from pinfast._utils.arrays import Array
from pinfast.images import Shape


class Grid(NamedTuple):
    """Cells are numbered in reading order."""

    shape: Shape
    rows: int
    columns: int

    @classmethod
    def of(cls, shape: Shape, size: int) -> Grid:
        """About ``size`` cells, and at least two along each side."""
        rows = min(max(2, round(math.sqrt(size * shape[0] / shape[1]))), size // 2)
        return cls(shape, rows, round(size / rows))

    @property
    def size(self) -> int:
        return self.rows * self.columns

    def boxes(self, span: int = 1) -> Array:
        """Every square of ``span`` x ``span`` cells, as rows of (x0, y0, x1, y1)."""
        y, x = np.indices((self.rows - span + 1, self.columns - span + 1)).reshape(2, -1)
        height, width = self.shape[0] / self.rows, self.shape[1] / self.columns
        corners = [x * width, y * height, (x + span) * width, (y + span) * height]
        return np.stack(corners, axis=1, dtype=np.float32)

    def cells_of(self, boxes: Array) -> Array:
        """The cell that holds each box's centre."""
        x = (boxes[:, 0] + boxes[:, 2]) * (self.columns / 2 / self.shape[1])
        y = (boxes[:, 1] + boxes[:, 3]) * (self.rows / 2 / self.shape[0])
        row, column = y.clip(0, self.rows - 1), x.clip(0, self.columns - 1)
        return row.astype(int) * self.columns + column.astype(int)
