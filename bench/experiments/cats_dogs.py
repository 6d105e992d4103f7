"""The PinView report's Table 1, on sets drawn from VOC as its Cats&Dogs set was.

That set and its gaze are not available, so Gaussians on the true boxes stand in for gaze. Two
disjoint sets are drawn. One teaches the vocabularies and the learned maps, the classifiers are
cross-validated on the other, and then they swap.
"""

import numpy as np
from sklearn.base import clone

from bench.experiments.intervals import accuracy, compared
from bench.experiments.tables import map_figure, map_table
from bench.experiments.voc_scores import ENCODERS
from pinfast import saliency
from pinfast._utils.threads import map_in_order
from pinfast.classifiers import SparseLogisticRegression
from pinfast.datasets import Dataset
from pinfast.folds import assign_folds, splits

SIZES = {"cat": 105, "dog": 105, "neither": 52}
SOURCES = [clone(own).set_params(encoder__n_components=32) for own in ENCODERS.values()]
CLASSIFIER = SparseLogisticRegression(random_state=0)
LEARNED = {"sources": SOURCES, "random_state": 0}
# The report multiplies the two sources' maps for one class, "salient".
SALIENT_PATCHES = saliency.Objectness(power=2, center=None, smoothing=0.6, **LEARNED)
# Each map, with the published COL, ORH and combined accuracies.
MAPS = {
    "BSL": (saliency.Uniform(), (45.80, 55.34, 54.96)),
    "Boxes for IF-Gaze (oracle)": (saliency.SoftBoxes(), (51.90, 65.27, 66.41)),
    "I&K": (saliency.IttiKoch(), (44.27, 54.58, 50.38)),
    "S-I&K": (saliency.IttiKoch(smoothing=0.08), (44.27, 55.34, 51.91)),
    "CGM": (saliency.CenteredGaussian(0.2), (51.53, 59.16, 56.87)),
    "FK-PCPM": (SALIENT_PATCHES, (48.47, 54.20, 56.49)),
    "KNN": (saliency.NearestNeighbors(**LEARNED), (47.71, 54.96, 57.25)),
    "TS-SOM": (saliency.TreeSOM(True, learn_from="labels", **LEARNED), (42.37, 56.87, 51.91)),
}
COLUMNS = (*ENCODERS, "Combined")


def run(cache, training, test):
    """Map -> column -> accuracy, over the images of both sets."""
    sets = draw_sets(training, test)
    truth = np.concatenate([np.unique(own.y, return_inverse=True)[1] for own in sets])
    estimates = {}
    for name, (kind, _) in MAPS.items():
        pairs = sets, sets[::-1]
        scores = np.hstack([cache.get(_scores, kind, SOURCES, CLASSIFIER, *pair) for pair in pairs])
        estimates[name] = [accuracy(own.argmax(1) == truth) for own in (*scores, scores.sum(0))]
    figures = {
        name: {
            column: compared(own[i], estimates["BSL"][i], MAPS[name][1][i], MAPS["BSL"][1][i])
            for i, column in enumerate(COLUMNS)
        }
        for name, own in estimates.items()
    }
    return {"images": len(truth), "maps": figures}


def tables(results):
    note = f"Accuracy on {results['images']} images of VOC, by linear SLR with 32 Gaussians."
    return [map_table("Table 1. Cats, dogs and neither", results["maps"], note)]


def figures(results):
    return {"table-1": map_figure("Table 1", results["maps"], "Gain over BSL (points)")}


def draw_sets(training, test):
    """Two disjoint sets of the report's sizes, or as near as the images allow."""
    samples, y = training.samples + test.samples, np.vstack([training.y, test.y])
    cat, dog = (y[:, training.classes.index(name)] for name in ("cat", "dog"))
    members = (cat == 1) & (dog == 0), (cat == 0) & (dog == 1), (cat == 0) & (dog == 0)
    rng, halves = np.random.default_rng(0), ([], [])
    for (name, size), chosen in zip(SIZES.items(), members, strict=True):
        for place, row in enumerate(rng.permutation(np.flatnonzero(chosen))[: 2 * size]):
            halves[place % 2].append((samples[row], name))
    columns = (zip(*half, strict=True) for half in halves)
    return [Dataset(list(images), np.array(names), list(SIZES)) for images, names in columns]


def _scores(cache, kind, sources, classifier, scored, teaching):
    """Sources x images x classes, by five-fold cross-validation on ``scored``."""
    kind = clone(kind).fit(teaching.samples, teaching.y)
    chains = cache.get(_vocabularies, sources, teaching)

    def encode(sample, threads):
        patches = [chain.patches(sample) for chain in chains]
        weights = kind.weights(sample, patches[0].boxes)  # the sources share one grid
        pairs = zip(chains, patches, strict=True)
        return [np.atleast_2d(chain.encoder_.encode(own, weights)) for chain, own in pairs]

    vectors = np.array(list(map_in_order(encode, scored.samples, cache.n_jobs)))
    model = clone(classifier).set_params(n_jobs=cache.n_jobs)
    by_source = [
        [_cross_validated(model, layer, scored.y) for layer in source]
        for source in vectors.transpose(1, 2, 0, 3)
    ]
    # With one map per class, each class is scored on its own vectors.
    layers = np.arange(len(SIZES)) % vectors.shape[2]
    return np.array(by_source)[:, layers, :, range(len(SIZES))].transpose(1, 2, 0)


def _vocabularies(cache, sources, teaching):
    settings = {"random_state": 0, "n_jobs": cache.n_jobs}
    return [clone(own).set_params(**settings).fit(teaching.samples) for own in sources]


def _cross_validated(model, vectors, y):
    """The penalty is chosen within each fold's training images."""
    scores = np.empty((len(y), len(SIZES)))
    for kept, held in splits(assign_folds(y, random_state=0)):
        scores[held] = model.fit(vectors[kept], y[kept]).class_scores(vectors[held])
    return scores
