"""Conformal prediction around any scikit-learn classifier."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.utils import Tags, _safe_indexing, get_tags, indexable
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from pinfast._utils.arrays import Array
from pinfast._utils.estimators import forget_fit, refuse_pairwise_scores
from pinfast._utils.registry import saveable
from pinfast.confidence._holdout import UNCALIBRATED, hold_out
from pinfast.confidence._inductive import InductiveConformal
from pinfast.labels import read_labels


@saveable("confidence.ConformalClassifier", "columns_", "estimator_", "classes_", "conformal_")
class ConformalClassifier(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """A classifier with p-values and prediction sets.

    Parameters
    ----------
    estimator : classifier
        Its scores are ``predict_proba`` if it has that and ``conformal.score`` is not "margin",
        and otherwise ``decision_function``. If it is fitted already, go straight to `calibrate`.
    conformal : InductiveConformal, optional
        The strangeness and the reference to use.
    calibration_size : float in [0, 0.5]
        The share of the examples that `fit` holds out to calibrate on, rounded to 1/2, 1/3, 1/4
        and so on. With 0 it trains on all, and `calibrate` must follow.
    random_state : int, RandomState or None
        For that split.

    Attributes
    ----------
    estimator_, conformal_
        The fitted parts.
    classes_ : ndarray of shape (n_classes,)

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.naive_bayes import GaussianNB
    >>> X, y = load_iris(return_X_y=True)
    >>> ConformalClassifier(GaussianNB(), random_state=0).fit(X, y).predict_set(X[:1], alpha=0.1)
    array([[ True, False, False]])
    """

    def __init__(
        self,
        estimator: Any,
        conformal: InductiveConformal | None = None,
        *,
        calibration_size: float = 0.25,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.conformal = conformal
        self.calibration_size = calibration_size
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Train a copy of the estimator on one part of the examples, and calibrate on the rest.

        Parameters
        ----------
        X : n_examples inputs, in any form that the estimator takes
        y : array-like of shape (n_examples,) or (n_examples, n_classes)
            One label per example, or an indicator.
        groups : sequence of n_examples hashables, optional
            Examples of one group stay in one part.

        Returns
        -------
        self
        """
        labels = read_labels(y)
        self._conformal().check_parameters(labels.multilabel)
        X, y = indexable(X, y)
        train, held = hold_out(labels, self.calibration_size, groups, self.random_state)
        forget_fit(self)
        # A precomputed kernel has a column for each example, of which only some are trained on.
        self.columns_ = train if get_tags(self.estimator).input_tags.pairwise else None
        inputs = self._inputs(_safe_indexing(X, train))
        self.estimator_ = clone(self.estimator).fit(inputs, _safe_indexing(y, train))
        self.classes_ = labels.classes
        return self.calibrate(_safe_indexing(X, held), labels.take(held)) if len(held) else self

    def calibrate(self, X: Any, y: Any) -> Self:
        """Calibrate afresh, on examples that the estimator was neither trained nor tuned on.

        Parameters
        ----------
        X : n_examples inputs, in any form that the estimator takes
        y : array-like of shape (n_examples,) or (n_examples, n_classes)
            One label per example, or an indicator.

        Returns
        -------
        self

        Raises
        ------
        ValueError
            If the estimator has no scores, or scores pairs of classes instead of classes.
        """
        if not hasattr(self, "estimator_"):
            check_is_fitted(self.estimator)
            labels = read_labels(y)
            self.classes_ = labels.classes if labels.multilabel else self.estimator.classes_
            self.estimator_, self.columns_ = self.estimator, None
        conformal = self._conformal()
        self.conformal_ = conformal.fit(self._scores(X, conformal), y, self.classes_)
        return self

    def p_values(self, X: Any) -> Array:
        """The p-value of each label. A small one rules the label out.

        Parameters
        ----------
        X : n_examples inputs, in any form that the estimator takes

        Returns
        -------
        ndarray of shape (n_examples, n_classes)
        """
        check_is_fitted(self, "conformal_", msg=UNCALIBRATED)
        return self.conformal_.p_values(self._scores(X, self.conformal_))

    def predict_set(self, X: Any, alpha: float = 0.1) -> Array:
        """The labels with a p-value above ``alpha``.

        Parameters
        ----------
        X : n_examples inputs, in any form that the estimator takes
        alpha : float in (0, 1)
            The error rate allowed.

        Returns
        -------
        boolean ndarray of shape (n_examples, n_classes)
        """
        check_is_fitted(self, "conformal_", msg=UNCALIBRATED)
        return self.conformal_.predict_set(self._scores(X, self.conformal_), alpha)

    def predict(self, X: Any) -> Array:
        """The estimator's own prediction.

        Parameters
        ----------
        X : n_examples inputs, in any form that the estimator takes

        Returns
        -------
        ndarray of shape (n_examples,) or (n_examples, n_classes)
        """
        check_is_fitted(self, "estimator_")
        return self.estimator_.predict(self._inputs(X))

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))
    def predict_proba(self, X: Any) -> Array:
        """The estimator's own probabilities.

        Parameters
        ----------
        X : n_examples inputs, in any form that the estimator takes

        Returns
        -------
        ndarray of shape (n_examples, n_classes)
        """
        check_is_fitted(self, "estimator_")
        return self.estimator_.predict_proba(self._inputs(X))

    @property
    def n_features_in_(self) -> int:
        """The number of features that the estimator saw."""
        return self.estimator_.n_features_in_

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator)
        tags.input_tags = inner.input_tags
        tags.classifier_tags = inner.classifier_tags or tags.classifier_tags
        return tags

    def _conformal(self) -> InductiveConformal:
        return InductiveConformal() if self.conformal is None else clone(self.conformal)

    def _inputs(self, X: Any) -> Any:
        return X if self.columns_ is None else np.asarray(X)[:, self.columns_]

    def _scores(self, X: Any, conformal: InductiveConformal) -> Array:
        methods = ["predict_proba", "decision_function"]
        for method in methods[::-1] if conformal.score == "margin" else methods:
            if hasattr(self.estimator_, method):
                if method == "decision_function":
                    refuse_pairwise_scores(self.estimator_, len(self.classes_))
                scores = getattr(self.estimator_, method)(self._inputs(X))
                if isinstance(scores, list):  # a (no, yes) matrix for each column of an indicator
                    return np.column_stack([1 - matrix[:, 0] for matrix in scores])
                return scores
        raise ValueError("estimator must have predict_proba or decision_function")
