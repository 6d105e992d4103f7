"""Inputs of any shape: made-up classes and scores, and photographs."""

import functools

import numpy as np
from PIL import Image
from scipy.special import softmax

from bench.experiments.protocols import data_folder
from bench.speed.workloads import photographs

SCORE_SHAPES = [(3000, 20), (30_000, 20), (3000, 500)]
IMAGE_SHAPES = [(500, 375), (1581, 1186), (4000, 3000)]


def labelled_rows(rows, features, classes, seed=0):
    """Rows of about unit length in overlapping classes; each seed draws from the same classes."""
    centres = np.random.default_rng(99).standard_normal((classes, features), np.float32)
    y = np.random.default_rng(seed).permutation(rows) % classes
    noise = np.random.default_rng(seed).standard_normal((rows, features), np.float32)
    return (noise + centres[y] * (3 / features**0.5)) / features**0.5, y


def labelled_scores(rows, classes, seed=0):
    """Scores like those of a one-vs-rest SVM, and the labels, which no seed changes."""
    y = np.random.default_rng(99).permutation(rows) % classes
    scores = np.random.default_rng(seed).normal(-1, 0.4, (rows, classes))
    scores[np.arange(rows), y] += 1
    return scores, y


def labelled_probabilities(rows, classes, seed=0):
    scores, y = labelled_scores(rows, classes, seed)
    return softmax(5 * scores, axis=1), y


def paths(count):
    return photographs(data_folder(), count)


@functools.cache
def photograph(width, height):
    return np.asarray(Image.open(paths(1)[0]).resize((width, height), Image.Resampling.BICUBIC))
