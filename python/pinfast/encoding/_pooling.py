"""What pooling needs besides the codes: checked patch weights, and the final normalisation."""

import numpy as np
from numpy.typing import ArrayLike

from pinfast import _core
from pinfast._utils.arrays import Array, weight_array
from pinfast.encoding._pyramid import Pyramid

MAX_LENGTH = 100_000_000
NORMALIZATIONS = ("improved", "component", "l2", "l1", "overall", None)
# Smaller weights, relative to the largest, would lead to denormal numbers, which are slow.
_NEGLIGIBLE = 1e-20


def weight_columns(weights: ArrayLike | None, count: int) -> Array | None:
    """Patch weights of shape T or T x C as float32 columns of peak 1. Zeros alone become ones."""
    if weights is None:
        return None
    array = np.asarray(weights)
    array = weight_array(
        array, "weights", count, np.float32 if array.dtype == np.float32 else float
    )
    if array.ndim > 2 or 0 in array.shape[1:]:
        raise ValueError(f"weights must have shape T or T x C, not {array.shape}")
    columns = array[:, None] if array.ndim == 1 else array
    peaks = np.ascontiguousarray(columns.T).max(axis=1, initial=0)  # far faster along rows
    columns = (columns / np.where(peaks > 0, peaks, 1)).astype(np.float32, copy=False)
    columns[:, peaks == 0] = 1
    columns[columns < _NEGLIGIBLE] = 0
    return columns


def check_normalization(kind: object) -> None:
    if kind not in NORMALIZATIONS:
        raise ValueError(f"normalize must be one of {NORMALIZATIONS}, not {kind!r}")


def check_length(pyramid: Pyramid, region_length: int) -> None:
    """Pooling holds the sums of every cell, and then the vector of every region."""
    if (length := max(pyramid.regions.shape) * region_length) > MAX_LENGTH:
        raise ValueError(
            f"a vector would take {length:,} values, and the limit is {MAX_LENGTH:,}; "
            "lower n_components or pca_dim, or use a smaller pyramid"
        )


def normalized(regions: Array, kind: str | None, block: int, shares: Array | None = None) -> Array:
    """Normalise each region of maps x regions x length in place, and then each map as a whole.

    "improved" takes signed square roots before the L2 norm. "component" also brings each run of
    ``block`` values, which belongs to one component, to the same length. "overall" takes the L2
    norm of the whole alone. ``shares`` weight the regions' parts in that last norm.
    """
    maps, n_regions, length = regions.shape
    vectors = regions.reshape(maps, -1)
    if kind is None:
        return vectors
    if kind == "component":
        _core.encoding.normalize(regions.reshape(-1, block), "root")
    norm = "l1" if kind == "l1" else "l2"
    if kind != "overall":
        first = "root" if kind == "improved" else norm
        _core.encoding.normalize(regions.reshape(-1, length), first)
    if shares is not None:
        regions *= (shares if norm == "l1" else np.sqrt(shares))[:, None]
    if n_regions > 1 or kind == "overall":
        _core.encoding.normalize(vectors, norm)
    return vectors
