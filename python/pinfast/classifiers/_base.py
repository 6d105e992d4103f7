"""What every classifier shares: reading the input, and answering from its scores."""

import numbers
from abc import ABC, abstractmethod
from typing import Any, ClassVar

from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from pinfast._utils.arrays import Array, real_array
from pinfast._utils.estimators import decision_scores, forget_fit
from pinfast._utils.registry import stores
from pinfast._utils.threads import thread_count
from pinfast.labels import Labels, read_training_labels
from pinfast.vectors import Vectors, spans


@stores("classes_", "multilabel_")
class KernelClassifier(ClassifierMixin, BaseEstimator, ABC):
    """The base of every classifier of feature vectors.

    A subclass has the parameters ``kernel`` and ``n_jobs``, and provides ``fit`` and
    `class_scores`. The other ways to answer follow from those scores, so they always agree.

    Attributes
    ----------
    classes_ : ndarray of shape (C,)
        The class of each column of the scores.
    multilabel_ : bool
        Whether ``y`` was an indicator.
    """

    _kernels: ClassVar[tuple[str, ...]]  # those that ``kernel`` may name

    kernel: str
    n_jobs: int | None
    classes_: Array
    multilabel_: bool

    @abstractmethod
    def class_scores(self, X: ArrayLike | Vectors) -> Array:
        """The score of each row for each class.

        Parameters
        ----------
        X : array-like or Vectors of shape (m, d)

        Returns
        -------
        ndarray of shape (m, C)
            The highest score names the class. With an indicator, every score above 0 does.
        """

    def decision_function(self, X: ArrayLike | Vectors) -> Array:
        """`class_scores` in the shape that scikit-learn expects.

        Parameters
        ----------
        X : array-like or Vectors of shape (m, d)

        Returns
        -------
        ndarray of shape (m, C) or (m,)
            Two exclusive classes give one score per row: half the lead of the second class.
        """
        return decision_scores(self.class_scores(X), self.multilabel_)

    def predict(self, X: ArrayLike | Vectors) -> Array:
        """The best class of each row.

        Parameters
        ----------
        X : array-like or Vectors of shape (m, d)

        Returns
        -------
        ndarray of shape (m,) or (m, C)
            Labels or, after a fit to an indicator, an indicator of 0 and 1.
        """
        scores = self.class_scores(X)
        if self.multilabel_:
            return (scores > 0).astype(int)
        return self.classes_[scores.argmax(axis=1)]

    def check_parameters(self) -> None:
        """Raise the ValueError that ``fit`` would for a wrong setting, without any data."""
        self._check_kernel()
        thread_count(self.n_jobs)
        check_random_state(getattr(self, "random_state", None))

    @abstractmethod
    def check_memory(self, n_rows: int, n_features: int) -> None:
        """Refuse training data of a shape that would take too much memory.

        Parameters
        ----------
        n_rows, n_features : int
        """

    def _check_kernel(self) -> None:
        if self.kernel not in self._kernels:
            raise ValueError(f"kernel must be one of {self._kernels}, not {self.kernel!r}")

    def _start_fit(self, X: ArrayLike | Vectors, y: Any) -> tuple[Vectors, Labels]:
        """Check the settings, forget the last fit, and read the training data."""
        self.check_parameters()
        forget_fit(self)
        vectors = self._read_rows(X, reset=True)
        self.check_memory(*vectors.shape)
        if self.kernel == "precomputed" and vectors.shape[1] != len(vectors):
            raise ValueError(f"a precomputed kernel must be square, not shape {vectors.shape}")
        return vectors, read_training_labels(y, len(vectors))

    def _finish_fit(self, labels: Labels) -> None:
        """Mark the model as fitted. It comes last, so that a failed fit leaves it unfitted."""
        self.classes_, self.multilabel_ = labels.classes, labels.multilabel

    def _read_queries(self, X: ArrayLike | Vectors) -> Vectors:
        check_is_fitted(self, "classes_")
        return self._read_rows(X, reset=False)

    def _read_rows(self, X: ArrayLike | Vectors, reset: bool) -> Vectors:
        """``X`` as checked `Vectors`; ``reset`` notes its width instead of comparing it."""
        if isinstance(X, Vectors):
            return validate_data(self, X, reset=reset, skip_check_array=True)
        vectors = Vectors.wrap(validate_data(self, X, reset=reset, ensure_all_finite=False))
        for rows in spans(*vectors.shape):  # in blocks, since X may be a large memory map
            real_array(vectors.exact(rows), "X")
        return vectors

    def _refuse_past_limit(self, needed: int, limit: float, n_rows: int) -> None:
        if needed > limit:
            raise MemoryError(
                f"{type(self).__name__}(kernel={self.kernel!r}) needs {needed / 1e9:,.3g} GB for "
                f"{n_rows:,} rows, but memory_limit is {limit / 1e9:,.3g} GB; raise "
                "memory_limit, or use a linear SVM or KernelRidge"
            )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags


def check_memory_limit(limit: object) -> None:
    """Raise ValueError unless ``limit`` is a number of bytes, which may be infinite."""
    if not (isinstance(limit, numbers.Real) and float(limit) > 0):
        raise ValueError(f"memory_limit must be a number of bytes, not {limit!r}")
