"""Vectors, kernels and scores in the PinView report's settings. Each is computed once."""

from typing import NamedTuple

import numpy as np
from sklearn.base import clone

from pinfast import saliency
from pinfast.datasets import Dataset
from pinfast.encoding import ImageEncoder
from pinfast.folds import assign_folds
from pinfast.pairwise import cos_l1
from pinfast.presets import preset

ENCODERS = {name.upper(): preset("pinview")["sources"][name] for name in ("col", "orh")}
MAPS = {"BSL": saliency.Uniform(), "IF-SBB": saliency.SoftBoxes()}


class Source(NamedTuple):
    """One kind of vector for the images of a split."""

    encoder: ImageEncoder
    training: Dataset
    test: Dataset
    weighting: saliency.Saliency = MAPS["BSL"]  # one of MAPS, which share a pass over the images


class Scores(NamedTuple):
    """Images x classes: out of fold for the training images, and from the whole model for test."""

    held_out: np.ndarray
    test: np.ndarray


def folds_of(training):
    return assign_folds(training.y, random_state=0)


def vectors(cache, source):
    """Those of the training images, and those of the test images."""
    layer = list(MAPS.values()).index(source.weighting)
    stacks = cache.get(_encodings, source.encoder, source.training, source.test, MAPS)
    return [stack[:, layer] for stack in stacks]


def kernels(cache, source):
    """1 + cosL1 / 2 of the training images, and of the test images, to the training images."""
    return cache.get(_kernels, source)


def scores(cache, classifier, source):
    """A "precomputed" classifier works on `kernels`, and a linear one on `vectors`."""
    return cache.get(_scores, classifier, source)


def _encodings(cache, encoder, training, test, maps):
    def weights(sample, boxes):
        return np.column_stack([kind.weights(sample, boxes) for kind in maps.values()])

    encoder = clone(encoder).set_params(saliency=weights, random_state=0, n_jobs=cache.n_jobs)
    encoder.fit(training.samples)
    return encoder.transform(training.samples), encoder.transform(test.samples)


def _kernels(cache, source):
    training, test = map(np.ascontiguousarray, vectors(cache, source))
    return [1 + cos_l1(rows, training, cache.n_jobs) / 2 for rows in (training, test)]


def _scores(cache, classifier, source):
    training, test = (vectors if classifier.kernel == "linear" else kernels)(cache, source)
    model = clone(classifier).set_params(n_jobs=cache.n_jobs)
    model.fit(training, source.training.y, folds=folds_of(source.training))
    return Scores(model.out_of_fold_scores_, model.class_scores(test))
