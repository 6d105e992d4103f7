"""Similarities between all pairs of rows."""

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
        By default ``X`` itself, which takes half the time.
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
    right = left
    if Y is not None and Y is not X:
        right = real_matrix(Y, "Y", width=left.shape[1], check_finite=False)
    return _core.pairwise.cos_l1(left, right, thread_count(n_jobs))
