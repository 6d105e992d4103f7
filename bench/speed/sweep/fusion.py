"""pinfast.fusion, on three sources.

Where the peer is a line of NumPy, "checked" means that it too refuses NaN and infinity.
"""

from functools import partial

import numpy as np
from numpy import asarray_chkfinite as checked
from scipy.optimize import minimize_scalar
from scipy.special import log_expit, log_softmax, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from bench.speed.peers import numpy_p_values
from bench.speed.sweep.inputs import SCORE_SHAPES, labelled_scores
from bench.speed.sweep.jobs import Race, job
from pinfast import fusion

LEARNING_SHAPES = [(1000, 20), (10_000, 20), (1500, 500)]


def sources(rows, classes):
    scores, labels = zip(*(labelled_scores(rows, classes, seed) for seed in range(3)), strict=True)
    return np.stack(scores), labels[0]


@job(
    SCORE_SHAPES,
    fusion.WeightedSum,
    fusion.ConfidenceWeightedSum,
    fusion.ConfidenceWeightedMean,
    fusion.Product,
    fusion.ConformalWeightedSum,
)
def fixed(rows, classes):
    (S, y), c, w = sources(rows, classes), np.random.default_rng(0).random((3, rows)), np.ones(3)
    positives = [[source[y == label, label] for label in range(classes)] for source in S]

    def under(confidences):
        return np.einsum("jnc,jn->nc", checked(S), checked(confidences))

    def credibility():
        pairs = (zip(own, source.T, strict=True) for own, source in zip(positives, S, strict=True))
        return np.max([[numpy_p_values(-a, -b) for a, b in source] for source in pairs], axis=1)

    for rule, confidences, peer in [
        (fusion.WeightedSum(w), None, lambda: np.tensordot(w, checked(S), 1)),
        (fusion.ConfidenceWeightedSum(), c, lambda: under(c)),
        (fusion.ConfidenceWeightedMean(), c, lambda: under(c / c.sum(axis=0))),
        (fusion.Product(), None, lambda: log_expit(checked(S)).sum(axis=0)),
        (fusion.ConformalWeightedSum(), None, lambda: under(credibility())),
    ]:
        name = type(rule).__name__
        yield Race(f"{name}.fit", partial(rule.fit, S, y))
        yield Race(f"{name}.fuse", partial(rule.fuse, S, confidences), {"NumPy, checked": peer})


@job(LEARNING_SHAPES, fusion.SVMFusion, fusion.TunedFusion, fusion.AveragePrecisionFusion)
def learned(rows, classes):
    """Once fitted, each of these rules is a `WeightedSum`."""
    S, y = sources(rows, classes)

    def liblinear():
        svm = LinearSVC(loss="hinge", class_weight="balanced")
        return [svm.fit(S[:, :, label].T / S.std(), y == label) for label in range(classes)]

    yield Race("SVMFusion.fit", partial(fusion.SVMFusion().fit, S, y), {"liblinear": liblinear})
    yield Race("TunedFusion.fit", partial(fusion.TunedFusion().fit, S, y))
    # The exact search weighs each positive against each negative.
    yield Race(
        "AveragePrecisionFusion.fit", partial(fusion.AveragePrecisionFusion().fit, S, y), growth=100
    )


@job(SCORE_SHAPES, fusion.ScoreCalibrator)
def calibration(rows, classes):
    scores, y = labelled_scores(rows, classes)
    truth, model = y[:, None] == np.arange(classes), fusion.ScoreCalibrator()

    def temperature():
        """As scikit-learn's temperature scaling finds it."""

        def loss(log_slope):
            return -log_softmax(np.exp(log_slope) * scores, axis=1)[np.arange(rows), y].sum()

        return minimize_scalar(loss, bounds=(-10, 10))

    def platt():
        sigmoid = LogisticRegression(C=1e4)
        return [sigmoid.fit(scores[:, [label]], truth[:, label]) for label in range(classes)]

    yield Race(
        "ScoreCalibrator.fit, indicator", partial(model.fit, scores, truth), {"scikit-learn": platt}
    )
    yield Race(
        "ScoreCalibrator.fit",
        partial(model.fit, scores, y),
        {"SciPy, one temperature": temperature},
    )
    peers = {"SciPy, checked, one temperature": lambda: softmax(5 * checked(scores), axis=1)}
    yield Race("ScoreCalibrator.predict_proba", partial(model.predict_proba, scores), peers)
