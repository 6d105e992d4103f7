"""pinfast.classifiers. With many features the work is a kernel matrix, which grows as n squared."""

from functools import partial

import numpy as np
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, RidgeClassifier, RidgeClassifierCV
from sklearn.svm import SVC, LinearSVC

from bench.speed.peers import faiss_l1, normalised
from bench.speed.sweep.inputs import labelled_rows
from bench.speed.sweep.jobs import Race, job
from pinfast import classifiers
from tests.classifiers.reference import dense_kfda

SHAPES = [(300, 768, 10), (3000, 768, 10), (1500, 37, 500), (20_000, 37, 2)]
KERNEL_SHAPES = [(150, 768, 5), (1500, 768, 5), (1000, 37, 100)]


def one_vs_rest(model, X, y):
    """Two classes are one problem."""
    return [clone(model).fit(X, y == label) for label in np.unique(y)[int(y.max() == 1) :]]


def kernel(X, Y):
    return 1 - faiss_l1(normalised(X), normalised(Y)) / 2


@job(SHAPES, classifiers.SVM)
def svm(rows, features, classes):
    X, y = labelled_rows(rows, features, classes)
    model, linear = classifiers.SVM(1, random_state=0), LinearSVC(loss="hinge")
    peers = {"liblinear": partial(linear.fit, X, y)}
    if rows < 1000:  # beyond that it is far behind
        peers["LIBSVM"] = lambda: one_vs_rest(SVC(kernel="precomputed"), X @ X.T, y)
    yield Race("SVM.fit", partial(model.fit, X, y), peers, 100)
    yield Race("SVM.predict", partial(model.predict, X), {"liblinear": partial(linear.predict, X)})
    yield Race(
        "SVM.fit, choosing C", partial(classifiers.SVM(random_state=0).fit, X, y), growth=100
    )


@job(SHAPES, classifiers.KernelRidge)
def ridge(rows, features, classes):
    X, y = labelled_rows(rows, features, classes)
    model, peer = classifiers.KernelRidge(1), RidgeClassifier(1)
    yield Race(
        "KernelRidge.fit", partial(model.fit, X, y), {"scikit-learn": partial(peer.fit, X, y)}, 100
    )
    yield Race(
        "KernelRidge.predict", partial(model.predict, X), {"scikit-learn": partial(peer.predict, X)}
    )
    peers = {"scikit-learn, leaving one out": partial(RidgeClassifierCV().fit, X, y)}
    yield Race(
        "KernelRidge.fit, choosing alpha",
        partial(classifiers.KernelRidge(random_state=0).fit, X, y),
        peers,
        100,
    )


@job(SHAPES, classifiers.SparseLogisticRegression)
def logistic(rows, features, classes):
    X, y = labelled_rows(rows, features, classes)
    alpha = 0.1 * np.abs(X.T @ ((y == 0) - 1 / classes)).max()
    model = classifiers.SparseLogisticRegression(alpha)
    linear = LogisticRegression(C=1 / alpha, l1_ratio=1, solver="liblinear", intercept_scaling=10)

    def skglm():
        from skglm import SparseLogisticRegression

        peer = SparseLogisticRegression(alpha / rows, tol=1e-3 * alpha / rows)
        return one_vs_rest(peer, np.asfortranarray(X, float), y)

    peers = {"liblinear": partial(one_vs_rest, linear, X, y), "skglm": skglm}
    yield Race("SparseLogisticRegression.fit", partial(model.fit, X, y), peers)
    peers = {"scikit-learn": partial(LogisticRegression(max_iter=1).fit(X, y).predict_proba, X)}
    yield Race("SparseLogisticRegression.predict_proba", partial(model.predict_proba, X), peers)


@job(KERNEL_SHAPES, classifiers.SparseKFDA)
def kernels(rows, features, classes):
    (X, y), new = (
        labelled_rows(rows, features, classes),
        labelled_rows(100, features, classes, 1)[0],
    )
    model = classifiers.SVM(1, kernel="cos_l1")
    peers = {
        "Faiss + LIBSVM": lambda: one_vs_rest(
            SVC(kernel="precomputed"), kernel(X, X).astype(float), y
        )
    }
    yield Race("SVM(cos_l1).fit", partial(model.fit, X, y), peers, 100)
    kept, dual = X[model.support_], model.dual_coef_[:, model.support_]
    peers = {"Faiss": lambda: (kernel(new, kept) @ dual.T).argmax(axis=1)}
    yield Race("SVM(cos_l1).predict of 100", partial(model.predict, new), peers)

    # A factorisation grows as n cubed.
    K, truth = kernel(X, X), y[:, None] == np.arange(min(classes, 10))
    model = classifiers.SparseKFDA(penalty="jeffreys", kernel="precomputed")
    yield Race(
        "SparseKFDA(jeffreys).fit",
        partial(model.fit, K, truth),
        {"dense NumPy": partial(dense_kfda, K, truth)},
        1000,
    )
    model = classifiers.SparseKFDA(kernel="precomputed", random_state=0)
    yield Race("SparseKFDA.fit, choosing alpha", partial(model.fit, K, truth), growth=1000)
    yield Race("SparseKFDA.predict", partial(model.predict, K), growth=100)


@job(
    [(150, 768, 20), (1500, 768, 20), (1500, 37, 500)],
    classifiers.TopNExemplarSVM,
    classifiers.TopNRetrainedSVM,
    classifiers.CascadedSVM,
    classifiers.ExemplarSVM,
    classifiers.ExemplarStage,
)
def two_stages(rows, features, classes):
    """test_two_stage.py races the second stage against a loop over scikit-learn's SVC."""
    (X, y), new = labelled_rows(rows, features, classes), labelled_rows(20, features, classes, 1)[0]
    # Exemplars are trained one per row, so fitting takes n cubed, or predicting n squared.
    for model, fit_growth, predict_growth in [
        (classifiers.TopNExemplarSVM(C=1, random_state=0), 1000, 100),
        (classifiers.TopNRetrainedSVM(C=1), 100, 100),
        (classifiers.CascadedSVM(0.1, C=1, random_state=0), 100, 10),
        (classifiers.ExemplarSVM(), 1000, 100),
    ]:
        name = type(model).__name__
        yield Race(f"{name}.fit", partial(model.fit, X, y), growth=fit_growth)
        yield Race(f"{name}.predict of 20", partial(model.predict, new), growth=predict_growth)
    gram, stage = (
        X @ X.T,
        classifiers.ExemplarStage(rule="literal", negatives="all", threshold=np.inf),
    )
    scores = classifiers.SVM(1).fit(X, y).class_scores(new)
    yield Race("ExemplarStage.fit", partial(stage.fit, gram, y), growth=1000)
    yield Race("ExemplarStage.refine of 20", partial(stage.refine, scores, new @ X.T), growth=100)
