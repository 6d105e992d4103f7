"""How much each row counts for each class."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pinfast._utils.arrays import Array, weight_array
from pinfast.labels._reading import Labels, as_label_array, positions_in

ClassWeight = str | Mapping[Any, float] | None


def label_weights(
    labels: Labels, class_weight: ClassWeight = None, sample_weight: ArrayLike | None = None
) -> Array:
    """The weight of each row in each class's one-vs-rest problem, 0 where it is ignored.

    With one label per row, a class's weight goes to its rows in every problem, and "balanced" gives
    all classes the same total. With an indicator it goes to the positives of that class's column,
    and "balanced" gives them the total of the negatives.

    Returns
    -------
    float32 ndarray of shape (n_rows, n_classes)
    """
    weights = (~np.isnan(labels.indicator)).astype(np.float32)
    if sample_weight is not None:
        rows = weight_array(sample_weight, "sample_weight", len(labels))
        if rows.ndim != 1:
            raise ValueError(f"sample_weight must hold one number per row, not shape {rows.shape}")
        weights *= rows[:, None]
    if class_weight is None:
        return weights

    positive = labels.indicator == 1
    if isinstance(class_weight, Mapping):
        factors = np.ones(len(labels.classes))
        named = positions_in(as_label_array(list(class_weight)), labels.classes, "class_weight")
        factors[named] = weight_array(list(class_weight.values()), "class_weight", len(named))
    elif class_weight == "balanced":
        own = weights.sum(axis=0, where=positive, dtype=np.float64)
        total = weights.sum(axis=0, dtype=np.float64)
        wanted = total - own if labels.multilabel else total / max(1, np.count_nonzero(own))
        factors = np.divide(wanted, own, out=np.ones_like(own), where=own > 0)
    else:
        raise ValueError(f'class_weight must be None, "balanced" or a dict, not {class_weight!r}')
    if labels.indices is None:
        return np.multiply(weights, factors, out=weights, where=positive)
    return np.multiply(weights, factors[labels.indices, None], out=weights)
