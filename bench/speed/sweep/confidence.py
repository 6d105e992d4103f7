"""pinfast.confidence.

Where the peer is a line of NumPy, "checked" means that it too refuses NaN and infinity.
"""

import functools
from functools import partial

import numpy as np
from numpy import asarray_chkfinite as checked
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.svm import SVC, OneClassSVM

from bench.given_probabilities import GivenProbabilities
from bench.speed.peers import crepes_p_values, faiss_l1, normalised, numpy_p_values
from bench.speed.sweep.inputs import SCORE_SHAPES, labelled_probabilities, labelled_rows
from bench.speed.sweep.jobs import Race, job
from pinfast import confidence


def mapie(classifier, X, y, score="lac"):
    from mapie.classification import SplitConformalClassifier

    return SplitConformalClassifier(classifier, 0.9, score).conformalize(X, y)


def crepes(probabilities, y):
    from crepes import ConformalClassifier
    from crepes.extras import hinge

    return ConformalClassifier().fit(hinge(probabilities, np.unique(y), y))


def libsvm_duals(gram, y, C):
    """One-vs-rest; two classes are one problem."""
    problems = np.unique(y)[int(y.max() == 1) :]
    return [SVC(C=C, kernel="precomputed").fit(gram, y == label) for label in problems]


@job(SCORE_SHAPES, confidence.p_values)
def ranks(rows, classes):
    rng = np.random.default_rng(0)
    given = rng.random(rows), rng.random((rows, classes))
    peers = {"NumPy": partial(numpy_p_values, *given)}
    if rows * classes < 100_000:  # it takes minutes on the rest
        peers["crepes"] = partial(crepes_p_values, *given)
    yield Race("p_values", partial(confidence.p_values, *given), peers)


