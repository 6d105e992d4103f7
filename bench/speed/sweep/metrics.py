"""pinfast.metrics and pinfast.pairwise."""

import numpy as np
from scipy.spatial.distance import cdist
from sklearn import calibration
from sklearn import metrics as sklearn

from bench.speed.peers import faiss_l1, normalised
from bench.speed.sweep.inputs import SCORE_SHAPES, labelled_probabilities, labelled_rows
from bench.speed.sweep.jobs import Race, job
from pinfast import metrics, pairwise


@job(
    [(200, 300, 768), (2000, 300, 768), (1, 20_000, 37), (1000, 1000, 37)],
    pairwise.cos_l1,
)
def cos_l1(rows, others, features):
    X, Y = labelled_rows(rows, features, 2)[0], labelled_rows(others, features, 2, seed=1)[0]
    peers = {
        "Faiss": lambda: faiss_l1(normalised(X), normalised(Y)),
        "SciPy": lambda: cdist(normalised(X), normalised(Y), "cityblock"),
    }
    yield Race("cos_l1", lambda: pairwise.cos_l1(X, Y), peers)


@job(
    SCORE_SHAPES,
    metrics.average_precision,
    metrics.mean_average_precision,
    metrics.precision_recall_curve,
)
def precision(rows, classes):
    scores, y = labelled_probabilities(rows, classes)
    truth = y[:, None] == np.arange(classes)
    peers = {"scikit-learn": lambda: sklearn.average_precision_score(truth, scores, average=None)}
    yield Race("average_precision", lambda: metrics.average_precision(truth, scores), peers)
    yield Race("mean_average_precision", lambda: metrics.mean_average_precision(y, scores), peers)
    one = truth[:, 0].copy(), scores[:, 0].copy()
    peers = {"scikit-learn": lambda: sklearn.precision_recall_curve(*one)}
    yield Race("precision_recall_curve", lambda: metrics.precision_recall_curve(*one), peers)


@job(SCORE_SHAPES, metrics.mean_class_accuracy, metrics.rejection_curve)
def accuracy(rows, classes):
    scores, y = labelled_probabilities(rows, classes)
    predicted, sureness = scores.argmax(axis=1), scores.max(axis=1)
    peers = {"scikit-learn": lambda: sklearn.balanced_accuracy_score(y, predicted)}
    yield Race("mean_class_accuracy", lambda: metrics.mean_class_accuracy(y, predicted), peers)
    # The precision of the right answers above each threshold is the accuracy after rejection.
    correct = predicted == y
    peers = {"scikit-learn": lambda: sklearn.precision_recall_curve(correct, sureness)}
    yield Race("rejection_curve", lambda: metrics.rejection_curve(correct, sureness), peers)


@job(SCORE_SHAPES, metrics.reliability_curve, metrics.expected_calibration_error)
def reliability(rows, classes):
    p, y = labelled_probabilities(rows, classes)

    def curve():
        return calibration.calibration_curve(p.argmax(axis=1) == y, p.max(axis=1), n_bins=15)

    def mapie():
        from mapie.metrics.calibration import expected_calibration_error

        return expected_calibration_error(p.argmax(axis=1) == y, p.max(axis=1), num_bins=15)

    yield Race(
        "reliability_curve", lambda: metrics.reliability_curve(y, p), {"scikit-learn": curve}
    )
    yield Race(
        "expected_calibration_error",
        lambda: metrics.expected_calibration_error(y, p),
        {"MAPIE": mapie},
    )
