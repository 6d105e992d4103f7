from pinfast._utils.arrays import Array

def loss(
    scores: Array,
    targets: Array,
    costs: Array,
    softmax: bool,
    rows: Array,
    parameters: Array,
    threads: int,
) -> tuple[float, Array]: ...
def best_mixture(positives: Array, negatives: Array, threads: int) -> float: ...
