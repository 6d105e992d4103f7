"""The fixed rules: sums and products of the scores S_j under confidences c_j (eq. 16 to 21)."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_expit

from pinfast._utils.arrays import Array, real_array
from pinfast._utils.registry import saveable
from pinfast.fusion._base import FusionRule, check_shapes, sum_of_sources
from pinfast.fusion._calibration import fit_sigmoids
from pinfast.labels import Labels


@saveable("fusion.WeightedSum")
class WeightedSum(FusionRule):
    """``sum_j w_j S_j``, with weights that you choose.

    Parameters
    ----------
    weights : array-like of shape (sources,) or (sources, C), optional
        By default all are 1, which is the plain sum of eq. 16.

    Examples
    --------
    >>> scores = [[[1, 0], [0, 1]], [[0, 4], [0, 2]]]
    >>> WeightedSum([1, 0.5]).fit(scores, ["cat", "dog"]).fuse(scores)
    array([[1., 2.],
           [0., 2.]])
    """

    def __init__(self, weights: ArrayLike | None = None) -> None:
        self.weights = weights

    def check_parameters(self, n_sources: int, n_classes: int) -> None:
        if self.weights is None:
            return
        shape = real_array(self.weights, "weights", np.float64).shape
        if shape not in ((n_sources,), (n_sources, n_classes)):
            raise ValueError(
                f"weights has shape {shape}, but {n_sources} sources and {n_classes} classes "
                f"need {(n_sources,)} or {(n_sources, n_classes)}"
            )

    def _fit(self, scores: Array, labels: Labels, confidences: Array | None) -> None:
        n_sources, _, n_classes = scores.shape
        weights = np.ones(n_sources) if self.weights is None else self.weights
        self.weights_ = np.reshape(weights, (n_sources, -1)) * np.ones(n_classes)
        self.offsets_ = np.zeros(n_classes)


@saveable("fusion.ConfidenceWeightedSum")
class ConfidenceWeightedSum(FusionRule):
    """``sum_j c_j S_j`` (eq. 17).

    A low confidence pulls a negative score up towards 0, which often does harm. `TunedFusion`
    uses confidences only where they are seen to help.
    """

    needs_confidences = True

    def _fuse(self, scores: Array, confidences: Array | None) -> Array:
        return sum_of_sources(scores, self._required(confidences))


@saveable("fusion.ConfidenceWeightedMean")
class ConfidenceWeightedMean(FusionRule):
    """``sum_j c_j S_j / sum_j c_j`` (eq. 18), or the plain mean where every confidence is 0."""

    needs_confidences = True

    def _fuse(self, scores: Array, confidences: Array | None) -> Array:
        confidences = self._required(confidences)
        confidences = confidences + (confidences.sum(axis=0) == 0)
        return sum_of_sources(scores, confidences / confidences.sum(axis=0))


@saveable("fusion.Product", "slopes_", "intercepts_")
class Product(FusionRule):
    """The logarithm of ``prod_j sigmoid(S_j) ** c_j``.

    Without confidences this is eq. 19 and 20; with them, eq. 21. The logarithm ranks like the
    product, and does not underflow.

    Parameters
    ----------
    platt : bool
        Whether to fit a slope and an offset to the sigmoid of each source and class.

    Attributes
    ----------
    slopes_, intercepts_ : ndarray of shape (sources, C)
        The sigmoids' arguments are ``slopes_ * scores + intercepts_``.
    """

    def __init__(self, platt: bool = False) -> None:
        self.platt = platt

    def _fit(self, scores: Array, labels: Labels, confidences: Array | None) -> None:
        if self.platt:
            sigmoids = [fit_sigmoids(source, labels) for source in scores]
            self.slopes_, self.intercepts_ = np.stack(sigmoids, axis=1)
        else:
            self.slopes_, self.intercepts_ = np.ones(scores.shape[::2]), np.zeros(scores.shape[::2])

    def _fuse(self, scores: Array, confidences: Array | None) -> Array:
        logits = scores * self.slopes_[:, None]
        logits += self.intercepts_[:, None]
        powers = np.ones((len(scores), 1, 1)) if confidences is None else confidences
        return sum_of_sources(log_expit(logits), powers)

    def _check_state(self) -> None:
        if hasattr(self, "classes_"):
            check_shapes(self, slopes_=self._shape(), intercepts_=self._shape())
