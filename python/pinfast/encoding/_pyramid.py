"""Spatial pyramids. Each region is a union of cells of one fine grid, so patches pool only once."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import TypeAlias

import numpy as np

from pinfast import _core
from pinfast._utils.arrays import Array, whole_number
from pinfast.descriptors import Patches

PyramidLike: TypeAlias = Sequence[int | Sequence[int]] | None
"""Grids as (rows, columns), or n for n x n: (1, 2, (3, 1)) is the image, quarters and bands."""

MAX_REGIONS = 4096  # of a pyramid, and also the cells of its fine grid


@dataclass(frozen=True)
class Pyramid:
    """The cuts are the borders between the cells, in the units of `Patches.centres`."""

    row_cuts: Array
    column_cuts: Array
    regions: Array  # regions x cells, true where the region holds the cell; both in reading order
    shares: Array  # each region's share of the image

    @property
    def n_cells(self) -> int:
        return self.regions.shape[1]

    def cells(self, patches: Patches) -> Array | None:
        """The cell of each patch's centre, or None if there is only one cell."""
        if self.n_cells == 1 or len(patches) == 0:
            return None
        return _core.encoding.cells(patches.centres, self.row_cuts, self.column_cuts)

    def members(self, patches: Patches) -> Array:
        """Regions x T, true where the region holds the patch's centre."""
        cells = self.cells(patches)
        return self.regions[:, np.zeros(len(patches), int) if cells is None else cells]


def pyramid_of(grids: PyramidLike) -> Pyramid:
    try:
        listed = [1] if grids is None else grids
        pairs = [(grid, grid) if isinstance(grid, int | np.integer) else grid for grid in listed]
        sizes = tuple((whole_number(r, "rows"), whole_number(c, "columns")) for r, c in pairs)
    except (TypeError, ValueError):
        sizes = ()
    if not sizes:
        raise ValueError(f"pyramid must list grids, such as (1, 2, (3, 1)), not {grids!r}")
    _check_count(sum(rows * columns for rows, columns in sizes), "regions")
    return _pyramid(sizes)


@functools.lru_cache(maxsize=32)
def _pyramid(grids: tuple[tuple[int, int], ...]) -> Pyramid:
    row_counts, column_counts = zip(*grids, strict=True)
    tops, lefts = _cell_starts(row_counts), _cell_starts(column_counts)
    _check_count(len(tops) * len(lefts), "cells where its grids overlap")
    regions = []
    for rows, columns in grids:
        down, across = [int(top * rows) for top in tops], [int(left * columns) for left in lefts]
        owners = np.add.outer(np.multiply(down, columns), across).ravel()
        regions.append(np.arange(rows * columns)[:, None] == owners)
    row_cuts, column_cuts = (np.array(starts[1:], np.float32) - 0.5 for starts in (tops, lefts))
    shares = np.concatenate([np.full(len(grid), 1 / len(grid), np.float32) for grid in regions])
    return Pyramid(row_cuts, column_cuts, np.vstack(regions), shares)


def _cell_starts(counts: Sequence[int]) -> list[Fraction]:
    return sorted({Fraction(i, count) for count in counts for i in range(count)})


def _check_count(count: int, what: str) -> None:
    if count > MAX_REGIONS:
        raise ValueError(f"pyramid has {count:,} {what}, and the limit is {MAX_REGIONS:,}")
