"""Labels for training a model, and labels under the classes of a trained one."""

import warnings
from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils.validation import column_or_1d

from pinfast._utils.arrays import Array
from pinfast._utils.tables import listed
from pinfast.labels._reading import (
    Labels,
    are_column_numbers,
    as_label_array,
    lists_of_names,
    read_labels,
)


def read_training_labels(y: Any, n_rows: int, samples: Iterable[Any] = ()) -> Labels:
    """Like `read_labels`, for labels from which every class can be learned.

    The columns of a plain indicator take the names that the ``samples`` carry.
    """
    labels = _named_by(samples, read_labels(y))
    if len(labels) != n_rows:
        raise ValueError(f"there are {n_rows} rows to train on, but y has {len(labels)}")
    if not labels.multilabel and isinstance(y, np.ndarray) and y.ndim == 2:
        column_or_1d(y, warn=True)  # scikit-learn's warning about a column of labels
    two_sided = (labels.indicator == 1).any(axis=0) & (labels.indicator == 0).any(axis=0)
    if labels.multilabel and not two_sided.all():
        name = labels.classes.tolist()[two_sided.argmin()]
        raise ValueError(f"class {name!r} needs both a positive and a negative row in y")
    if not two_sided.any():
        raise ValueError("y holds only one class, and at least 2 are needed")
    return labels


def read_held_out_labels(
    y: Any, samples: Iterable[Any], classes: Array, multilabel: bool
) -> Labels:
    """Labels under the ``classes`` of a trained model, whatever class list they came with.

    The columns of an indicator are matched by name, which may come from the ``samples``. A class
    that the indicator lacks is ignored in every row, and one that the model lacks is left out.
    """
    if not multilabel:
        labels = read_labels(y, classes)
        if labels.multilabel:
            raise ValueError("y must be one label per image, as it was in training")
        return labels
    is_one_class = len(classes) == len(getattr(y, "columns", ())) == 1
    labels = _named_by(samples, read_labels(y, classes if is_one_class else None))
    if labels.multilabel and (are_column_numbers(labels.classes) or are_column_numbers(classes)):
        return read_labels(y, classes)
    column = {name: index for index, name in enumerate(classes.tolist())}
    names = labels.classes.tolist()
    if are_column_numbers(classes) or not any(name in column for name in names):
        kind = "name its classes" if labels.multilabel else "be an indicator matrix"
        raise ValueError(f"y must {kind}, as in training: {listed(list(column))}")
    # Labels that are listed per row do say that a class they never mention is absent.
    is_matrix = labels.multilabel and lists_of_names(y) is None
    indicator = np.full((len(labels), len(classes)), np.nan if is_matrix else 0, np.float32)
    for name, values in zip(names, labels.indicator.T, strict=True):
        if name in column:
            indicator[:, column[name]] = values
    shown = (labels.indicator == 1).any(axis=0)
    if unknown := [n for n, used in zip(names, shown, strict=True) if used and n not in column]:
        message = f"the model lacks the classes {listed(unknown)}; those labels are left out"
        warnings.warn(message, stacklevel=3)
    return Labels(classes, indicator, True)


def _named_by(samples: Iterable[Any], labels: Labels) -> Labels:
    """An indicator without names, under those of the samples if they have one per column."""
    if not (
        labels.multilabel and are_column_numbers(labels.classes) and isinstance(samples, Collection)
    ):
        return labels
    carried = {id(names): names for s in samples if (names := getattr(s, "classes", None))}
    lists = {tuple(names) for names in carried.values() if len(names) == len(labels.classes)}
    if len(lists) > 1:
        raise ValueError(
            "the samples come from data sets with different classes, so the columns of y have no "
            "one meaning; give y as lists of label names"
        )
    return replace(labels, classes=as_label_array(lists.pop())) if lists else labels
