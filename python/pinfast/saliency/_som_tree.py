"""The tree-structured self-organising map (Koikkalainen, 1994), and PicSOM's scores on it.

A tree is a list of levels from the top. A level holds its square of units in reading order.
"""

import math

import numpy as np

from pinfast import _core
from pinfast._utils.arrays import Array

_LEVELS = 3  # of 4, 16 and 64 units per side
_PASSES = 10
_NEIGHBOUR_WEIGHT = 0.5
_TRIANGLE = np.array([1, 2, 3, 4, 5, 4, 3, 2, 1]) / 25


def grow_tree(points: Array, rng: np.random.Generator) -> list[Array]:
    """Train the levels from the top, each frozen before the next begins."""
    branching = _core.learned_saliency.SOM_BRANCHING
    tree: list[Array] = []
    parents = np.zeros(len(points), np.int64)
    for _ in range(_LEVELS):
        units = _children(tree[-1], branching) if tree else rng.choice(points, branching**2)
        for _ in range(_PASSES):
            units = _updated(units, points, _core.learned_saliency.descend(points, units, parents))
        tree.append(units)
        parents = _core.learned_saliency.descend(points, units, parents)
        # In the order of their parents, the next level's passes read the points in sequence.
        order = np.argsort(parents, kind="stable")
        points, parents = points[order], parents[order]
    return tree


def best_units(tree: list[Array], points: Array) -> Array:
    """Each point's best-matching unit on the last level."""
    best = np.zeros(len(points), np.int64)
    for units in tree:
        best = _core.learned_saliency.descend(points, units, best)
    return best


def score_field(
    hits: Array, targets: Array, shape: tuple[int, int], taps: Array = _TRIANGLE
) -> Array:
    """Units x classes: the share of positives that hit a unit less that of negatives, blurred."""
    from scipy.ndimage import convolve1d  # slow to import

    def shares(chosen: Array) -> Array:
        return np.bincount(hits[chosen], minlength=math.prod(shape)) / max(1, chosen.sum())

    fields = np.stack([shares(column == 1) - shares(column == 0) for column in targets.T], axis=1)
    fields = fields.reshape(*shape, -1)
    for axis in (0, 1):
        fields = convolve1d(fields, taps, axis, mode="nearest")
    return fields.reshape(math.prod(shape), -1).astype(np.float32)


def _children(units: Array, branching: int) -> Array:
    """The next level's start: this one, enlarged bilinearly so that siblings differ."""
    side = math.isqrt(len(units))
    places = (np.arange(side * branching) + 0.5) / branching - 0.5
    blend = np.stack([np.interp(places, np.arange(side), row) for row in np.eye(side)], axis=1)
    wide = np.einsum("xj,ijd->ixd", blend, units.reshape(side, side, -1))
    return np.einsum("yi,ixd->yxd", blend, wide).reshape(-1, units.shape[1]).astype(np.float32)


def _updated(units: Array, points: Array, hits: Array) -> Array:
    """Each unit as the mean of the points that hit it or, at less weight, its 4 neighbours."""
    from scipy.sparse import csr_array

    members = (np.ones(len(hits), np.float32), (hits, np.arange(len(hits))))
    sums = _with_neighbours(csr_array(members, (len(units), len(hits))) @ points)
    counts = _with_neighbours(np.bincount(hits, minlength=len(units)).astype(np.float32)[:, None])
    return np.divide(sums, counts, out=units.copy(), where=counts > 0)


def _with_neighbours(values: Array) -> Array:
    side = math.isqrt(len(values))
    total = values.reshape(side, side, -1).copy()
    lent = _NEIGHBOUR_WEIGHT * total
    total[1:] += lent[:-1]
    total[:-1] += lent[1:]
    total[:, 1:] += lent[:, :-1]
    total[:, :-1] += lent[:, 1:]
    return total.reshape(values.shape)
