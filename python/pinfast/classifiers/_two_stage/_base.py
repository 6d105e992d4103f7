"""Classifiers that keep their training rows for a second look."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from pinfast._utils.arrays import Array
from pinfast._utils.registry import stores
from pinfast.classifiers._base import KernelClassifier, check_memory_limit
from pinfast.classifiers._svm import SVM
from pinfast.classifiers._two_stage._candidates import class_numbers
from pinfast.folds import assign_folds
from pinfast.labels import Labels
from pinfast.vectors import Vectors, apply_weights, scaled_float16, spans

_BYTES_PER_PAIR = 24  # of rows: the Gram matrix, its centred copy, an inverse and the models


@stores("rows_", "scales_")
class GramClassifier(KernelClassifier):
    """A classifier of one label per row that trains on the Gram matrix and scores kernel rows.

    Parameters
    ----------
    kernel : {"linear", "precomputed"}
        With "precomputed", ``X`` holds kernel values against the training rows.
    memory_limit : float
        Bytes that the n x n matrices may take.
    n_jobs : int, optional
        The number of threads.

    Attributes
    ----------
    classes_ : ndarray of shape (C,)
    rows_, scales_ : ndarrays of shape (n, d) and (n,)
        For the linear kernel, the training rows as ``rows_ * scales_[:, None]``; float16 if they
        came as `Vectors`.
    """

    _kernels = ("linear", "precomputed")

    memory_limit: float
    multilabel_ = False

    def fit(self, X: ArrayLike | Vectors, y: Any, folds: ArrayLike | None = None) -> Self:
        """Train every stage.

        Parameters
        ----------
        X : array-like or Vectors of shape (n, d)
        y : array-like of shape (n,), or Labels
            One label per row; an indicator is refused.
        folds : array-like of shape (n,), optional
            Each row's fold, as from `pinfast.folds.assign_folds`.

        Returns
        -------
        self

        Raises
        ------
        MemoryError
            If the n x n matrices would outgrow ``memory_limit``.
        """
        vectors, labels = self._start_fit(X, y)
        class_numbers(labels)
        linear = self.kernel == "linear"
        gram = vectors.gram(self.n_jobs) if linear else vectors.exact(slice(None))
        if self._train(vectors, labels, gram, folds) and linear:
            self._keep_rows(vectors, as_float16=isinstance(X, Vectors))
        self._finish_fit(labels)
        return self

    def class_scores(self, X: ArrayLike | Vectors) -> Array:
        return np.concatenate([self._scores(block) for block in self._blocks(X)])

    def check_parameters(self) -> None:
        super().check_parameters()
        check_memory_limit(self.memory_limit)

    def check_memory(self, n_rows: int, n_features: int) -> None:
        self._refuse_past_limit(_BYTES_PER_PAIR * n_rows**2, self.memory_limit, n_rows)

    @abstractmethod
    def _train(
        self, vectors: Vectors, labels: Labels, gram: Array, folds: ArrayLike | None
    ) -> bool:
        """Fit, and say whether scoring will need kernel rows."""

    @abstractmethod
    def _scores(self, block: Array) -> Array: ...

    def _blocks(self, X: ArrayLike | Vectors) -> Iterator[Array]:
        vectors = self._read_queries(X)
        width = max(vectors.shape[1], len(getattr(self, "rows_", ())))
        return (vectors.exact(rows) for rows in spans(len(vectors), width))

    def _kernel_rows(self, block: Array) -> Array:
        if self.kernel == "precomputed" or not len(block):
            return block
        return apply_weights(block, self.rows_, self.n_jobs) * self.scales_

    def _keep_rows(self, vectors: Vectors, as_float16: bool) -> None:
        self.rows_ = np.empty(vectors.shape, np.float16 if as_float16 else vectors.dtype)
        self.scales_ = np.ones(len(vectors), np.float32)
        for rows in spans(*vectors.shape):
            block = vectors.exact(rows)
            if as_float16:
                block, self.scales_[rows] = scaled_float16(block)
            self.rows_[rows] = block

    def _check_state(self) -> None:
        if hasattr(self, "rows_") and self.rows_.shape != (len(self.scales_), self.n_features_in_):
            raise ValueError("rows_ should hold a row of n_features_in_ values for each scale")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = False
        return tags


@stores("first_stage_")
class TwoStageClassifier(GramClassifier):
    """A `GramClassifier` whose first stage, ``first_stage_``, is an `SVM`."""

    C: float | None
    cv: int
    random_state: Any

    def check_parameters(self) -> None:
        super().check_parameters()
        self._first_stage().check_parameters()

    def _first_stage(self) -> SVM:
        shared = "C", "kernel", "cv", "memory_limit", "random_state", "n_jobs"
        return SVM(**{name: getattr(self, name) for name in shared})

    def _train_first_stage(
        self, vectors: Vectors, labels: Labels, gram: Array, folds: ArrayLike | None, held_out: bool
    ) -> Any:
        """Return the folds, which are drawn here if ``held_out`` scores are wanted."""
        if folds is None and held_out:
            folds = assign_folds(labels, self.cv, random_state=self.random_state)
        self.first_stage_ = self._first_stage().fit(vectors, labels, folds=folds, gram=gram)
        return folds
