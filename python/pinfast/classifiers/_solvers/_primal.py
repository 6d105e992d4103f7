"""The base of the solvers that hold features, or kernel columns, in memory and weight them."""

from abc import abstractmethod

import numpy as np

from pinfast._utils.arrays import Array
from pinfast.classifiers._solvers._base import Solution, Solver, Training, mean_row
from pinfast.vectors import Vectors, spans


class PrimalSolver(Solver):
    """A model is a row of weights on the centred features, followed by the bias.

    A problem's regularisation is the common value times its entry in ``units``.
    """

    logistic = False

    def __init__(self, training: Training, on_kernel: bool) -> None:
        super().__init__(training)
        self.on_kernel = on_kernel
        rows = Vectors.wrap(training.kernel_matrix()) if on_kernel else training.vectors
        self.means = mean_row(rows, training.threads)
        self.features = _centred_columns(rows, self.means)
        self.units = np.ones(len(training.signed_weights))
        self.starts: dict[int, Array] = {}

    @abstractmethod
    def minimise(self, signed_weights: Array, values: Array, start: Array, final: bool) -> Array:
        """The models of problems that have both labels, each under its own regularisation."""

    def solve(self, value: float) -> Solution:
        start = np.zeros((len(self.units), len(self.features) + 1))
        models = self.fit(self.training.signed_weights, value, start, final=True)
        weights = models[:, :-1]
        intercepts = models[:, -1] - weights @ self.means
        if self.on_kernel:
            return Solution(intercepts, dual=weights)
        return Solution(intercepts, weights=weights)

    def score_folds(self, value: float) -> Array:
        scores = np.empty_like(self.training.signed_weights)
        for fold, rows in enumerate(self.training.held_out_rows):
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
            values = value * self.units[posed]
            models[posed] = self.minimise(signed_weights[posed], values, moved, final)
            start[posed] = moved
        return models


def _centred_columns(vectors: Vectors, means: Array) -> Array:
    """One float32 row per feature. Centring before rounding keeps far-off data apart."""
    features = np.empty(vectors.shape[::-1], np.float32)
    for rows in spans(*vectors.shape):
        features[:, rows] = (vectors.exact(rows) - means).T
    return features
