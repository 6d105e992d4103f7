"""The support vector machine."""

from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from pinfast import _core
from pinfast._utils.arrays import Array
from pinfast._utils.registry import saveable
from pinfast.classifiers._base import Classifier
from pinfast.classifiers._primal import PrimalSolver
from pinfast.classifiers._solver import (
    CentredKernel,
    Solution,
    Solver,
    Training,
    typical_spread,
    warn_unless,
)
from pinfast.classifiers._streaming import StreamingSolver
from pinfast.labels import ClassWeight
from pinfast.vectors import DEFAULT_MEMORY_LIMIT

LOSSES = ("hinge", "squared_hinge")
_COSTS = 4.0 ** np.arange(-4, 10)  # to choose from, times the spread
_SAMPLE_ROWS = 4000  # on which Newton's method chooses: more rows hardly move the best cost


@saveable("classifiers.SVM", "C_")
class SVM(Classifier):
    """One-vs-rest support vector machines.

    Each minimises ``|w|^2 / 2 + C sum_i weight_i loss(y_i f(x_i))`` with a free bias. The other
    parameters, the attributes and the methods are those of `Classifier`.

    Parameters
    ----------
    C : float, optional
        By default chosen by cross-validation, and kept as ``C_``.
    loss : {"hinge", "squared_hinge"}

    Examples
    --------
    >>> SVM(C=0.25).fit([[1], [-1]], ["yes", "no"]).decision_function([[2]])
    array([1.], dtype=float32)
    """

    _regularisation = "C"
    _bytes_per_pair = 8

    def __init__(
        self,
        C: float | None = None,
        *,
        loss: str = "hinge",
        kernel: str = "linear",
        class_weight: ClassWeight = None,
        cv: int = 5,
        memory_limit: float = DEFAULT_MEMORY_LIMIT,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.C = C
        self.loss = loss
        self.kernel = kernel
        self.class_weight = class_weight
        self.cv = cv
        self.memory_limit = memory_limit
        self.random_state = random_state
        self.n_jobs = n_jobs

    def uses_gram(self, n_rows: int, n_features: int) -> bool:
        tall = n_rows > max(min(2000, 100 * n_features), 4 * n_features)
        fits = self._bytes_per_pair * n_rows**2 <= self.memory_limit
        return self.kernel != "linear" or (fits and not tall)

    def check_parameters(self) -> None:
        super().check_parameters()
        if self.loss not in LOSSES:
            raise ValueError(f"loss must be one of {LOSSES}, not {self.loss!r}")

    def _solver(self, training: Training) -> Solver:
        count, width = training.vectors.shape
        if self.uses_gram(count, width):
            return _DualSolver(training, self.loss)
        # Newton's steps grow with the width squared, and classes do not share them as they share
        # a pass of streaming.
        narrow = width <= min(count / 4, max(64, 256 / len(training.signed_weights)))
        if narrow and 4 * count * width <= self.memory_limit:
            return _NewtonSolver(training, self.loss, check_random_state(self.random_state))
        return StreamingSolver(
            training, self.loss, lambda sample: _DualSolver(sample, self.loss), self.random_state
        )


class _NewtonSolver(PrimalSolver):
    """For many rows of few features. Its steps hardly grow in number with the cost."""

    def __init__(self, training: Training, loss: str, random: np.random.RandomState) -> None:
        super().__init__(training, on_kernel=False)
        self.loss, self.random = loss, random

    def choose(self) -> float:
        if len(self.training.vectors) > _SAMPLE_ROWS:
            sample = self.training.sample(_SAMPLE_ROWS, self.random)
            return _NewtonSolver(sample, self.loss, self.random).choose()
        spread = typical_spread(np.einsum("ji,ji->i", self.features, self.features), self.training)
        return self.climb(_COSTS / spread, start=4)

    def minimise(self, signed_weights: Array, values: Array, start: Array, final: bool) -> Array:
        costs, tolerance = values[:, None] * signed_weights, 1e-6 if final else 1e-3
        converged = _core.classifiers.solve_primal_svms(
            self.features, costs, start, self.loss, tolerance, self.training.threads
        )
        warn_unless(converged | (not final))
        return start


class _DualSolver(Solver):
    """Each fold starts from its own solution at the previous cost, so nothing leaks."""

    def __init__(self, training: Training, loss: str) -> None:
        super().__init__(training)
        self.loss = loss
        self.kernel = CentredKernel(training)
        self.matrix = self.kernel.matrix = self.kernel.matrix.astype(np.float32, copy=False)
        self.spread = self.kernel.spread
        self.starts: dict[int, Array] = {}

    def choose(self) -> float:
        return self.climb(_COSTS / self.spread, start=4)

    def solve(self, value: float) -> Solution:
        dual = np.zeros(self.training.signed_weights.shape)
        biases, _, converged = self._run(value * self.training.signed_weights, dual, 1e-3)
        warn_unless(converged)
        return self.kernel.solution(dual, biases)

    def score_folds(self, value: float) -> Array:
        scores = np.empty_like(self.training.signed_weights)
        for fold, rows in enumerate(self.training.held_out_rows()):
            dual = self.starts.setdefault(fold, np.zeros(scores.shape))
            scores[:, rows] = self._run(value * self.training.without(rows), dual, 1e-2)[1][:, rows]
        return scores

    def _run(self, costs: Array, dual: Array, tolerance: float) -> tuple[Array, Array, Array]:
        return _core.classifiers.solve_svms(
            self.matrix, costs, dual, self.loss, tolerance, self.training.threads
        )
