"""Similarities between all pairs of rows."""

import numpy as np
from numpy.typing import ArrayLike

from pinfast import _core
from pinfast._utils.arrays import Array, real_matrix
from pinfast._utils.threads import thread_count

__all__ = ["cos_l1"]


def cos_l1(X: ArrayLike, Y: ArrayLike | None = None, n_jobs: int | None = None) -> Array:
    """The cosL1 similarity: minus the L1 distance between L1-normalised rows.

    This is eq. 12 of the PinView report. ``1 + cos_l1(X) / 2`` is a positive semi-definite kernel
    in [0, 1], and ``-cos_l1(X)`` is a distance.

    Parameters
    ----------
    X : array-like of shape (n, D)
    Y : array-like of shape (m, D), optional
        By default ``X`` itself, which takes half the time. Float16 is read without a copy.
    n_jobs : int, optional
        Threads; by default all that are allowed.

    Returns
    -------
    ndarray of shape (n, m), float32
        Values in [-2, 0], within about 1e-6 of float64 arithmetic. Equal rows give exactly 0,
        except that a row of zeros has no direction and gives -2 against everything.

    Examples
    --------
    >>> cos_l1([[1, 0], [3, 1]], [[2, 2]])
    array([[-1. ],
           [-0.5]], dtype=float32)
    """
    left = real_matrix(X, "X", check_finite=False)
    right, threads = left, thread_count(n_jobs)
    if Y is not None and Y is not X:
        Y = np.asarray(Y)
        dtype = np.float16 if Y.dtype == np.float16 else np.float32
        right = real_matrix(Y, "Y", left.shape[1], dtype, check_finite=False)
    if right.dtype == np.float16:
        return _core.pairwise.cos_l1_to_halves(left, right.view(np.uint16), threads)
    return _core.pairwise.cos_l1(left, right, threads)
