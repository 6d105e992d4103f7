from collections.abc import Sequence

from pinfast._utils.arrays import Array

class Rows:
    def __len__(self) -> int: ...
    @property
    def width(self) -> int: ...
    def read(self, indices: Array | None, threads: int) -> Array: ...

class DenseRows(Rows):
    def boxes(self, shape: tuple[int, int]) -> Array: ...

def array_rows(values: Array) -> Rows: ...
def project(rows: Rows, mean: Array, axes: Array, extras: Array) -> Rows: ...
def join(left: Rows, right: Rows) -> Rows: ...
def orh(
    pixels: Array,
    patch_size: int,
    step: int,
    levels: Sequence[tuple[int, int]],
    mirrored: Sequence[int],
    mix: Sequence[float],
    smoothing: float,
    min_contrast: float,
    root: bool,
    threads: int,
) -> DenseRows: ...
def col(
    pixels: Array, patch_size: int, step: int, levels: Sequence[tuple[int, int]], threads: int
) -> DenseRows: ...
