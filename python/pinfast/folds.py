"""Who is held out. Classifiers, learned saliency, fusion and calibration share these folds."""

import numbers
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils import check_random_state

from pinfast._utils.arrays import Array
from pinfast.labels import distinct_values, read_labels


def assign_folds(
    labels: Any, n_folds: int = 5, groups: Any = None, random_state: Any = None
) -> Array:
    """Spread every class evenly over the folds, keeping each group in one.

    Classes are dealt from the rarest to the commonest, so a class of two rows lands in two folds.

    Parameters
    ----------
    labels : Labels, or anything that `read_labels` takes
    n_folds : int
        With fewer rows or groups than this, each is a fold.
    groups : sequence of n_rows hashables, optional
    random_state : int, RandomState or None

    Returns
    -------
    int ndarray of shape (n_rows,)
        Fold numbers from 0; no fold is empty.
    """
    labels = read_labels(labels)
    if not isinstance(n_folds, numbers.Integral) or n_folds < 2:
        raise ValueError(f"the number of folds must be an integer of at least 2, not {n_folds!r}")
    group_of = np.arange(len(labels)) if groups is None else distinct_values(groups, "groups")[1]
    if len(group_of) != len(labels):
        raise ValueError(f"groups has {len(group_of)} values, but there are {len(labels)} labels")
    n_groups = int(group_of.max()) + 1
    if n_groups < 2:
        raise ValueError("holding rows out needs at least 2 rows in different groups")
    group_of = check_random_state(random_state).permutation(n_groups)[group_of]
    n_folds = min(n_folds, n_groups)
    if groups is None and labels.indices is not None:
        # What the dealing below comes to for single rows: once around the folds after another.
        class_sizes = np.bincount(labels.indices)[labels.indices]
        return np.argsort(np.lexsort((group_of, labels.indices, class_sizes))) % n_folds

    if labels.indices is None:
        rows, classes = np.nonzero(labels.indicator == 1)
    else:
        rows, classes = np.arange(len(labels)), labels.indices
    shape = len(labels.classes), n_groups
    counts = sparse.csr_array((np.ones(len(rows), np.intp), (classes, group_of[rows])), shape)
    sizes = np.bincount(group_of)
    fold_of = np.full(n_groups, -1)
    totals = np.zeros(n_folds)

    def deal(members: Array, amounts: Array) -> None:
        """Place the members that have no fold yet, largest first, where the amount is least."""
        waiting = fold_of[members] < 0
        held = np.bincount(fold_of[members[~waiting]], amounts[~waiting], len(totals))
        for amount in np.unique(amounts[waiting])[::-1]:
            batch = members[waiting & (amounts == amount)]
            fold_of[batch] = _emptiest_places(held, totals, amount, len(batch))
            held = held + amount * np.bincount(fold_of[batch], minlength=len(totals))
            np.add.at(totals, fold_of[batch], sizes[batch])

    for index in np.argsort(np.diff(counts.indptr), kind="stable"):
        span = slice(*counts.indptr[index : index + 2])
        deal(counts.indices[span], counts.data[span])
    deal(np.arange(n_groups), sizes)  # those that belong to no class
    return fold_of[group_of]


def _emptiest_places(held: Array, totals: Array, amount: int, count: int) -> Array:
    """The folds that ``count`` items of one ``amount`` go to if each takes the emptiest."""
    order = np.argsort(totals, kind="stable")
    depth = min(count, count // len(held) + int(np.ptp(held) // amount) + 2)
    levels = held[order] + amount * np.arange(depth)[:, None]
    return order[np.argsort(levels, axis=None, kind="stable")[:count] % len(held)]


def read_folds(folds: ArrayLike, n_rows: int) -> Array:
    """Check a caller's fold numbers, and renumber them from 0."""
    found, numbers_from_zero = distinct_values(folds, "folds")
    if len(numbers_from_zero) != n_rows:
        raise ValueError(f"folds has {len(numbers_from_zero)} values, but there are {n_rows} rows")
    if len(found) < 2:
        raise ValueError("folds must name at least 2 folds")
    return numbers_from_zero


def splits(folds: ArrayLike) -> Iterator[tuple[Array, Array]]:
    """Yield the row numbers ``(train, held_out)`` of each fold."""
    folds = np.asarray(folds)
    for fold in np.unique(folds):
        yield np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
