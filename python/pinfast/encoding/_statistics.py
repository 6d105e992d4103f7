"""The sums that k-means and EM need from their data, which may be larger than memory."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from pinfast import _core
from pinfast._utils.arrays import Array
from pinfast.descriptors import Patches
from pinfast.encoding._codes import Entries

# Posteriors below this are dropped, as VLFeat does; about 16 of 256 are left.
CUTOFF = 1e-6

# The kernel sums a chunk in float32; chunks are summed in float64.
CHUNK_ROWS = 1 << 15
# Data up to this size becomes float32 once. Larger data is converted chunk by chunk in each pass.
_CONVERT_ONCE_BYTES = 1 << 29


class Gaussians(NamedTuple):
    """A mixture's weights (K), means (K x D) and variances (K x D)."""

    weights: Array
    means: Array
    variances: Array

    def compiled(self) -> _core.encoding.Mixture:
        return _core.encoding.Mixture(*self)

    def posteriors(self, patches: Patches, cutoff: float, threads: int) -> Entries:
        """T x K, without the entries below ``cutoff``."""
        return Entries(*_core.encoding.assign(patches.rows, self.compiled(), cutoff, threads)[:3])


class Posteriors(NamedTuple):
    """Each point is shared among a mixture's components, down to a share of ``cutoff``."""

    gaussians: Gaussians
    cutoff: float = CUTOFF

    def sum_function(self, threads: int) -> SumChunk:
        mixture = self.gaussians.compiled()
        return lambda X, weights: _sums(X, weights, mixture, self.cutoff, None, threads)


class Centres(NamedTuple):
    """Each point belongs wholly to the nearest of K x D means."""

    means: Array

    def sum_function(self, threads: int) -> SumChunk:
        count = len(self.means)
        origins = Gaussians(np.full(count, 1 / count), self.means, np.ones(self.means.shape))
        mixture, codebook = origins.compiled(), _core.codebook.Codebook(self.means)

        def sums(X: Array, weights: Array | None) -> Statistics:
            rows = _core.descriptors.array_rows(X)
            words, ones = _core.codebook.local_codes(rows, codebook, 1, 0, threads)
            codes = np.arange(len(X) + 1), words.ravel(), ones.ravel()
            return _sums(X, weights, mixture, 1, codes, threads)

        return sums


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


# Gives the statistics of one chunk of points under its weights.
SumChunk = Callable[[Array, Array | None], Statistics]


def _sums(
    X: Array,
    weights: Array | None,
    mixture: _core.encoding.Mixture,
    cutoff: float,
    codes: tuple[Array, Array, Array] | None,
    threads: int,
) -> Statistics:
    rows = _core.descriptors.array_rows(X)
    column = None if weights is None else weights[:, None]
    sums, totals, likelihood = _core.encoding.moments(
        rows, mixture, cutoff, codes, column, None, 1, threads
    )
    return Statistics(sums[0, 0].astype(np.float64), totals.item(), likelihood)


class Points:
    """Checked matrices that together form the data, read chunk by chunk.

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

    def statistics(self, assignment: Posteriors | Centres) -> Statistics:
        sums = assignment.sum_function(self.threads)
        return total(sums(chunk, self.weights_at(place)) for chunk, place in self.chunks())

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
