"""How often prediction sets hold the truth, and how large they are."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pinfast._utils.arrays import Array, real_matrix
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
        The mean number of labels per set, and the share of sets with none.
    classes, class_counts : ndarray of shape (n_classes,)
        Each class, and its number of examples.
    class_coverage, class_mean_size : ndarray of shape (n_classes,)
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
    y : array-like of shape (n_examples,) or (n_examples, n_classes)
        One true label per example, or an indicator.
    sets : boolean array-like of shape (n_examples, n_classes)
    classes : array-like of shape (n_classes,), optional
        The class of each column. By default they are the sorted labels of ``y``.

    Returns
    -------
    CoverageReport

    Examples
    --------
    >>> report = coverage_report(["cat", "dog"], [[True, True], [True, False]])
    >>> report.coverage, report.mean_size
    (0.5, 1.5)
    """
    labels = read_labels(y, classes)
    members = _read_sets(sets)
    if members.shape != labels.indicator.shape:
        raise ValueError(
            f"sets has shape {members.shape}, but y has {len(labels)} examples of "
            f"{len(labels.classes)} classes; if it lacks some, name them all in classes=..."
        )
    rows, columns = np.arange(len(labels)), labels.indices
    if columns is None:
        rows, columns = np.nonzero(labels.indicator == 1)
    held, width = members[rows, columns], len(labels.classes)
    sizes = members.sum(axis=1)
    counts, true_sizes = np.bincount(columns, minlength=width), np.bincount(rows)
    with np.errstate(invalid="ignore"):
        return CoverageReport(
            coverage=float(np.sum(held / true_sizes[rows]) / np.count_nonzero(true_sizes)),
            mean_size=float(sizes.mean()),
            empty_share=float(np.mean(sizes == 0)),
            classes=labels.classes,
            class_counts=counts,
            class_coverage=np.bincount(columns, held, width) / counts,
            class_mean_size=np.bincount(columns, sizes[rows], width) / counts,
        )


def _read_sets(sets: ArrayLike) -> Array:
    members = np.asarray(sets)
    if members.dtype != bool and not np.isin(real_matrix(members, "sets"), (0, 1)).all():
        raise ValueError("sets must be boolean, as predict_set gives them")
    return members.astype(bool, copy=False)
