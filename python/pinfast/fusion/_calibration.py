"""Probabilities from scores."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, softmax
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from pinfast.arrays import Array, real_matrix
from pinfast.fusion._base import check_shapes, labels_of, spreads
from pinfast.fusion._likelihood import Likelihood
from pinfast.labels import Labels
from pinfast.registry import saveable

# Per standard deviation of the scores. Useless scores get flat probabilities, yet keep their order.
LOWEST_SLOPE = 1e-3


@saveable
class ScoreCalibrator(BaseEstimator):
    """Calibrated probabilities that keep the best class of each row.

    With one label a row, they are a softmax of the scores at a fitted temperature. With an
    indicator, each class has a sigmoid of its own (Platt scaling). Those keep the order within a
    class but can reorder a row, so the best class is then that of `decision_function`.

    Attributes
    ----------
    classes_ : ndarray of shape (C,)
    multilabel_ : bool
    slopes_, offsets_ : ndarray of shape (C,)
        The logits are ``slopes_ * scores + offsets_``, and every slope is positive. With one label
        a row, all slopes are equal and all offsets 0.
    """

    def fit(self, scores: ArrayLike, y: Any) -> Self:
        """Fit to out-of-fold scores of shape (n, C), and labels or an indicator."""
        scores = real_matrix(scores, "scores", dtype=np.float64)
        labels = labels_of(y, scores.shape)
        fit = fit_sigmoids if labels.multilabel else _fit_temperature
        self.slopes_, self.offsets_ = fit(scores, labels)
        self.classes_, self.multilabel_ = labels.classes, labels.multilabel
        return self

    def decision_function(self, scores: ArrayLike) -> Array:
        """The logits, of shape (n, C)."""
        return self._read(scores) * self.slopes_ + self.offsets_

    def predict_proba(self, scores: ArrayLike) -> Array:
        """Probabilities of shape (n, C). With one label a row, each row sums to 1."""
        logits = self.decision_function(scores)
        if self.multilabel_:
            return _keep_best(expit(logits), logits)
        return _keep_best(softmax(logits, axis=1), self._read(scores))

    def _read(self, scores: ArrayLike) -> Array:
        check_is_fitted(self)
        return real_matrix(scores, "scores", len(self.classes_), np.float64)

    def _check_state(self) -> None:
        if hasattr(self, "classes_"):
            check_shapes(self, slopes_=self.classes_.shape, offsets_=self.classes_.shape)


def fit_sigmoids(scores: Array, labels: Labels) -> tuple[Array, Array]:
    """Platt's slope and offset for each column of the n x C ``scores``."""
    centres, units = scores.mean(axis=0, dtype=np.float64), spreads(scores.T).ravel()
    one_vs_rest = Labels(labels.classes, labels.indicator, multilabel=True)
    likelihood = Likelihood(((scores - centres) / units)[None], one_vs_rest)
    shared = likelihood.fit_shared(lowest=LOWEST_SLOPE)
    weights, offsets = likelihood.fit_per_class(shared, (0, 0), lowest=LOWEST_SLOPE)
    slopes = weights[0] / units
    return slopes, offsets - slopes * centres


def _fit_temperature(scores: Array, labels: Labels) -> tuple[Array, Array]:
    centred = (scores - scores.mean(axis=1, keepdims=True))[None]
    unit = spreads(centred)
    slope = Likelihood(centred / unit, labels).fit_shared(lowest=LOWEST_SLOPE).weights / unit
    return np.full(scores.shape[1], slope.item()), np.zeros(scores.shape[1])


def _keep_best(probabilities: Array, ranking: Array) -> Array:
    """Break the ties that rounding has made, so that each row's best is that of ``ranking``."""
    rows = np.flatnonzero(probabilities.argmax(axis=1) != ranking.argmax(axis=1))
    top = np.maximum(probabilities[rows].max(axis=1), np.finfo(float).tiny)
    probabilities[rows] = np.minimum(probabilities[rows], np.nextafter(top, 0)[:, None])
    probabilities[rows, ranking[rows].argmax(axis=1)] = top
    return probabilities
