"""EM on a Dask array: each block is summed where it lies, and only the sums travel."""

from typing import Any

import numpy as np

from pinfast._utils.arrays import Array, real_matrix
from pinfast.encoding._statistics import Centres, Points, Posteriors, Statistics, total


def is_dask_array(X: object) -> bool:
    return hasattr(X, "__dask_graph__") and hasattr(X, "rechunk")


class DaskPoints(Points):
    """Computed by Dask's current client or, without one, by its default scheduler."""

    def __init__(self, X: Any, threads: int) -> None:
        if X.ndim != 2 or np.isnan(X.shape[0]) or not X.size:
            raise ValueError(f"X must be a matrix with a known number of rows, not shape {X.shape}")
        self.array, self.weights, self.threads = X.rechunk({1: -1}), None, threads
        self.size, self.width = X.shape
        self.blocks = self.array.to_delayed().ravel()

    def statistics(self, assignment: Posteriors | Centres) -> Statistics:
        import dask

        shared = dask.delayed(assignment, traverse=False)
        sums = [dask.delayed(_block_statistics)(block, shared) for block in self.blocks]
        return total(part for part in dask.compute(*sums) if part is not None)

    def take(self, indices: Array) -> Array:
        return real_matrix(self.array[indices].compute(), "X")


def _block_statistics(block: Array, assignment: Posteriors | Centres) -> Statistics | None:
    return Points([real_matrix(block, "X")], None, 1).statistics(assignment) if len(block) else None
