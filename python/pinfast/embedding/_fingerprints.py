"""A few hundred bits per image, whose differences say how far two images are apart.

A fingerprint is 16 words of 64 bits from the image's vector, and then the 4 words of its pixels'
hash. Each of the vector's bits is the side of a random plane on which the centred sketch lies, so
two vectors at an angle a differ in a share a / pi of them (Charikar 2002).
"""

from collections.abc import Sequence

import numpy as np

from pinfast._utils.arrays import Array
from pinfast.embedding._appearance import HASH_BITS, Appearance
from pinfast.embedding._sketch import fold, random_signs

VECTOR_BITS = 1024

_VECTOR_WORDS = VECTOR_BITS // 64
# Distances by the number of differing bits: 1 minus the cosine, plus an allowance for chance that
# keeps ratios of very small distances near 1.
_VECTOR_DISTANCES = 1.01 - np.cos(np.linspace(0, np.pi, VECTOR_BITS + 1, dtype=np.float32))
_PIXEL_DISTANCES = 0.04 + np.linspace(0, 2, HASH_BITS + 1, dtype=np.float32)


def short_sketch(vectors: Array) -> Array:
    """Vectors of shape (n, length), folded to at most one value per bit."""
    return fold(vectors, min(VECTOR_BITS, vectors.shape[1]), seed=0)


def fingerprints(centred: Array, appearances: Sequence[Appearance]) -> Array:
    """The uint64 words of each image, from its `short_sketch` less that of the mean vector."""
    planes = random_signs(centred.shape[1] * VECTOR_BITS, seed=1).reshape(-1, VECTOR_BITS)
    sides = np.packbits(centred @ planes > 0, axis=1)
    return np.hstack([sides, [appearance.hash for appearance in appearances]]).view(np.uint64)


def distances(queries: Array, others: Array) -> Array:
    """Of shape (2, queries, others): by the vectors, and by the pixels. Unrelated images have 1."""
    counts = np.zeros((2, len(queries), len(others)), np.uint16)
    for word, (left, right) in enumerate(zip(queries.T, others.T.copy(), strict=True)):
        counts[int(word >= _VECTOR_WORDS)] += np.bitwise_count(left[:, None] ^ right)
    return np.array([_VECTOR_DISTANCES[counts[0]], _PIXEL_DISTANCES[counts[1]]])
