"""Principal axes, which decorrelate descriptors for the diagonal mixture."""

import numpy as np

from pinfast._utils.arrays import Array
from pinfast._utils.threads import blas_limit
from pinfast.encoding._statistics import CHUNK_ROWS


def principal_axes(X: Array, count: int) -> tuple[Array, Array]:
    """The mean (D) and the leading axes (D x count, or as many as X spans), in float32.

    Each axis has its largest entry positive.
    """
    mean = X.mean(axis=0, dtype=np.float64)
    scatter = np.zeros((X.shape[1], X.shape[1]))
    with blas_limit(1):  # LAPACK's rounding depends on its number of threads
        for first in range(0, len(X), CHUNK_ROWS):
            centred = X[first : first + CHUNK_ROWS] - mean
            scatter += centred.T @ centred
        axes = np.linalg.eigh(scatter)[1][:, ::-1][:, : max(1, min(count, len(X) - 1))]
    axes *= np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(axes.shape[1])])
    return mean.astype(np.float32), np.ascontiguousarray(axes, np.float32)
