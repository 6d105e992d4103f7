"""Least squares under a concave penalty, by repeated ridge regression.

With F the kernel columns, centred under a problem's weights W, G = F^T W F and h = F^T W t, each
round is a <- U (U G U + noise I)^-1 U h with U = diag(|a|^(1 - q/2)).

While many coefficients live, conjugate gradients solve all problems together without forming G,
which is close to a diagonal plus a part of low rank. The survivors finish on their own small G.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy.linalg.blas import dsymv, ssymv, strsv
from scipy.linalg.lapack import dpotrf, dpotrs

from pinfast._utils.arrays import Array
from pinfast.classifiers._solvers._inverse import solve_definite

_MOST_ROUNDS = 500
_SETTLED = 1e-6  # the relative change that ends the rounds
_FEW = 1500  # coefficients, at which a factorisation beats conjugate gradients
_MOST_JOINT_ROUNDS = 30
_RANK = 100  # of the part of G that the preconditioner inverts exactly
# Of the residual at the last round's coefficients, by conjugate gradients. The problem is not
# convex, and rounds solved a hundred times more loosely can end at another local optimum.
_REDUCTION = 2e-4
_MOST_REFINEMENTS = 14
_FEWEST_TO_REFINE = 150
_REMEMBERED = 12  # rounds, from which the next one's change is guessed
_TINY = 1e-37


def reweighted_least_squares(
    features: Array, targets: Array, weights: Array, noise: Array, q: float
) -> Array:
    """Problems x columns of coefficients. ``features`` holds one kernel column per row."""
    system = _System(features, weights)
    allowed = weights > 0
    right = system.transposed(targets)
    squares = allowed * system.column_squares()
    # As |a_new| = |a|^(2 - q) |F_j . residual| / noise and the residual never exceeds t, a
    # coefficient with |a|^(1 - q) reach < 1 can only shrink to zero, and is dropped at once.
    reach = np.sqrt(squares * (weights * targets**2).sum(axis=1)[:, None]) / noise[:, None]

    ridge = np.maximum(1e-2 * squares.sum(axis=1) / allowed.sum(axis=1), _TINY)
    dual, rounds = (squares > 0).astype(float), 0
    if jointly := len(features) > _FEW:
        dual = np.zeros_like(right)
        for _ in range(2):  # the second time removes float32's error
            dual = system.solve(allowed.astype(float), ridge, right * (squares > 0), dual)
        while rounds < _MOST_JOINT_ROUNDS:
            dual *= _survives(dual, reach, q)
            if np.count_nonzero(dual, axis=1).max() <= _FEW:
                break
            dual, rounds = system.solve(np.abs(dual) ** (1 - q / 2), noise, right, dual), rounds + 1
    for p, row in enumerate(dual):
        live = np.flatnonzero(row)
        gram, start = system.gram(p, live), row[live]
        if len(live) and not jointly:
            start = solve_definite(gram + ridge[p] * np.eye(len(live)), right[p, live])
        row[live] = _finish(gram, right[p, live], start, reach[p, live], noise[p], q, rounds)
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
        change = dual - previous
        if change @ change < _SETTLED**2 * (previous @ previous):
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
        self.history, self.rounds = np.zeros((2, _REMEMBERED, len(dual))), 0

    def refine(self, dual: Array) -> Array | None:
        """The round after ``dual``, or None if it is time to factorise anew.

        Only the change is found in float32; the residual that drives it is exact.
        """
        if len(dual) < _FEWEST_TO_REFINE or np.count_nonzero(dual) < 0.8 * len(dual):
            return None
        scales = np.abs(dual) ** self.power
        residual = scales * (self.right - dsymv(1, self.gram.T, dual)) / self.noise
        residual -= np.sign(dual) * np.abs(dual) ** (1 - self.power)
        ratios, diagonal = (scales / self.scales).astype(np.float32), self.matrix.diagonal()
        rescale = np.sqrt((diagonal + 1) / (diagonal * ratios**2 + 1)) * (ratios > 0)

        def precondition(values: Array) -> Array:
            halfway = strsv(self.factor, rescale * values, lower=True)
            return rescale * strsv(self.factor, halfway, lower=True, trans=1)

        change, done = _conjugate_gradients(
            lambda values: ratios * ssymv(1, self.matrix.T, ratios * values) + values,
            precondition,
            residual.astype(np.float32),
            _MOST_REFINEMENTS,
            _REDUCTION,
            self._guess(residual) if self.rounds else None,
        )
        self.history[:, self.rounds % _REMEMBERED] = residual, change
        self.rounds += 1
        return dual + scales * change if done else None

    def _guess(self, residual: Array) -> Array:
        """Rounds follow a smooth path: the last few's changes, mixed as their residuals are."""
        residuals, changes = self.history[:, : self.rounds]
        products = residuals @ residuals.T
        products += np.diag(1e-12 * products.diagonal() + _TINY)  # they are nearly parallel
        guess = solve_definite(products, residuals @ residual) @ changes
        return np.multiply(guess, residual != 0, dtype=np.float32)


