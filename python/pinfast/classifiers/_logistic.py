"""Sparse logistic regression (Krishnapuram et al. 2005)."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, log_expit, softmax

from pinfast._utils.arrays import Array
from pinfast._utils.registry import saveable
from pinfast.classifiers._one_vs_rest import Classifier
from pinfast.classifiers._solvers._base import Solver, Training
from pinfast.classifiers._solvers._sparse import SparseSolver
from pinfast.vectors import Vectors


@saveable("classifiers.SparseLogisticRegression", "alpha_")
class SparseLogisticRegression(Classifier):
    """One-vs-rest logistic regression under an L1 penalty.

    Each class minimises ``sum_i weight_i log(1 + exp(-y_i f(x_i))) + alpha |w|_1`` with a free
    bias. With the linear kernel, ``w`` picks features; with another, it picks training rows. The
    other parameters, the attributes and the methods are those of `Classifier`.

    Parameters
    ----------
    alpha : float, optional
        By default chosen by cross-validation, and kept for each class as ``alpha_``.

    Examples
    --------
    >>> model = SparseLogisticRegression(alpha=0.5).fit([[1], [-1]], [1, 0])
    >>> model.predict_proba([[1]]).round(2)
    array([[0.25, 0.75]])
    """

    _bytes_per_pair = 8

    def predict_proba(self, X: ArrayLike | Vectors) -> Array:
        """The probability of each class.

        Parameters
        ----------
        X : array-like or Vectors of shape (m, d)

        Returns
        -------
        float64 ndarray of shape (m, C)
            Those of exclusive classes are scaled to sum to 1.
        """
        scores = self.class_scores(X)
        if self.multilabel_:
            return expit(scores, dtype=np.float64)
        return softmax(log_expit(scores, dtype=np.float64), axis=1)

    def uses_gram(self, n_rows: int, n_features: int) -> bool:
        return self.kernel != "linear"

    def _memory_needed(self, n_rows: int, n_features: int) -> int:
        if self.kernel == "linear":  # the features, and a working set of at most as many as rows
            return 4 * n_rows * (n_features + min(n_rows, n_features))
        return super()._memory_needed(n_rows, n_features)

    def _solver(self, training: Training) -> Solver:
        return _LogisticSolver(training, on_kernel=self.kernel != "linear")


class _LogisticSolver(SparseSolver):
    logistic = True

    def targets(self, signed_weights: Array) -> Array:
        return np.sign(signed_weights)
