from enum import Enum

from numpy.typing import ArrayLike

from pinfast._utils.arrays import Array

class Reduction(Enum):
    kth_nearest = ...
    share_within = ...
    mean_kernel = ...
    mean_exp = ...

def look_up_ranks(
    sorted: Array, starts: Array, levels: Array, queries: Array, threads: int
) -> Array: ...
def reduce(
    queries: Array,
    references: Array | None,
    groups: ArrayLike,
    threads: int,
    kind: Reduction,
    k: int = 1,
    beta: float = 1,
    radii: ArrayLike = (),
    weights: ArrayLike = (),
) -> tuple[Array, float]: ...
