"""Classifiers that keep their training rows for a second look: the base, and the paper's own."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from pinfast._utils.arrays import Array
from pinfast._utils.estimators import forget_fit
from pinfast._utils.registry import saveable, stores
from pinfast.classifiers._base import read_rows
from pinfast.classifiers._exemplar_stage import ExemplarStage, Refinement, one_label_each
from pinfast.classifiers._svm import SVM
from pinfast.folds import assign_folds
from pinfast.labels import Labels, read_training_labels
from pinfast.vectors import DEFAULT_MEMORY_LIMIT, Vectors, apply_weights, scaled_float16, spans

_BYTES_PER_PAIR = 24  # of rows: the Gram matrix, its centred copy, an inverse and the models


@stores("classes_", "rows_", "scales_")
class GramClassifier(ClassifierMixin, BaseEstimator, ABC):
    """A classifier of one label a row that trains on the Gram matrix and scores kernel rows.

    Parameters
    ----------
    kernel : {"linear", "precomputed"}
        With "precomputed", ``X`` holds kernel values against the training rows.
    memory_limit : float
        Bytes that the n x n matrices may take.
    n_jobs : int, optional

    Attributes
    ----------
    classes_ : ndarray of shape (C,)
    rows_, scales_ : ndarrays of shape (n, d) and (n,)
        For the linear kernel, the training rows as ``rows_ * scales_[:, None]``; float16 if they
        came as `Vectors`.
    """

    kernel: str
    memory_limit: float
    n_jobs: int | None

    def fit(self, X: ArrayLike | Vectors, y: Any, folds: ArrayLike | None = None) -> Self:
        """Train on ``X`` of shape (n, d) and n labels, with each row's fold if they are given."""
        if self.kernel not in ("linear", "precomputed"):
            raise ValueError(f"kernel must be 'linear' or 'precomputed', not {self.kernel!r}")
        self._check_parameters()
        forget_fit(self)
        vectors = read_rows(self, X, reset=True)
        labels, _ = one_label_each(read_training_labels(y, len(vectors)))
        if (needed := _BYTES_PER_PAIR * len(vectors) ** 2) > self.memory_limit:
            raise MemoryError(
                f"{type(self).__name__} needs {needed / 1e9:,.3g} GB for {len(vectors):,} rows, "
                f"but memory_limit is {self.memory_limit / 1e9:,.3g} GB; raise it, or use SVM"
            )
        if self.kernel == "precomputed" and vectors.shape[1] != len(vectors):
            raise ValueError(f"a precomputed kernel must be square, not shape {vectors.shape}")
        linear = self.kernel == "linear"
        gram = vectors.gram(self.n_jobs) if linear else vectors.exact(slice(None))
        if self._train(vectors, labels, gram, folds) and linear:
            self._keep_rows(vectors, as_float16=isinstance(X, Vectors))
        self.classes_ = labels.classes
        return self

    def class_scores(self, X: ArrayLike | Vectors) -> Array:
        """The score of each row for each class, of shape (n, C). The best is the answer."""
        return np.concatenate([self._scores(block) for block in self._blocks(X)])

    def decision_function(self, X: ArrayLike | Vectors) -> Array:
        """`class_scores`, except that two classes give half the second one's lead."""
        scores = self.class_scores(X)
        return (scores[:, 1] - scores[:, 0]) / 2 if scores.shape[1] == 2 else scores

    def predict(self, X: ArrayLike | Vectors) -> Array:
        """The best class of each row."""
        best = self.class_scores(X).argmax(axis=1)
        return self.classes_[best]

    @abstractmethod
    def _check_parameters(self) -> None: ...

    @abstractmethod
    def _train(
        self, vectors: Vectors, labels: Labels, gram: Array, folds: ArrayLike | None
    ) -> bool:
        """Fit, and say whether scoring will need kernel rows."""

    @abstractmethod
    def _scores(self, block: Array) -> Array: ...

    def _blocks(self, X: ArrayLike | Vectors) -> Iterator[Array]:
        check_is_fitted(self, "classes_")
        vectors = read_rows(self, X, reset=False)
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
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags


