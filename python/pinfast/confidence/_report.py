"""How often prediction sets hold the truth, and how large they are."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pinfast.arrays import Array, real_matrix
from pinfast.labels import read_labels


@dataclass(frozen=True, eq=False)
class CoverageReport:
    """The figures of `coverage_report`. Printing it gives a table.

    Attributes
    ----------
    coverage : float
        The share of an example's true labels that its set holds, averaged over the examples that
        have any.
    mean_size, empty_share : float
        Labels a set, and the share of sets with none.
    classes, class_counts, class_coverage, class_mean_size : ndarray of shape (n_classes,)
        The same among the examples of each class; NaN for a class without any.
    """

    coverage: float
    mean_size: float
    empty_share: float
    classes: Array
    class_counts: Array
    class_coverage: Array
    class_mean_size: Array

    def __str__(self) -> str:
        names = [*map(str, self.classes.tolist()), "overall"]
        counts = [*self.class_counts, ""]
        coverages = [*self.class_coverage, self.coverage]
        sizes = [*self.class_mean_size, self.mean_size]
        width = max(map(len, names))
        rows = [
            f"{name:<{width}}  {count:>8}  {coverage:>8.3f}  {size:>8.2f}"
            for name, count, coverage, size in zip(names, counts, coverages, sizes, strict=True)
        ]
        return "\n".join([f"{'class':<{width}}  examples  coverage  set size", *rows])


def coverage_report(y: Any, sets: ArrayLike, classes: ArrayLike | None = None) -> CoverageReport:
    """Coverage and set size, overall and for each class.

    Parameters
    ----------
    y : one label an example, or an indicator of shape (n_examples, n_classes)
    sets : boolean array-like of shape (n_examples, n_classes)
    classes : array-like of shape (n_classes,), optional
        The class of each column. By default they are the sorted labels of ``y``.
    """
    labels = read_labels(y, classes)
    members = real_matrix(sets, "sets")
    if members.shape != labels.indicator.shape:
        raise ValueError(
            f"sets has shape {members.shape}, but y has {len(labels)} examples of "
            f"{len(labels.classes)} classes; if it lacks some, name them all in classes=..."
        )
    if ((members != 0) & (members != 1)).any():
        raise ValueError("sets must be boolean, as predict_set gives them")
    positive = labels.indicator == 1
    held = positive & (members == 1)
    sizes, counts = np.count_nonzero(members, axis=1), positive.sum(axis=0)
    true_sizes = positive.sum(axis=1)
    with np.errstate(invalid="ignore"):
        shares = held.sum(axis=1) / true_sizes
        return CoverageReport(
            coverage=float(np.nansum(shares) / np.count_nonzero(true_sizes)),
            mean_size=float(sizes.mean()),
            empty_share=float(np.mean(sizes == 0)),
            classes=labels.classes,
            class_counts=counts,
            class_coverage=held.sum(axis=0) / counts,
            class_mean_size=sizes @ positive / counts,
        )
