"""What the two sparse classifiers share: penalised weights on features or on kernel columns."""

from abc import abstractmethod

import numpy as np

from pinfast import _core
from pinfast._utils.arrays import Array
from pinfast.classifiers._solvers._base import warn_unless
from pinfast.classifiers._solvers._primal import PrimalSolver


class SparseSolver(PrimalSolver):
    """A chosen penalty is a share, common to all classes, of the one that empties each model."""

    @abstractmethod
    def targets(self, signed_weights: Array) -> Array:
        """What the scores should approach."""

    def choose(self) -> float:
        signed = self.training.signed_weights
        weights, targets = np.abs(signed), self.targets(signed)
        mean = (weights * targets).sum(axis=1) / np.maximum(weights.sum(axis=1), 1e-30)
        residuals = weights * (targets - mean[:, None]) / (2 if self.logistic else 1)
        slopes = np.abs(residuals.astype(np.float32) @ self.features.T).max(axis=1)
        self.units = np.where(slopes > 0, slopes, 1).astype(float)
        return self.climb(np.logspace(-0.5, -4, 8), start=2, least_gain=5e-3)

    def reported(self, value: float) -> Array:
        return np.abs(self.training.per_class(value * self.units))

    def allowed(self, signed_weights: Array) -> Array:
        """A row that is left out lends no kernel column either."""
        everything = np.ones((len(signed_weights), len(self.features)), bool)
        return signed_weights != 0 if self.on_kernel else everything

    def minimise(self, signed_weights: Array, values: Array, start: Array, final: bool) -> Array:
        """The models under an L1 penalty."""
        converged = _core.classifiers.solve_l1_problems(
            self.features,
            self.targets(signed_weights),
            np.abs(signed_weights),
            self.allowed(signed_weights),
            values,
            start,
            self.logistic,
            1e-3 if final else 3e-2,
            self.training.threads,
        )
        warn_unless(converged | (not final))
        return start
