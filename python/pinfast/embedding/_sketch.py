"""Long vectors folded into short ones that keep their dot products: a count sketch.

Value i, under a random sign, is added to place i modulo the width W. The cosine of two sketches
differs from that of their vectors by about 1 / sqrt(W), and nothing has to be learned or stored.
Stored models hold sketches, so the signs and the folding can never change.
"""

import functools
from collections.abc import Sequence

import numpy as np

from pinfast._utils.arrays import Array

_WIDTH = 8192


def sketch(channels: Sequence[Array]) -> Array:
    """One unit-length sketch per image, from each channel's vectors of shape (n, length).

    All channels count alike. Vectors that together fit the width are kept whole.
    """
    width = min(_WIDTH, sum(vectors.shape[1] for vectors in channels))
    total, start = np.zeros((len(channels[0]), width), np.float32), 0
    for seed, vectors in enumerate(channels):
        # Each channel begins where the last one ended, and wraps around.
        folded = unit_rows(fold(vectors, width, seed))
        total[:, start:] += folded[:, : width - start]
        total[:, :start] += folded[:, width - start :]
        start = (start + vectors.shape[1]) % width
    return unit_rows(total)


def fold(vectors: Array, width: int, seed: int) -> Array:
    """The count sketch of each row."""
    signs = random_signs(vectors.shape[1], seed)
    whole = len(signs) // width * width
    laps = vectors[:, :whole].reshape(len(vectors), whole // width, width)
    folded = np.einsum("nlw,lw->nw", laps, signs[:whole].reshape(-1, width))
    folded[:, : len(signs) - whole] += vectors[:, whole:] * signs[whole:]
    return folded


@functools.lru_cache(maxsize=32)
def random_signs(count: int, seed: int) -> Array:
    """Values of +1 and -1, from the one generator whose stream NumPy promises to keep."""
    bits = np.frombuffer(np.random.RandomState(seed).bytes(count // 8 + 1), np.uint8)
    return np.unpackbits(bits, count=count) * np.float32(2) - 1


def unit_rows(rows: Array) -> Array:
    """Each row at length 1, unless it is zero."""
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None]
    return rows / np.where(lengths > 0, lengths, 1)
