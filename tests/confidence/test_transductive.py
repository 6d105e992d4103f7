import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

import pinfast
from pinfast.confidence import TransductiveSVM, coverage_report
from pinfast.pairwise import cos_l1


def sample(rng, n, n_classes):
    y = rng.permutation(n) % n_classes
    return rng.standard_normal((n, 40)) + 3 * np.eye(40)[y] + 0.5, y


def retrained(X, positive, row, kernel, pooled, C):
    """The p-value of one more positive, from LIBSVM's multipliers."""
    X, positive = np.vstack([X, row]), np.append(positive, True)
    gram = X @ X.T if kernel == "linear" else 1 + cos_l1(X).astype(float) / 2
    svm = SVC(C=C, kernel="precomputed", tol=1e-8).fit(gram, positive)
    multipliers = np.zeros(len(X))
    multipliers[svm.support_] = abs(svm.dual_coef_[0])
    return np.mean(multipliers[positive | pooled] >= multipliers[-1] - 1e-6 * C)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(("kernel", "C"), [("linear", 10), ("linear", 0.02), ("cos_l1", 10)])
def test_equals_retraining_from_scratch(rng, kernel, C, n_classes):
    (X, y), (new, _) = sample(rng, 30, n_classes), sample(rng, 8, n_classes)
    expected = [
        [retrained(X, y == c, row, kernel, n_classes == 2, C) for c in range(n_classes)]
        for row in new
    ]
    assert_allclose(TransductiveSVM(C, kernel=kernel).fit(X, y).p_values(new), expected)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_sets_cover_and_are_small(rng, n_classes):
    reports = []
    for _ in range(4):
        (X, y), (new, truth) = sample(rng, 100, n_classes), sample(rng, 150, n_classes)
        sets = TransductiveSVM(kernel="cos_l1").fit(X, y).predict_set(new, 0.2)
        reports.append(coverage_report(truth, sets))
    assert_allclose(np.mean([report.coverage for report in reports]), 0.81, atol=0.05)
    assert max(report.mean_size for report in reports) < 1.5


def test_row_order_threads_and_saving_change_nothing(rng, tmp_path):
    (X, y), (new, _) = sample(rng, 40, 2), sample(rng, 20, 2)
    expected = TransductiveSVM(0.02, n_jobs=1).fit(X, y).p_values(new)
    pinfast.save(TransductiveSVM(0.02, n_jobs=3).fit(X[::-1], y[::-1]), tmp_path / "svm.pinfast")
    assert_array_equal(pinfast.load(tmp_path / "svm.pinfast").p_values(new), expected)


def test_ignored_rows_are_as_good_as_absent(rng):
    (X, y), (new, _) = sample(rng, 40, 2), sample(rng, 9, 2)
    indicator = np.where(np.arange(40) < 30, y, np.nan)[:, None]
    p = TransductiveSVM(reference="pooled").fit(X, indicator).p_values(new)
    assert_allclose(p, TransductiveSVM().fit(X[:30], y[:30]).p_values(new)[:, 1:])


def test_small_classes_stay_and_many_cannot_be_pooled(rng):
    X, y = sample(rng, 15, 3)
    with pytest.warns(UserWarning, match="needs 9 training examples, not 5"):
        assert TransductiveSVM().fit(X, y).predict_set(X).all()
    with pytest.raises(ValueError, match="reference"):
        TransductiveSVM(reference="pooled").fit(X, y)


@parametrize_with_checks([TransductiveSVM(1.0)])
def test_estimator_contract(estimator, check):
    check(estimator)
