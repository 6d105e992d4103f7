from pinfast._core.descriptors import Rows
from pinfast._utils.arrays import Array

class Codebook:
    def __init__(self, words: Array) -> None: ...

class Dictionary:
    def __init__(self, atoms: Array) -> None: ...

def local_codes(
    rows: Rows, codebook: Codebook, neighbours: int, ridge: float, threads: int
) -> tuple[Array, Array]: ...
def sparse_codes(
    rows: Rows, dictionary: Dictionary, penalty: float, ridge: float, threads: int
) -> tuple[Array, Array, Array]: ...
def pool_mean(
    codes: tuple[Array, Array, Array],
    n_words: int,
    weights: Array | None,
    cells: Array | None,
    regions: Array,
) -> Array: ...
def pool_max(
    codes: tuple[Array, Array, Array],
    n_words: int,
    weights: Array | None,
    cells: Array | None,
    regions: Array,
) -> Array: ...
def pool_residuals(
    rows: Rows,
    codebook: Codebook,
    nearest: Array | None,
    weights: Array | None,
    cells: Array | None,
    regions: Array,
    threads: int,
) -> Array: ...
