"""Support vector machines in memory: on a kernel matrix, or on a few features."""

import numpy as np

from pinfast import _core
from pinfast._utils.arrays import Array
from pinfast.classifiers._solvers._base import (
    CentredKernel,
    Solution,
    Solver,
    Training,
    typical_spread,
    warn_unless,
)
from pinfast.classifiers._solvers._primal import PrimalSolver

_COSTS = 4.0 ** np.arange(-4, 10)  # to choose from, times the spread
_SAMPLE_ROWS = 4000  # on which Newton's method chooses: more rows hardly move the best cost


class NewtonSVM(PrimalSolver):
    """For many rows of few features. Its steps hardly grow in number with the cost."""

    def __init__(self, training: Training, loss: str, random: np.random.RandomState) -> None:
        super().__init__(training, on_kernel=False)
        self.loss, self.random = loss, random

    def choose(self) -> float:
        if len(self.training.vectors) > _SAMPLE_ROWS:
            sample = self.training.sample(_SAMPLE_ROWS, self.random)
            return NewtonSVM(sample, self.loss, self.random).choose()
        spread = typical_spread(np.einsum("ji,ji->i", self.features, self.features), self.training)
        return self.climb(_COSTS / spread, start=4)

    def minimise(self, signed_weights: Array, values: Array, start: Array, final: bool) -> Array:
        costs, tolerance = values[:, None] * signed_weights, 1e-6 if final else 1e-3
        converged = _core.classifiers.solve_primal_svms(
            self.features, costs, start, self.loss, tolerance, self.training.threads
        )
        warn_unless(converged | (not final))
        return start


class DualSVM(Solver):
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
        for fold, rows in enumerate(self.training.held_out_rows):
            dual = self.starts.setdefault(fold, np.zeros(scores.shape))
            scores[:, rows] = self._run(value * self.training.without(rows), dual, 1e-2)[1][:, rows]
        return scores

    def _run(self, costs: Array, dual: Array, tolerance: float) -> tuple[Array, Array, Array]:
        return _core.classifiers.solve_svms(
            self.matrix, costs, dual, self.loss, tolerance, self.training.threads
        )
