from pinfast._utils.arrays import Array

def train(
    gram: Array,
    classes: Array,
    members: list[Array],
    positive_cost: float,
    negative_cost: float,
    threads: int,
) -> list[tuple[Array, Array]]: ...
