"""Training all channels as one, on their vectors laid end to end."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from sklearn.base import clone

from pinfast._utils.arrays import Array
from pinfast._utils.progress import Progress
from pinfast.categorizer._settings import Settings
from pinfast.categorizer._training_set import TrainingSet
from pinfast.classifiers import Classifier
from pinfast.vectors import Vectors, spans


def train_jointly(
    matrices: Sequence[Vectors],
    weights: Sequence[float],
    data: TrainingSet,
    folds: Array,
    settings: Settings,
    progress: Progress | None,
) -> tuple[list[Classifier], Array]:
    """For each matrix its part of one linear classifier, and that one's out-of-fold scores.

    Each matrix is scaled so that its variance is its share of the ``weights``.
    """
    variances = np.array([_variance(matrix) for matrix in matrices])
    shares = np.array(weights) / sum(weights)
    scales = np.sqrt(np.divide(shares, variances, out=np.zeros_like(shares), where=variances > 0))
    starts = np.cumsum([0, *(matrix.shape[1] for matrix in matrices)]).tolist()
    with Vectors(len(data), starts[-1], settings.memory_limit / 2, settings.cache_dir) as joined:
        for rows in spans(*joined.shape):
            parts = zip(matrices, scales.tolist(), strict=True)
            joined[rows] = np.hstack([matrix[rows] * scale for matrix, scale in parts])
        classifier = clone(settings.classifier)
        scores = classifier.cross_fit(
            joined, data.labels, folds, progress=progress, groups=data.groups
        )
    return [
        classifier.part(slice(*ends), scale, 1 / len(matrices)).compact()
        for ends, scale in zip(pairwise(starts), scales.tolist(), strict=True)
    ], scores


def _variance(matrix: Vectors) -> float:
    """The mean squared distance of the rows from their mean; 0 if that is only rounding."""
    mean = matrix.combine(np.full((1, len(matrix)), 1 / len(matrix)))[0]
    total = sum(float(np.square(block - mean).sum()) for _, block in matrix.blocks())
    return total / len(matrix) if total > 1e-8 * len(matrix) * (mean @ mean) else 0
