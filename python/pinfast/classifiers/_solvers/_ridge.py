"""Ridge regression by one factorisation: of the kernel matrix, or of the covariance."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import numpy as np

from pinfast._utils.arrays import Array
from pinfast.classifiers._solvers._base import (
    CentredKernel,
    Solution,
    Solver,
    Training,
    mean_row,
    typical_spread,
)
from pinfast.classifiers._solvers._inverse import (
    SINGLE_CONDITION,
    Inverse,
    NotDefinite,
    solve_definite,
)
from pinfast.vectors import spans

_BLOCK_ROWS = 1024  # they stay in the cache


class _RidgeSolver(Solver):
    """Factorises under the weights that most classes share, and corrects for each other pattern.

    ``patterns`` pairs the problems that share a pattern of weights with that pattern.
    """

    def __init__(self, training: Training) -> None:
        super().__init__(training)
        weights = np.abs(training.signed_weights)
        members: dict[bytes, list[int]] = {}
        for problem, pattern in enumerate(weights):
            members.setdefault(pattern.tobytes(), []).append(problem)
        self.patterns = [(np.array(ids), weights[ids[0]].astype(float)) for ids in members.values()]
        self.shared = np.sort([row for _, row in self.patterns], axis=0)[len(self.patterns) // 2]

    @abstractmethod
    def scatter(self) -> Array:
        """The centred kernel or covariance, which share their eigenvalues."""

    def choose(self) -> float:
        # Where one direction dwarfs the rest, as with features in different units, the others
        # count only at penalties far below the spread, and the way there is flat.
        scatter = self.scatter()
        lopsided = np.linalg.norm(scatter) > 0.9 * np.trace(scatter)
        values, start = self.spread * 3.0 ** np.arange(5, -14, -1), 14 if lopsided else 5
        # Rows that are nearly alike leave a kernel whose rounding outweighs the small penalties.
        *floors, highest = self.spread * 3.0 ** np.arange(-13, 20)
        for floor in floors:
            with suppress(NotDefinite):
                return self.climb(np.maximum(values, floor), start)
        return self.climb(np.maximum(values, highest), start)


class DualRidge(_RidgeSolver):
    """With A = K + alpha / weights and H its inverse under sum(a) = 0, the solution is a = H y.

    Adding a diagonal D to A on rows S gives a - H[:, S] e, where (H[S, S] + 1 / D) e = a[S]. An
    infinite D removes those rows, and y[S] - e are then their scores: that holds a fold out, or
    ignores a label, without another factorisation.
    """

    def __init__(self, training: Training) -> None:
        super().__init__(training)
        self.shared[self.shared == 0] = self.shared.max() or 1
        self.kernel = CentredKernel(training)
        self.spread = self.kernel.spread
        self.targets = np.sign(training.signed_weights.T)
        self.solutions: dict[float, Solution] = {}

    def scatter(self) -> Array:
        return self.kernel.matrix

    def solve(self, value: float) -> Solution:
        if value not in self.solutions:
            self._invert(value)
        return self.solutions[value]

    def score_folds(self, value: float) -> Array:
        inverse, dual = self._invert(value)
        scores = np.empty_like(self.targets)
        for held in self.training.held_out_rows:
            block = inverse.block(held, held)
            errors = solve_definite(block, dual[held])
            for problems, weights in self.patterns:
                remaining, differs = weights.copy(), weights != self.shared
                remaining[held] = differs[held] = 0
                rows = np.flatnonzero(differs)
                if not remaining.any():
                    errors[:, problems] = self.targets[np.ix_(held, problems)] + 1
                elif len(rows):  # eliminate the fold from the system over both sets of rows
                    cross = inverse.block(held, rows)
                    solved = solve_definite(block, cross)
                    system = self._correction(inverse, rows, weights, value) - cross.T @ solved
                    right = dual[np.ix_(rows, problems)] - cross.T @ errors[:, problems]
                    errors[:, problems] -= solved @ np.linalg.solve(system, right)
            scores[held] = self.targets[held] - errors
        return scores.T

    def _correction(self, inverse: Inverse, rows: Array, weights: Array, alpha: float) -> Array:
        own, shared = weights[rows], self.shared[rows]
        return inverse.block(rows, rows) + np.diag(own * shared / (alpha * (shared - own)))

    def _invert(self, alpha: float) -> tuple[Inverse, Array]:
        """H and H y. The solution is noted on the way, since it then costs next to nothing."""
        allocate = partial(self.training.vectors.square, on_disk=self.training.kernel_on_disk)
        inverse = Inverse(self.kernel.matrix, alpha / self.shared, allocate)
        dual, targets = inverse.times(self.targets), self.targets.astype(float)
        for problems, weights in self.patterns:
            rows = np.flatnonzero(weights != self.shared)
            if len(rows) and weights.any():
                system = self._correction(inverse, rows, weights, alpha)
                cells = np.ix_(rows, problems)
                targets[cells] -= np.linalg.solve(system, dual[cells])
        corrected = dual if np.array_equal(targets, self.targets) else inverse.times(targets)
        used = self.training.signed_weights != 0
        final = np.where(used, corrected.T, 0).astype(float)
        final -= used * (final.sum(axis=1) / np.maximum(1, used.sum(axis=1)))[:, None]  # rounding
        self.solutions[alpha] = self.kernel.solution(final, inverse.bias_weights @ targets)
        return inverse, dual


class NormalEquations(_RidgeSolver):
    """The normal equations in z = (x - mean, 1), for many more rows than features.

    A fold's sums do not depend on alpha, so they are kept while there is room.
    """

    def __init__(self, training: Training) -> None:
        super().__init__(training)
        count, width = training.vectors.shape
        self.mean = mean_row(training.vectors, training.threads)
        self.parts = [np.arange(count)] if training.folds is None else training.held_out_rows
        self.room = training.memory_limit / (8 * width**2) - 5  # in matrices
        self.kept: dict[tuple[int | None, type], tuple[Array, Array]] = {}
        offsets = (training.vectors.exact(rows) - self.mean for rows in spans(count, 16 * width))
        self.trace = self.shared @ np.concatenate([np.einsum("ij,ij->i", x, x) for x in offsets])
        self.spread = typical_spread(self.trace / (self.shared.sum() or 1), training)

    def scatter(self) -> Array:
        return self._sums(None, self._precision(self.spread))[0][:-1, :-1]

    def solve(self, value: float) -> Solution:
        models = self._models(value, None)
        return Solution(models[:, -1] - models[:, :-1] @ self.mean, weights=models[:, :-1])

    def score_folds(self, value: float) -> Array:
        scores, dtype = np.empty_like(self.training.signed_weights), self._precision(value)
        for fold, held in enumerate(self.parts):
            models = self._models(value, fold)
            for rows, block in self._blocks(held, dtype):
                scores[:, rows] = models @ block.T
        return scores

    def _precision(self, alpha: float) -> type:
        return self.training.vectors.dtype if self.trace < SINGLE_CONDITION * alpha else np.float64

    def _models(self, alpha: float, fold: int | None) -> Array:
        dtype, kept = self._precision(alpha), np.ones(len(self.shared))
        system, models = (whole.copy() for whole in self._sums(None, dtype))
        if fold is not None:
            moments, products = self._sums(fold, dtype)
            system -= moments
            models -= products
            kept[self.parts[fold]] = 0
        np.einsum("ii->i", system)[:-1] += alpha
        for problems, weights in self.patterns:
            if (weights * kept).any():
                own = self._add_moments((weights - self.shared) * kept, system.copy(), dtype)
                models[problems] = solve_definite(own, models[problems].T).T
            else:
                models[problems] = -np.eye(1, len(system), len(system) - 1)
        return models

    def _sums(self, part: int | None, dtype: type) -> tuple[Array, Array]:
        """Over one part or all: z z^T under the shared weights, and z under each problem's."""
        if (part, dtype) in self.kept:
            return self.kept[part, dtype]
        signed, size = self.training.signed_weights, len(self.mean) + 1
        moments: Array = np.zeros((size, size), dtype)
        products: Array = np.zeros((len(signed), size), dtype)
        if part is None:
            for own_moments, own_products in (self._sums(p, dtype) for p in range(len(self.parts))):
                moments += own_moments
                products += own_products
        else:
            for rows, block in self._blocks(self.parts[part], dtype):
                products += signed[:, rows] @ block
                moments += _weighted_moments(block, self.shared[rows])
        if part is None or len(self.kept) < self.room:
            self.kept[part, dtype] = moments, products
        return moments, products

    def _add_moments(self, weights: Array, total: Array, dtype: type) -> Array:
        for sign in np.unique(np.sign(weights[weights != 0])):
            for rows, block in self._blocks(np.flatnonzero(sign * weights > 0), dtype):
                total += sign * _weighted_moments(block, sign * weights[rows])
        return total

    def _blocks(self, rows: Array, dtype: type) -> Iterator[tuple[Array, Array]]:
        for first in range(0, len(rows), _BLOCK_ROWS):
            part = rows[first : first + _BLOCK_ROWS]
            block: Array = np.ones((len(part), len(self.mean) + 1), dtype)
            np.subtract(self.training.vectors.exact(part), self.mean, block[:, :-1], dtype=dtype)
            yield part, block


def _weighted_moments(block: Array, weights: Array) -> Array:
    """The sum of ``weight z z^T`` over rows, by a symmetric product. It may overwrite ``block``."""
    if (weights != 1).any():
        block *= np.sqrt(weights, dtype=block.dtype)[:, None]
    return block.T @ block
