"""The sketches of some training images, and how others relate to them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import linalg

from pinfast._utils.arrays import Array
from pinfast._utils.registry import saveable
from pinfast.embedding._sketch import fold, unit_rows
from pinfast.vectors import apply_weights, to_float16

# With sketches of 8,192 bytes, this many keep a model's references under 4 MB.
MOST_REFERENCES = 448
N_MEASURES = 4

# An embedding has at most 512 values: one per reference, and the rest for the class scores.
_MOST_SCORES = 512 - MOST_REFERENCES
_SCORE_WEIGHT = 0.8
_NEIGHBOURS = 3
# Added to the references' cosines with themselves, as a share of their typical distance.
_RIDGE = 0.1


class _Geometry(NamedTuple):
    rows: Array  # the references at unit length, in float16
    whitening: Array  # W, with W.T @ W the inverse of their kernel matrix plus the ridge
    crowding: Array  # each one's mean cosine with its nearest others


@saveable("embedding.References", "sketches", "score_centres", "score_spread")
@dataclass(frozen=True, eq=False)
class References:
    """The int8 sketches of at least two training images, of which none is a copy of another.

    The other two fields standardise class scores for `embed`.
    """

    sketches: Array
    score_centres: Array | float = 0.0
    score_spread: float = 1.0

    @classmethod
    def of(cls, sketches: Array) -> Self:
        """The references with these sketches, each scaled to fill int8."""
        peaks = np.abs(sketches).max(axis=1, keepdims=True)
        return cls(np.rint(127 * sketches / np.where(peaks > 0, peaks, 1)).astype(np.int8))

    def for_scores(self, held_out: Array) -> Self:
        """The same references, for a model that has these held-out scores of shape (n, C)."""
        spread = float(np.sqrt(held_out.var(axis=0).sum())) or 1.0
        return replace(self, score_centres=held_out.mean(axis=0), score_spread=spread)

    def compare(
        self, sketches: Array, threads: int, left_out: Array | None = None
    ) -> tuple[Array, Array]:
        """How alike each sketch is to the references, and its coordinates in their span.

        ``left_out`` marks for each sketch the references of its own group, which the measures then
        ignore, so that a training image is measured as a new one would be.

        The measures, all larger for a more familiar image, are the mean cosine with the three
        nearest references, that cosine relative to their own, the mean cosine with all, and the
        length of the sketch's projection on their span.
        """
        rows, whitening, crowding = self._geometry
        cosines = apply_weights(sketches, rows, threads).astype(np.float64)
        coordinates = cosines @ whitening.T
        squared_length = np.einsum("ij,ij->i", coordinates, coordinates)
        if left_out is not None:
            # Without the references S, k' H k loses (H k)_S' (H_SS)^-1 (H k)_S, which is the square
            # of the coordinates' projection on those columns of W.
            firsts = np.where(left_out.any(axis=1), left_out.argmax(axis=1), -1)
            for first in np.unique(firsts[firsts >= 0]):
                images = np.flatnonzero(firsts == first)
                basis = np.linalg.qr(whitening[:, left_out[images[0]]])[0]
                squared_length[images] -= np.square(coordinates[images] @ basis).sum(axis=1)
            cosines[left_out] = np.nan
        nearest, closeness = _nearest(cosines)
        measures = [
            closeness,
            closeness / np.maximum(crowding[nearest].mean(axis=1), 0.01),
            _mean(cosines),
            np.sqrt(np.maximum(squared_length, 0)),
        ]
        return np.column_stack(measures), coordinates.astype(np.float32)

    def embed(self, coordinates: Array, scores: Array) -> Array:
        """Unit-length embeddings from the coordinates of `compare` and the class scores.

        One part is the weights with which the references best add up to the image. Unlike its
        cosines, they discount what all images share. The other part is the scores, which bring a
        class together. Those of an image that fits no class are small, and leave it to the weights.
        """
        weights = (coordinates @ self._geometry.whitening).astype(np.float32)
        weights = unit_rows(weights - weights.mean(axis=1, keepdims=True))
        scores = ((scores - self.score_centres) / self.score_spread).astype(np.float32)
        by_class = fold(scores, min(_MOST_SCORES, scores.shape[1]), seed=0)
        return unit_rows(np.hstack([weights, _SCORE_WEIGHT * by_class]))

    @cached_property
    def _geometry(self) -> _Geometry:
        units = unit_rows(self.sketches.astype(np.float32))
        kernel = (units @ units.T).astype(np.float64)
        identity = np.eye(len(kernel))
        crowding = _nearest(np.where(identity, np.nan, kernel))[1]
        ridge = max(_RIDGE * (1 - np.median(crowding)), 1e-3)
        factor = np.linalg.cholesky(kernel + ridge * identity)
        whitening = linalg.solve_triangular(factor, identity, lower=True)
        return _Geometry(to_float16(units), whitening, crowding)

    def _check_state(self) -> None:
        if self.sketches.ndim != 2 or not 2 <= len(self.sketches) <= MOST_REFERENCES:
            raise ValueError(f"there must be 2 to {MOST_REFERENCES} reference sketches")


def _nearest(cosines: Array) -> tuple[Array, Array]:
    """Each row's nearest references and its mean cosine with them; NaN stands for one left out."""
    count = min(_NEIGHBOURS, cosines.shape[1] - 1)
    nearest = np.argpartition(-cosines, count - 1, axis=1)[:, :count]
    return nearest, _mean(cosines[np.arange(len(cosines))[:, None], nearest])


def _mean(cosines: Array) -> Array:
    """Of each row, without NaN. For one image ``np.nanmean`` takes several times as long."""
    known = ~np.isnan(cosines)
    return cosines.sum(axis=1, where=known) / known.sum(axis=1)
