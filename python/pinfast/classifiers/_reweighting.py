"""Least squares under a concave penalty, by repeated ridge regression.

With F the kernel columns, centred under a problem's weights W, G = F^T W F and h = F^T W t, each
round is a <- U (U G U + noise I)^-1 U h with U = diag(|a|^(1 - q/2)).

While many coefficients live, U G U has few large eigenvalues, so conjugate gradients solve all
problems together without forming G. The few survivors then finish on their own small G.
"""

import numpy as np
from scipy.linalg.lapack import dposv

from pinfast.arrays import Array

_MOST_ROUNDS = 500
_SETTLED = 1e-6  # the relative change that ends the rounds
_FEW = 700  # coefficients, at which a factorisation beats conjugate gradients
_MOST_JOINT_ROUNDS = 30
_RESIDUAL = 1e-6  # of conjugate gradients, relative to the right-hand side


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

    ridge = np.maximum(1e-2 * squares.sum(axis=1) / allowed.sum(axis=1), 1e-300)
    dual = system.solve(allowed.astype(float), ridge, right * (squares > 0))
    rounds = 0
    while rounds < _MOST_JOINT_ROUNDS:
        dual *= _survives(dual, reach, q)
        if np.count_nonzero(dual, axis=1).max() <= _FEW:
            break
        dual, rounds = system.solve(np.abs(dual) ** (1 - q / 2), noise, right), rounds + 1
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
    result, live = np.zeros(len(dual)), np.arange(len(dual))
    for _ in range(rounds, _MOST_ROUNDS):
        if not len(live):
            break
        scales = np.abs(dual) ** (1 - q / 2)
        matrix = gram * scales * scales[:, None]
        matrix.flat[:: len(live) + 1] += noise
        _, solved, failed = dposv(matrix.T, scales * right, lower=True, overwrite_a=True)
        if failed:
            raise ValueError("alpha is too small for the scale of this kernel; raise it")
        previous, dual = dual, scales * solved
        if np.linalg.norm(dual - previous) < _SETTLED * np.linalg.norm(previous):
            break
        kept = _survives(dual, reach, q)
        if not kept.all():
            live, dual, right, reach = live[kept], dual[kept], right[kept], reach[kept]
            gram = gram[kept][:, kept]
    result[live] = dual
    return result


class _System:
    """F and G of every problem at once; arguments and results have a row for each problem."""

    def __init__(self, features: Array, weights: Array) -> None:
        self.features, self.weights = features, weights
        self.totals = weights.sum(axis=1, keepdims=True)
        self.means = weights @ features.T / self.totals

    def column_squares(self) -> Array:
        return np.maximum(
            self.weights @ np.square(self.features).T - self.totals * self.means**2, 0
        )

    def transposed(self, values: Array) -> Array:
        """F^T W values."""
        weighted = self.weights * values
        return weighted @ self.features.T - self.means * weighted.sum(axis=1, keepdims=True)

    def gram(self, problem: int, columns: Array) -> Array:
        centred = self.features[columns] - self.means[problem, columns, None]
        centred *= np.sqrt(self.weights[problem])
        return centred @ centred.T

    def solve(self, scales: Array, ridge: Array, right: Array) -> Array:
        """U (U G U + ridge I)^-1 U right, by conjugate gradients."""
        residual = scales * right
        solution, direction = np.zeros_like(residual), residual.copy()
        squares = np.vecdot(residual, residual)
        enough = _RESIDUAL**2 * squares
        for _ in range(10 * len(self.features)):
            moving = squares > enough
            if not moving.any():
                break
            dual = scales * direction
            fitted = dual @ self.features - np.vecdot(dual, self.means)[:, None]
            image = scales * self.transposed(fitted) + ridge[:, None] * direction
            step = _ratio(squares, np.vecdot(direction, image), moving)
            solution += step * direction
            residual -= step * image
            previous, squares = squares, np.vecdot(residual, residual)
            direction = residual + _ratio(squares, previous, moving) * direction
        return scales * solution


def _ratio(above: Array, below: Array, where: Array) -> Array:
    return np.divide(above, below, out=np.zeros_like(above), where=where)[:, None]
