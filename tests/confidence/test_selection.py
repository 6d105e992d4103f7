import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_blobs
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

import pinfast
from pinfast.confidence import NonconformitySelection, p_values, select_by_nonconformity


def test_worked_examples_and_a_tie():
    present, absent = [[0.5, 0.1, 0.2], [0.3, 0.2, 0.4]], [[0.1, 0.5, 0.3], [0.2, 0.3, 0.2]]
    assert_allclose(select_by_nonconformity(present, absent), [0.9, 0.1, 0.2])
    with pytest.raises(ValueError, match="share a shape"):
        select_by_nonconformity(present, absent[:1])


def test_equals_libsvm_calibrated_model_by_model():
    X, y = make_blobs(260, 20, centers=3, cluster_std=12, random_state=0)
    X, costs, (train, held, new) = X / 50, [0.1, 1, 10], np.split(np.arange(260), [90, 240])
    model = NonconformitySelection(costs, calibration_size=0).fit(X[train], y[train])
    model.calibrate(X[held], y[held])
    present, absent = np.empty((2, 3, 20, 3))
    for m, c in np.ndindex(3, 3):
        f = SVC(C=costs[m], kernel="linear").fit(X[train], y[train] == c).decision_function(X)
        strangeness = np.where(y == c, -f, f)[held]
        present[m, :, c], absent[m, :, c] = p_values(strangeness, [-f[new], f[new]])
    expected = select_by_nonconformity(present, absent)
    assert np.mean(abs(model.confidence_scores(X[new]) - expected) < 0.015) > 0.95
    assert_allclose(model.p_values(X[new]), np.minimum(1, 3 * present.min(0)), atol=0.07)


def test_the_default_grid_classifies_and_saves(tmp_path):
    X, y = make_blobs(900, 30, centers=3, cluster_std=9, random_state=0)
    model = NonconformitySelection(kernel="cos_l1", random_state=0).fit(X[:400], y[:400])
    assert model.score(X[400:], y[400:]) > 0.9
    wrongly_rejected = (model.p_values(X[400:]) <= 0.1) & (y[400:, None] == range(3))
    assert wrongly_rejected.mean(0).max() <= 0.1
    pinfast.save(model, tmp_path / "selection.pinfast")
    loaded = pinfast.load(tmp_path / "selection.pinfast")
    assert_array_equal(loaded.confidence_scores(X), model.confidence_scores(X))


@parametrize_with_checks([NonconformitySelection([0.1, 1], random_state=0)])
def test_estimator_contract(estimator, check):
    check(estimator)
