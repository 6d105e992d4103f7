from pinfast._utils.arrays import Array

def solve_svms(
    kernel: Array,
    signed_costs: Array,
    coefficients: Array,
    loss: str,
    tolerance: float,
    threads: int,
) -> tuple[Array, Array, Array]: ...
def solve_primal_svms(
    features: Array, signed_costs: Array, models: Array, loss: str, tolerance: float, threads: int
) -> Array: ...
def descend_block(
    kernel: Array,
    signed_costs: Array,
    scores: Array,
    coefficients: Array,
    loss: str,
    sweeps: int,
    threads: int,
) -> Array: ...
def solve_l1_problems(
    features: Array,
    targets: Array,
    weights: Array,
    allowed: Array,
    penalties: Array,
    models: Array,
    logistic: bool,
    tolerance: float,
    threads: int,
) -> Array: ...
