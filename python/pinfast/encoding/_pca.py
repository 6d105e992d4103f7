"""What happens to descriptors before the vocabulary sees them: a PCA, and appended positions."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pinfast import _core
from pinfast._utils.arrays import Array
from pinfast._utils.threads import blas_limit
from pinfast.descriptors import Patches

_EMPTY = np.empty((0, 0), np.float32)
# The kernel projects ORH descriptors in int16, twice as fast, if the axes are multiples of this.
_AXIS_STEP = 2.0**-11
# So many centred descriptors stay in the cache, in float64.
_BLOCK_ROWS = 1024


class Projection(NamedTuple):
    """The PCA's mean and axes, which are empty without one, and the factor on positions, or 0."""

    mean: Array = _EMPTY
    axes: Array = _EMPTY
    position_scale: float = 0.0

    @classmethod
    def learn(cls, descriptors: Array, n_axes: int | None, position: float) -> Projection:
        mean, axes = (_EMPTY, _EMPTY) if n_axes is None else principal_axes(descriptors, n_axes)
        if not position:
            return cls(mean, axes)
        # A coordinate spread evenly over the image has the variance 1/12. So with a `position` of
        # 1, each of the two gets a third of the descriptors' total variance.
        blocks = _centred(descriptors, descriptors.mean(axis=0, dtype=np.float64))
        squares = sum(np.einsum("ij,ij->", block, block) for block in blocks)
        spread = np.sqrt(squares / len(descriptors)) or 1
        return cls(mean, axes, float(2 * position * spread))

    def rounded_for(self, descriptors: Array) -> Projection:
        """With axes that the kernel can apply in int16, if the descriptors lie in [0, 1]."""
        if descriptors.min() < 0 or descriptors.max() > 1:
            return self
        return self._replace(axes=np.round(self.axes / _AXIS_STEP) * _AXIS_STEP)

    def width(self, n_features: int) -> int:
        """The length of a projected descriptor that had ``n_features`` values."""
        return (self.axes.shape[1] or n_features) + 2 * bool(self.position_scale)

    def of_patches(self, patches: Patches) -> Patches:
        """The same patches, projected as they are read."""
        if not (self.axes.size or self.position_scale):
            return patches
        centres = np.empty((0, 2 * bool(self.position_scale)), np.float32)
        if self.position_scale and len(patches):
            centres = patches.centres
        return patches.with_rows(self._rows(patches.rows, centres))

    def of_sample(self, descriptors: Array, centres: Array, threads: int) -> Array:
        """Sampled descriptors and their centres, as the points that a vocabulary learns from."""
        return self._rows(_core.descriptors.array_rows(descriptors), centres).read(None, threads)

    def _rows(self, rows: _core.descriptors.Rows, centres: Array) -> _core.descriptors.Rows:
        return _core.descriptors.project(rows, self.mean, self.axes, centres * self.position_scale)


def principal_axes(X: Array, count: int) -> tuple[Array, Array]:
    """The mean (D) and the leading axes (D x count, or as many as X spans), in float32.

    Each axis has its largest entry positive.
    """
    mean = X.mean(axis=0, dtype=np.float64)
    scatter = np.zeros((X.shape[1], X.shape[1]))
    with blas_limit(1):  # LAPACK's rounding depends on its number of threads
        for block in _centred(X, mean):
            scatter += block.T @ block
        axes = np.linalg.eigh(scatter)[1][:, ::-1][:, : max(1, min(count, len(X) - 1))]
    axes *= np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(axes.shape[1])])
    return mean.astype(np.float32), np.ascontiguousarray(axes, np.float32)


def _centred(X: Array, mean: Array) -> Iterator[Array]:
    return (X[first : first + _BLOCK_ROWS] - mean for first in range(0, len(X), _BLOCK_ROWS))
