from typing import TypeAlias

from pinfast._core.encoding import Mixture
from pinfast._utils.arrays import Array

# The mixture, the points, their codes as compressed rows, the rows in use and the cutoff.
PatchArrays: TypeAlias = tuple[Mixture, Array, tuple[Array, Array, Array], Array, float]

SOM_BRANCHING: int

def patch_products(patches: PatchArrays, models: Array) -> tuple[Array, Array]: ...
def patch_sums(patches: PatchArrays, factors: Array) -> Array: ...
def window_similarities(patches: PatchArrays, starts: Array, models: Array) -> Array: ...
def spread(
    values: Array, boxes: Array, shape: tuple[int, int], smoothing: float, cells: tuple[int, int]
) -> Array: ...
def neighbour_sums(
    foregrounds: Array,
    backgrounds: Array,
    signs: Array,
    norms: Array,
    candidates: Array,
    query: Array,
    query_signs: Array,
    shortlist: int,
    count: int,
) -> Array: ...
def descend(points: Array, units: Array, parents: Array) -> Array: ...
def tile_statistics(
    pixels: Array, step: int, rows: int, cols: int
) -> tuple[Array, Array, Array]: ...
