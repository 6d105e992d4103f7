"""From whatever form ``y`` has to `Labels`."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from pinfast._utils.arrays import Array
from pinfast._utils.tables import listed, tallied


@dataclass(frozen=True, eq=False)
class Labels:
    """Labels in the form that every estimator works with.

    Attributes
    ----------
    classes : ndarray of shape (n_classes,)
    indicator : float32 ndarray of shape (n_rows, n_classes)
        1 is positive, 0 negative and NaN ignored.
    multilabel : bool
        Whether ``y`` was an indicator matrix.
    indices : ndarray of shape (n_rows,) or None
        Each row's position in ``classes``; None if ``multilabel``.
    """

    classes: Array
    indicator: Array
    multilabel: bool
    indices: Array | None = None

    def __len__(self) -> int:
        return len(self.indicator)

    def __repr__(self) -> str:
        counts = tallied(self.classes.tolist(), (self.indicator == 1).sum(axis=0).tolist())
        return f"<Labels of {len(self):,} rows{', several each' * self.multilabel}: {counts}>"

    def take(self, rows: Array | list[int] | slice) -> "Labels":
        """The labels of some rows, under the same list of classes.

        Parameters
        ----------
        rows : ndarray, list of int or slice

        Returns
        -------
        Labels
        """
        indices = None if self.indices is None else self.indices[rows]
        return replace(self, indicator=self.indicator[rows], indices=indices)


def read_labels(y: Any, classes: ArrayLike | None = None) -> Labels:
    """Read one label per row, or an indicator matrix.

    Parameters
    ----------
    y : sequence of n_rows hashables, matrix of shape (n_rows, n_classes), or Labels
        A matrix may be nested lists, an array, a sparse matrix or a DataFrame. In it 1 is positive,
        0 or -1 negative and NaN ignored. Tuples in a list are labels, not rows of a matrix, and so
        are the values of a single column that is no indicator, or that is a DataFrame's only one.
        Lists or sets of names, one per row, stand for the indicator of those names.
    classes : array-like of shape (n_classes,), optional
        The classes, in order; any other label is an error. By default they are the sorted labels,
        a DataFrame's column names, or the column numbers.

    Returns
    -------
    Labels

    Examples
    --------
    >>> labels = read_labels([["rust", "scab"], [], ["rust"]])
    >>> labels.classes.tolist(), labels.indicator.tolist()
    (['rust', 'scab'], [[1.0, 1.0], [0.0, 0.0], [1.0, 0.0]])
    """
    known = None if classes is None else as_label_array(classes)
    if isinstance(y, Labels):
        if known is None or known.tolist() == y.classes.tolist():
            return y
        if y.indices is None:
            return _read_indicator(y.indicator, y.classes, known)
        y = y.classes[y.indices]
    if isinstance(y, Iterator):
        y = list(y)
    if _is_one_column_of_labels(y, known):
        y = np.asarray(y)[:, 0]
    if (lists := lists_of_names(y)) is not None:
        return _read_lists(lists, known)
    values = as_label_array(y.toarray() if sparse.issparse(y) else y)
    if values.ndim not in (1, 2):
        raise ValueError(f"y should be a 1d array of labels or a matrix, not shape {values.shape}")
    if values.size == 0:
        raise ValueError("y is empty")
    if values.ndim == 2 and (values.shape[1] > 1 or _as_indicator(values) is not None):
        names = as_label_array(list(y.columns)) if hasattr(y, "columns") else None
        return _read_indicator(values, names, known)

    found, indices = distinct_values(values.ravel(), "y")
    if known is not None:
        found, indices = known, positions_in(found, known)[indices]
    elif found.dtype.kind == "f" and (found != np.round(found)).any():
        raise ValueError(
            "Unknown label type: y holds continuous values; give whole numbers or text"
        )
    indicator = np.zeros((len(indices), len(found)), np.float32)
    indicator[np.arange(len(indices)), indices] = 1
    return Labels(found, indicator, False, indices)


def are_column_numbers(classes: Array) -> bool:
    """Whether the classes are only the numbers of the columns."""
    return classes.tolist() == list(range(len(classes)))


def distinct_values(values: Any, name: str) -> tuple[Array, Array]:
    """The distinct hashables among ``values`` in order, and each value's position among them."""
    array = as_label_array(values)
    if array.ndim != 1:
        raise ValueError(f"{name} must hold one value per row, not shape {array.shape}")
    if array.dtype != object:
        found, indices = np.unique(array, return_inverse=True)
    else:
        try:
            found = as_label_array(_in_order(set(array)))
        except TypeError as error:
            raise ValueError(f"{name} must hold one hashable value per row: {error}") from error
        indices = positions_in(array, found)
    if found.dtype.kind in "fO" and any(map(_is_missing, found)):
        raise ValueError(f"{name} contains None, NaN or infinity; leave those rows out")
    return found, indices


