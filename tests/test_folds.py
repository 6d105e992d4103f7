import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.model_selection import StratifiedGroupKFold

from pinfast.folds import assign_folds, read_folds, splits


@given(st.lists(st.integers(0, 6), min_size=2, max_size=60), st.integers(2, 7))
def test_classes_and_folds_are_even(y, n_folds):
    y = np.array(y)
    folds = assign_folds(y, n_folds, random_state=0)
    used = min(n_folds, len(y))
    assert np.ptp(np.bincount(folds, minlength=used)) <= 1
    for label in set(y):
        assert np.ptp(np.bincount(folds[y == label], minlength=used)) <= 1


def test_several_labels_per_row_are_stratified(rng):
    y = rng.random((2000, 8)) < np.geomspace(0.003, 0.4, 8)
    folds = assign_folds(y, random_state=0)
    counts = np.array([y[held_out].sum(axis=0) for _, held_out in splits(folds)])
    assert np.ptp(counts, axis=0).max() <= 2
    assert np.ptp(np.bincount(folds)) <= 1


def test_a_group_stays_in_one_fold(rng):
    groups = rng.integers(0, 200, 1000)
    folds = assign_folds(groups % 4, groups=[f"g{group}" for group in groups], random_state=0)
    for train, held_out in splits(folds):
        assert not set(groups[train]) & set(groups[held_out])
        assert abs(len(held_out) - 200) <= 10


def test_the_seed_decides():
    y = np.arange(100) % 3
    assert_array_equal(assign_folds(y, random_state=1), assign_folds(y, random_state=1))
    assert (assign_folds(y, random_state=1) != assign_folds(y, random_state=2)).any()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: assign_folds([0, 1], 1), "at least 2"),
        (lambda: assign_folds([0, 1], groups=[5, 5]), "different groups"),
        (lambda: assign_folds([0, 1], groups=[5]), "groups has 1"),
        (lambda: read_folds([0, 1], 3), "folds has 2"),
        (lambda: read_folds([4, 4], 2), "at least 2"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@given(
    st.lists(st.tuples(st.integers(0, 7), st.integers(0, 7)), min_size=2, max_size=40),
    st.booleans(),
)
def test_groups_stay_whole_and_no_fold_is_empty(rows, as_indicator):
    y, groups = np.transpose(rows)
    assume(np.ptp(groups))
    if as_indicator:
        y = (y[:, None] >> np.arange(3)) % 2
    folds = assign_folds(y, groups=groups, random_state=0)
    assert set(folds) == set(range(min(5, len(set(groups)))))
    assert len(set(zip(groups, folds, strict=True))) == len(set(groups))


def unevenness(y, held_out_rows):
    """For each class, the most rows that a fold has minus the fewest."""
    return np.ptp([np.bincount(y[rows], minlength=y.max() + 1) for rows in held_out_rows], axis=0)


@pytest.mark.parametrize(("n_groups", "purity"), [(200, 0), (30, 0), (30, 0.7), (200, 1)])
def test_groups_are_stratified_about_as_well_as_scikit_learn_does(rng, n_groups, purity):
    groups = rng.integers(0, n_groups, 1000)
    y = np.where(rng.random(1000) < purity, groups % 7, rng.integers(0, 7, 1000))
    ours = [rows for _, rows in splits(assign_folds(y, groups=groups, random_state=0))]
    theirs = [rows for _, rows in StratifiedGroupKFold(5).split(y, y, groups)]
    assert unevenness(y, ours).mean() <= 1.1 * unevenness(y, theirs).mean() + 1


def test_a_hundred_thousand_groups_of_copies_are_even(rng):
    groups = rng.integers(0, 100_000, 200_000)
    folds = assign_folds(groups % 10, groups=groups, random_state=0)
    assert unevenness(groups % 10, [rows for _, rows in splits(folds)]).max() <= 1
