"""Least squares on targets of +1 and -1."""

from collections.abc import Iterator

import numpy as np
from scipy import linalg

from pinfast.arrays import Array
from pinfast.classifiers._base import Classifier
from pinfast.classifiers._solver import CentredKernel, Solution, Solver, Training, typical_spread
from pinfast.classifiers._streaming import StreamingSolver
from pinfast.registry import saveable
from pinfast.vectors import spans


@saveable
class KernelRidge(Classifier):
    """One-vs-rest least squares, with one factorisation for all classes.

    Each class minimises ``sum_i weight_i (y_i - f(x_i))^2 + alpha |w|^2`` with a free bias. The
    other parameters, the attributes and the methods are those of `Classifier`.

    Parameters
    ----------
    alpha : float, optional
        By default chosen by cross-validation, and kept as ``alpha_``.

    Examples
    --------
    >>> KernelRidge(alpha=2).fit([[1], [-1]], ["yes", "no"]).predict([[0.5]])
    array(['yes'], dtype='<U3')
    """

    _bytes_per_pair = 12

    def uses_gram(self, n_rows: int, n_features: int) -> bool:
        fits = self._bytes_per_pair * n_rows**2 <= self.memory_limit
        return self.kernel != "linear" or (fits and not self._is_tall(n_rows, n_features))

    def _is_tall(self, n_rows: int, n_features: int) -> bool:
        return n_rows > 3 * n_features and 40 * n_features**2 <= self.memory_limit

    def _solver(self, training: Training) -> Solver:
        if self.uses_gram(*training.vectors.shape):
            return _DualSolver(training)
        if self._is_tall(*training.vectors.shape):
            return _PrimalSolver(training)
        return StreamingSolver(training, "squared_error", _DualSolver, self.random_state)


