"""What a pipeline may ask of any classifier, and what scikit-learn's tools may."""

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import pinfast
from pinfast import classifiers, confidence
from pinfast.classifiers import SVM, ExemplarStage, KernelRidge

ONE_VS_REST = [SVM, KernelRidge, classifiers.SparseLogisticRegression, classifiers.SparseKFDA]
MODELS = [
    *(kind(1.0) for kind in ONE_VS_REST),
    classifiers.TopNExemplarSVM(C=1, random_state=0),
    classifiers.TopNRetrainedSVM(C=1),
    classifiers.CascadedSVM(C=1, random_state=0),
    classifiers.ExemplarSVM(),
    confidence.TransductiveSVM(),
    confidence.NonconformitySelection([1, 10], random_state=0),
]
FOLDS = np.arange(90) % 3


@pytest.mark.parametrize("kind", ONE_VS_REST)
def test_cross_fit_returns_the_out_of_fold_scores_and_keeps_none(kind, blobs):
    X, y = blobs()
    crossed, plain = kind(1.0), kind(1.0).fit(X, y, folds=FOLDS)
    assert_array_equal(crossed.cross_fit(X, y, FOLDS), plain.out_of_fold_scores_)
    assert_array_equal(crossed.class_scores(X), plain.class_scores(X))
    assert not hasattr(crossed, "out_of_fold_scores_")


def test_so_does_the_exemplar_stage(blobs):
    X, y = blobs(apart=0.15)
    arguments = X @ X.T, y, SVM(1.0).cross_fit(X, y, FOLDS), FOLDS
    crossed, plain = ExemplarStage(rule="literal"), ExemplarStage(rule="literal").fit(*arguments)
    assert_array_equal(crossed.cross_fit(*arguments), plain.out_of_fold_scores_)
    assert not hasattr(crossed, "out_of_fold_scores_")


@pytest.mark.parametrize(("width", "dtype"), [(100, np.float64), (40_000, np.float16)])
def test_a_compact_linear_model_is_its_weights_alone(blobs, width, dtype):
    X, y = blobs(30, width)
    model = KernelRidge(1.0).fit(X, y)
    expected = model.class_scores(X)
    assert model.compact().linear_weights().dtype == dtype
    assert not hasattr(model, "dual_coef_")
    assert_allclose(X @ model.linear_weights().T + model.intercept_, expected, atol=1e-3)


def test_a_kernel_model_has_no_linear_weights_and_stays_as_it_is(blobs):
    X, y = blobs()
    model = SVM(1.0, kernel="cos_l1").fit(X, y)
    expected = model.class_scores(X)
    assert model.linear_weights() is None
    assert_array_equal(model.compact().class_scores(X), expected)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (SVM(class_weight="balance"), "class_weight"),
        (SVM(class_weight={"cat": -1}), "class_weight"),
        (SVM(class_weight=np.ones(3)), "class_weight"),
        (SVM(loss="log"), "loss"),
        (KernelRidge(cv=1), "cv"),
        (KernelRidge(n_jobs=0), "n_jobs"),
        (KernelRidge(random_state="seed"), "seed"),
        (classifiers.SparseKFDA(q=2), "q must"),
        (classifiers.TopNExemplarSVM(C=-1), "C must"),
        (classifiers.ExemplarSVM(memory_limit="2G"), "memory_limit"),
        (confidence.NonconformitySelection(calibration_size=2), "calibration_size"),
        (confidence.InductiveConformal("lack"), "score must"),
        (confidence.DensityConfidence("nearest"), "method must"),
    ],
)
def test_a_wrong_setting_is_refused_without_data(model, message):
    with pytest.raises(ValueError, match=message):
        model.check_parameters()


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_two_classes_give_half_the_lead_of_the_second(model, blobs):
    X, y = blobs(classes=2)
    scores = (model := clone(model).fit(X, y)).class_scores(X)
    assert_array_equal(model.decision_function(X), (scores[:, 1] - scores[:, 0]) / 2)
    assert_array_equal(model.predict(X), model.decision_function(X) > 0)


@pytest.mark.parametrize("model", [*MODELS, confidence.ConformalClassifier(SVM(1.0))], ids=repr)
def test_a_model_with_metadata_requests_is_searched_saved_and_loaded(model, blobs, tmp_path):
    X, y = blobs(apart=1)
    with sklearn.config_context(enable_metadata_routing=True):
        steps = make_pipeline(
            StandardScaler(with_std=False),
            clone(model).set_score_request(sample_weight=True),
        )
        search = GridSearchCV(steps, {}, cv=2, error_score="raise").fit(X, y)
    assert search.best_score_ > 0.8
    fitted = search.best_estimator_[-1]
    pinfast.save(fitted, tmp_path / "model")
    assert_array_equal(pinfast.load(tmp_path / "model").predict(X), fitted.predict(X))


def test_folds_and_weights_are_routed_through_a_pipeline(blobs, rng):
    (X, y), weights = blobs(), rng.random(90)
    with sklearn.config_context(enable_metadata_routing=True):
        model = SVM(1.0).set_fit_request(sample_weight=True, folds=True)
        make_pipeline(model).fit(X, y, sample_weight=weights, folds=FOLDS)
    direct = SVM(1.0).fit(X, y, weights, FOLDS)
    assert_array_equal(model.out_of_fold_scores_, direct.out_of_fold_scores_)


def test_the_first_argument_of_fit_is_not_taken_for_metadata():
    assert "gram" not in ExemplarStage().get_metadata_routing().fit.requests
    assert "scores" not in confidence.InductiveConformal().get_metadata_routing().fit.requests
