"""A linear SVM on each class's scores."""

from typing import Any

import numpy as np

from pinfast._utils.arrays import Array
from pinfast._utils.registry import saveable
from pinfast.classifiers import SVM
from pinfast.fusion._base import FusionRule, spreads
from pinfast.labels import Labels


@saveable("fusion.SVMFusion")
class SVMFusion(FusionRule):
    """For each class, a linear SVM whose features are that class's scores from every source.

    Sources are scaled to the same spread, and the positives weigh as much in total as the
    negatives. A class that lacks either gets the mean of the scaled sources.

    Parameters
    ----------
    C : float
        The SVM's cost.
    random_state, n_jobs
        As for `pinfast.classifiers.SVM`.
    """

    def __init__(self, C: float = 1.0, random_state: Any = 0, n_jobs: int | None = None) -> None:
        self.C = C
        self.random_state = random_state
        self.n_jobs = n_jobs

    def check_parameters(self, n_sources: int, n_classes: int) -> None:
        self._svm().check_parameters()

    def _svm(self) -> SVM:
        return SVM(
            self.C, class_weight="balanced", random_state=self.random_state, n_jobs=self.n_jobs
        )

    def _fit(self, scores: Array, labels: Labels, confidences: Array | None) -> None:
        sources, _, n_classes = scores.shape
        centres, units = scores.mean(axis=1, dtype=np.float64), spreads(scores)
        weights, offsets = np.full((sources, n_classes), 1 / sources), np.zeros(n_classes)
        svm = self._svm()
        for column, truth in enumerate(labels.indicator.T):
            if (truth == 1).any() and (truth == 0).any():
                svm.fit(((scores[:, :, column] - centres[:, [column]]) / units).T, truth[:, None])
                weights[:, column], offsets[column] = svm.coef_[0], svm.intercept_[0]
        self.weights_ = weights / units
        self.offsets_ = offsets - (centres * self.weights_).sum(axis=0)