def _is_one_column_of_labels(y: Any, known: Array | None) -> bool:
    """``frame[["label"]]`` means ``frame["label"]``, unless it is for a model of one class."""
    if not hasattr(y, "columns") or len(y.columns) != 1 or (known is not None and len(known) == 1):
        return False
    return not any(map(_is_missing, np.asarray(y)[:, 0]))


def lists_of_names(y: Any) -> list[list[Any]] | None:
    """The rows, if they list labels and are no matrix of 0 and 1 or single column of labels."""
    if not isinstance(y, list | tuple) and len(getattr(y, "shape", ())) != 1:
        return None
    if not len(y) or not all(isinstance(row, list | set | np.ndarray) for row in y):
        return None
    if any(getattr(row, "ndim", 1) != 1 for row in y):
        return None
    rows = [row.tolist() if isinstance(row, np.ndarray) else list(row) for row in y]
    if any(isinstance(row, set) for row in y):
        return rows
    widths, cells = set(map(len, rows)), [cell for row in rows for cell in row]
    if widths == {1} and isinstance(y, list | tuple):
        return None
    if any(isinstance(cell, str) and cell not in ("0", "1", "-1") for cell in cells):
        return rows
    return rows if len(widths) > 1 and any(cell not in (0, 1, -1) for cell in cells) else None


def _read_lists(rows: list[list[Any]], known: Array | None) -> Labels:
    if not (names := [name for row in rows for name in row]):
        raise ValueError("y names no label at all")
    found, columns = distinct_values(np.fromiter(names, object, len(names)), "y")
    if known is not None:
        found, columns = known, positions_in(found, known)[columns]
    indicator = np.zeros((len(rows), len(found)), np.float32)
    indicator[np.repeat(np.arange(len(rows)), list(map(len, rows))), columns] = 1
    return Labels(found, indicator, True)


def as_label_array(values: Any) -> Array:
    """An array in which tuples stay whole and numbers beside text stay numbers."""
    if hasattr(values, "__array__") or isinstance(values, str) or not np.iterable(values):
        return np.asarray(values)
    items = list(values)
    kinds = set(map(type, items))
    numbers = (int, np.integer), (float, np.floating), (bool, np.bool_)
    if any(all(issubclass(kind, family) for kind in kinds) for family in (*numbers, str)):
        return np.asarray(items)
    if all(issubclass(kind, list | np.ndarray) for kind in kinds):
        if len(set(map(len, items))) > 1:
            raise ValueError(
                "the rows differ in length; give an indicator, or lists of label names"
            )
        return np.asarray(items)
    return np.fromiter(items, object, len(items))


def _in_order(values: set[Any]) -> list[Any]:
    by_type = sorted(values, key=lambda value: (type(value).__name__, repr(value)))
    try:
        return sorted(by_type)
    except TypeError:
        return by_type


def _is_missing(value: Hashable) -> bool:
    if isinstance(value, float | np.floating):
        return not np.isfinite(value)
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def positions_in(values: Array, classes: Array, name: str = "y") -> Array:
    """The position of each value among the classes."""
    position = {label: index for index, label in enumerate(classes.tolist())}
    if len(position) < len(classes):
        raise ValueError("each class must be named only once")
    try:
        return np.fromiter(map(position.__getitem__, values.tolist()), np.intp, len(values))
    except KeyError as error:
        shown = listed(classes.tolist(), 10)
        raise ValueError(f"{name} names {error}, which is not among the classes: {shown}") from None


def _as_indicator(values: Array) -> Array | None:
    """The matrix as 1, 0 and NaN, or None if it holds anything else."""
    if values.dtype == object:
        cells = [np.nan if _is_missing(cell) else cell for cell in values.flat]
        values = np.asarray(cells).reshape(values.shape)
    if values.dtype.kind not in "biuf":
        return None
    positive, ignored = values == 1, np.isnan(values)
    if not (positive | ignored | (values == 0) | (values == -1)).all():
        return None
    return np.where(ignored, np.float32(np.nan), positive)


def _read_indicator(values: Array, names: Array | None, known: Array | None) -> Labels:
    indicator = _as_indicator(values)
    if indicator is None:
        raise ValueError("y as a matrix may hold only 1 (positive), 0 or -1 (negative) and NaN")
    width = indicator.shape[1]
    if known is not None and len(known) != width:
        raise ValueError(f"y has {width} columns, but there are {len(known)} classes")
    if names is None or are_column_numbers(names):
        return Labels(np.arange(width) if known is None else known, indicator, True)
    if known is not None and are_column_numbers(known):
        return Labels(known, indicator, True)
    positions_in(names, names)
    classes = names if known is None else known
    return Labels(classes, indicator[:, np.argsort(positions_in(names, classes))], True)
