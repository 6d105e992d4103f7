"""Adding kernels before the classifier, and a second look at doubtful images."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression, Ridge

import pinfast
from pinfast import Categorizer, Sample
from pinfast.classifiers import KernelRidge
from pinfast.descriptors import COL, Precomputed
from pinfast.encoding import FisherEncoder, ImageEncoder, MeanEncoder
from pinfast.explanation import explain
from pinfast.fusion import KernelSum
from pinfast.saliency import CenteredGaussian
from tests.categorizer.scenes import small_model


def source(name):
    return {name: ImageEncoder(Precomputed(name), MeanEncoder(normalize=None))}


def samples(y, seed, **signals):
    """For each name, a vector whose first values show the classes with that strength."""
    rng = np.random.default_rng(seed)
    indicator = np.eye(3)[y] if y.ndim == 1 else y
    clean = np.pad(indicator, [(0, 0), (0, 7)])
    parts = {
        name: signal * clean + rng.normal(size=clean.shape) for name, signal in signals.items()
    }
    return [Sample("", features={n: own[i] for n, own in parts.items()}) for i in range(len(y))]


def test_added_kernels_are_ridge_regression_on_vectors_of_equal_variance():
    y = np.arange(60) % 3
    training = samples(y, 0, a=2, b=1)
    for sample in training:
        sample.features["b"][:] = 100 * sample.features["b"] + 50
    model = Categorizer(
        source("a") | source("b"), classifier=KernelRidge(0.7), fusion=KernelSum({"b": 3})
    ).fit(training, y)
    a, b = (np.array([sample.features[name] for sample in training]) for name in "ab")
    X = np.hstack(
        [a * np.sqrt(0.25 / a.var(axis=0).sum()), b * np.sqrt(0.75 / b.var(axis=0).sum())]
    )
    expected = Ridge(0.7).fit(X, 2 * np.eye(3)[y] - 1).predict(X)
    assert_allclose(model.decision_function(training), expected, atol=5e-3)


@pytest.mark.parametrize(
    "parts", [{}, {"saliency": [None, CenteredGaussian()]}, {"classifier": LogisticRegression()}]
)
def test_added_kernels_work_with_other_parts_and_are_explained(parts, training, unseen):
    model = small_model(fusion=KernelSum(), **parts).fit(*training)
    assert model.score(*unseen) > 0.9
    assert explain(model, unseen[0][0]).exact == ("classifier" not in parts)


@pytest.mark.parametrize(("threshold", "weight"), [(np.inf, 0.75), (-np.inf, 0)])
def test_the_evidence_adds_up_to_the_scores_of_the_looks_taken(threshold, weight, training, unseen):
    model = small_model(fusion=KernelSum())
    model.set_params(second_look={"again": ImageEncoder(COL(16, 8, 1), FisherEncoder(1, 8))})
    look = replace(model.fit(*training).second_look_, threshold=threshold, weight=0.75)
    model.second_look_, image = look, unseen[0][0]
    first, second = (
        fusion.fuse(np.array([own.classifiers[0].intercept_ for own in channels])[:, None])[0]
        for fusion, channels in [(model.fusion_, model.channels_), (look.fusion, look.channels)]
    )
    expected = model.decision_function([image])[0] - (1 - weight) * first - weight * second
    evidence = explain(model, image, classes=list(model.classes_)).evidence
    assert_allclose(evidence.sum(axis=(1, 2)), expected, atol=2e-3)


def two_looks(y, weak):
    model = Categorizer(source("weak"), second_look=source("strong"), random_state=0)
    return model.fit(samples(y, 0, weak=weak, strong=5), y)


def test_only_doubtful_images_get_a_second_look(tmp_path):
    y = np.arange(600) % 3
    two_looks(y, weak=2.5).save(tmp_path / "model")
    model, new = pinfast.load(tmp_path / "model"), samples(y, 1, weak=2.5, strong=5)
    result = model.assess(new)
    assert 0.15 < result.looked_again.mean() < 0.7
    assert np.mean(result.labels == y) > 0.98
    assert np.mean(model.channel_scores(new).scores[0].argmax(axis=1) == y) < 0.95
    assert result.sets(0.1)[np.arange(600), y].mean() >= 0.9
    assert_array_equal(result.to_frame()["looked_again"], result.looked_again)
    clear = np.flatnonzero(~result.looked_again)
    for sample in new:
        sample.features["strong"][:] = 0
    assert_array_equal(model.assess(new).fused[clear], result.fused[clear])
    del new[0].features["strong"]
    assert model.assess(new[:3], on_error=lambda *_: None).rows.tolist() == [1, 2]


@pytest.mark.parametrize("multilabel", [False, True])
def test_the_gate_opens_wide_where_the_first_look_is_poor(multilabel, rng):
    y = (rng.random((300, 3)) < 0.4).astype(int) if multilabel else np.arange(300) % 3
    model = two_looks(y, weak=0.5)
    assert model.out_of_fold_.looked_again.mean() > 0.9
    assert model.score(samples(y, 1, weak=0.5, strong=5), y) > 0.95


def test_a_warm_start_keeps_the_second_look_and_names_must_differ():
    y = np.arange(30) % 3
    model = two_looks(y, weak=2).set_params(warm_start=True)
    earlier = model.sources_
    assert model.fit(samples(y, 1, weak=2, strong=5), y).sources_ == earlier
    with pytest.raises(ValueError, match="both have the name 'weak'"):
        model.set_params(second_look=source("weak")).fit(samples(y, 1, weak=2), y)


def test_a_second_look_may_read_pixels_where_the_first_does_not(training):
    images, y = training
    given = samples(np.unique(y, return_inverse=True)[1], 0, weak=1)
    both = [replace(sample, image=image) for sample, image in zip(given, images, strict=True)]
    model = small_model(sources=source("weak"), second_look=small_model().sources).fit(both, y)
    assert not model.assess(both).unfamiliar.any()
    assert model.score(both, y) > 0.9
