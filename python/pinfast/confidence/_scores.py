"""Reading the scores of any classifier, and the sums of probabilities behind APS and RAPS."""

import numpy as np
from numpy.typing import ArrayLike

from pinfast._utils.arrays import Array, finite_extremes, real_array
from pinfast._utils.estimators import two_class_scores


def read_scores(scores: ArrayLike, count: int | None = None) -> tuple[Array, bool]:
    """The scores of ``count`` examples as float64, and whether they may be probabilities."""
    values = real_array(scores, "scores", np.float64, check_finite=False)
    low, high = finite_extremes(values, "scores")
    if count is not None and values.shape[:1] != (count,):
        raise ValueError(f"scores has shape {values.shape}, but y has {count} examples")
    return values, low >= 0 and high <= 1 + 1e-6


def by_class(values: Array, n_classes: int, multilabel: bool, probabilities: bool) -> Array:
    """The scores with a column for each class. A lone score speaks for the second of two."""
    if values.ndim == 1:
        values = values[:, None]
    if values.shape[1:] == (1,) and n_classes == 2 and not multilabel:
        return np.hstack([1 - values, values]) if probabilities else two_class_scores(values)
    if values.shape[1:] != (n_classes,):
        raise ValueError(
            f"scores must have a column for each of {n_classes} classes, not shape {values.shape}; "
            "if the calibration labels lack some classes, name them all in fit(classes=...)"
        )
    return values


def likelier_labels(probabilities: Array, asked: Array) -> tuple[Array, Array]:
    """The total probability and the number of the labels that are strictly likelier than each.

    ``asked`` is ``probabilities``, or one of them per row. Either way the totals are added in
    falling order, so that a calibration example ties exactly with an equal test example.
    """
    if asked is probabilities:
        order = np.argsort(-probabilities, axis=1)
        falling = np.take_along_axis(probabilities, order, axis=1)
        starts_a_run = np.diff(falling, axis=1, prepend=np.inf) < 0
        ahead = np.maximum.accumulate(starts_a_run * np.arange(falling.shape[1]), axis=1)
        count = np.empty_like(ahead)
        np.put_along_axis(count, order, ahead, axis=1)
    else:
        falling = np.sort(probabilities, axis=1)[:, ::-1]
        count = np.count_nonzero(probabilities > asked, axis=1, keepdims=True)
    totals = np.zeros((len(falling), count.max(initial=0) + 1))
    np.cumsum(falling[:, : totals.shape[1] - 1], axis=1, out=totals[:, 1:])
    return np.take_along_axis(totals, count, axis=1), count
