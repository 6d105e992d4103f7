"""Which images are copies of one another.

No fixed distance tells: distinct products on a line lie closer together than two exposures of one
leaf. So a distance is divided by the image's *scale*, its distance to an ordinary neighbour, which
is far enough down the list not to be a copy and near enough to be of its own class. Two images are
copies if that ratio is small by their vectors, by their pixels, or fairly small by both.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from pinfast._utils.arrays import Array
from pinfast._utils.registry import saveable
from pinfast._utils.threads import blas_limit, map_in_order
from pinfast.embedding._fingerprints import HASH_WORDS, distances

# The ratios below which two images are copies. The pair is for vectors and pixels together.
_BY_VECTORS, _BY_PIXELS, _BY_BOTH = 0.3, 0.38, (0.75, 0.55)
# Below this ratio by pixels, they are one picture.
_SAME_PIXELS = 0.2
# Vectors this long describe the layout too, and are rarely close by chance.
_LONG, _BY_LONG_VECTORS = 50_000, 0.6
# All featureless images have one vector, so pixels this far apart overrule the vectors.
_UNRELATED_PIXELS = 0.72
# The shares of a side by which a copy may be cropped. A model keeps no thumbnails to crop, so a new
# image is also extended to fit.
_TRIMS, _TRIMS_OF_NEW = (0, 0.03, 0.06, 0.09), (-0.09, -0.06, -0.03, 0, 0.03, 0.06, 0.09)
# The ordinary neighbour is this far down the list, or half as far as the image's class is large.
_ORDINARY_RANK = 16
# Where vectors vary in few directions, near neighbours arise by chance. Distances then grow quickly
# with the rank. Where (d[rank] / d[2 rank]) to this power falls below these ratios, for vectors and
# for pixels, all limits fall in proportion.
_CHANCE_POWER = 10
_CHANCE_FREE_RATIOS = (0.55, _BY_PIXELS)
# Short vectors cannot vary in many directions: that growth is at least this over sqrt(length).
_SHORT_VECTOR_GROWTH = 4

# All pairs are compared among this many images. More are cut into such parts several times over.
_PART_SIZE, _CUTS = 4096, 4
_ROWS_AT_ONCE = 64
# A model's index stays under 1.2 MB.
_MOST_INDEXED = 7000


class Copies(NamedTuple):
    """What `find_copies` returns.

    Attributes
    ----------
    near : ndarray of shape (n,)
        A number that an image shares with its copies.
    same : ndarray of shape (n,)
        Likewise, for copies that differ at most in size, brightness or compression.
    scales : ndarray of shape (2, n)
        What each image's distances by vectors and by pixels are divided by.
    """

    near: Array
    same: Array
    scales: Array


@saveable("embedding.CopyIndex", "channel", "length", "centre", "fingerprints", "scales")
@dataclass(frozen=True, eq=False)
class CopyIndex:
    """Recognises copies of a model's training images, or of an even sample of 7,000 of them.

    Fingerprints are made from the vectors of ``channel``, which have ``length`` values, and whose
    mean has the short sketch ``centre``.
    """

    channel: int
    length: int
    centre: Array
    fingerprints: Array
    scales: Array

    @classmethod
    def of(
        cls, channel: int, length: int, centre: Array, fingerprints: Array, scales: Array
    ) -> "CopyIndex":
        """The index of an even sample of the fingerprints, without their thumbnails."""
        kept = np.linspace(
            0, len(fingerprints) - 1, min(len(fingerprints), _MOST_INDEXED), dtype=int
        )
        return cls(channel, length, centre, fingerprints[kept, :HASH_WORDS], scales[:, kept])

    def contains(self, fingerprints: Array) -> Array:
        """For each fingerprint, whether it is that of a copy of a training image."""
        known = np.zeros(len(fingerprints), bool)
        for rows in _blocks(len(fingerprints)):
            found = distances(fingerprints[rows], self.fingerprints, _TRIMS_OF_NEW)
            known[rows] = _are_copies(found, found / self.scales[:, None], self.length).any(axis=1)
        return known

    def group(self, fingerprints: Array, scores: Array, n_jobs: int | None) -> Array:
        """Number new images so that copies share a number. Their best scores stand for classes."""
        rows, best = np.arange(len(scores)), scores.argmax(axis=1)
        if not len(rows):
            return rows
        return find_copies(fingerprints, np.bincount(best)[best], rows, self.length, n_jobs).near


def find_copies(
    fingerprints: Array, class_sizes: Array, exact: Array, length: int, n_jobs: int | None
) -> Copies:
    """Join images to their copies, and to the copies of those.

    Parameters
    ----------
    fingerprints : ndarray of shape (n, words)
    class_sizes : ndarray of shape (n,)
        How many images have the class of each.
    exact : ndarray of shape (n,)
        Values that are equal for images that are known to be identical.
    length : int
        The length of the vectors behind the fingerprints.
    n_jobs : int, optional
        The number of threads.

    Returns
    -------
    Copies
    """
    count = len(fingerprints)
    pairs = [np.array([np.arange(count), _leaders(exact), np.ones(count, int)])]
    scales = np.empty((2, count), np.float32)
    for part in _parts(fingerprints):
        neighbours, found = _neighbours(fingerprints[part], n_jobs)
        scales[:, part] = own = _scales(np.sort(found, axis=2), class_sizes[part], length)
        ratios = found / np.minimum(own[:, :, None], own[:, neighbours])
        rows, places = np.nonzero(_are_copies(found, ratios, length))
        is_same = ratios[1, rows, places] < _SAME_PIXELS
        pairs.append(np.array([part[rows], part[neighbours[rows, places]], is_same]))
    first, second, is_same = np.hstack(pairs)
    same = is_same == 1
    return Copies(
        _components(first, second, count), _components(first[same], second[same], count), scales
    )


def _are_copies(found: Array, ratios: Array, length: int) -> Array:
    by_vectors, by_pixels = ratios
    limit = _BY_LONG_VECTORS if length >= _LONG else _BY_VECTORS
    by_vectors_alone = (by_vectors < limit) & (found[1] < _UNRELATED_PIXELS)
    by_both = (by_vectors < _BY_BOTH[0]) & (by_pixels < _BY_BOTH[1])
    return by_vectors_alone | (by_pixels < _BY_PIXELS) | by_both


def _neighbours(fingerprints: Array, n_jobs: int | None) -> tuple[Array, Array]:
    """Each image's nearest by either distance, itself included, and both distances to them."""
    depth = min(len(fingerprints), 2 * _ORDINARY_RANK + 2)

    def nearest(rows: slice, threads: int) -> tuple[Array, Array]:
        found = distances(fingerprints[rows], fingerprints, _TRIMS)
        columns = np.sort(np.hstack(list(np.argpartition(found, depth - 1, axis=2)[..., :depth])))
        kept = np.take_along_axis(found, columns[None], axis=2)
        kept[:, np.diff(columns, prepend=-1) == 0] = np.inf  # it is near by both, and listed twice
        return columns, kept

    with blas_limit(1):
        columns, kept = zip(*map_in_order(nearest, _blocks(len(fingerprints)), n_jobs), strict=True)
    return np.vstack(columns), np.hstack(kept)