class _RidgeSolver(Solver):
    """Factorises under the weights that most classes share, and corrects for each other pattern.

    ``groups`` lists the problems that have one pattern of weights, and that pattern.
    """

    scatter: Array  # the centred kernel or covariance, which share their eigenvalues

    def __init__(self, training: Training) -> None:
        super().__init__(training)
        weights = np.abs(training.signed_weights)
        members: dict[bytes, list[int]] = {}
        for problem, pattern in enumerate(weights):
            members.setdefault(pattern.tobytes(), []).append(problem)
        self.groups = [(np.array(ids), weights[ids[0]].astype(float)) for ids in members.values()]
        self.shared = np.sort([row for _, row in self.groups], axis=0)[len(self.groups) // 2]

    def choose(self) -> float:
        # Where one direction dwarfs the rest, as with features in different units, the others
        # count only at penalties far below the spread, and the way there is flat.
        lopsided = np.linalg.norm(self.scatter) > 0.9 * np.trace(self.scatter)
        return self.climb(self.spread * 3.0 ** np.arange(5, -14, -1), start=14 if lopsided else 5)


class _DualSolver(_RidgeSolver):
    """With A = K + alpha / weights and H its inverse under sum(a) = 0, the solution is a = H y.

    Adding a diagonal D to A on rows S gives a - H[:, S] e, where (H[S, S] + 1 / D) e = a[S]. An
    infinite D removes those rows, and y[S] - e are then their scores: that holds a fold out, or
    ignores a label, without another factorisation.
    """

    def __init__(self, training: Training) -> None:
        super().__init__(training)
        self.shared[self.shared == 0] = self.shared.max() or 1
        self.kernel = CentredKernel(training)
        self.spread, self.scatter = self.kernel.spread, self.kernel.matrix
        self.targets = np.sign(training.signed_weights.T)
        self.solutions: dict[float, Solution] = {}

    def solve(self, value: float) -> Solution:
        if value not in self.solutions:
            self._invert(value)
        return self.solutions[value]

    def score_folds(self, value: float) -> Array:
        inverse, dual = self._invert(value)
        scores = np.empty_like(self.targets)
        for held in self.training.held_out_rows():
            factor = linalg.cho_factor(inverse.block(held, held), check_finite=False)
            errors = linalg.cho_solve(factor, dual[held], check_finite=False)
            for group, weights in self.groups:
                remaining = weights.copy()
                remaining[held] = 0
                rows = np.setdiff1d(np.flatnonzero(weights != self.shared), held)
                if not remaining.any():
                    errors[:, group] = self.targets[np.ix_(held, group)] + 1
                elif len(rows):  # eliminate the fold from the system over both sets of rows
                    cross = inverse.block(held, rows)
                    solved = linalg.cho_solve(factor, cross, check_finite=False)
                    system = self._correction(inverse, rows, weights, value) - cross.T @ solved
                    right = dual[np.ix_(rows, group)] - cross.T @ errors[:, group]
                    errors[:, group] -= solved @ np.linalg.solve(system, right)
            scores[held] = self.targets[held] - errors
        return scores.T

    def _correction(self, inverse: "Inverse", rows: Array, weights: Array, alpha: float) -> Array:
        own, shared = weights[rows], self.shared[rows]
        return inverse.block(rows, rows) + np.diag(own * shared / (alpha * (shared - own)))

    def _invert(self, alpha: float) -> tuple["Inverse", Array]:
        """H and H y. The solution is noted on the way, since it then costs next to nothing."""
        inverse = Inverse(self.kernel.matrix, alpha / self.shared)
        dual, targets = inverse.times(self.targets), self.targets.astype(float)
        for group, weights in self.groups:
            rows = np.flatnonzero(weights != self.shared)
            if len(rows) and weights.any():
                system, cells = self._correction(inverse, rows, weights, alpha), np.ix_(rows, group)
                targets[cells] -= np.linalg.solve(system, dual[cells])
        corrected = dual if np.array_equal(targets, self.targets) else inverse.times(targets)
        used = self.training.signed_weights != 0
        final = np.where(used, corrected.T, 0).astype(float)
        final -= used * (final.sum(axis=1) / np.maximum(1, used.sum(axis=1)))[:, None]  # rounding
        self.solutions[alpha] = self.kernel.solution(final, inverse.bias_weights @ targets)
        return inverse, dual


class Inverse:
    """H = B - B 1 1^T B / (1^T B 1), where B is the inverse of ``kernel + diag(ridges)``.

    LAPACK gives one triangle T of B; with its diagonal halved, B = T + T^T.
    """

    def __init__(self, kernel: Array, ridges: Array) -> None:
        # float32 is twice as fast, and good to about 1e-7 times the condition number.
        single = len(kernel) > 500 and np.linalg.norm(kernel) < 3e4 * ridges.min()
        system: Array = kernel.astype(np.float32 if single else np.float64).T
        np.einsum("ii->i", system)[:] += ridges
        potrf, potri = linalg.get_lapack_funcs(("potrf", "potri"), (system,))
        factor, failed = potrf(system, lower=True, overwrite_a=True)
        if failed:
            raise ValueError("the kernel is not positive definite at this alpha; raise alpha")
        self.triangle = potri(factor, lower=True, overwrite_c=True)[0].T
        np.einsum("ii->i", self.triangle)[:] /= 2
        ones = np.ones(len(kernel), system.dtype)
        self.sums = self.triangle @ ones + ones @ self.triangle
        self.bias_weights = self.sums / self.sums.sum()

    def times(self, matrix: Array) -> Array:
        matrix = matrix.astype(self.triangle.dtype)
        product = self.triangle @ matrix + self.triangle.T @ matrix
        return product - np.outer(self.sums, self.bias_weights @ matrix)

    def block(self, rows: Array, columns: Array) -> Array:
        upper = self.triangle[np.ix_(rows, columns)]
        lower = upper if rows is columns else self.triangle[np.ix_(columns, rows)]
        return upper + lower.T - np.outer(self.sums[rows], self.bias_weights[columns])


class _PrimalSolver(_RidgeSolver):
    """The normal equations in z = (x - mean, 1), for many more rows than features."""

    def __init__(self, training: Training) -> None:
        super().__init__(training)
        count = len(training.vectors)
        self.mean = training.vectors.combine(np.full((1, count), 1 / count), training.threads)[0]
        self.moments = self._moments(self.shared)
        self.sums = self._sums(np.arange(count))
        self.scatter = self.moments[:-1, :-1]
        variance = np.trace(self.scatter) / (self.shared.sum() or 1)
        self.spread = typical_spread(variance, training)

    def solve(self, value: float) -> Solution:
        models = self._models(value, np.arange(0))
        return Solution(models[:, -1] - models[:, :-1] @ self.mean, weights=models[:, :-1])

    def score_folds(self, value: float) -> Array:
        scores = np.empty_like(self.training.signed_weights)
        for held in self.training.held_out_rows():
            models = self._models(value, held)
            for rows, block in self._blocks(held):
                scores[:, rows] = models @ block.T
        return scores

    def _models(self, alpha: float, held: Array) -> Array:
        kept = np.ones(len(self.shared))
        kept[held] = 0
        system = self.moments + self._moments(self.shared * (kept - 1))
        np.einsum("ii->i", system)[:-1] += alpha
        models = self.sums - self._sums(held)
        for group, weights in self.groups:
            if (weights * kept).any():
                own = system + self._moments((weights - self.shared) * kept)
                models[group] = np.linalg.solve(own, models[group].T).T
            else:
                models[group] = -np.eye(1, len(system), len(system) - 1)
        return models

    def _blocks(self, rows: Array) -> Iterator[tuple[Array, Array]]:
        for span in spans(len(rows), 4 * len(self.mean)):
            block = np.ones((len(rows[span]), len(self.mean) + 1))
            np.subtract(self.training.vectors.exact(rows[span]), self.mean, out=block[:, :-1])
            yield rows[span], block

    def _moments(self, weights: Array) -> Array:
        """The weighted sum of z z^T, by symmetric products."""
        total = np.zeros((len(self.mean) + 1,) * 2)
        for sign in np.unique(np.sign(weights[weights != 0])):
            for rows, block in self._blocks(np.flatnonzero(sign * weights > 0)):
                block *= np.sqrt(sign * weights[rows, None])
                total += sign * (block.T @ block)
        return total

    def _sums(self, rows: Array) -> Array:
        signed = self.training.signed_weights
        return np.sum([signed[:, part] @ block for part, block in self._blocks(rows)], axis=0)
