import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.svm import SVC

from pinfast.classifiers import SVM


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_two_points(loss):
    model = SVM(C=0.25, loss=loss).fit([[1], [-1]], [1, -1])
    assert_allclose(model.coef_, [[-0.5], [0.5]], atol=1e-6)
    assert_allclose(model.intercept_, 0, atol=1e-6)


@pytest.mark.parametrize(("n", "d", "C"), [(37, 5, 10), (90, 120, 1), (64, 20, 0.01)])
def test_hinge_matches_libsvm(isa, blobs, rng, n, d, C):
    X, y = blobs(n, d)
    weights = rng.uniform(0.5, 2, n)
    model = SVM(C, n_jobs=1).fit(X, y, weights)
    for label, scores in enumerate(model.class_scores(X).T):
        peer = SVC(C=C, kernel="linear", tol=1e-4).fit(X, y == label, weights)
        assert_allclose(scores, peer.decision_function(X), atol=1e-2)
    assert_array_equal(SVM(C, n_jobs=3).fit(X, y, weights).dual_coef_, model.dual_coef_)


def test_squared_hinge_is_stationary(isa, blobs):
    X, y = blobs(53, 20)
    model = SVM(3, loss="squared_hinge").fit(X, y)
    signs = 2 * np.eye(3)[y] - 1
    pull = 2 * 3 * signs * np.maximum(0, 1 - signs * model.class_scores(X))
    assert_allclose(model.dual_coef_, pull.T, atol=1e-2)
    assert_allclose(model.dual_coef_.sum(axis=1), 0, atol=1e-9)


@pytest.mark.parametrize(
    ("costs", "bias", "own"), [((0.5, 0.01), -0.991667, -0.491667), ((500, 10), -0.967213, 1)]
)
def test_one_exemplar_against_sixty(costs, bias, own):
    y = np.arange(61) == 0
    model = SVM(1, kernel="precomputed").fit(np.eye(61), y, np.where(y, *costs))
    assert model.intercept_[1] == pytest.approx(bias, abs=1e-3)
    assert model.decision_function(np.eye(61))[0] == pytest.approx(own, abs=1e-3)


def test_a_constant_in_the_kernel_changes_nothing(blobs):
    X, y = blobs()
    plain, shifted = (
        SVM(1, kernel="precomputed").fit(K, y).class_scores(K) for K in (X @ X.T, X @ X.T - 1000)
    )
    assert_allclose(shifted, plain, atol=5e-3)


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@pytest.mark.parametrize("C", [0.01, 10])
def test_few_features_match_the_kernel_matrix(isa, blobs, with_ignored, rng, loss, C):
    X, y = blobs(611, 5)
    given = with_ignored(y), rng.uniform(0.5, 2, 611), np.arange(611) % 3
    model = SVM(C, loss=loss, n_jobs=1).fit(X, *given)
    exact = SVM(C, loss=loss, kernel="precomputed").fit(X @ X.T, *given)
    assert not hasattr(model, "dual_coef_")
    assert_allclose(model.class_scores(X), exact.class_scores(X @ X.T), atol=1e-2)
    assert np.abs(model.out_of_fold_scores_ - exact.out_of_fold_scores_).mean() < 0.02
    assert_array_equal(SVM(C, loss=loss, n_jobs=3).fit(X, *given).coef_, model.coef_)


@pytest.mark.parametrize(
    "change",
    [lambda X: X + 1e7, lambda X: X * 10.0 ** np.arange(5), lambda X: np.hstack([X, X, 0 * X])],
    ids=["far off", "units", "repeated columns"],
)
def test_a_nearly_hard_margin_ignores_how_few_features_are_written(blobs, change):
    X, y = blobs(2100, 5, classes=2)
    expected = SVM(1e4).fit(X, y).decision_function(X)
    assert_allclose(SVM(1e4).fit(change(X), y).decision_function(change(X)), expected, atol=2e-2)


def test_a_cost_chosen_on_a_sample_scores_every_row(blobs):
    X, y = blobs(4500, 5, apart=1)
    model = SVM(random_state=0).fit(X, y)
    assert np.mean(model.out_of_fold_scores_.argmax(axis=1) == y) > model.score(X, y) - 0.01
    assert model.score(X, y) > SVM(100).fit(X, y).score(X, y) - 0.01
