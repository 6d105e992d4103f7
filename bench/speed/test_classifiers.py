"""The classifiers on the report's kernel for VOC, and the Gram matrix of long vectors."""

import contextlib

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

from pinfast.classifiers import SVM, SparseKFDA, SparseLogisticRegression
from pinfast.descriptors import ORH
from pinfast.encoding import FisherEncoder, ImageEncoder
from pinfast.pairwise import cos_l1
from pinfast.vectors import Vectors, apply_weights, to_float16
from tests.classifiers.reference import dense_kfda

# SLR's peers take seconds per class, so that race uses only the first few of the 20.
SLR_CLASSES, KFDA_CLASSES = 2, 20


@pytest.fixture(scope="module")
def voc(data):
    """The kernel of the 2,500 training images, and their indicator."""
    lists = data / "voc2007" / "ImageSets" / "Main"
    names = (lists / "train.txt").read_text().split()
    paths = [data / "voc2007" / "JPEGImages" / f"{name}.jpg" for name in names]
    marks = [np.loadtxt(path, usecols=1) for path in sorted(lists.glob("*_train.txt"))]
    encoder = ImageEncoder(ORH(32, 16), FisherEncoder(128, normalize="l1", random_state=0))
    return 1 + cos_l1(encoder.fit(paths[:200]).transform(paths)) / 2, np.transpose(marks) == 1


def test_sparse_logistic_regression(race, voc):
    K, Y = voc[0], voc[1][:, :SLR_CLASSES]
    F = np.asfortranarray(K - K.mean(axis=0, dtype=np.float64))
    alpha = 1e-2 * np.abs(F.T @ Y).max()
    objectives = {}

    def note(name, weights, scores):
        losses = np.logaddexp(0, np.where(Y, -scores, scores))
        objectives[name] = losses.sum() + alpha * np.abs(weights).sum()

    def ours():
        model = SparseLogisticRegression(alpha, kernel="precomputed").fit(K, Y)
        note("pinfast", model.dual_coef_, model.class_scores(K))

    def run(name, model):
        fits = [(model.fit(F, 2 * y - 1).coef_.ravel(), np.ravel(model.intercept_)) for y in Y.T]
        weights, biases = map(np.array, zip(*fits, strict=True))
        note(name, weights, F @ weights.T + biases.T)

    def liblinear():  # a long constant feature all but frees the bias
        options = {"solver": "liblinear", "intercept_scaling": 10, "tol": 1e-4, "random_state": 0}
        run("liblinear", LogisticRegression(C=1 / alpha, l1_ratio=1, **options))

    def skglm():
        from skglm import SparseLogisticRegression

        return SparseLogisticRegression(alpha / len(F), tol=1e-2 * alpha / len(F))

    with contextlib.suppress(ImportError):
        skglm().fit(np.asfortranarray(F[:200, :50]), 2 * Y[:200, 0] - 1)  # compiles it
    peers = {"liblinear": liblinear, "skglm": lambda: run("skglm", skglm())}
    race(
        f"Kernel SLR, 2,500 images, {SLR_CLASSES} classes",
        ours,
        peers,
        dict.fromkeys(peers, 2),
        rounds=1,
    )
    assert objectives["pinfast"] <= min(objectives.values()) * (1 + 1e-4)


def test_sparse_fisher_discriminant(race, voc):
    K, Y = voc[0], voc[1][:, :KFDA_CLASSES]
    scores = {}
    model = SparseKFDA(penalty="jeffreys", kernel="precomputed")
    race(
        f"KFDA with the Jeffreys prior, 2,500 images, {KFDA_CLASSES} classes",
        lambda: scores.update(ours=model.fit(K, Y).class_scores(K)),
        {"dense NumPy": lambda: scores.update(dense=dense_kfda(K, Y))},
        {"dense NumPy": 10},
        rounds=1,
    )
    np.testing.assert_allclose(scores["ours"], scores["dense"], atol=1e-3)


def test_svm(race, voc):
    K, Y = voc
    double = K.astype(np.float64)
    race(
        "SVM on a kernel, 2,500 images, 20 classes",
        lambda: SVM(10, kernel="precomputed").fit(K, Y),
        {"LIBSVM": lambda: [SVC(C=10, kernel="precomputed").fit(double, y) for y in Y.T]},
        rounds=1,
    )


def test_gram_matrix(race):
    rows = np.random.default_rng(0).standard_normal((3060, 8192), np.float32)
    vectors = Vectors(*rows.shape)
    vectors[:] = rows
    peers = {"float32 BLAS": lambda: rows @ rows.T}
    race("Gram matrix, 3,060 x 8,192", vectors.gram, peers, rounds=2, flops=rows.size * len(rows))


def test_scoring_one_image(race):
    weights = np.random.default_rng(0).standard_normal((102, 262_144), np.float32)
    halves, row = to_float16(weights), weights[:1].copy()
    peers = {"float32 BLAS": lambda: row @ weights.T}
    race("Scores of one vector, 102 x 262,144", lambda: apply_weights(row, halves), peers)
