"""Nonconformity model selection (Hardoon, Hussain and Shawe-Taylor 2009)."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from pinfast._utils.arrays import Array, real_array
from pinfast._utils.registry import saveable
from pinfast.confidence._holdout import UNCALIBRATED, check_calibration_size, hold_out
from pinfast.confidence._inductive import InductiveConformal
from pinfast.confidence._machines import KernelMachines, signs_of
from pinfast.labels import read_labels
from pinfast.vectors import Vectors

_COSTS = 2.0 ** np.arange(-5, 16, 2)


def select_by_nonconformity(p_values: ArrayLike, absence_p_values: ArrayLike) -> Array:
    """Algorithm 1 of the PinView report: let the model that is surest of a rejection decide.

    With e_yes and e_no the smallest p-values of a label being present and absent, the result is
    ``1 - e_no`` if e_no < e_yes, and e_yes otherwise. It is a confidence score in [0, 1], not a
    p-value, since a minimum over models is too small too often.

    Parameters
    ----------
    p_values, absence_p_values : array-like of shape (n_models, ...)
        As from ``InductiveConformal(reference="pooled")`` fitted to an indicator.

    Returns
    -------
    ndarray
        Of the shape of one model's p-values.

    Examples
    --------
    >>> select_by_nonconformity([[0.5], [0.3]], [[0.1], [0.2]])
    array([0.9])
    """
    present = real_array(p_values, "p_values", np.float64)
    absent = real_array(absence_p_values, "absence_p_values", np.float64)
    if present.shape != absent.shape or present.shape[:1] in ((), (0,)):
        raise ValueError("p_values and absence_p_values must share a shape, with models first")
    yes, no = present.min(axis=0), absent.min(axis=0)
    return np.where(no < yes, 1 - no, yes)


@saveable("confidence.NonconformitySelection", "dual_coef_", "intercept_", "conformal_")
class NonconformitySelection(KernelMachines):
    """SVMs of several costs, of which `select_by_nonconformity` picks one for each example.

    Every class is a yes-or-no problem, calibrated on the pooled margin -y f(x).

    Parameters
    ----------
    costs : sequence of float, optional
        By default 2^-5, 2^-3, ..., 2^15.
    kernel : {"linear", "cos_l1"}
    calibration_size : float in [0, 0.5]
        As in `ConformalClassifier`.
    random_state : int, RandomState or None
        Draws the calibration part.
    n_jobs : int, optional
        The number of threads.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    dual_coef_, intercept_ : ndarrays of shape (n_costs, n_classes, n_rows) and (n_costs, n_classes)
        The SVMs.

    Examples
    --------
    >>> X, y = np.linspace(-1, 1, 80)[:, None], np.repeat(["low", "high"], 40)
    >>> NonconformitySelection([1, 10], random_state=0).fit(X, y).predict([[0.8]])
    array(['high'], dtype='<U4')
    """

    def __init__(
        self,
        costs: ArrayLike | None = None,
        *,
        kernel: str = "linear",
        calibration_size: float = 0.25,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.costs = costs
        self.kernel = kernel
        self.calibration_size = calibration_size
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: Any, groups: Any = None) -> Self:
        """Train on one part of the examples, and calibrate on the rest.

        Parameters
        ----------
        X : array-like of shape (n_examples, n_features)
        y : array-like of shape (n_examples,) or (n_examples, n_classes)
            One label per example, or an indicator.
        groups : sequence of n_examples hashables, optional
            Examples of one group stay in one part.

        Returns
        -------
        self
        """
        vectors, labels = self._start_fit(X, y)
        costs = self._costs()
        train, held = hold_out(labels, self.calibration_size, groups, self.random_state)
        gram, signs = self._keep(vectors[train]), signs_of(labels.take(train))
        self.dual_coef_ = np.empty((len(costs), *signs.shape))
        self.intercept_ = np.empty((len(costs), len(signs)))
        coefficients = np.zeros(signs.shape)  # each cost starts from the last one's solution
        for model, cost in enumerate(costs):
            # Calibration is valid for any model, so one that stops short of its optimum is kept.
            self.intercept_[model], _ = self._solve(gram, cost * signs, coefficients, 1e-3)
            self.dual_coef_[model] = coefficients
        self._finish_fit(labels)
        return self._calibrate(vectors.take(held), labels.take(held)) if len(held) else self

    def calibrate(self, X: ArrayLike, y: Any) -> Self:
        """Calibrate afresh, on examples that were not trained on.

        Parameters
        ----------
        X : array-like of shape (n_examples, n_features)
        y : array-like of shape (n_examples,) or (n_examples, n_classes)
            One label per example, or an indicator.

        Returns
        -------
        self
        """
        return self._calibrate(self._read_queries(X), y)

    def confidence_scores(self, X: ArrayLike) -> Array:
        """The output of Algorithm 1, in [0, 1].

        Parameters
        ----------
        X : array-like of shape (n_examples, n_features)

        Returns
        -------
        ndarray of shape (n_examples, n_classes)
        """
        return select_by_nonconformity(*self._model_p_values(X))

    def p_values(self, X: ArrayLike) -> Array:
        """The smallest p-value of each label times the number of models, which makes it valid.

        For each class, the share of all examples that have it and get at most e is at most e.

        Parameters
        ----------
        X : array-like of shape (n_examples, n_features)

        Returns
        -------
        ndarray of shape (n_examples, n_classes)
        """
        present, _ = self._model_p_values(X)
        return np.minimum(1, len(present) * present.min(axis=0))

    def class_scores(self, X: ArrayLike | Vectors) -> Array:
        """`confidence_scores`, made negative where an indicator's label is not chosen.

        A label is chosen if its absence is rejected more firmly than its presence.

        Parameters
        ----------
        X : array-like of shape (n_examples, n_features)

        Returns
        -------
        ndarray of shape (n_examples, n_classes)
        """
        present, absent = self._model_p_values(X)
        scores = select_by_nonconformity(present, absent)
        return scores - (absent.min(axis=0) >= present.min(axis=0)) if self.multilabel_ else scores

    def check_parameters(self) -> None:
        super().check_parameters()
        check_calibration_size(self.calibration_size)
        self._costs()

    def _costs(self) -> Array:
        costs = real_array(_COSTS if self.costs is None else self.costs, "costs")
        if costs.ndim != 1 or costs.size == 0 or costs.min() <= 0:
            raise ValueError("costs must be a sequence of positive numbers")
        return costs

    def _calibrate(self, rows: Vectors, y: Any) -> Self:
        indicator = np.tile(read_labels(y, self.classes_).indicator, len(self.intercept_))
        conformal = InductiveConformal("margin", "pooled", n_jobs=self.n_jobs)
        self.conformal_ = conformal.fit(self._margins(rows), indicator)
        return self

    def _margins(self, rows: Vectors) -> Array:
        """A column for each model and class."""
        coefficients = self.dual_coef_.reshape(-1, len(self.rows_))
        return self._scores(rows, coefficients, self.intercept_.ravel())

    def _model_p_values(self, X: ArrayLike | Vectors) -> tuple[Array, Array]:
        """Models x examples x classes, for presence and for absence."""
        check_is_fitted(self, "conformal_", msg=UNCALIBRATED)
        margins = self._margins(self._read_queries(X))
        both = [self.conformal_.p_values(margins), self.conformal_.absence_p_values(margins)]
        present, absent = np.reshape(both, (2, len(margins), *self.intercept_.shape)).swapaxes(1, 2)
        return present, absent
