"""A few hundred bits per image, whose differences say how far two images are apart.

Each of a vector's 1,024 bits is the side of a random plane on which its centred sketch lies, so two
vectors at an angle a differ in a share a / pi of them (Charikar 2002). Each of a thumbnail's 256
bits is the sign of one of its 16 x 16 lowest spatial frequencies.
"""

import functools
from collections.abc import Sequence
from itertools import product

import numpy as np

from pinfast._utils.arrays import Array
from pinfast.embedding._appearance import THUMBNAIL_SIDE, Appearance
from pinfast.embedding._sketch import fold, random_signs

VECTOR_BITS = 1024

# A fingerprint is a row of 64-bit words: the vector's bits, the thumbnail's, and the thumbnail.
_VECTOR_WORDS, HASH_WORDS = 16, 20
_FREQUENCIES = 16
# Distances by the number of differing bits: 1 minus the cosine, plus an allowance for chance that
# keeps ratios of very small distances near 1.
_VECTOR_DISTANCES = 1.01 - np.cos(np.linspace(0, np.pi, VECTOR_BITS + 1, dtype=np.float32))
_PIXEL_DISTANCES = 0.04 + np.linspace(0, 2, _FREQUENCIES**2 + 1, dtype=np.float32)
# An image is cropped to fit this many of its nearest by vectors, and as many by pixels.
_CANDIDATES = 34


def short_sketch(vectors: Array) -> Array:
    """Vectors of shape (n, length), folded to at most one value per bit."""
    return fold(vectors, min(VECTOR_BITS, vectors.shape[1]), seed=0)


def fingerprints(centred: Array, appearances: Sequence[Appearance]) -> Array:
    """The fingerprint of each image, from its `short_sketch` less that of the mean vector."""
    planes = random_signs(centred.shape[1] * VECTOR_BITS, seed=1).reshape(-1, VECTOR_BITS)
    sides = np.packbits(centred @ planes > 0, axis=1).view(np.uint64)
    hashes = [_hashes(own.thumbnail, (0,))[0] for own in appearances]
    return np.hstack(
        [sides, hashes, [own.thumbnail.ravel().view(np.uint64) for own in appearances]]
    )


def distances(queries: Array, others: Array, trims: tuple[float, ...]) -> Array:
    """Of shape (2, queries, others): by the vectors, and by the pixels. Unrelated images have 1.

    For its nearest others, a query's distance by pixels is the least over all its crops that take
    one of the ``trims`` off each side. Of ``others``, only the first `HASH_WORDS` are read.
    """
    words = others[:, :HASH_WORDS].T.copy()
    counts = np.array(
        [
            _differing_bits(queries[:, part], words[part])
            for part in (slice(_VECTOR_WORDS), slice(_VECTOR_WORDS, HASH_WORDS))
        ]
    )
    count = min(_CANDIDATES, len(others))
    nearest = np.hstack(list(np.argpartition(counts, count - 1, axis=2)[..., :count]))
    for query, by_pixels, columns in zip(queries, counts[1], nearest, strict=True):
        crops = _hashes(query[HASH_WORDS:].view(np.int8).reshape(THUMBNAIL_SIDE, -1), trims)
        by_pixels[columns] = _differing_bits(crops, words[_VECTOR_WORDS:, columns]).min(axis=0)
    return np.array([_VECTOR_DISTANCES[counts[0]], _PIXEL_DISTANCES[counts[1]]])


def _differing_bits(rows: Array, columns: Array) -> Array:
    counts = np.zeros((len(rows), columns.shape[1]), np.uint16)
    for left, right in zip(rows.T, columns, strict=True):
        counts += np.bitwise_count(left[:, None] ^ right)
    return counts


def _hashes(thumbnail: Array, trims: tuple[float, ...]) -> Array:
    """The four words of each crop."""
    waves, count = _waves(trims), len(trims) ** 2
    signs = waves @ thumbnail.astype(np.float32) @ waves.T > 1e-3
    lines = np.packbits(signs, axis=1).view(np.uint16).reshape(count, _FREQUENCIES, count)
    return lines.transpose(0, 2, 1).copy().reshape(count**2, -1).view(np.uint64)


@functools.cache
def _waves(trims: tuple[float, ...]) -> Array:
    """The cosine transform of a thumbnail's line, for each pair of shares taken off its two ends.

    A negative share extends the line with its last pixel.
    """
    places = (np.arange(8 * THUMBNAIL_SIDE) + 0.5) / (8 * THUMBNAIL_SIDE)
    cosines = np.cos(np.pi * np.arange(_FREQUENCIES)[:, None] * places) / 8
    waves = []
    for first, last in product(trims, repeat=2):
        pixels = ((first + (1 - first - last) * places) * THUMBNAIL_SIDE).astype(int)
        waves.append(cosines @ np.eye(THUMBNAIL_SIDE)[pixels.clip(0, THUMBNAIL_SIDE - 1)])
    return np.vstack(waves, dtype=np.float32)
