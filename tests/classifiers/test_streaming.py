import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

from pinfast.classifiers import SVM, KernelRidge, SparseLogisticRegression
from pinfast.classifiers._solvers import _streaming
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
    monkeypatch.setattr(_streaming, "_CALIBRATION_ROWS", 150)
    X, y = blobs(500, 200)
    folds = np.arange(500) % 5
    scores = (
        SVM(memory_limit=memory_limit, random_state=0).fit(X, y, folds=folds).out_of_fold_scores_
    )
    assert_allclose(np.isnan(scores).any(axis=1), folds >= 2)
    assert np.mean(scores.argmax(axis=1)[folds < 2] == y[folds < 2]) > 0.95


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
