"""The sums that k-means and EM need from their data, which may be larger than memory."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from pinfast import _core
from pinfast.arrays import Array

# Posteriors below this are dropped, as VLFeat does; about 16 of 256 are left.
CUTOFF = 1e-6
# As a cutoff, this gives each point wholly to its likeliest component.
HARD = 1.0

# The kernel sums a chunk in float32; chunks are summed in float64.
CHUNK_ROWS = 1 << 15
_CONVERT_ONCE_BYTES = 1 << 29


class Gaussians(NamedTuple):
    """A mixture's weights (K), means (K x D) and variances (K x D)."""

    weights: Array
    means: Array
    variances: Array

    def compiled(self) -> _core.encoding.Mixture:
        return _core.encoding.Mixture(*self)


@dataclass(frozen=True)
class Statistics:
    """Weighted sums under one mixture. Those of disjoint data add up with ``+``.

    With weights a, posteriors g and o = x - mean, ``sums`` holds for each component
    [sum a g, sum a g o, sum a g o^2].
    """

    sums: Array
    weight: float
    log_likelihood: float

    def __add__(self, other: Statistics) -> Statistics:
        return Statistics(
            self.sums + other.sums,
            self.weight + other.weight,
            self.log_likelihood + other.log_likelihood,
        )

    @property
    def counts(self) -> Array:
        return self.sums[:, 0]

    def means_and_variances(self, old_means: Array) -> tuple[Array, Array]:
        """A component that got no weight keeps its mean, with zero variance."""
        counts = np.maximum(self.sums[:, :1], 1e-300)
        shift, squares = np.hsplit(self.sums[:, 1:] / counts, 2)
        # The kernel measured from the means as rounded to float32.
        return old_means.astype(np.float32) + shift, np.maximum(squares - shift**2, 0)


def chunk_statistics(
    X: Array, weights: Array | None, mixture: _core.encoding.Mixture, cutoff: float, threads: int
) -> Statistics:
    rows = _core.descriptors.array_rows(X)
    column = None if weights is None else weights[:, None]
    sums, totals, likelihood = _core.encoding.moments(
        rows, mixture, cutoff, None, column, None, 1, threads
    )
    return Statistics(sums[0, 0].astype(np.float64), totals.item(), likelihood)


class Points:
    """Checked matrices that together form the data, read a chunk at a time.

    A subclass may keep them elsewhere by overriding `statistics` and `take`.
    """

    def __init__(self, parts: Sequence[Array], weights: Array | None, threads: int) -> None:
        if sum(part.size for part in parts) * 4 <= _CONVERT_ONCE_BYTES:
            parts = [np.ascontiguousarray(part, np.float32) for part in parts]
        self.parts, self.weights, self.threads = parts, weights, threads
        self.size = sum(len(part) for part in parts)
        self.width: int = parts[0].shape[1]

    def chunks(self) -> Iterator[tuple[Array, slice]]:
        """Each chunk, and its place among all the points."""
        start = 0
        for part in self.parts:
            for first in range(0, len(part), CHUNK_ROWS):
                chunk = part[first : first + CHUNK_ROWS]
                yield chunk, slice(start, start + len(chunk))
                start += len(chunk)

    def statistics(self, gaussians: Gaussians, cutoff: float) -> Statistics:
        mixture = gaussians.compiled()
        return total(
            chunk_statistics(chunk, self.weights_at(place), mixture, cutoff, self.threads)
            for chunk, place in self.chunks()
        )

    def take(self, indices: Array) -> Array:
        """The points at the ascending ``indices``, as float32."""
        picked = []
        for chunk, place in self.chunks():
            first, last = np.searchsorted(indices, [place.start, place.stop])
            picked.append(chunk[indices[first:last] - place.start])
        return np.concatenate(picked, dtype=np.float32)

    def weights_at(self, place: slice | Array) -> Array | None:
        return None if self.weights is None else self.weights[place]


def total(statistics: Iterable[Statistics]) -> Statistics:
    return reduce(operator.add, statistics)
