from pinfast.arrays import Array

def look_up_ranks(
    sorted: Array, starts: Array, levels: Array, queries: Array, threads: int
) -> Array: ...
