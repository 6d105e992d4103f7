"""Sparse logistic regression on the Fisher vectors of patches.

There are too many patches for the second-order solver of `pinfast.classifiers`, and a map needs no
exact optimum. So this is one pass of proximal AdaGrad (Duchi et al., 2011) over small batches.
"""

import numpy as np

from pinfast._utils.arrays import Array
from pinfast.saliency._patch_vectors import PatchVectors

_BATCH = 4096
_LEAST_STEPS = 40
_RATE = 0.45
# The last value of a block is all that tells which component a patch fell in, so it learns faster.
_POSTERIOR_RATE = 8 * _RATE
# Where AdaGrad's sums of squares start, which keeps rare components from leaping.
_DAMPING = 0.1


def fit_logistic(
    patches: PatchVectors, targets: Array, shape: tuple[int, int, int], alpha: float, seed: int
) -> tuple[Array, Array]:
    """Weights of the given shape and biases, for the mean log loss plus ``alpha`` times |w|_1.

    ``targets`` has a row of 1, 0 or NaN for each of the points that ``patches`` picks from.
    """
    own = targets[patches.rows]
    biases = np.log(((own == 1).sum(axis=0) + 1) / ((own == 0).sum(axis=0) + 1)).astype(np.float32)
    weights, squares = np.zeros(shape, np.float32), np.full(shape, _DAMPING, np.float32)
    rates = np.append(np.full(shape[2] - 1, _RATE), _POSTERIOR_RATE).astype(np.float32)
    size = min(_BATCH, len(patches) // 8)
    steps = max(_LEAST_STEPS, len(patches) // size) if size else 0
    order = np.resize(np.random.default_rng(seed).permutation(len(patches)), (steps, size))
    for step, rows in enumerate(np.sort(order)):
        batch = patches.take(rows)
        products, norms = batch.products(weights)
        errors = np.nan_to_num(_sigmoid(products / norms + biases) - own[rows], copy=False)
        gradient = batch.sums(errors / norms)
        squares += np.square(gradient)
        strides = rates * min(1, 2 - 2 * step / steps) / np.sqrt(squares)
        weights -= strides * gradient
        strides *= alpha * size
        weights -= np.minimum(np.maximum(weights, -strides), strides)
    return weights, biases


def probabilities(patches: PatchVectors, weights: Array, biases: Array) -> Array:
    """T x C, of the L2-normalised vectors."""
    products, norms = patches.products(weights)
    return _sigmoid(products / norms + biases)


def _sigmoid(scores: Array) -> Array:
    return 1 / (1 + np.exp(-np.maximum(scores, -20)))
