"""Positive definite systems, for ridge regression and the least-squares exemplars."""

from collections.abc import Callable

import numpy as np
from scipy import linalg

from pinfast._utils.arrays import Array

# float32 is twice as fast, and good to about 1e-7 times the condition number.
SINGLE_CONDITION = 3e4


class NotDefinite(ValueError):
    """The ridge is too small to make a kernel positive definite."""


def solve_definite(matrix: Array, right: Array) -> Array:
    """``matrix^-1 right``, by Cholesky's method wherever that succeeds."""
    try:
        factor = linalg.cho_factor(matrix.T, lower=True, check_finite=False)
    except linalg.LinAlgError:  # rounding can cost a nearly singular matrix its definiteness
        return np.linalg.solve(matrix, right)
    return linalg.cho_solve(factor, right.astype(matrix.dtype, copy=False), check_finite=False)


class Inverse:
    """H = B - B 1 1^T B / (1^T B 1), where B is the inverse of ``kernel + diag(ridges)``.

    LAPACK gives one triangle T of B; with its diagonal halved, B = T + T^T. It lies in the
    square matrix that ``allocate`` gives for a type, if there is that function.
    """

    def __init__(
        self, kernel: Array, ridges: Array, allocate: Callable[[type], Array] | None = None
    ) -> None:
        single = len(kernel) > 500 and np.linalg.norm(kernel) < SINGLE_CONDITION * ridges.min()
        dtype = np.float32 if single else np.float64
        system = (np.empty(kernel.shape, dtype) if allocate is None else allocate(dtype)).T
        system.T[:] = kernel
        np.einsum("ii->i", system)[:] += ridges
        potrf, potri = linalg.get_lapack_funcs(("potrf", "potri"), (system,))
        factor, failed = potrf(system, lower=True, overwrite_a=True)
        if failed:
            raise NotDefinite("the kernel is not positive definite at this alpha; raise alpha")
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
