"""What scikit-learn's tools need of the estimators that take images, sets or stacks of scores."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import BaseEstimator, clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import pinfast
from pinfast import classifiers, confidence, descriptors, encoding, fusion, saliency
from pinfast._utils.registry import CLASSES
from tests.categorizer.scenes import scenes

BASES = ("Classifier", "GramClassifier", "Extractor", "Encoder", "CodebookEncoder", "FusionRule")
BASES += ("KernelClassifier", "Saliency", "LearnedSaliency")
KINDS = [pinfast.Categorizer] + [
    kind
    for module in (classifiers, confidence, descriptors, encoding, fusion, saliency)
    for name, kind in vars(module).items()
    if isinstance(kind, type) and issubclass(kind, BaseEstimator) and name not in BASES
]


@pytest.mark.parametrize("kind", KINDS)
def test_every_estimator_only_stores_its_parameters_and_saves(kind, tmp_path):
    arguments = [classifiers.SVM()] if kind is confidence.ConformalClassifier else []
    estimator = kind(*arguments)
    for check in (
        estimator_checks.check_estimator_cloneable,
        estimator_checks.check_no_attributes_set_in_init,
        estimator_checks.check_get_params_invariance,
        estimator_checks.check_parameters_default_constructible,
        estimator_checks.check_do_not_raise_errors_in_init_or_set_params,
    ):
        check(kind.__name__, estimator)
    assert kind in CLASSES.values()
    assert pinfast.save(estimator, tmp_path / "model") == {}
    for copy in (pinfast.load(tmp_path / "model"), pickle.loads(pickle.dumps(estimator))):
        assert repr(copy) == repr(estimator)


@pytest.mark.parametrize(
    "encoder",
    [
        # One component, since with one for each texture the residuals would be noise.
        encoding.FisherEncoder(1, 8, max_iter=2, random_state=0),
        encoding.VLADEncoder(1, 8, random_state=0),
        encoding.BagOfWordsEncoder(16, 8, random_state=0),
        encoding.LLCEncoder(16, random_state=0),
        encoding.SparseCodingEncoder(16, max_iter=1, random_state=0),
        encoding.MeanEncoder(),
    ],
    ids=lambda encoder: type(encoder).__name__,
)
def test_every_encoder_is_searched_in_a_pipeline_in_silence(encoder, capfd):
    images, y = scenes(18, seed=0)
    images, y = np.array(images)[y != "green"], y[y != "green"]
    steps = make_pipeline(descriptors.ORH(16, 6, 1), clone(encoder), classifiers.SVM(1.0))
    search = GridSearchCV(steps, {"orh__root": [False, True]}, cv=2, error_score="raise")
    assert search.fit(images, y).best_score_ > 0.9
    assert_array_equal(pickle.loads(pickle.dumps(search)).predict(images), search.predict(images))
    assert np.isfinite(search.decision_function([np.zeros((1, 1))])).all()
    assert capfd.readouterr() == ("", "")
