"""What scikit-learn's tools need of the estimators that take images, sets or stacks of scores."""

import pickle

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_array_equal
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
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


# scikit-learn's contract for the estimators that take images or sets

IMAGES, Y = scenes(12, seed=0)
SETS = descriptors.COL(16, 8, 1).transform(IMAGES)
ENCODERS = [
    encoding.FisherEncoder(2, 4, random_state=0),
    encoding.VLADEncoder(2, 4, random_state=0),
    encoding.BagOfWordsEncoder(4, 4, random_state=0),
    encoding.LLCEncoder(4, random_state=0),
    encoding.SparseCodingEncoder(4, max_iter=1, random_state=0),
    encoding.MeanEncoder(),
]
SOURCE = encoding.ImageEncoder(descriptors.COL(16, 8, 1), ENCODERS[0], random_state=0)
CHAINS = [[SOURCE], *([descriptors.COL(16, 8, 1), encoder] for encoder in ENCODERS)]
PACKAGES = ("descriptors", "encoding", "saliency")


def last_name(chain):
    return type(chain[-1]).__name__


@pytest.fixture
def routing():
    with sklearn.config_context(enable_metadata_routing=True):
        yield


@pytest.mark.parametrize("kind", [k for k in KINDS if k.__module__.split(".")[1] in PACKAGES])
def test_the_input_is_not_taken_for_metadata(kind, routing):
    requests = kind().get_metadata_routing()
    for method in ("fit", "partial_fit", "transform", "score"):
        assert set(getattr(requests, method).requests) <= {"sample_weight", "weights"}


@pytest.mark.parametrize("chain", CHAINS, ids=last_name)
def test_searches_score_alike_with_routing(chain):
    steps = clone(make_pipeline(*chain, classifiers.KernelRidge(1.0)))
    expected = cross_val_score(steps, IMAGES, Y, cv=2)
    with sklearn.config_context(enable_metadata_routing=True):
        # scikit-learn 1.6.0 fails on any estimator here unless it is given params.
        routed = cross_val_score(steps, IMAGES, Y, cv=2, error_score="raise", params={})
        assert_array_equal(routed, expected)
        search = GridSearchCV(steps, {"kernelridge__alpha": [1.0]}, cv=2, error_score="raise")
        assert search.fit(IMAGES, Y).best_score_ == expected.mean()


def test_patch_weights_are_routed_and_the_encoder_still_loads(routing, rng, tmp_path):
    encoder = clone(ENCODERS[0]).set_transform_request(weights=True)
    weights = [rng.random(len(patches)) for patches in SETS]
    vectors = make_pipeline(encoder).fit_transform(SETS, weights=weights)
    assert pinfast.save(encoder, tmp_path / "model") == {}
    assert_array_equal(pinfast.load(tmp_path / "model").transform(SETS, weights), vectors)


@pytest.mark.parametrize("chain", CHAINS, ids=last_name)
def test_a_pipeline_gives_a_data_frame(chain):
    pytest.importorskip("pandas")
    steps = clone(make_pipeline(*chain))
    vectors = steps.fit_transform(IMAGES)
    steps = clone(steps.set_output(transform="pandas"))
    with pytest.raises(NotFittedError):
        steps.get_feature_names_out()
    for frame in (steps.fit_transform(IMAGES), steps.transform(IMAGES)):
        assert_array_equal(frame.to_numpy(), vectors, strict=True)
        assert_array_equal(frame.columns, steps.get_feature_names_out())
        assert frame.columns[1] == f"{last_name(chain).lower()}1"


def test_a_data_frame_keeps_the_index_and_the_choice_is_saved(tmp_path):
    pandas = pytest.importorskip("pandas")
    images = pandas.Series(IMAGES, index=range(100, 112))
    source = clone(SOURCE).set_output(transform="pandas")
    assert_array_equal(source.fit_transform(images).index, images.index)
    pinfast.save(source, tmp_path / "model")
    assert_array_equal(pinfast.load(tmp_path / "model").transform(images).index, images.index)
    with sklearn.config_context(transform_output="pandas"):
        assert isinstance(clone(SOURCE).fit_transform(IMAGES), pandas.DataFrame)


@pytest.mark.parametrize("estimator", [SOURCE, *ENCODERS], ids=lambda e: type(e).__name__)
def test_the_input_may_be_given_by_its_name(estimator):
    given = {"images": IMAGES} if estimator is SOURCE else {"sets": SETS}
    estimator = clone(estimator)
    assert_array_equal(estimator.fit_transform(**given), estimator.transform(**given))


def test_an_extractor_takes_its_images_by_name():
    extractor = descriptors.ORH()
    assert len(extractor.fit_transform(images=IMAGES)) == len(extractor.transform(images=IMAGES))


def test_the_parameters_of_a_learned_maps_sources_are_listed_and_set():
    learned = saliency.Objectness().set_params(
        sources=[clone(SOURCE)], sources__0__encoder__n_components=3
    )
    assert learned.get_params()["sources__0__encoder__n_components"] == 3
    assert repr(clone(learned).set_params(**learned.get_params())) == repr(learned)
    with pytest.raises(ValueError, match="sources__1__max_images"):
        learned.set_params(sources__1__max_images=1)
