"""The two calls through which encoders built on a mixture assign and pool."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from pinfast import _core
from pinfast.arrays import Array
from pinfast.descriptors import Patches
from pinfast.encoding._pyramid import Pyramid
from pinfast.encoding._statistics import Gaussians

if TYPE_CHECKING:
    from scipy.sparse import csr_array


def posteriors(patches: Patches, gaussians: Gaussians, cutoff: float, threads: int) -> csr_array:
    """T x K, without the entries below ``cutoff``."""
    from scipy.sparse import csr_array

    starts, components, shares, _ = _core.encoding.assign(
        patches.rows, gaussians.compiled(), cutoff, threads
    )
    if starts[-1] < 2**31:  # or SciPy would widen the components too
        starts = starts.astype(np.int32)
    return csr_array((shares, components, starts), shape=(len(patches), len(gaussians.weights)))


def cell_moments(
    patches: Patches,
    mixture: _core.encoding.Mixture,
    cutoff: float,
    codes: csr_array | None,
    weights: Array | None,
    pyramid: Pyramid,
    threads: int,
) -> tuple[Array, Array]:
    """Sums of shape maps x cells x K x (1 + 2 D), as in `Statistics`, and each cell's weight."""
    arrays = None if codes is None else (codes.indptr, codes.indices, codes.data)
    sums, totals, _ = _core.encoding.moments(
        patches.rows,
        mixture,
        cutoff,
        arrays,
        weights,
        pyramid.cells(patches),
        pyramid.n_cells,
        threads,
    )
    return sums, totals
