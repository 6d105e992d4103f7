"""Three classes make three pairs, so scores of pairs look like scores of classes."""

import pytest
from sklearn.datasets import load_iris
from sklearn.ensemble import BaggingClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from pinfast._utils.estimators import refuse_pairwise_scores
from pinfast.confidence import ConformalClassifier, InductiveConformal

X, Y = load_iris(return_X_y=True)
PAIRS = SVC(decision_function_shape="ovo")
STEPS = make_pipeline(StandardScaler(), SVC())
each_form = pytest.mark.parametrize(
    "estimator",
    [
        PAIRS,
        make_pipeline(StandardScaler(), PAIRS),
        BaggingClassifier(PAIRS, 2),
        GridSearchCV(PAIRS, {"C": [1]}, cv=2),
        GridSearchCV(STEPS, {"svc__decision_function_shape": ["ovo"]}, cv=2),
        GridSearchCV(STEPS, [{"svc": [PAIRS]}], cv=2),
    ],
)


@each_form
def test_they_are_found_before_any_fit(estimator):
    refuse_pairwise_scores(estimator, 2)
    with pytest.raises(ValueError, match="each pair of classes"):
        refuse_pairwise_scores(estimator, 3)


@each_form
def test_they_are_never_calibrated(estimator):
    with pytest.raises(ValueError, match="each pair of classes"):
        ConformalClassifier(estimator, InductiveConformal("margin")).fit(X, Y)


@pytest.mark.parametrize(
    ("estimator", "y"), [(PAIRS, Y == 0), (OneVsRestClassifier(PAIRS), Y), (STEPS, Y)]
)
def test_scores_of_classes_pass(estimator, y):
    model = ConformalClassifier(estimator, random_state=0).fit(X, y)
    assert model.predict_set(X)[range(len(y)), y.astype(int)].mean() > 0.8


def test_nested_parameters_are_listed_and_set():
    model = ConformalClassifier(SVC(), InductiveConformal()).set_params(conformal__score="margin")
    parameters = model.get_params(deep=True)
    assert parameters["conformal__score"] == "margin"
    assert parameters["estimator__decision_function_shape"] == "ovr"