def _conjugate_gradients(
    apply: Callable[[Array], Array],
    precondition: Callable[[Array], Array],
    residual: Array,
    most_steps: int,
    reduction: float,
    guess: Array | None = None,
) -> tuple[Array, bool]:
    """Solve ``apply(x) = residual`` along the last axis, and say whether that succeeded."""
    solution, left = np.zeros_like(residual), residual
    if guess is not None:
        solution, left = guess, residual - apply(guess)
    direction = precondition(left)
    squares = np.vecdot(left, direction)[..., None]
    # A guess gives a lower bound on residual . solution, which is what the squares estimate.
    enough = reduction**2 * (squares if guess is None else guess @ (residual + left))
    for _ in range(most_steps):
        if (squares <= enough).all():
            break
        image = apply(direction)
        step = squares / (np.vecdot(direction, image)[..., None] + _TINY)
        solution += step * direction
        left = left - step * image
        descent = precondition(left)
        previous, squares = squares, np.vecdot(left, descent)[..., None]
        direction = descent + squares / (previous + _TINY) * direction
    return solution, bool((squares <= enough).all())


class _Design:
    """F of every problem at once, in one precision; arrays have a row for each problem."""

    def __init__(self, features: Array, weights: Array, dtype: type) -> None:
        self.features: Array = np.asarray(features, dtype)
        self.weights: Array = np.asarray(weights, dtype)
        self.totals = self.weights.sum(axis=1, keepdims=True)
        self.means = self.weights @ self.features.T / self.totals

    def transposed(self, values: Array) -> Array:
        """F^T W values."""
        weighted = self.weights * values
        return weighted @ self.features.T - self.means * weighted.sum(axis=1, keepdims=True)

    def times_gram(self, dual: Array) -> Array:
        return self.transposed(dual @ self.features - np.vecdot(dual, self.means)[:, None])


class _System(_Design):
    """F and G in float64, with a float32 copy for the steps of conjugate gradients."""

    def __init__(self, features: Array, weights: Array) -> None:
        super().__init__(features, weights, np.float64)
        self.rough = _Design(features, weights, np.float32)
        self.last: tuple[bytes, Array] | None = None

    @cached_property
    def parts(self) -> tuple[Array, Array]:
        """``head`` and ``tail``, with G near ``head @ head.T + diag(tail)``."""
        features = self.features
        # Two steps of subspace iteration find the leading directions well enough.
        basis = features[:: -(-len(features) // _RANK)].T
        for _ in range(2):
            basis = np.linalg.qr(features.T @ basis)[0]
        head = features @ basis
        return head, np.maximum(np.vecdot(features, features) - np.vecdot(head, head), 0)

    def column_squares(self) -> Array:
        blocks = (self.features[first : first + 256] for first in range(0, len(self.features), 256))
        squares = np.hstack([self.weights @ np.square(block).T for block in blocks])
        return np.maximum(squares - self.totals * self.means**2, 0)

    def gram(self, problem: int, columns: Array) -> Array:
        """Part of one problem's G, which the next problem often shares."""
        key = self.weights[problem].tobytes() + columns.tobytes()
        if self.last is None or self.last[0] != key:
            centred = self.features[columns] - self.means[problem, columns, None]
            centred *= np.sqrt(self.weights[problem])
            self.last = key, centred @ centred.T
        return self.last[1]

    def solve(self, scales: Array, ridge: Array, right: Array, start: Array) -> Array:
        """U (U G U + ridge I)^-1 U right, by preconditioned conjugate gradients from ``start``."""

        def apply(values: Array) -> Array:
            dual = (scales * values).astype(np.float32)
            return scales * self.rough.times_gram(dual) + ridge[:, None] * values

        solution = np.divide(start, scales, out=np.zeros_like(start), where=scales > 0)
        change, _ = _conjugate_gradients(
            apply,
            self._preconditioner(scales, ridge),
            scales * (right - self.times_gram(scales * solution)) - ridge[:, None] * solution,
            len(self.features),
            _REDUCTION / 10,
        )
        return scales * (solution + change)

    def _preconditioner(self, scales: Array, ridge: Array) -> Callable[[Array], Array]:
        """The inverse, by Woodbury's identity, if G were just its `parts`."""
        head, tail = self.parts
        sizes = scales * np.sqrt(self.totals / np.count_nonzero(self.weights, axis=1)[:, None])
        diagonal = sizes**2 * tail + ridge[:, None]
        factors = (head[row > 0] * row[row > 0, None] for row in sizes / np.sqrt(diagonal))
        cores = np.linalg.inv([np.eye(f.shape[1]) + f.T @ f for f in factors])

        def precondition(values: Array) -> Array:
            inner = cores @ ((values * sizes / diagonal) @ head)[..., None]
            return (values - sizes * (inner[..., 0] @ head.T)) / diagonal

        return precondition
