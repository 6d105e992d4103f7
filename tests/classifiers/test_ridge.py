import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge

from pinfast.classifiers import KernelRidge
from pinfast.folds import splits
from pinfast.labels import label_weights, read_labels


@pytest.mark.parametrize(
    "shape", [(60, 80), (90, 7), (510, 200)], ids=["dual", "primal", "float32"]
)
@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_matches_a_fit_for_each_class_and_fold(blobs, with_ignored, rng, shape, class_weight):
    X, y = blobs(*shape)
    Y, folds, sample_weight = with_ignored(y), np.arange(len(y)) % 3, rng.integers(0, 4, len(y))
    model = KernelRidge(0.7, class_weight=class_weight).fit(X, Y, sample_weight, folds)
    weights, targets = (
        label_weights(read_labels(Y), class_weight, sample_weight),
        2.0 * (Y == 1) - 1,
    )
    for c in range(3):
        peer = Ridge(0.7).fit(X, targets[:, c], weights[:, c])
        assert_allclose(model.class_scores(X)[:, c], peer.predict(X), atol=2e-4)
        for train, held in splits(folds):
            peer.fit(X[train], targets[train, c], weights[train, c])
            assert_allclose(model.out_of_fold_scores_[held, c], peer.predict(X[held]), atol=2e-4)


def test_an_indefinite_kernel_is_refused():
    with pytest.raises(ValueError, match="not positive definite"):
        KernelRidge(0.1, kernel="precomputed").fit(-np.eye(4), [0, 0, 1, 1])


@pytest.mark.parametrize("n_rows", [40, 600])
@pytest.mark.parametrize("distance", [0, 1e-5, 1e-3, 1e-2])
def test_alpha_is_chosen_for_rows_that_are_nearly_alike(rng, n_rows, distance):
    y = np.arange(n_rows) % 3
    offsets = rng.normal(size=(3, 2000))[y] + rng.normal(size=(n_rows, 2000))
    X = (rng.normal(size=2000) + distance * offsets).astype(np.float32)
    model = KernelRidge().fit(X, y)
    assert np.isfinite(model.class_scores(X)).all()
    if distance >= 1e-3:  # float32 cannot tell closer rows apart
        assert model.score(X, y) > 0.9


@pytest.mark.parametrize("alpha", [1e-4, 1])
@pytest.mark.parametrize("memory_limit", [40 * 20**2, 1e9])
def test_normal_equations_in_any_precision_and_room(blobs, with_ignored, alpha, memory_limit):
    X, y = blobs(5000, 20)
    X, Y, folds = X.astype(np.float32), with_ignored(y), np.arange(5000) % 4
    exact = KernelRidge(alpha).fit(X.astype(float), Y, folds=folds)
    model = KernelRidge(alpha, memory_limit=memory_limit).fit(X, Y, folds=folds)
    assert_allclose(model.coef_, exact.coef_, atol=1e-4)
    assert_allclose(model.out_of_fold_scores_, exact.out_of_fold_scores_, atol=1e-4)