@stores("first_stage_")
class TwoStageClassifier(GramClassifier):
    """A `GramClassifier` whose first stage, ``first_stage_``, is an `SVM`."""

    C: float | None
    cv: int
    random_state: Any

    def _train_first_stage(
        self, vectors: Vectors, labels: Labels, gram: Array, folds: ArrayLike | None, held_out: bool
    ) -> Any:
        """Return the folds, which are drawn here if ``held_out`` scores are wanted."""
        if folds is None and held_out:
            folds = assign_folds(labels, self.cv, random_state=self.random_state)
        shared = "C", "kernel", "cv", "memory_limit", "random_state", "n_jobs"
        self.first_stage_ = SVM(**{name: getattr(self, name) for name in shared})
        self.first_stage_.fit(vectors, labels, folds=folds, gram=gram)
        return folds


@saveable("classifiers.TopNExemplarSVM", "second_stage_")
class TopNExemplarSVM(TwoStageClassifier):
    """A linear SVM whose doubtful answers are looked at again (Yamasaki and Chen 2012).

    Where the SVM's best score is negative, the training rows of its best few classes each score
    the query as an exemplar. `refine` tells which stage answered and which training row won.

    Parameters
    ----------
    n_candidates, rule, negatives, cost, positive_weight, pooling, threshold
        As for `ExemplarStage`. With two classes the SVM's best score is never negative, so the
        second stage needs a higher ``threshold``, or None.
    C, cv, random_state
        As for `SVM`, the first stage.
    kernel, memory_limit, n_jobs
        As for `GramClassifier`.

    Attributes
    ----------
    first_stage_ : SVM
    second_stage_ : ExemplarStage

    Examples
    --------
    >>> model = TopNExemplarSVM(C=1, rule="literal").fit(np.eye(3), ["ant", "bee", "cat"])
    >>> model.predict([[0.1, 0.4, 0.0]]), model.refine([[0.1, 0.4, 0.0]]).exemplar
    (array(['bee'], dtype='<U3'), array([1]))
    """

    def __init__(
        self,
        n_candidates: int = 3,
        *,
        rule: str = "tuned",
        negatives: str | None = None,
        cost: float | None = None,
        positive_weight: float = 50.0,
        pooling: str | None = None,
        threshold: float | None = 0.0,
        C: float | None = None,
        kernel: str = "linear",
        cv: int = 5,
        memory_limit: float = DEFAULT_MEMORY_LIMIT,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_candidates = n_candidates
        self.rule = rule
        self.negatives = negatives
        self.cost = cost
        self.positive_weight = positive_weight
        self.pooling = pooling
        self.threshold = threshold
        self.C = C
        self.kernel = kernel
        self.cv = cv
        self.memory_limit = memory_limit
        self.random_state = random_state
        self.n_jobs = n_jobs

    def refine(self, X: ArrayLike | Vectors) -> Refinement:
        """For each row, the class scores, the stage that answered and the winning training row."""
        parts = [self._refine(block) for block in self._blocks(X)]
        return Refinement(*map(np.concatenate, zip(*parts, strict=True)))

    def _stage(self) -> ExemplarStage:
        names = ExemplarStage().get_params()
        return ExemplarStage(**{name: getattr(self, name) for name in names})

    def _check_parameters(self) -> None:
        self._stage().check_parameters()

    def _train(
        self, vectors: Vectors, labels: Labels, gram: Array, folds: ArrayLike | None
    ) -> bool:
        tuned = self.rule == "tuned"
        folds = self._train_first_stage(vectors, labels, gram, folds, held_out=tuned)
        scores = self.first_stage_.out_of_fold_scores_ if tuned else None
        self.second_stage_ = self._stage().fit(gram, labels, scores, folds)
        return self.second_stage_.active_

    def _refine(self, block: Array) -> Refinement:
        scores = self.first_stage_.class_scores(Vectors.wrap(block))
        doubtful = self.second_stage_.doubtful(scores)
        return self.second_stage_.refine(scores, self._kernel_rows(block[doubtful]))

    def _scores(self, block: Array) -> Array:
        return self._refine(block).scores
