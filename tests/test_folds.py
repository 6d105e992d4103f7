import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from pinfast.folds import assign_folds, read_folds, splits


@given(st.lists(st.integers(0, 6), min_size=2, max_size=60), st.integers(2, 7))
def test_classes_and_folds_are_even(y, n_folds):
    y = np.array(y)
    folds = assign_folds(y, n_folds, random_state=0)
    used = min(n_folds, len(y))
    assert np.ptp(np.bincount(folds, minlength=used)) <= 1
    for label in set(y):
        assert np.ptp(np.bincount(folds[y == label], minlength=used)) <= 1


def test_several_labels_a_row_are_stratified(rng):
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


@pytest.mark.parametrize(("n", "n_classes", "n_folds"), [(3, 2, 5), (101, 7, 4), (300, 90, 5)])
def test_no_groups_are_groups_of_one(rng, n, n_classes, n_folds):
    y = rng.integers(0, n_classes, n)
    alone = assign_folds(y, n_folds, np.arange(n), random_state=0)
    np.testing.assert_array_equal(assign_folds(y, n_folds, random_state=0), alone)
