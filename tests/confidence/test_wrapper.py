import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_blobs, make_multilabel_classification
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import pinfast
from pinfast.classifiers import SVM
from pinfast.confidence import ConformalClassifier, InductiveConformal, coverage_report
from pinfast.confidence._holdout import hold_out
from pinfast.labels import read_labels


def blobs(n, n_classes=3):
    X, y = make_blobs(n, 4, centers=n_classes, cluster_std=6, random_state=0)
    return X, np.array(["owl", "cat", "elk"])[y]


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("estimator", [GaussianNB(), RidgeClassifier()])
def test_fit_alone_gives_the_promised_coverage(estimator, n_classes):
    X, y = blobs(12_000, n_classes)
    model = ConformalClassifier(estimator, random_state=0).fit(X[:8000], y[:8000])
    report = coverage_report(y[8000:], model.predict_set(X[8000:], 0.1), model.classes_)
    assert_allclose(report.coverage, 0.9, atol=0.02)


def test_a_fitted_estimator_is_only_calibrated():
    X, y = blobs(300)
    fitted = LogisticRegression().fit(X[:200], y[:200])
    model = ConformalClassifier(fitted, InductiveConformal("margin")).calibrate(X[200:], y[200:])
    by_hand = InductiveConformal().fit(fitted.decision_function(X[200:]), y[200:])
    assert_array_equal(model.p_values(X), by_hand.p_values(fitted.decision_function(X)))
    assert_array_equal(model.predict(X), fitted.predict(X))


def test_training_on_everything_needs_a_calibration_and_forgets_the_last():
    X, y = blobs(100)
    model = ConformalClassifier(GaussianNB()).fit(X, y).set_params(calibration_size=0)
    with pytest.raises(NotFittedError, match="calibrate"):
        model.fit(X[:50], y[:50]).predict_set(X)
    assert model.estimator_.class_count_.sum() == 50
    assert model.calibrate(X[50:], y[50:]).p_values(X).min() == 1 / 51


def test_an_indicator_bounds_the_misses_of_each_class():
    X, y = make_multilabel_classification(1500, n_classes=3, random_state=0)
    model = ConformalClassifier(KNeighborsClassifier(40), random_state=0).fit(X[:1000], y[:1000])
    sets = model.predict_set(X[1000:], 0.2)
    assert coverage_report(y[1000:], sets).class_coverage.min() > 0.72
    assert sets.mean() < 0.7


def test_inputs_need_not_be_arrays():
    texts, y = ["purr meow", "hoot night"] * 30, ["cat", "owl"] * 30
    model = ConformalClassifier(make_pipeline(CountVectorizer(), MultinomialNB())).fit(texts, y)
    assert_array_equal(model.predict_set(["hoot night"]), [[False, True]])


def test_a_precomputed_kernel_loses_the_held_out_columns_and_saves(tmp_path):
    X, y = blobs(120)
    X /= 10
    linear = ConformalClassifier(SVM(1.0), random_state=0).fit(X, y)
    kernel = ConformalClassifier(SVM(1.0, kernel="precomputed"), random_state=0).fit(X @ X.T, y)
    pinfast.save(kernel, tmp_path / "model.pinfast")
    loaded = pinfast.load(tmp_path / "model.pinfast")
    assert_allclose(loaded.p_values(X @ X.T), linear.p_values(X), atol=0.07)


@pytest.mark.parametrize("seed", range(8))
def test_the_split_keeps_groups_whole_and_every_class_in_training(seed):
    y, groups = np.array([0] * 20 + [1, 1, 2, 0]), np.arange(24) // 2
    train, held = hold_out(read_labels(y), 0.5, groups, seed)
    assert set(y[train]) == {0, 1, 2}
    assert not set(groups[train]) & set(groups[held])
    assert len(held) >= 8


@parametrize_with_checks([ConformalClassifier(LogisticRegression(), random_state=0)])
def test_estimator_contract(estimator, check):
    check(estimator)
