"""Least squares under a concave penalty, by repeated ridge regression.

With F the kernel columns, centred under a problem's weights W, G = F^T W F and h = F^T W t, each
round is a <- U (U G U + noise I)^-1 U h with U = diag(|a|^(1 - q/2)).

While many coefficients live, conjugate gradients solve all problems together without forming G,
which is close to a diagonal plus a part of low rank. The survivors finish on their own small G.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg.blas import strsv
from scipy.linalg.lapack import dpotrf, dpotrs

from pinfast.arrays import Array

_MOST_ROUNDS = 500
_SETTLED = 1e-6  # the relative change that ends the rounds
_FEW = 1200  # coefficients, at which a factorisation beats conjugate gradients
_MOST_JOINT_ROUNDS = 30
_RANK = 160  # of the part of G that the preconditioner inverts exactly
# Of the residual at the last round's coefficients, by conjugate gradients. The problem is not
# convex, and rounds solved a hundred times more loosely can end at another local optimum.
_REDUCTION = 2e-4
_MOST_REFINEMENTS = 10
_FEWEST_TO_REFINE = 150
_TINY = 1e-37


def reweighted_least_squares(
    features: Array, targets: Array, weights: Array, noise: Array, q: float
) -> Array:
    """Problems x columns of coefficients. ``features`` holds one kernel column a row."""
    system = _System(features.astype(np.float64), weights.astype(np.float64))
    allowed = weights > 0
    right = system.transposed(targets)
    squares = allowed * system.column_squares()
    # As |a_new| = |a|^(2 - q) |F_j . residual| / noise and the residual never exceeds t, a
    # coefficient with |a|^(1 - q) reach < 1 can only shrink to zero, and is dropped at once.
    reach = np.sqrt(squares * (weights * targets**2).sum(axis=1)[:, None]) / noise[:, None]

    ridge = np.maximum(1e-2 * squares.sum(axis=1) / allowed.sum(axis=1), _TINY)
    dual = system.solve(allowed.astype(float), ridge, right * (squares > 0), np.zeros_like(right))
    rounds = 0
    while rounds < _MOST_JOINT_ROUNDS:
        dual *= _survives(dual, reach, q)
        if np.count_nonzero(dual, axis=1).max() <= _FEW:
            break
        dual, rounds = system.solve(np.abs(dual) ** (1 - q / 2), noise, right, dual), rounds + 1
    for p, row in enumerate(dual):
        live = np.flatnonzero(row)
        gram = system.gram(p, live)
        row[live] = _finish(gram, right[p, live], row[live], reach[p, live], noise[p], q, rounds)
    return dual


def _survives(dual: Array, reach: Array, q: float) -> Array:
    size = np.abs(dual)
    return (size ** (1 - q) * reach >= 1) & (size > 1e-8 * size.max(axis=-1, keepdims=True))


def _finish(
    gram: Array, right: Array, dual: Array, reach: Array, noise: float, q: float, rounds: int
) -> Array:
    """One problem's remaining rounds.

    The system changes slowly, so its last factorisation goes on serving as a preconditioner.
    """
    result, live = np.zeros(len(dual)), np.arange(len(dual))
    stale: _Factorisation | None = None
    for _ in range(rounds, _MOST_ROUNDS):
        previous = dual
        moved = None if stale is None else stale.refine(dual)
        if moved is None:
            kept = dual != 0
            if not kept.any():
                break
            if not kept.all():
                live, previous, right, reach = live[kept], dual[kept], right[kept], reach[kept]
                gram = gram.compress(kept, 0).compress(kept, 1)
            stale = _Factorisation(gram, right, previous, noise, q)
            moved = stale.result
        dual = moved * _survives(moved, reach, q)
        if np.linalg.norm(dual - previous) < _SETTLED * np.linalg.norm(previous):
            break
    result[live] = dual
    return result


class _Factorisation:
    """The Cholesky factor of U G U / noise + I at some coefficients, and the round after them."""

    def __init__(self, gram: Array, right: Array, dual: Array, noise: float, q: float) -> None:
        self.gram, self.right, self.noise, self.power = gram, right, noise, 1 - q / 2
        self.scales = np.abs(dual) ** self.power
        matrix = gram * (self.scales / noise)
        matrix *= self.scales[:, None]
        self.matrix = matrix.astype(np.float32)
        matrix.flat[:: len(dual) + 1] += 1
        factor, failed = dpotrf(matrix.T, lower=True, overwrite_a=True)
        if failed:
            raise ValueError("alpha is too small for the scale of this kernel; raise it")
        self.result = self.scales * dpotrs(factor, self.scales * right / noise, lower=True)[0]
        self.factor = factor.astype(np.float32)

    def refine(self, dual: Array) -> Array | None:
        """The round after ``dual``, or None if it is time to factorise anew.

        Only the change is found in float32; the residual that drives it is exact.
        """
        if len(dual) < _FEWEST_TO_REFINE or np.count_nonzero(dual) < 0.9 * len(dual):
            return None
        scales = np.abs(dual) ** self.power
        residual = scales * (self.right - self.gram @ dual) / self.noise
        residual -= np.sign(dual) * np.abs(dual) ** (1 - self.power)
        ratios, diagonal = (scales / self.scales).astype(np.float32), self.matrix.diagonal()
        rescale = np.sqrt((diagonal + 1) / (diagonal * ratios**2 + 1)) * (ratios > 0)

        def precondition(values: Array) -> Array:
            halfway = strsv(self.factor, rescale * values, lower=True)
            return rescale * strsv(self.factor, halfway, lower=True, trans=1)

        change, done = _conjugate_gradients(
            lambda values: ratios * (self.matrix @ (ratios * values)) + values,
            precondition,
            residual.astype(np.float32),
            _MOST_REFINEMENTS,
            _REDUCTION,
        )
        return dual + scales * change if done else None


def _conjugate_gradients(
    apply: Callable[[Array], Array],
    precondition: Callable[[Array], Array],
    residual: Array,
    most_steps: int,
    reduction: float,
) -> tuple[Array, bool]:
    """Solve ``apply(x) = residual`` along the last axis, and say whether that succeeded."""
    solution, direction = np.zeros_like(residual), precondition(residual)
    squares = np.vecdot(residual, direction)[..., None]
    enough = reduction**2 * squares
    for _ in range(most_steps):
        image = apply(direction)
        step = squares / (np.vecdot(direction, image)[..., None] + _TINY)
        solution += step * direction
        residual = residual - step * image
        descent = precondition(residual)
        previous, squares = squares, np.vecdot(residual, descent)[..., None]
        if (squares <= enough).all():
            return solution, True
        direction = descent + squares / (previous + _TINY) * direction
    return solution, False


class _System:
    """F and G of every problem at once; arguments and results have a row for each problem."""

    def __init__(self, features: Array, weights: Array) -> None:
        self.features, self.weights = features, weights
        self.totals = weights.sum(axis=1, keepdims=True)
        self.means = weights @ features.T / self.totals
        # Two steps of subspace iteration find the leading directions well enough.
        basis = features[:: -(-len(features) // _RANK)].T
        for _ in range(2):
            basis = np.linalg.qr(features.T @ basis)[0]
        self.head = features @ basis
        self.tail = np.maximum(np.vecdot(features, features) - np.vecdot(self.head, self.head), 0)

    def column_squares(self) -> Array:
        parts = np.array_split(self.features, 16)
        squares = np.hstack([self.weights @ np.square(part).T for part in parts])
        return np.maximum(squares - self.totals * self.means**2, 0)

    def transposed(self, values: Array) -> Array:
        """F^T W values."""
        weighted = self.weights * values
        return weighted @ self.features.T - self.means * weighted.sum(axis=1, keepdims=True)

    def gram(self, problem: int, columns: Array) -> Array:
        centred = self.features[columns] - self.means[problem, columns, None]
        centred *= np.sqrt(self.weights[problem])
        return centred @ centred.T

    def solve(self, scales: Array, ridge: Array, right: Array, start: Array) -> Array:
        """U (U G U + ridge I)^-1 U right, by preconditioned conjugate gradients from ``start``."""

        def apply(values: Array) -> Array:
            dual = scales * values
            fitted = dual @ self.features - np.vecdot(dual, self.means)[:, None]
            return scales * self.transposed(fitted) + ridge[:, None] * values

        solution = np.divide(start, scales, out=np.zeros_like(start), where=scales > 0)
        change, _ = _conjugate_gradients(
            apply,
            self._preconditioner(scales, ridge),
            scales * right - apply(solution),
            len(self.features),
            _REDUCTION / 10 if start.any() else _REDUCTION / 1000,
        )
        return scales * (solution + change)

    def _preconditioner(self, scales: Array, ridge: Array) -> Callable[[Array], Array]:
        """The inverse, by Woodbury's identity, if G were ``head @ head.T + diag(tail)``."""
        sizes = scales * np.sqrt(self.totals / np.count_nonzero(self.weights, axis=1)[:, None])
        diagonal = sizes**2 * self.tail + ridge[:, None]
        factors = (self.head * row[:, None] for row in sizes / np.sqrt(diagonal))
        cores = np.linalg.inv([np.eye(f.shape[1]) + f.T @ f for f in factors])

        def precondition(values: Array) -> Array:
            inner = cores @ ((values * sizes / diagonal) @ self.head)[..., None]
            return (values - sizes * (inner[..., 0] @ self.head.T)) / diagonal

        return precondition
