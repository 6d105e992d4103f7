"""The two calls through which encoders built on a mixture assign and pool."""

from __future__ import annotations

from pinfast import _core
from pinfast._utils.arrays import Array
from pinfast.descriptors import Patches
from pinfast.encoding._codes import Entries
from pinfast.encoding._pyramid import Pyramid
from pinfast.encoding._statistics import Gaussians


def posteriors(patches: Patches, gaussians: Gaussians, cutoff: float, threads: int) -> Entries:
    """T x K, without the entries below ``cutoff``."""
    return Entries(*_core.encoding.assign(patches.rows, gaussians.compiled(), cutoff, threads)[:3])


def cell_moments(
    patches: Patches,
    mixture: _core.encoding.Mixture,
    cutoff: float,
    codes: Entries | None,
    weights: Array | None,
    pyramid: Pyramid,
    threads: int,
) -> tuple[Array, Array]:
    """Sums of shape maps x cells x K x (1 + 2 D), as in `Statistics`, and each cell's weight."""
    sums, totals, _ = _core.encoding.moments(
        patches.rows,
        mixture,
        cutoff,
        codes,
        weights,
        pyramid.cells(patches),
        pyramid.n_cells,
        threads,
    )
    return sums, totals