@job(
    SCORE_SHAPES,
    confidence.prediction_sets,
    confidence.confidence_and_credibility,
    confidence.reject_examples,
    confidence.select_by_nonconformity,
    confidence.coverage_report,
)
def decisions(rows, classes):
    p, y = labelled_probabilities(rows, classes)
    sets, present, absent = p > 0.1, np.stack([p, p[::-1]]), np.stack([1 - p, 1 - p[::-1]])

    def best_two():
        ordered = np.sort(checked(p), axis=1)
        return 1 - ordered[:, -2], ordered[:, -1]

    def rejected():
        marks = np.zeros(rows, bool)
        marks[np.argsort(checked(p).max(axis=1), kind="stable")[: rows // 10]] = True
        return marks

    def selected():
        yes, no = checked(present).min(axis=0), checked(absent).min(axis=0)
        return np.where(no < yes, 1 - no, yes)

    def coverage():
        from mapie.metrics import classification as scores

        return scores.classification_coverage_score(
            y, sets
        ), scores.classification_mean_width_score(sets[..., None])

    for function, arguments, peer in [
        (confidence.prediction_sets, (p, 0.1), lambda: checked(p) > 0.1),
        (confidence.confidence_and_credibility, (p,), best_two),
        (confidence.reject_examples, (p, 0.1), rejected),
        (confidence.select_by_nonconformity, (present, absent), selected),
    ]:
        yield Race(function.__name__, partial(function, *arguments), {"NumPy, checked": peer})
    yield Race(
        "coverage_report",
        partial(confidence.coverage_report, y, sets),
        {"MAPIE, overall only": coverage},
    )


@job(SCORE_SHAPES, confidence.InductiveConformal)
def inductive(rows, classes):
    (p, y), new = labelled_probabilities(rows, classes), labelled_probabilities(rows, classes, 1)[0]
    given = GivenProbabilities().fit(p, y)

    def mapie_sets(fitted):
        return fitted().predict_set(new)

    def crepes_sets(fitted):
        return fitted().predict_set(1 - new, confidence=0.9, smoothing=False)

    for score in ("lac", "aps"):
        model, name = confidence.InductiveConformal(score), f"InductiveConformal({score})"
        fits = {"MAPIE": partial(mapie, given, p, y, score)}
        sets = {"MAPIE": partial(mapie_sets, functools.cache(fits["MAPIE"]))}
        if score == "lac":
            fits["crepes"] = partial(crepes, p, y)
            sets["crepes"] = partial(crepes_sets, functools.cache(fits["crepes"]))
        yield Race(f"{name}.fit", partial(model.fit, p, y), fits)
        yield Race(f"{name}.predict_set", partial(model.predict_set, new), sets)
    model, own = confidence.InductiveConformal().fit(p, y), -p[np.arange(rows), y]
    peers = {"NumPy": lambda: numpy_p_values(own, -new)}
    yield Race("InductiveConformal.p_values", partial(model.p_values, new), peers)


@job([(2000, 37, 20), (20_000, 37, 20), (4000, 37, 500)], confidence.ConformalClassifier)
def wrapper(rows, features, classes):
    X, y = labelled_rows(rows, features, classes)
    model = confidence.ConformalClassifier(LogisticRegression(), random_state=0)

    def fit():
        training, held, known, unknown = train_test_split(X, y, stratify=y, random_state=0)
        return mapie(LogisticRegression().fit(training, known), held, unknown)

    fitted = functools.cache(fit)
    yield Race("ConformalClassifier.fit", partial(model.fit, X, y), {"MAPIE": fit})
    yield Race(
        "ConformalClassifier.predict_set",
        partial(model.predict_set, X),
        {"MAPIE": lambda: fitted().predict_set(X)},
    )


DENSITIES = {
    "knn": lambda d: 1 - np.partition(d, 9, axis=1)[:, 9] / 2,
    "sphere": lambda d: (d <= 1).mean(axis=1),
    "sphere_s": lambda d: sum((d <= 0.5**i).mean(axis=1) for i in range(5)) / 5,
    "rank": lambda d: np.partition(d, 9, axis=1)[:, 9],
    "parzen": lambda d: 1 - d.mean(axis=1) / 2,
    "exp_parzen": lambda d: np.exp(-5 * d).mean(axis=1),
    "one_class_svm": lambda d: 1 - d @ np.ones(d.shape[1], np.float32) / 2,
}
# What a method learns from the training distances, beyond each row's own density.
DENSITY_FITS = {
    "sphere": np.median,
    "sphere_s": np.median,
    "rank": lambda d: np.sort(d, axis=None),
    "one_class_svm": lambda d: OneClassSVM(kernel="precomputed").fit(1 - d / 2),
}


@job([(150, 768), (1500, 768), (2000, 37)], confidence.DensityConfidence)
def density(rows, features):
    X, new = labelled_rows(rows, features, 2)[0], labelled_rows(rows // 5, features, 2, seed=1)[0]

    def fit(method):
        distances = faiss_l1(*[normalised(X)] * 2)
        return DENSITY_FITS.get(method, len)(distances), DENSITIES[method](distances)

    def score(method, kept):
        return DENSITIES[method](faiss_l1(normalised(new), kept))

    for method in DENSITIES:
        model, name = confidence.DensityConfidence(method), f"DensityConfidence({method})"
        yield Race(f"{name}.fit", partial(model.fit, X), {"Faiss": partial(fit, method)}, 100)
        peers = {"Faiss": partial(score, method, normalised(model.references_))}
        yield Race(f"{name}.score_samples", partial(model.score_samples, new), peers, 100)


@job(
    [(120, 768, 5), (1200, 768, 5), (400, 37, 2)],
    confidence.TransductiveSVM,
    confidence.NonconformitySelection,
)
def machines(rows, features, classes):
    (X, y), new = labelled_rows(rows, features, classes), labelled_rows(2, features, classes, 1)[0]

    def retrained():
        for row in new:
            joined = np.vstack([X, row])
            gram = joined @ joined.T
            for label in range(classes):
                SVC(C=10, kernel="precomputed").fit(gram, np.append(y == label, True))

    def at_every_cost():
        kept = rows * 3 // 4
        gram = (X[:kept] @ X[:kept].T).astype(float)
        return [libsvm_duals(gram, y[:kept], 2.0**power) for power in range(-5, 16, 2)]

    model, peers = confidence.TransductiveSVM(), {"LIBSVM": lambda: libsvm_duals(X @ X.T, y, 10)}
    yield Race("TransductiveSVM.fit", partial(model.fit, X, y), peers, 100)
    yield Race(
        "TransductiveSVM.p_values of 2", partial(model.p_values, new), {"LIBSVM": retrained}, 100
    )
    model = confidence.NonconformitySelection(random_state=0)
    yield Race(
        "NonconformitySelection.fit", partial(model.fit, X, y), {"LIBSVM": at_every_cost}, 100
    )
    yield Race("NonconformitySelection.predict", partial(model.predict, X), growth=100)
