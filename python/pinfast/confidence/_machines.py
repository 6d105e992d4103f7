"""What the transductive SVM and model selection share: many SVMs on one kernel matrix."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from pinfast import _core
from pinfast._utils.arrays import Array, real_matrix
from pinfast._utils.registry import stores
from pinfast._utils.threads import thread_count
from pinfast.classifiers._solver import unit_range
from pinfast.labels import Labels, read_labels
from pinfast.pairwise import cos_l1

_MOST_ROWS = 30_000  # their kernel matrix takes 3.6 GB


@stores("classes_", "multilabel_", "origin_", "rows_")
class KernelMachines(ClassifierMixin, BaseEstimator):
    """One yes-or-no problem a class, solved in the dual with the hinge loss."""

    kernel: str
    n_jobs: int | None

    def _read_training(self, X: ArrayLike, y: Any) -> tuple[Array, Labels]:
        if self.kernel not in ("linear", "cos_l1"):
            raise ValueError(f'kernel must be "linear" or "cos_l1", not {self.kernel!r}')
        rows = real_matrix(validate_data(self, X, ensure_min_samples=2), "X")
        if len(rows) > _MOST_ROWS:
            raise ValueError(f"X may have up to {_MOST_ROWS} rows; use ConformalClassifier")
        labels = read_labels(y)
        if len(labels) != len(rows):
            raise ValueError(f"X has {len(rows)} rows, but y has {len(labels)}")
        if not ((labels.indicator == 1).any(axis=0) & (labels.indicator == 0).any(axis=0)).all():
            raise ValueError(
                "every class needs a positive and a negative row; one class is too few"
            )
        self.classes_, self.multilabel_ = labels.classes, labels.multilabel
        return rows, labels

    def _keep(self, rows: Array) -> Array:
        """Make ``rows`` the training rows, and return their kernel matrix."""
        # A shift changes only the bias of a linear SVM, and spares float32 a large constant.
        self.origin_ = rows.mean(axis=0) if self.kernel == "linear" else np.zeros_like(rows[0])
        self.rows_ = rows - self.origin_
        return self._kernel(self.rows_, self.rows_)

    def _read_queries(self, X: ArrayLike) -> Array:
        check_is_fitted(self, "rows_")
        return real_matrix(validate_data(self, X, reset=False), "X")

    def _kernel(self, left: Array, right: Array) -> Array:
        """For rows that are already taken about ``origin_``."""
        if self.kernel == "linear":
            return left @ right.T
        return unit_range(cos_l1(left, right, self.n_jobs))

    def _scores(self, rows: Array, coefficients: Array, biases: Array) -> Array:
        """Rows x machines, in blocks that keep the kernel values small."""
        blocks = np.split(rows, range(1024, len(rows), 1024))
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

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


def signs_of(labels: Labels) -> Array:
    """Classes x rows: 1 for a positive, -1 for a negative and 0 for a row that is ignored."""
    return np.ascontiguousarray(np.nan_to_num(2 * labels.indicator.T - 1))
