"""Probabilities from scores."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, softmax
from sklearn.base import BaseEstimator
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.validation import check_is_fitted

from pinfast._utils.arrays import Array, real_matrix
from pinfast._utils.estimators import forget_fit
from pinfast._utils.registry import saveable
from pinfast.fusion._base import check_shapes, labels_of, spreads
from pinfast.fusion._likelihood import Likelihood
from pinfast.labels import Labels

# Per standard deviation of the scores. Useless scores get flat probabilities, yet keep their order.
LOWEST_SLOPE = 1e-3
KNOT_QUANTILES = [0.05, 0.5, 0.95]
ROWS_FOR_KNOTS = 300  # fewer rows get one temperature


@saveable(
    "fusion.ScoreCalibrator",
    "classes_",
    "multilabel_",
    "slopes_",
    "offsets_",
    "heights_",
    "inverse_temperatures_",
)
class ScoreCalibrator(BaseEstimator):
    """Calibrated probabilities that keep the best class of each row.

    With one label per row, they are a softmax of the scores. Its temperature depends on the row's
    height, its best score minus its mean, since a single temperature leaves one-vs-rest scores too
    sure of clear rows and too unsure of the others.

    With an indicator, each class has a sigmoid of its own (Platt scaling). Those keep the order
    within a class but can reorder a row, so the best class is then that of `decision_function`.

    Attributes
    ----------
    classes_ : ndarray of shape (C,)
    multilabel_ : bool
        Whether ``y`` was an indicator.
    slopes_, offsets_ : ndarray of shape (C,)
        With an indicator, the logits are ``slopes_ * scores + offsets_``. Every slope is positive.
    heights_, inverse_temperatures_ : ndarray of shape (knots,)
        With one label per row, the knots between which the inverse temperature is linear.

    Examples
    --------
    >>> scores = [[1, -1], [2, -2], [-1, 1], [-2, 2]]
    >>> ScoreCalibrator().fit(scores, ["cat", "cat", "dog", "dog"]).predict_proba([[0, 0]])
    array([[0.5, 0.5]])
    """

    # The scores take the place of X, so scikit-learn must not route them as metadata.
    __metadata_request__fit: ClassVar = {"scores": UNUSED}
    __metadata_request__decision_function: ClassVar = {"scores": UNUSED}
    __metadata_request__predict_proba: ClassVar = {"scores": UNUSED}

    def fit(self, scores: ArrayLike, y: Any) -> Self:
        """Learn the temperatures or the sigmoids.

        Parameters
        ----------
        scores : array-like of shape (n, C)
            From a model that was not trained on these rows. Columns follow the sorted labels.
        y : array-like of shape (n,) or (n, C)
            One label per row, or an indicator in which NaN is ignored.

        Returns
        -------
        self
        """
        scores = real_matrix(scores, "scores", dtype=np.float64)
        labels = labels_of(y, scores.shape)
        forget_fit(self)
        if labels.multilabel:
            self.slopes_, self.offsets_ = fit_sigmoids(scores, labels)
        else:
            self.heights_, self.inverse_temperatures_ = _fit_temperatures(scores, labels)
        self.classes_, self.multilabel_ = labels.classes, labels.multilabel
        return self

    def decision_function(self, scores: ArrayLike) -> Array:
        """The logits behind `predict_proba`.

        Parameters
        ----------
        scores : array-like of shape (n, C)

        Returns
        -------
        ndarray of shape (n, C)
        """
        return self._logits(self._read(scores))

    def predict_proba(self, scores: ArrayLike) -> Array:
        """The calibrated probability of each class.

        Parameters
        ----------
        scores : array-like of shape (n, C)

        Returns
        -------
        ndarray of shape (n, C)
            With one label per row, each row sums to 1.
        """
        scores = self._read(scores)
        logits = self._logits(scores)
        if self.multilabel_:
            return _keep_best(expit(logits), logits)
        return _keep_best(softmax(logits, axis=1), scores)

    def _logits(self, scores: Array) -> Array:
        if self.multilabel_:
            return scores * self.slopes_ + self.offsets_
        logits, heights = _centred(scores)
        logits *= np.interp(heights, self.heights_, self.inverse_temperatures_)[:, None]
        return logits

    def _read(self, scores: ArrayLike) -> Array:
        check_is_fitted(self, "classes_")
        return real_matrix(scores, "scores", len(self.classes_), np.float64)

    def _check_state(self) -> None:
        if not hasattr(self, "classes_"):
            return
        if self.multilabel_:
            check_shapes(self, slopes_=self.classes_.shape, offsets_=self.classes_.shape)
        else:
            knots = (max(1, len(self.heights_)),)
            check_shapes(self, heights_=knots, inverse_temperatures_=knots)


def fit_sigmoids(scores: Array, labels: Labels) -> tuple[Array, Array]:
    """Platt's slope and offset for each column of the n x C ``scores``."""
    centres, units = scores.mean(axis=0, dtype=np.float64), spreads(scores.T).ravel()
    one_vs_rest = Labels(labels.classes, labels.indicator, multilabel=True)
    likelihood = Likelihood(((scores - centres) / units)[None], one_vs_rest)
    shared = likelihood.fit_shared(lowest=LOWEST_SLOPE)
    weights, offsets = likelihood.fit_per_class(shared, (0, 0), lowest=LOWEST_SLOPE)
    slopes = weights[0] / units
    return slopes, offsets - slopes * centres


def _centred(scores: Array) -> tuple[Array, Array]:
    """Each row minus its mean, and its height."""
    centred = scores - scores.mean(axis=1, keepdims=True)
    return centred, centred.max(axis=1)


def _fit_temperatures(scores: Array, labels: Labels) -> tuple[Array, Array]:
    """The knots, and the inverse temperature at each.

    The logits are a weighted sum with one term per knot, so they are fitted as sources would be.
    """
    centred, heights = _centred(scores)
    unit = spreads(centred[None]).item()
    quantiles = KNOT_QUANTILES if len(scores) >= ROWS_FOR_KNOTS else [0.5]
    knots = np.unique(np.quantile(heights, quantiles))
    shares = np.array([np.interp(heights, knots, corner) for corner in np.eye(len(knots))])
    likelihood = Likelihood(
        np.multiply(shares[:, :, None], centred / unit, dtype=np.float32), labels
    )
    return knots, likelihood.fit_shared(lowest=LOWEST_SLOPE).weights.ravel() / unit


def _keep_best(probabilities: Array, ranking: Array) -> Array:
    """Break the ties that rounding has made, so that each row's best is that of ``ranking``."""
    rows = np.flatnonzero(probabilities.argmax(axis=1) != ranking.argmax(axis=1))
    top = np.maximum(probabilities[rows].max(axis=1), np.finfo(float).tiny)
    probabilities[rows] = np.minimum(probabilities[rows], np.nextafter(top, 0)[:, None])
    probabilities[rows, ranking[rows].argmax(axis=1)] = top
    return probabilities
