"""What the two sparse classifiers share: penalised weights on features or on kernel columns."""

from abc import abstractmethod

import numpy as np

from pinfast import _core
from pinfast.arrays import Array
from pinfast.classifiers._solver import Solution, Solver, Training, warn_unless


class SparseSolver(Solver):
    """A model is a row of weights on the centred features, followed by the bias.

    A chosen penalty is a share, common to all classes, of the one that would empty each model.
    """

    logistic: bool

    def __init__(self, training: Training, on_kernel: bool) -> None:
        super().__init__(training)
        self.on_kernel = on_kernel
        if on_kernel:
            features = training.kernel_matrix()
        else:
            features = np.empty(training.vectors.shape[::-1], np.float32)
            for rows, block in training.vectors.blocks():
                features[:, rows] = block.T
        self.means = features.mean(axis=1, dtype=np.float64).astype(features.dtype)
        features -= self.means[:, None]
        self.features = features.astype(np.float32, copy=False)  # one a row
        self.units = np.ones(len(training.signed_weights))
        self.starts: dict[int, Array] = {}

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

    def solve(self, value: float) -> Solution:
        start = np.zeros((len(self.units), len(self.features) + 1))
        models = self.fit(self.training.signed_weights, value, start, final=True)
        weights = models[:, :-1]
        intercepts = models[:, -1] - weights @ self.means
        return (
            Solution(intercepts, weights) if self.on_kernel else Solution(intercepts, None, weights)
        )

    def score_folds(self, value: float) -> Array:
        scores = np.empty_like(self.training.signed_weights)
        for fold, rows in enumerate(self.training.held_out_rows()):
            start = self.starts.setdefault(fold, np.zeros((len(scores), len(self.features) + 1)))
            models = self.fit(self.training.without(rows), value, start, final=False)
            scores[:, rows] = self.scores(models)[:, rows]
        return scores

    def scores(self, models: Array) -> Array:
        return models[:, :-1].astype(np.float32) @ self.features + models[:, -1:]

    def fit(self, signed_weights: Array, value: float, start: Array, final: bool) -> Array:
        """The models under these weights. ``start`` is moved to suit the next call."""
        models = np.zeros_like(start)
        # A fold may lack a class. That class then scores as a negative would, and far below even.
        models[:, -1] = np.where((signed_weights > 0).any(axis=1), 1, -1)
        if self.logistic:
            models[:, -1] *= np.log(1 + 2 * np.count_nonzero(signed_weights, axis=1))
        posed = (signed_weights > 0).any(axis=1) & (signed_weights < 0).any(axis=1)
        if posed.any():
            moved = start[posed]
            penalties = value * self.units[posed]
            models[posed] = self.minimise(signed_weights[posed], penalties, moved, final)
            start[posed] = moved
        return models

    def allowed(self, signed_weights: Array) -> Array:
        """A row that is left out lends no kernel column either."""
        everything = np.ones((len(signed_weights), len(self.features)), bool)
        return signed_weights != 0 if self.on_kernel else everything

    def minimise(self, signed_weights: Array, penalties: Array, start: Array, final: bool) -> Array:
        """The models under an L1 penalty, for problems that have both labels."""
        converged = _core.classifiers.solve_l1_problems(
            self.features,
            self.targets(signed_weights),
            np.abs(signed_weights),
            self.allowed(signed_weights),
            penalties,
            start,
            self.logistic,
            1e-3 if final else 3e-2,
            self.training.threads,
        )
        warn_unless(converged | (not final))
        return start
