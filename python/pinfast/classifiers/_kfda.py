"""The sparse kernel Fisher discriminant (Harrison and Pasupa 2009)."""

import numbers
import warnings
from typing import Any

import numpy as np

from pinfast._utils.arrays import Array
from pinfast._utils.registry import saveable
from pinfast.classifiers._one_vs_rest import Classifier
from pinfast.classifiers._solvers._base import Solver, Training
from pinfast.classifiers._solvers._reweighting import reweighted_least_squares
from pinfast.classifiers._solvers._sparse import SparseSolver
from pinfast.labels import ClassWeight
from pinfast.vectors import DEFAULT_MEMORY_LIMIT

PENALTIES = ("lq", "jeffreys")


@saveable("classifiers.SparseKFDA", "alpha_")
class SparseKFDA(Classifier):
    """One-vs-rest Fisher discriminants on a few kernel columns.

    Each class is least squares on the targets ``n / n_pos`` and ``-n / n_neg`` under a sparse
    penalty. Its scores are then shifted and scaled so that the two training means are +1 and -1.
    The other parameters, the attributes and the methods are those of `Classifier`.

    Parameters
    ----------
    alpha : float, optional
        For "lq", the penalty is ``alpha sum_j |a_j|^q`` beside half the squared error; by default
        it is chosen by cross-validation, and kept for each class as ``alpha_``. For "jeffreys",
        the noise variance as a share of the targets' variance; by default 1/4.
    penalty : {"lq", "jeffreys"}
        The Jeffreys prior needs no search for ``alpha``.
    q : float in (0, 1]
        Only 1 gives a convex problem.

    Examples
    --------
    >>> X, y = [[3, 1], [4, 1], [1, 3], [1, 4]], ["wide", "wide", "tall", "tall"]
    >>> SparseKFDA(alpha=0.1, kernel="cos_l1").fit(X, y).predict([[2, 9]])
    array(['tall'], dtype='<U4')
    """

    _bytes_per_pair = 24

    def __init__(
        self,
        alpha: float | None = None,
        *,
        penalty: str = "lq",
        q: float = 1.0,
        kernel: str = "linear",
        class_weight: ClassWeight = None,
        cv: int = 5,
        memory_limit: float = DEFAULT_MEMORY_LIMIT,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            alpha,
            kernel=kernel,
            class_weight=class_weight,
            cv=cv,
            memory_limit=memory_limit,
            random_state=random_state,
            n_jobs=n_jobs,
        )
        self.penalty = penalty
        self.q = q

    def check_parameters(self) -> None:
        super().check_parameters()
        if self.penalty not in PENALTIES:
            raise ValueError(f"penalty must be one of {PENALTIES}, not {self.penalty!r}")
        if not (isinstance(self.q, numbers.Real) and 0 < self.q <= 1):
            raise ValueError(f"q must be above 0 and at most 1, not {self.q!r}")

    def _given_regularisation(self) -> float | None:
        return super()._given_regularisation() or (0.25 if self.penalty == "jeffreys" else None)

    def _solver(self, training: Training) -> Solver:
        return _FisherSolver(training, 0 if self.penalty == "jeffreys" else self.q)


class _FisherSolver(SparseSolver):
    """The Jeffreys prior is the case q = 0."""

    def __init__(self, training: Training, q: float) -> None:
        super().__init__(training, on_kernel=True)
        self.q = q

    def targets(self, signed_weights: Array) -> Array:
        total = np.abs(signed_weights).sum(axis=1, dtype=np.float64, keepdims=True)
        positives = np.maximum(signed_weights, 0).sum(axis=1, dtype=np.float64, keepdims=True)
        own = np.where(signed_weights > 0, positives, positives - total)
        return np.divide(total, own, out=np.zeros_like(own), where=signed_weights != 0)

    def minimise(self, signed_weights: Array, values: Array, start: Array, final: bool) -> Array:
        weights, targets = np.abs(signed_weights), self.targets(signed_weights)
        shares = weights / weights.sum(axis=1, keepdims=True)
        if self.q == 1:
            models = super().minimise(signed_weights, values, start, final).copy()
        else:
            noise = values * (self.q or (shares * targets**2).sum(axis=1))
            dual = reweighted_least_squares(self.features, targets, weights, noise, self.q)
            models = np.pad(dual, [(0, 0), (0, 1)])

        terms = self.scores(models) * shares * targets  # each side's terms sum to its mean score
        upper, lower = terms.sum(axis=1, where=targets > 0), -terms.sum(axis=1, where=targets < 0)
        alive = models[:, :-1].any(axis=1) & (upper > lower)
        if final and not alive.all():
            warnings.warn(
                "no coefficient survived for a class, whose scores are all 0; lower alpha",
                stacklevel=2,
            )
        models[:, -1] -= (upper + lower) / 2
        return models * np.divide(2, upper - lower, out=np.zeros_like(upper), where=alive)[:, None]
