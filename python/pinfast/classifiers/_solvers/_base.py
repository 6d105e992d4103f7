"""What a solver is given and gives back, and the choice of its regularisation."""

import warnings
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from pinfast._utils.arrays import Array
from pinfast._utils.kernels import centred_kernel, kernel_means, unit_range
from pinfast._utils.progress import Progress
from pinfast.folds import splits
from pinfast.labels import Labels
from pinfast.metrics import average_precision
from pinfast.pairwise import cos_l1
from pinfast.vectors import Vectors

# Up to about this many long rows, a kernel matrix is faster than streaming, even from the disk.
_MOST_KERNEL_ROWS = 13_400


def kernel_pays(n_rows: int, n_features: int) -> bool:
    """Whether a linear model is best fitted on a kernel matrix, whatever the memory limit."""
    return n_rows <= min(n_features, _MOST_KERNEL_ROWS)


@dataclass(frozen=True)
class Training:
    """The data of one call to ``fit``.

    There is a binary problem for each class, except that two exclusive classes share one.
    """

    vectors: Vectors
    labels: Labels
    weights: Array  # rows x classes
    folds: Array | None
    kernel: str
    gram: Array | None
    threads: int
    memory_limit: float
    progress: Progress | None = None
    groups: Array | None = None  # a number for each row, counted from 0
    bytes_per_pair: int = 0  # of rows, that a solver on the kernel matrix needs

    @property
    def kernel_on_disk(self) -> bool:
        """Whether the kernel matrix, and any others of its size, must be mapped from files."""
        return self.bytes_per_pair * len(self.vectors) ** 2 > self.memory_limit

    @property
    def shares_one_problem(self) -> bool:
        """Whether there are two exclusive classes, so that one scores minus the other."""
        return not self.labels.multilabel and len(self.labels.classes) == 2

    @cached_property
    def signed_weights(self) -> Array:
        """Problems x rows: the weight, negated for a negative."""
        problems = slice(int(self.shares_one_problem), None)
        signs = (self.labels.indicator[:, problems] == 1) * np.float32(2) - 1
        return np.ascontiguousarray((signs * self.weights[:, problems]).T)

    def per_class(self, values: Array) -> Array:
        """Scores or coefficients with a row for each class, from those for each problem."""
        return np.concatenate([-values, values]) if self.shares_one_problem else values

    @cached_property
    def held_out_rows(self) -> list[Array]:
        """The row numbers of each fold."""
        assert self.folds is not None
        return [rows for _, rows in splits(self.folds)]

    def without(self, rows: Array) -> Array:
        """`signed_weights` with some rows left out."""
        signed = self.signed_weights.copy()
        signed[:, rows] = 0
        return signed

    def kernel_matrix(self) -> Array:
        """A new matrix of dot products, of 1 + cosL1 / 2, or of the caller's kernel."""
        if self.kernel == "cos_l1":
            gram = cos_l1(self.vectors[:], n_jobs=self.threads) if self.gram is None else self.gram
            return unit_range(gram)
        if self.gram is None:
            return self.vectors.gram(self.threads, self.kernel_on_disk)
        return self.gram.astype(np.result_type(self.gram, np.float32), order="C")

    def sample(self, size: int, random: np.random.RandomState) -> "Training":
        """Up to ``size`` of the rows that have a weight."""
        weighted = random.permutation(np.flatnonzero(self.weights.any(axis=1)))
        return self.take(np.sort(weighted[:size]))

    def take(self, rows: Array, memory_limit: float = np.inf) -> "Training":
        """Some rows, whose vectors go to disk past ``memory_limit``."""
        return replace(
            self,
            vectors=self.vectors.take(rows, memory_limit),
            labels=self.labels.take(rows),
            weights=self.weights[rows],
            folds=None if self.folds is None else self.folds[rows],
            groups=None if self.groups is None else self.groups[rows],
            gram=None,
        )


