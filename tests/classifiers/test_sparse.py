import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

from pinfast import _core
from pinfast.classifiers import SparseKFDA, SparseLogisticRegression
from pinfast.classifiers._solvers import _reweighting
from pinfast.pairwise import cos_l1
from tests.classifiers.reference import dense_kfda


def test_logistic_worked_examples():
    model = SparseLogisticRegression(0.5).fit([[1], [-1]], [1, -1])
    assert_allclose([model.coef_[1, 0], model.intercept_[1]], [np.log(3), 0], atol=2e-3)
    model = SparseLogisticRegression(100).fit([[1], [2], [3], [-1]], [1, 1, 1, -1])
    assert_allclose([model.coef_[1, 0], model.intercept_[1]], [0, np.log(3)], atol=1e-3)


@given(st.integers(6, 70), st.integers(1, 150), st.floats(0.01, 1), st.booleans())
def test_logistic_is_optimal(isa, n, d, alpha, linear):
    rng = np.random.default_rng(n * d)
    X, Y, weights = rng.normal(size=(n, d)), np.eye(3)[np.arange(n) % 3], rng.uniform(0.5, 2, n)
    options = {"alpha": alpha, "kernel": "linear" if linear else "cos_l1"}
    model = SparseLogisticRegression(**options, n_jobs=1).fit(X, Y, weights)
    design, w = (X, model.coef_) if linear else (1 + cos_l1(X) / 2, model.dual_coef_)
    residuals = (Y - expit(model.class_scores(X))).T * weights
    slopes = residuals @ (design - design.mean(axis=0)) / alpha
    assert np.abs(slopes).max() < 1.005
    assert_allclose(slopes[w != 0], np.sign(w[w != 0]), atol=5e-3)
    assert_allclose(residuals.sum(axis=1), 0, atol=1e-2)
    threaded = SparseLogisticRegression(**options, n_jobs=3).fit(X, Y, weights)
    assert_array_equal(threaded.intercept_, model.intercept_)


def test_fisher_worked_examples(isa):
    column, ones = np.array([[1.0, 1, -1, -1]]), np.ones((1, 4))
    model = np.zeros((1, 2))
    _core.classifiers.solve_l1_problems(
        column, 2 * column, ones, [[True]], [2], model, False, 1e-6, 1
    )
    assert_allclose(model, [[1.5, 0]], atol=1e-5)
    kernel = np.pad(column, [(0, 3), (0, 0)])
    dual = _reweighting.reweighted_least_squares(kernel, 2 * column, ones, np.ones(1), 0)
    assert_allclose(dual, [[1.866025, 0, 0, 0]], atol=1e-5)


@pytest.mark.parametrize(
    ("options", "q"),
    [({"penalty": "jeffreys"}, 0), ({"alpha": 0.5, "q": 0.5}, 0.5), ({"alpha": 0.5}, 1)],
)
@pytest.mark.parametrize("few", [10, 1200], ids=["conjugate gradients", "factorised"])
def test_fisher_matches_the_dense_iteration(blobs, monkeypatch, options, q, few):
    monkeypatch.setattr(_reweighting, "_FEW", few)
    monkeypatch.setattr(_reweighting, "_FEWEST_TO_REFINE", 5)
    X, y = blobs(80, 30, apart=0.7)
    model = SparseKFDA(kernel="cos_l1", **options).fit(X, y)
    expected = dense_kfda(1 + cos_l1(X) / 2, np.eye(3, dtype=bool)[y], q, 0.5)
    assert_allclose(model.class_scores(X), expected, atol=0.02 if q == 1 else 1e-3)
    assert 0 < len(model.support_) < 80


@pytest.mark.parametrize("penalty", ["lq", "jeffreys"])
def test_fisher_warns_when_nothing_survives(blobs, penalty):
    X, y = blobs()
    with pytest.warns(UserWarning, match="no coefficient survived"):
        model = SparseKFDA(1e6, penalty=penalty, kernel="cos_l1").fit(X, y)
    assert not model.class_scores(X).any()


@pytest.mark.parametrize("options", [{"q": 0}, {"q": 2}, {"penalty": "l2"}])
def test_fisher_refuses_bad_penalties(options):
    with pytest.raises(ValueError, match=f"{next(iter(options))} must be"):
        SparseKFDA(**options).fit([[0], [1]], [0, 1])
