import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from pinfast.classifiers import SVM, KernelRidge, SparseLogisticRegression
from pinfast.classifiers._solvers import _base, _streaming
from pinfast.classifiers._solvers._base import Solver
from pinfast.vectors import Vectors


@pytest.mark.parametrize("model", [SVM(1), SVM(1, loss="squared_hinge"), KernelRidge(0.5)])
def test_streaming_matches_the_kernel_matrix(isa, model, blobs, with_ignored, tmp_path):
    X, y = blobs(600, 300, apart=0.15)
    Y, folds = with_ignored(y), np.arange(600) % 2
    exact = clone(model).fit(X, Y, folds=folds)
    with Vectors(*X.shape, memory_limit=0, cache_dir=tmp_path) as vectors:
        vectors[:] = X
        streamed = clone(model).set_params(memory_limit=1e5, random_state=0)
        streamed.fit(vectors, Y, folds=folds)
    assert not hasattr(streamed, "dual_coef_")
    assert np.abs(streamed.class_scores(X) - exact.class_scores(X)).mean() < 0.03
    assert np.abs(streamed.out_of_fold_scores_ - exact.out_of_fold_scores_).mean() < 0.03


@pytest.mark.parametrize("memory_limit", [1e3, 1e5])
def test_enough_folds_are_scored_however_few_models_fit(blobs, monkeypatch, memory_limit):
    monkeypatch.setattr(_streaming, "_CALIBRATION_GROUPS", 150)
    X, y = blobs(500, 200)
    folds = np.arange(500) % 5
    scores = (
        SVM(memory_limit=memory_limit, random_state=0).fit(X, y, folds=folds).out_of_fold_scores_
    )
    assert_allclose(np.isnan(scores).any(axis=1), folds >= 2)
    assert np.mean(scores.argmax(axis=1)[folds < 2] == y[folds < 2]) > 0.95


def test_a_group_counts_once_among_the_scored_rows(blobs, monkeypatch):
    monkeypatch.setattr(_streaming, "_CALIBRATION_GROUPS", 150)
    X, y = blobs(500, 200)
    groups = np.arange(500) % 250
    model = KernelRidge(1, memory_limit=1e5, random_state=0)
    scores = model.cross_fit(X, y, groups % 5, groups=groups)
    assert_array_equal(np.isnan(scores).any(axis=1), groups % 5 >= 3)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("model", [SVM(0.5), KernelRidge(2)])
def test_large_groups_are_all_scored_from_a_few_rows(model, classes, blobs, monkeypatch):
    monkeypatch.setattr(_streaming, "_THINNED_ROWS", 120)
    originals, labels = blobs(60, 300, classes=classes, apart=0.15)
    groups = np.repeat(np.arange(60), 5 + np.arange(60) % 7)
    X, y, folds = originals[groups], labels[groups], groups // 6 % 5
    exact = clone(model).cross_fit(X, y, folds)
    for seed in (0, 1):
        streamed = clone(model).set_params(memory_limit=1e4, random_state=seed)
        scores = streamed.cross_fit(X, y, folds, groups=groups)
        rows = np.flatnonzero(np.isfinite(scores).all(axis=1))
        assert_array_equal(np.bincount(groups[rows]), np.full(60, 2))
        assert_allclose(scores[rows], exact[rows], atol=0.03)
        assert not hasattr(streamed, "dual_coef_")


def test_drawn_folds_keep_groups_together(rng):
    groups = np.arange(120) % 40
    X, y = rng.normal(size=(40, 200))[groups], groups % 2
    scores = KernelRidge(random_state=0).fit(X, y, groups=groups).out_of_fold_scores_
    assert np.mean(scores.argmax(axis=1) == y) < 0.8
    with pytest.raises(ValueError, match="groups has 119 values"):
        KernelRidge().fit(X, y, groups=groups[1:])


@pytest.mark.parametrize("model", [SVM(1), KernelRidge(1)])
def test_long_rows_give_the_same_model_past_the_limit(model, blobs, tmp_path):
    X, y = blobs(900, 1000)
    with Vectors(*X.shape, cache_dir=tmp_path) as vectors:
        vectors[:] = X
        folds = np.arange(900) % 10
        expected = clone(model).fit(vectors, y, folds=folds)
        limited = clone(model).set_params(memory_limit=1e5)
        tracemalloc.start()
        limited.fit(vectors, y, folds=folds)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 4 * 900**2 / 2
    assert_array_equal(limited.coef_, expected.coef_)
    assert_array_equal(limited.out_of_fold_scores_, expected.out_of_fold_scores_)


def test_very_many_long_rows_are_streamed():
    count = _base._MOST_KERNEL_ROWS
    assert KernelRidge(memory_limit=1).uses_gram(count, 10**6)
    assert not KernelRidge(memory_limit=1).uses_gram(count + 1, 10**6)


@pytest.mark.parametrize("kind", [SVM, KernelRidge, SparseLogisticRegression])
def test_tall_data_needs_no_square_matrix(kind, blobs):
    X, y = blobs(6000, 8, classes=2, apart=1)
    tracemalloc.start()
    model = kind(1.0, random_state=0).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6000**2 / 4
    assert model.score(X, y) > 0.85


def test_a_small_sample_cannot_choose_a_tiny_penalty(blobs, monkeypatch):
    X, y = blobs(600, 300)
    monkeypatch.setattr(Solver, "climb", lambda self, values, start: values[-1])
    assert KernelRidge(memory_limit=1e5, random_state=0).fit(X, y).alpha_ > 0.3
    assert SVM(memory_limit=1e5, random_state=0).fit(X, y).C_ < 4
