"""Fitting the rule that combines the channels' scores."""

import numpy as np
from sklearn.base import clone

from pinfast._utils.arrays import Array
from pinfast.categorizer._channel import ChannelScores
from pinfast.categorizer._settings import Settings
from pinfast.categorizer._training_set import TrainingSet
from pinfast.folds import assign_folds
from pinfast.fusion import FusionRule


def fuse_channels(
    held_out: ChannelScores, data: TrainingSet, folds: Array, settings: Settings
) -> tuple[FusionRule, Array]:
    """The fitted rule, and each image's fused out-of-fold scores.

    On data too large for a kernel matrix, the classifiers score only some of the images. The
    others' scores are NaN.
    """
    rows = np.flatnonzero(np.isfinite(held_out.scores).all(axis=(0, 2)))
    labels, groups, folds = data.labels.take(rows), data.groups[rows], folds[rows]
    if not np.ptp(folds) and np.ptp(groups):  # a single fold is cut up again
        folds = assign_folds(labels, groups=groups, random_state=settings.seed)
    scores, confidences = held_out.take(rows)
    fused = np.full(data.labels.indicator.shape, np.nan)
    fusion = clone(settings.fusion)
    fused[rows] = fusion.cross_fit(scores, labels, confidences, folds if np.ptp(folds) else None)
    return fusion, fused
