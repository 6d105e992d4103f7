"""The transductive confidence machine of Saunders, Gammerman and Vovk (1999)."""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from pinfast._utils.arrays import Array, positive_number
from pinfast._utils.registry import saveable
from pinfast.confidence._decisions import prediction_sets, too_few_for
from pinfast.confidence._machines import KernelMachines, signs_of
from pinfast.vectors import Vectors

_BLOCK = 128  # test rows that join the kernel matrix at a time
_TOLERANCE = 1e-4
_TIED = 1e-6  # multipliers this close, as a share of C, differ only by the solver's noise


@saveable("confidence.TransductiveSVM", "peers_", "dual_coef_", "intercept_", "gram_", "signs_")
class TransductiveSVM(KernelMachines):
    """Conformal p-values without a calibration set, at the price of retraining.

    Each test row is added to the training set under each label in turn, and its dual multiplier
    is ranked among the others. This suits small data sets. It is not the semi-supervised method
    of the same name.

    Parameters
    ----------
    C : float
        With a small C many multipliers sit at the cap, and no p-value can be small.
    kernel : {"linear", "cos_l1"}
    reference : {"auto", "pooled", "class"}
        Rank among all rows, or among those with the same label. "auto" pools two exclusive
        classes and nothing else. More than two cannot be pooled, since each has its own SVM.
    n_jobs : int, optional
        The number of threads.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    dual_coef_, intercept_ : ndarrays of shape (n_classes, n_rows) and (n_classes,)
        The one-vs-rest SVMs of the training rows alone. They give `class_scores` and `predict`.

    Examples
    --------
    >>> model = TransductiveSVM().fit([[-3], [-2], [-1], [1], [2], [3]], [0, 0, 0, 1, 1, 1])
    >>> model.p_values([[2.5]]).argmax(axis=1)
    array([1])
    """

    gram_: Array
    signs_: Array
    peers_: Array  # classes x rows: the rows that a test row is ranked among
    dual_coef_: Array
    intercept_: Array

    def __init__(
        self,
        C: float = 10.0,
        *,
        kernel: str = "linear",
        reference: str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.reference = reference
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: Any) -> Self:
        """Train the one-vs-rest SVMs, and keep the rows for retraining.

        Parameters
        ----------
        X : array-like of shape (n_examples, n_features)
        y : array-like of shape (n_examples,) or (n_examples, n_classes)
            One label per example, or an indicator.

        Returns
        -------
        self
        """
        vectors, labels = self._start_fit(X, y)
        binary = len(labels.classes) == 2 and not labels.multilabel
        allowed = ("auto", "class", "pooled") if binary or labels.multilabel else ("auto", "class")
        if self.reference not in allowed:
            raise ValueError(f"for this y reference must be in {allowed}, not {self.reference!r}")
        pooled = self.reference == "pooled" or (self.reference == "auto" and binary)

        self.gram_, self.signs_ = self._keep(vectors[:]), signs_of(labels)
        self.peers_ = self.signs_ != 0 if pooled else self.signs_ > 0
        self.dual_coef_ = np.zeros(self.signs_.shape)
        self.intercept_ = self._train(self.gram_, self.signs_, self.dual_coef_)
        self._finish_fit(labels)
        return self

    def check_parameters(self) -> None:
        super().check_parameters()
        positive_number(self.C, "C")

    def class_scores(self, X: ArrayLike | Vectors) -> Array:
        scores = self._scores(self._read_queries(X), self.dual_coef_, self.intercept_)
        return scores.astype(np.float32)  # the precision of the kernel

    def p_values(self, X: ArrayLike) -> Array:
        """The p-value of each label, found by retraining with that label.

        Parameters
        ----------
        X : array-like of shape (n_examples, n_features)

        Returns
        -------
        ndarray of shape (n_examples, n_classes)
        """
        rows, count = self._read_queries(X), len(self.rows_)
        p = np.ones((len(rows), len(self.classes_)))
        # One matrix holds the training rows and a block of test rows; a cost of 0 leaves one out.
        joint = np.pad(self.gram_, (0, min(_BLOCK, len(rows))))
        for start in range(0, len(rows), _BLOCK):
            block = rows[start : start + _BLOCK] - self.origin_
            added = slice(count, count + len(block))
            across = self._kernel(block, self.rows_)
            joint[added, :count], joint[:count, added] = across, across.T
            joint[added, added] = self._kernel(block, block)
            # Beyond the margin the multiplier is 0 without retraining, and so p is 1.
            for label, margins in enumerate(self.dual_coef_ @ across.T + self.intercept_[:, None]):
                inside = np.flatnonzero(margins <= 1)
                p[start + inside, label] = self._postulate(joint, label, count + inside)
        return p

    def predict_set(self, X: ArrayLike, alpha: float = 0.1) -> Array:
        """The labels with a p-value above ``alpha``.

        Parameters
        ----------
        X : array-like of shape (n_examples, n_features)
        alpha : float in (0, 1)
            The error rate allowed.

        Returns
        -------
        boolean ndarray of shape (n_examples, n_classes)
        """
        sets = prediction_sets(self.p_values(X), alpha)
        return sets | too_few_for(
            alpha, self.peers_.sum(axis=1), self.classes_, "training examples"
        )

    def _postulate(self, joint: Array, label: int, added: Array) -> Array:
        """The p-value of each of the ``added`` rows, were it alone to join as a positive."""
        count, problems = len(self.rows_), np.arange(len(added))
        signs = np.zeros((len(added), len(joint)), np.float32)
        coefficients = np.zeros(signs.shape)
        signs[:, :count], coefficients[:, :count] = self.signs_[label], self.dual_coef_[label]
        signs[problems, added] = 1
        self._train(joint, signs, coefficients)
        others = np.abs(coefficients[:, :count][:, self.peers_[label]])
        as_strange = others >= coefficients[problems, added, None] - _TIED * self.C
        return (1 + as_strange.sum(axis=1)) / (1 + others.shape[1])

    def _train(self, kernel: Array, signs: Array, coefficients: Array) -> Array:
        biases, converged = self._solve(kernel, self.C * signs, coefficients, _TOLERANCE)
        if not converged.all():
            message = "an SVM did not converge; scale the features or lower C"
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        return biases
