"""Fusion before the classifier, by adding the sources' kernels."""

from collections.abc import Mapping

import numpy as np

from pinfast._utils.arrays import Array, positive_number
from pinfast._utils.registry import saveable
from pinfast.fusion._base import FusionRule
from pinfast.labels import Labels


@saveable("fusion.KernelSum")
class KernelSum(FusionRule):
    """One classifier on the sum of the sources' linear kernels, inside a `Categorizer`.

    Each kernel is centred and scaled to the same trace. That needs one factorisation in all, and
    beats fusing scores where there are many sources and few images. The classifier's weights fall
    apart by source, so the fitted rule is the plain sum of the sources' scores.

    It needs one of pinfast's linear classifiers, and saliency that does not depend on the class.
    Otherwise each source gets a classifier of its own, and their scores are added.

    Parameters
    ----------
    weights : dict of str to float, optional
        The trace of a source's kernel, by the source's name; 1 for any that is not named.

    Examples
    --------
    >>> KernelSum({"colour": 0.5}).kernel_weight("colour")
    0.5
    """

    def __init__(self, weights: Mapping[str, float] | None = None) -> None:
        self.weights = weights

    def kernel_weight(self, source: str) -> float:
        return float((self.weights or {}).get(source, 1))

    def check_parameters(self, n_sources: int, n_classes: int) -> None:
        if not isinstance(self.weights, Mapping | None):
            raise ValueError(f"weights must be a dict by source name, not {self.weights!r}")
        for name, weight in (self.weights or {}).items():
            positive_number(weight, f"the weight of {name!r}")

    def _fit(self, scores: Array, labels: Labels, confidences: Array | None) -> None:
        self.weights_, self.offsets_ = np.ones(scores.shape[::2]), np.zeros(scores.shape[2])
