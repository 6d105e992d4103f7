"""Conformal p-values: the rank of a strangeness among calibration values."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from pinfast import _core
from pinfast._utils.arrays import Array, real_array
from pinfast._utils.registry import saveable
from pinfast._utils.threads import thread_count


@saveable("confidence.Ranking", "strangeness", "starts", "sizes", "levels")
class Ranking:
    """Calibration strangeness, sorted once, with the p-value of every rank.

    Parameters
    ----------
    groups : sequence of 1-D arrays
        One group serves queries of any shape; several serve one column of queries each.
    weights : 1-D array, optional
        What each value of a lone group counts for. The weights of one example add up to 1.
    """

    def __init__(self, groups: Sequence[Array], weights: Array | None = None) -> None:
        ordered = [np.sort(group) for group in groups]
        self.strangeness = np.concatenate(ordered, dtype=np.float64)
        self.starts = np.array([0, *accumulate(map(len, groups))])
        if weights is None:
            self.sizes = self.starts[1:] - self.starts[:-1]
            self.levels = np.concatenate(
                [np.arange(len(group) + 1, 0, -1) / (len(group) + 1) for group in groups]
            )
        else:
            tail = np.append(np.cumsum(weights[np.argsort(groups[0])][::-1])[::-1], 0)
            self.sizes, self.levels = np.array([round(tail[0])]), (1 + tail) / (1 + tail[0])

    def p_values(
        self, strangeness: Array, uniform: Array | None = None, n_jobs: int | None = None
    ) -> Array:
        """p-values, smoothed if given ``uniform`` numbers in [0, 1) of the same shape."""
        queries = strangeness.reshape(-1, len(self.sizes))
        p = _core.confidence.look_up_ranks(
            self.strangeness, self.starts, self.levels, queries, thread_count(n_jobs)
        )
        if uniform is not None:
            # Just above a value its ties stop counting; the test point's own share goes too.
            untied = self.p_values(np.nextafter(queries, np.inf), None, n_jobs)
            p -= uniform.reshape(p.shape) * (p - untied + 1 / (1 + self.sizes))
        return p.reshape(strangeness.shape)

    def limits(self, level: float) -> Array:
        """For each group, the highest strangeness whose p-value exceeds ``level``."""
        firsts = self.starts[:-1]
        kept = np.add.reduceat(self.levels > level, firsts + np.arange(len(firsts)), dtype=np.intp)
        places = firsts + np.maximum(kept, 1) - 1
        return np.append(self.strangeness, np.inf)[np.where(places < self.starts[1:], places, -1)]

    def _check_state(self) -> None:
        self.p_values(np.zeros((0, len(self.sizes))))  # the kernel checks that the parts fit


def p_values(
    calibration_strangeness: ArrayLike,
    test_strangeness: ArrayLike,
    *,
    smoothing: bool = False,
    random_state: Any = None,
    n_jobs: int | None = None,
) -> Array:
    """Conformal p-values, ``(1 + #{calibration >= test}) / (n + 1)``.

    If the examples are exchangeable, a p-value is at most e with probability at most e.

    Parameters
    ----------
    calibration_strangeness : array-like of shape (n,)
        Larger means more unusual.
    test_strangeness : array-like of any shape
        The values to rank.
    smoothing : bool
        Count only a random share of the ties, the test point among them, which makes the p-values
        exactly uniform.
    random_state : int, RandomState or None
        Draws that share.
    n_jobs : int, optional
        The number of threads.

    Returns
    -------
    float64 ndarray
        Of the shape of ``test_strangeness``, in (0, 1].

    Examples
    --------
    >>> p_values([0, 0, 0.5, 1], [0.5, 2])
    array([0.6, 0.2])
    """
    reference = real_array(calibration_strangeness, "calibration_strangeness", np.float64)
    if reference.ndim != 1:
        raise ValueError(f"calibration_strangeness must be 1-D, not shape {reference.shape}")
    test = real_array(test_strangeness, "test_strangeness", np.float64)
    uniform = check_random_state(random_state).random_sample(test.shape) if smoothing else None
    return Ranking([reference]).p_values(test, uniform, n_jobs)
