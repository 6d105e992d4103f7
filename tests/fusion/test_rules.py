"""The worked examples of the fixed rules, and what every rule must do."""

import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import pinfast
from pinfast import fusion
from pinfast.labels import read_labels

RULES = [
    fusion.WeightedSum([1, 0.4]),
    fusion.ConfidenceWeightedSum(),
    fusion.ConfidenceWeightedMean(),
    fusion.Product(),
    fusion.Product(platt=True),
    fusion.ConformalWeightedSum(),
    fusion.ConformalWeightedSum("confidence"),
    fusion.SVMFusion(),
    fusion.AveragePrecisionFusion(),
    fusion.TunedFusion(),
]
every_rule = pytest.mark.parametrize("rule", RULES, ids=repr)


@pytest.mark.parametrize(
    ("rule", "confidences", "expected"),
    [
        (fusion.WeightedSum(), None, 1),
        (fusion.WeightedSum([1, 0.5]), None, 1.5),
        (fusion.ConfidenceWeightedSum(), [[0.8], [0.4]], 1.2),
        (fusion.ConfidenceWeightedSum(), [[1], [1]], 1),
        (fusion.ConfidenceWeightedMean(), [[0.8], [0.4]], 1),
        (fusion.ConfidenceWeightedMean(), [[0], [0]], 0.5),
        (fusion.Product(), None, np.log(0.236883)),
        (fusion.Product(), [[1], [1]], np.log(0.236883)),
        (fusion.Product(), [[0.8], [0.4]], np.log(0.534274)),
    ],
)
def test_worked_examples(rule, confidences, expected):
    scores = [[[2]], [[-1]]]
    fused = rule.fit(scores, [[1]]).fuse(scores, confidences)
    np.testing.assert_allclose(fused, [[expected]], atol=3e-6)


def test_platt_scaling_undoes_a_sources_scale(sample):
    scores, y = sample()
    stretched = scores * np.reshape([1, 500], (2, 1, 1))
    plain, loud = (fusion.Product(platt=True).fit(s, y).fuse(s) for s in (scores, stretched))
    np.testing.assert_allclose(plain, loud, atol=0.01)


@every_rule
@pytest.mark.parametrize("multilabel", [False, True])
def test_interface(rule, multilabel, sample, rng, tmp_path):
    scores, y = sample(n=120, multilabel=multilabel)
    confidences = rng.random(scores.shape[:2])
    model = clone(rule).fit(scores, y, confidences)
    fused = model.fuse(scores, confidences)
    assert fused.shape == (120, 6)
    assert model.fuse(scores[:, :0], confidences[:, :0]).shape == (0, 6)
    per_class = np.repeat(confidences[:, :, None], 6, axis=2)
    np.testing.assert_allclose(model.fuse(list(scores), per_class), fused)
    np.testing.assert_allclose(model.fuse(scores[:, :1], confidences[:, :1]), fused[:1])
    if hasattr(model, "weights_"):
        np.testing.assert_allclose(
            (scores * model.weights_[:, None]).sum(0) + model.offsets_, fused
        )
    pinfast.save(model, tmp_path / "rule.pinfast")
    for copy in pickle.loads(pickle.dumps(model)), pinfast.load(tmp_path / "rule.pinfast"):
        np.testing.assert_array_equal(copy.fuse(scores, confidences), fused)


@every_rule
def test_shuffling_the_scores_of_ignored_labels_changes_nothing(rule, sample):
    scores, y = sample(n=200, multilabel=True)
    y[:40, 0] = np.nan
    swapped = scores.copy()
    swapped[0, :40, 0] = scores[0, 39::-1, 0]
    confidences = np.ones(scores.shape[:2])
    one, other = (clone(rule).fit(s, y).fuse(scores, confidences) for s in (scores, swapped))
    np.testing.assert_allclose(one, other, atol=1e-3)


@every_rule
@pytest.mark.parametrize(
    "y",
    [
        ["b", "a", "c"],
        read_labels(["a", "a", "b"], ["a", "b", "c"]),
        [[1, 0, np.nan], [1, 0, np.nan], [1, 0, np.nan]],
    ],
)
def test_degenerate_input_gives_finite_scores(rule, y):
    scores, confidences = np.stack([np.eye(3), np.zeros((3, 3))]), np.zeros((2, 3))
    assert np.isfinite(clone(rule).fit(scores, y, confidences).fuse(scores, confidences)).all()


@pytest.mark.parametrize("rule", RULES[1:], ids=repr)
@pytest.mark.parametrize("sources", [1, 5])
def test_any_number_of_sources(rule, sources, sample):
    scores, y = sample(n=90, strengths=[4] * sources)
    fused = clone(rule).fit(scores.astype(np.float32), y).fuse(scores, np.ones((sources, 90)))
    assert np.mean(fused.argmax(axis=1) == y) > 0.9


@pytest.mark.parametrize(
    ("scores", "y", "confidences", "message"),
    [
        (np.eye(2), [0, 1], None, r"shape \(sources, n, C\)"),
        ([np.eye(2), np.eye(3)], [0, 1], None, "differ in shape"),
        ([np.full((2, 2), np.nan)], [0, 1], None, "scores contains NaN"),
        ([np.eye(2)], [0, 0], None, "1 classes"),
        ([np.eye(2)], [0, 1], [1, 1], "confidences must have shape"),
        ([np.eye(2)], [0, 1], [[1, -1]], "confidences must not be negative"),
        ([np.eye(2)], [0, 1], None, "weights has shape"),
    ],
)
def test_bad_input_is_named(scores, y, confidences, message):
    with pytest.raises(ValueError, match=message):
        fusion.WeightedSum([1, 1]).fit(scores, y, confidences)


def test_fuse_checks_its_input():
    rule = fusion.ConfidenceWeightedSum()
    with pytest.raises(NotFittedError):
        rule.fuse([np.eye(2)])
    rule.fit([np.eye(2)], [0, 1])
    with pytest.raises(ValueError, match="fitted to 1 sources and 2 classes"):
        rule.fuse([np.eye(2)] * 2)
    with pytest.raises(ValueError, match="needs confidences"):
        rule.fuse([np.eye(2)])


def test_a_file_whose_weights_do_not_fit_is_refused(tmp_path):
    model = fusion.WeightedSum().fit([np.eye(2)], [0, 1])
    model.weights_ = np.ones((1, 3))
    pinfast.save(model, tmp_path / "rule.pinfast")
    with pytest.raises(ValueError, match="weights_ has shape"):
        pinfast.load(tmp_path / "rule.pinfast")