def _scales(lists: Array, class_sizes: Array, length: int) -> Array:
    """The scales, from each image's two rising lists of distances, which begin with its own."""
    count, depth = lists.shape[1], lists.shape[2] // 2
    sizes = np.minimum(class_sizes, count)
    ranks = np.minimum(1 + np.clip(sizes // 2, 1, _ORDINARY_RANK), count - 1)
    scales = lists[:, np.arange(count), ranks]
    # How much the distance grows, as a logarithm, when the rank doubles within the class.
    far = np.minimum(np.maximum(3 * sizes // 4, np.minimum(ranks + 1, sizes - 1)), depth - 1)
    rows = np.flatnonzero(far > ranks)
    growths = np.log(lists[:, rows, far[rows]] / scales[:, rows]) / np.log2(far[rows] / ranks[rows])
    growth = np.median(growths, axis=1) if len(rows) else np.zeros(2)
    growth[0] = max(growth[0], _SHORT_VECTOR_GROWTH / math.sqrt(length))
    caution = np.exp(-_CHANCE_POWER * growth) / _CHANCE_FREE_RATIOS
    return scales * np.clip(caution, 1e-3, 1)[:, None]


def _parts(fingerprints: Array) -> Iterator[Array]:
    """Sets of similar images. A pair that one cut separates mostly stays together in another."""
    rng, everything = np.random.default_rng(0), np.arange(len(fingerprints))
    waiting = [everything] * (1 if len(everything) <= _PART_SIZE else _CUTS)
    while waiting:
        part = waiting.pop()
        if len(part) <= _PART_SIZE:
            yield part
        else:
            order = np.argsort(_positions(fingerprints[part], rng), kind="stable")
            waiting += np.array_split(part[order], 2)


def _positions(fingerprints: Array, rng: np.random.Generator) -> Array:
    """Along a random direction, turned towards those in which the fingerprints vary most."""

    def bits(rows: slice | Array) -> Array:
        packed = fingerprints[rows, :HASH_WORDS].copy().view(np.uint8)
        return np.unpackbits(packed, axis=1).astype(np.float32)

    sample = bits(rng.choice(len(fingerprints), 1024, replace=False))
    sample -= sample.mean(axis=0)
    direction = (sample @ (rng.standard_normal(len(sample), np.float32) @ sample)) @ sample
    return np.concatenate([bits(rows) @ direction for rows in _blocks(len(fingerprints))])


def _blocks(count: int) -> list[slice]:
    return [slice(start, start + _ROWS_AT_ONCE) for start in range(0, count, _ROWS_AT_ONCE)]


def joined(*groupings: Array) -> Array:
    """Group numbers under which two images are together if they are in any of the groupings."""
    rows = np.arange(len(groupings[0]))
    leaders = np.concatenate([_leaders(numbers) for numbers in groupings])
    return _components(np.tile(rows, len(groupings)), leaders, len(rows))


def _leaders(numbers: Array) -> Array:
    """For each image, the first that has its number."""
    _, firsts, inverse = np.unique(numbers, return_index=True, return_inverse=True)
    return firsts[inverse]


def _components(first: Array, second: Array, count: int) -> Array:
    links = sparse.coo_matrix((np.ones(len(first), bool), (first, second)), (count, count))
    return connected_components(links, directed=False)[1]
