"""Each patch's own Fisher vector. It has few blocks that are not zero, and is never stored."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from pinfast import _core
from pinfast._utils.arrays import Array
from pinfast.encoding import Codes, DiagonalGMM, Encoder, FisherEncoder

# A patch keeps one or two posteriors above this, and they hold nearly all of its vector's length.
_CUTOFF = 0.1
_PATCHES_AT_ONCE = 4096


@dataclass(frozen=True, eq=False)
class PatchVectors:
    """Some rows of a set of projected descriptors, with their posteriors.

    A component's block is [mean part (D), deviation part (D), posterior / sqrt(weight)]. Models and
    sums are arrays of shape (K, M, 2 D + 1) that hold M such vectors.
    """

    mixture: _core.encoding.Mixture
    points: Array
    posteriors: tuple[Array, Array, Array]  # compressed rows: starts, components, values
    rows: Array
    cutoff: float = _CUTOFF

    @classmethod
    def of(cls, encoder: Encoder, codes: Codes, cutoff: float = _CUTOFF) -> PatchVectors:
        mixture, points = _mixture_of(encoder).gaussians().compiled(), codes.patches.descriptors
        return cls(mixture, points, _compressed(codes.matrix), np.arange(len(points)), cutoff)

    @classmethod
    def joined(cls, encoder: Encoder, parts: Sequence[tuple[Array, Any]]) -> PatchVectors:
        """The patches of several `excerpt` results, one after another."""
        from scipy.sparse import vstack

        points = np.concatenate([points for points, _ in parts])
        posteriors = _compressed(vstack([matrix for _, matrix in parts], format="csr"))
        return cls(
            _mixture_of(encoder).gaussians().compiled(), points, posteriors, np.arange(len(points))
        )

    def take(self, indices: Array | slice) -> PatchVectors:
        return replace(self, rows=self.rows[indices])

    def products(self, models: Array) -> tuple[Array, Array]:
        """Each vector times each model (T x M), and each vector's L2 norm (T x 1; never 0)."""
        # The kernel revisits a point for each of its components, so the points must stay in cache.
        starts = range(0, max(1, len(self)), _PATCHES_AT_ONCE)
        blocks = (self.take(slice(first, first + _PATCHES_AT_ONCE)) for first in starts)
        parts = [_core.learned_saliency.patch_products(part._arrays(), models) for part in blocks]
        products, norms = map(np.concatenate, zip(*parts, strict=True))
        return products, np.where(norms > 0, norms, 1)[:, None]

    def sums(self, factors: Array) -> Array:
        """The sum of the vectors under each column of factors (T x M)."""
        return _core.learned_saliency.patch_sums(self._arrays(), factors)

    def window_similarities(self, starts: Array, models: Array) -> Array:
        """cosL1 between each model and the sum of the vectors from one start to the next."""
        return _core.learned_saliency.window_similarities(self._arrays(), starts, models)

    def _arrays(self) -> _core.learned_saliency.PatchArrays:
        return self.mixture, self.points, self.posteriors, self.rows, self.cutoff

    def __len__(self) -> int:
        return len(self.rows)


def excerpt(codes: Codes, rows: Array) -> tuple[Array, Any]:
    """A copy of some patches' descriptors and posteriors, which lets the others be freed."""
    return codes.patches.descriptors[rows], codes.matrix[rows]


def model_shape(encoder: Encoder, count: int) -> tuple[int, int, int]:
    components, width = _mixture_of(encoder).means_.shape
    return components, count, 2 * width + 1


def _mixture_of(encoder: Encoder) -> DiagonalGMM:
    return cast(FisherEncoder, encoder).gmm_


def _compressed(matrix: Any) -> tuple[Array, Array, Array]:
    starts, components = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False)
    return starts, components, matrix.data
