"""A kernel matrix that the caller brings. Checking all of it would cost as much as computing it."""

import numpy as np
from numpy.typing import ArrayLike

from pinfast._utils.arrays import Array, real_matrix
from pinfast.pairwise import cos_l1
from pinfast.vectors import Vectors


def given_kernel(kernel: str, vectors: Vectors, gram: ArrayLike | None) -> Array | None:
    """The precomputed kernel or ``gram``, if there is one, after a look at a few of its entries."""
    count = len(vectors)
    probe = np.linspace(0, count - 1, 4).astype(int)
    if kernel == "precomputed":
        matrix = vectors.exact(slice(None))
        if not _roughly_equal(matrix[probe], matrix[:, probe].T):
            raise ValueError("a precomputed kernel must be symmetric")
        return matrix
    if gram is None:
        return None
    matrix = np.asarray(gram)
    matrix = real_matrix(matrix, "gram", count, np.result_type(matrix, np.float32))
    rows = vectors[probe]
    expected = rows @ rows.T if kernel == "linear" else cos_l1(rows)
    if len(matrix) != count or not _roughly_equal(matrix[np.ix_(probe, probe)], expected):
        formula = "X @ X.T" if kernel == "linear" else "pairwise.cos_l1(X)"
        raise ValueError(f"gram must be {formula}")
    return matrix


def _roughly_equal(first: Array, second: Array) -> bool:
    return bool(np.abs(first - second).max() <= 1e-2 * np.abs(second).max() + 1e-6)