class CentredKernel:
    """The kernel matrix about the mean row, and the rows' `typical_spread` about it."""

    def __init__(self, training: Training) -> None:
        matrix = training.kernel_matrix()
        self.means = kernel_means(matrix)
        self.matrix = centred_kernel(matrix, self.means, out=matrix)
        self.spread = typical_spread(self.matrix.diagonal(), training)

    def solution(self, dual: Array, biases: Array) -> "Solution":
        """The same models, for kernel values that are not centred."""
        return Solution(biases - dual @ self.means, dual=dual)


def mean_row(vectors: Vectors, threads: int) -> Array:
    """The mean of all rows, without reading them all at once."""
    return vectors.combine(np.full((1, len(vectors)), 1 / len(vectors)), threads)[0]


def typical_spread(squared_distances: Array | float, training: Training) -> float:
    """The unit of regularisation that makes a grid suit features and weights of any size."""
    spread = float(np.mean(squared_distances * training.weights.mean(axis=1)))
    return spread if spread > 0 else 1.0


@dataclass(frozen=True)
class Solution:
    """A row for each problem, of dual coefficients, of weights on the features, or of both."""

    intercepts: Array
    dual: Array | None = None
    weights: Array | None = None


class Solver(ABC):
    """Solves all problems of a `Training` at any value of the regularisation."""

    spread: float  # see `typical_spread`; for the solvers that penalise |w|^2

    def __init__(self, training: Training) -> None:
        self.training = training
        self._scores: dict[float, Array] = {}

    @abstractmethod
    def solve(self, value: float) -> Solution:
        """The models on all rows."""

    @abstractmethod
    def score_folds(self, value: float) -> Array:
        """Problems x rows: each row's score under the models that did not see its fold."""

    @abstractmethod
    def choose(self) -> float:
        """The value whose held-out scores are best."""

    def reported(self, value: float) -> float | Array:
        """``value`` as the estimator's parameter would give it."""
        return value

    def held_out_scores(self, value: float) -> Array:
        """`score_folds` as rows x classes, computed once."""
        if value not in self._scores:
            scores = self.training.per_class(self.score_folds(value))
            self._scores[value] = np.ascontiguousarray(scores.T, np.float32)
            if callable(self.training.progress):
                self.training.progress("cross-validating", len(self._scores), None)
        return self._scores[value]

    def climb(self, values: Array, start: int, least_gain: float = 3e-4) -> float:
        """Walk from ``values[start]``, forwards or else back, while held-out scores improve.

        ``least_gain`` is the rise in accuracy or AP that makes one more step worth trying.
        """

        def merit(position: int) -> float:
            return _merit(self.held_out_scores(float(values[position])), self.training)

        position, best = start, merit(start)
        for step in (1, -1):
            while 0 <= position + step < len(values):
                gain = merit(position + step) - best
                if gain > least_gain / 10:
                    position, best = position + step, best + gain
                if not gain > least_gain:
                    break
            if position != start:
                break
        return float(values[position])


def _merit(scores: Array, training: Training) -> float:
    """Mean AP, or accuracy with its step smoothed over a fifth of the typical margin.

    Neither depends on the scale of the scores, which shrinks with the regularisation.
    """
    labels, weights = training.labels, training.weights
    if labels.indices is None:
        known = np.where(weights > 0, labels.indicator, np.nan)
        return float(np.nan_to_num(average_precision(known, scores, "non-interpolated")).mean())
    own, others = (np.arange(len(scores)), labels.indices), scores.copy()
    others[own] = -np.inf
    margins = scores[own] - others.max(axis=1)
    width = 0.2 * np.abs(margins).mean() + 1e-30
    return float(np.average(1 + np.tanh(margins / width), weights=weights[own]) / 2)


def warn_unless(converged: Array | bool) -> None:
    """Warn if any problem has not converged."""
    if not np.all(converged):
        warnings.warn(
            "the solver stopped before it converged; scale the features or regularise more",
            ConvergenceWarning,
            stacklevel=2,
        )
