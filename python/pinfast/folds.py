"""Who is held out. Classifiers, learned saliency, fusion and calibration share these folds."""

import numbers
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from pinfast._utils.arrays import Array
from pinfast.labels import Labels, distinct_values, read_labels


def assign_folds(
    labels: Any, n_folds: int = 5, groups: Any = None, random_state: Any = None
) -> Array:
    """Spread every class evenly over the folds, keeping each group in one.

    Groups that mix classes are placed first, each where it keeps the classes most even. The other
    groups and single rows then fill the gaps class by class, from the rarest to the commonest, so
    a class of two rows lands in two folds.

    Parameters
    ----------
    labels : Labels, or anything that `read_labels` takes
        One label per row, or an indicator.
    n_folds : int
        With fewer rows or groups than this, each is a fold.
    groups : sequence of n_rows hashables, optional
        Rows with the same value share a fold. By default each row is a group of its own.
    random_state : int, RandomState or None
        Breaks the ties between groups.

    Returns
    -------
    int ndarray of shape (n_rows,)
        Fold numbers from 0; no fold is empty.

    Raises
    ------
    ValueError
        If there are fewer than two folds or groups.

    Examples
    --------
    >>> assign_folds(["cat", "cat", "dog", "dog"], 2, groups=list("abcc"), random_state=0)
    array([0, 1, 0, 0])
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
    counts, sizes = _count_by_group(labels, group_of), np.bincount(group_of)
    placement = _Placement(sizes, min(n_folds, n_groups))
    is_mixed = (np.bincount(counts.groups, minlength=n_groups) > 1) & (sizes > 1)
    placement.place_mixed(counts, is_mixed)
    for entries in sorted(_entries_by_value(counts.classes), key=len):
        placement.place_evenly(counts.groups[entries], counts.rows[entries])
    placement.place_evenly(np.arange(n_groups), sizes)  # those that belong to no class
    return placement.fold_of[group_of]


class _Counts(NamedTuple):
    """An entry for each class that a group holds, sorted by class and then by group."""

    classes: Array
    groups: Array
    rows: Array  # how many of the group's rows have the class


def _count_by_group(labels: Labels, group_of: Array) -> _Counts:
    if labels.indices is None:
        rows, classes = np.nonzero(labels.indicator == 1)
    else:
        rows, classes = np.arange(len(labels)), labels.indices
    # A sparse matrix would do this too, but SciPy 1.13.0 does not add up its repeated entries.
    pairs, counts = np.unique(classes * len(labels) + group_of[rows], return_counts=True)
    return _Counts(pairs // len(labels), pairs % len(labels), counts)


def _entries_by_value(values: Array) -> list[Array]:
    """The positions that hold each distinct value, from the lowest value up."""
    order = np.argsort(values, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(values[order])) + 1) if len(values) else []


class _Placement:
    """Gives groups their folds, and keeps count of the rows in each fold."""

    def __init__(self, group_sizes: Array, n_folds: int) -> None:
        self.group_sizes = group_sizes
        self.fold_of = np.full(len(group_sizes), -1)
        self.fold_sizes = np.zeros(n_folds)

    def place_mixed(self, counts: _Counts, is_mixed: Array) -> None:
        """Place the groups of several classes one by one, the weightiest first.

        A group holds a share of each class, and so does a fold. The group goes to the fold that
        adds least to the sum of the folds' squared shares, which is least when they are equal.
        """
        totals = np.bincount(counts.classes, counts.rows)
        classes, groups, rows = (values[is_mixed[counts.groups]] for values in counts)
        shares = rows / totals[classes]
        weights = np.bincount(groups, shares**2)
        held = np.zeros((len(totals), len(self.fold_sizes)))
        for entries in sorted(_entries_by_value(groups), key=lambda e: -weights[groups[e[0]]]):
            group, own_classes, own_shares = groups[entries[0]], classes[entries], shares[entries]
            fold = np.lexsort((self.fold_sizes, own_shares @ held[own_classes]))[0]
            held[own_classes, fold] += own_shares
            self.fold_of[group] = fold
            self.fold_sizes[fold] += self.group_sizes[group]

    def place_evenly(self, groups: Array, amounts: Array) -> None:
        """Place those of ``groups`` that have no fold yet, so that ``amounts`` add up evenly."""
        n_folds, waiting = len(self.fold_sizes), self.fold_of[groups] < 0
        held = np.bincount(self.fold_of[groups[~waiting]], amounts[~waiting], n_folds)
        for amount in np.unique(amounts[waiting])[::-1]:
            batch = groups[waiting & (amounts == amount)]
            folds = _emptiest_places(held, self.fold_sizes, amount, len(batch))
            self.fold_of[batch] = folds
            held = held + amount * np.bincount(folds, minlength=n_folds)
            self.fold_sizes += np.bincount(folds, self.group_sizes[batch], n_folds)


def _emptiest_places(held: Array, totals: Array, amount: int, count: int) -> Array:
    """The folds that ``count`` items of one ``amount`` go to if each takes the emptiest.

    ``held`` is what each fold has so far. Among equals, the fold with the lowest total comes first.
    """
    order = np.argsort(totals, kind="stable")
    depth = min(count, count // len(held) + int(np.ptp(held) // amount) + 2)
    levels = held[order] + amount * np.arange(depth)[:, None]
    return order[np.argsort(levels, axis=None, kind="stable")[:count] % len(held)]


def read_folds(folds: ArrayLike, n_rows: int) -> Array:
    """Check a caller's folds, and number them from 0.

    Parameters
    ----------
    folds : sequence of n_rows hashables
        The fold of each row.
    n_rows : int

    Returns
    -------
    int ndarray of shape (n_rows,)

    Raises
    ------
    ValueError
        If the length is wrong, or all rows are in one fold.
    """
    found, numbers_from_zero = distinct_values(folds, "folds")
    if len(numbers_from_zero) != n_rows:
        raise ValueError(f"folds has {len(numbers_from_zero)} values, but there are {n_rows} rows")
    if len(found) < 2:
        raise ValueError("folds must name at least 2 folds")
    return numbers_from_zero


def splits(folds: ArrayLike) -> Iterator[tuple[Array, Array]]:
    """Split the rows once for each fold, as scikit-learn's ``cv`` argument takes them.

    Parameters
    ----------
    folds : array-like of shape (n_rows,)

    Yields
    ------
    train, held_out : int ndarrays
        The row numbers outside the fold, and those inside it.
    """
    folds = np.asarray(folds)
    for fold in np.unique(folds):
        yield np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
