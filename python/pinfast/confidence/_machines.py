"""What the transductive SVM and model selection share: many SVMs on one kernel matrix."""

import numpy as np

from pinfast import _core
from pinfast._utils.arrays import Array
from pinfast._utils.kernels import unit_range
from pinfast._utils.registry import stores
from pinfast._utils.threads import thread_count
from pinfast.classifiers import KernelClassifier
from pinfast.labels import Labels
from pinfast.pairwise import cos_l1
from pinfast.vectors import Vectors, spans

_MOST_ROWS = 30_000  # their kernel matrix takes 3.6 GB


@stores("origin_", "rows_")
class KernelMachines(KernelClassifier):
    """One yes-or-no problem per class, solved in the dual with the hinge loss."""

    _kernels = ("linear", "cos_l1")

    def check_memory(self, n_rows: int, n_features: int) -> None:
        if n_rows > _MOST_ROWS:
            raise ValueError(f"X may have up to {_MOST_ROWS} rows; use ConformalClassifier")

    def _keep(self, rows: Array) -> Array:
        """Make ``rows`` the training rows, and return their kernel matrix."""
        # A shift changes only the bias of a linear SVM, and spares float32 a large constant.
        self.origin_ = rows.mean(axis=0) if self.kernel == "linear" else np.zeros_like(rows[0])
        self.rows_ = rows - self.origin_
        return self._kernel(self.rows_, self.rows_)

    def _kernel(self, left: Array, right: Array) -> Array:
        """For rows that are already taken about ``origin_``."""
        if self.kernel == "linear":
            return left @ right.T
        return unit_range(cos_l1(left, right, self.n_jobs))

    def _scores(self, vectors: Vectors, coefficients: Array, biases: Array) -> Array:
        """Rows x machines, in blocks that keep the kernel values small."""
        blocks = (vectors[rows] for rows in spans(len(vectors), max(self.rows_.shape)))
        kernels = (self._kernel(block - self.origin_, self.rows_) for block in blocks)
        return np.concatenate([kernel @ coefficients.T for kernel in kernels]) + biases

    def _solve(
        self, kernel: Array, signed_costs: Array, coefficients: Array, tolerance: float
    ) -> tuple[Array, Array]:
        """Move ``coefficients`` to the optimum, and return the biases and who converged."""
        biases, _, converged = _core.classifiers.solve_svms(
            kernel, signed_costs, coefficients, "hinge", tolerance, thread_count(self.n_jobs)
        )
        return biases, converged


def signs_of(labels: Labels) -> Array:
    """Classes x rows: 1 for a positive, -1 for a negative and 0 for a row that is ignored."""
    return np.ascontiguousarray(np.nan_to_num(2 * labels.indicator.T - 1))
