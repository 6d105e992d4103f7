"""One-vs-rest classifiers: a subclass picks a solver, and this base keeps what it finds."""

import copy
from abc import abstractmethod
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from pinfast._utils.arrays import Array, positive_number, whole_number
from pinfast._utils.estimators import check_class_weight
from pinfast._utils.kernels import unit_range
from pinfast._utils.progress import Progress
from pinfast._utils.registry import stores
from pinfast._utils.threads import blas_limit, thread_count
from pinfast.classifiers._base import KernelClassifier, check_memory_limit
from pinfast.classifiers._given_kernel import given_kernel
from pinfast.classifiers._solvers._base import Solution, Solver, Training
from pinfast.folds import assign_folds, read_folds
from pinfast.labels import ClassWeight, distinct_values, label_weights
from pinfast.pairwise import cos_l1
from pinfast.vectors import DEFAULT_MEMORY_LIMIT, Vectors, spans, to_float16

# Weights are halved to float16 only where that saves space and their size suits its range.
_HALVE_FROM = 100_000
_FLOAT16_PEAKS = (1e-3, 6e4)


@stores(
    "intercept_",
    "coef_",
    "dual_coef_",
    "support_",
    "support_vectors_",
    "out_of_fold_scores_",
)
class Classifier(KernelClassifier):
    """The parameters, attributes and methods of every one-vs-rest classifier.

    Parameters
    ----------
    alpha : float, optional
        The strength of the penalty (`SVM` has ``C`` instead); None chooses it by cross-validation.
    kernel : {"linear", "cos_l1", "precomputed"}
        "cos_l1" is ``1 + cos_l1(x, z) / 2``. With "precomputed", ``X`` holds kernel values against
        the training rows.
    class_weight : None, "balanced" or dict
        With labels it weights the rows of a class, and with an indicator its positives.
    cv : int
        The number of folds, if the regularisation is to be chosen and ``fit`` is given none.
    memory_limit : float
        Bytes that the solver's matrices may take; see `check_memory`.
    random_state : int, RandomState or None
        Draws the folds, and the order in which large data is read.
    n_jobs : int, optional
        The number of threads.

    Attributes
    ----------
    classes_, multilabel_
        As for `KernelClassifier`.
    intercept_ : ndarray of shape (C,)
        The bias of each class.
    coef_ : ndarray of shape (C, d)
        For the linear kernel. It may be replaced by a float16 copy, to halve the model.
    dual_coef_ : ndarray of shape (C, n)
        If the solver works on a kernel.
    support_, support_vectors_ : ndarrays of shape (m,) and (m, d)
        For "cos_l1", the training rows with a coefficient, each up to a positive factor.
    out_of_fold_scores_ : ndarray of shape (n, C)
        If folds were given or the regularisation was chosen. On data too large for a kernel matrix,
        only enough rows to calibrate on are scored, and the others hold NaN.
    """

    _kernels = ("linear", "cos_l1", "precomputed")
    _regularisation: ClassVar[str] = "alpha"  # the parameter's name
    _bytes_per_pair: ClassVar[int]  # of rows, when solving on a kernel matrix
    _uses_disk: ClassVar[bool] = False  # whether a linear model can do without that memory

    def __init__(
        self,
        alpha: float | None = None,
        *,
        kernel: str = "linear",
        class_weight: ClassWeight = None,
        cv: int = 5,
        memory_limit: float = DEFAULT_MEMORY_LIMIT,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.kernel = kernel
        self.class_weight = class_weight
        self.cv = cv
        self.memory_limit = memory_limit
        self.random_state = random_state
        self.n_jobs = n_jobs

    @abstractmethod
    def _solver(self, training: Training) -> Solver: ...

    def uses_gram(self, n_rows: int, n_features: int) -> bool:
        """Whether fitting data of this shape works on the n x n kernel matrix.

        Parameters
        ----------
        n_rows, n_features : int

        Returns
        -------
        bool
            If so, a ``gram`` given to `fit` saves computing it.
        """
        return True

    def check_memory(self, n_rows: int, n_features: int) -> None:
        """Raise MemoryError if fitting data of this shape would outgrow ``memory_limit``.

        The linear `SVM` and `KernelRidge` never do: they keep the kernel matrix on disk, or stream
        the rows.

        Parameters
        ----------
        n_rows, n_features : int
        """
        self._refuse_past_limit(self._memory_needed(n_rows, n_features), self.memory_limit, n_rows)

    def _memory_needed(self, n_rows: int, n_features: int) -> int:
        if not self.uses_gram(n_rows, n_features) or (self._uses_disk and self.kernel == "linear"):
            return 0
        rows = 4 * n_rows * n_features if self.kernel == "cos_l1" else 0
        return self._bytes_per_pair * n_rows**2 + rows

    def fit(
        self,
        X: ArrayLike | Vectors,
        y: Any,
        sample_weight: ArrayLike | None = None,
        folds: ArrayLike | None = None,
        gram: ArrayLike | None = None,
        progress: Progress | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Train one model per class.

        Parameters
        ----------
        X : array-like or Vectors of shape (n, d)
        y : array-like of shape (n,) or (n, C), or Labels
            One label per row, or an indicator in which NaN is ignored.
        sample_weight : array-like of shape (n,), optional
            How many rows each row counts for.
        folds : array-like of shape (n,), optional
            Each row's fold, as from `pinfast.folds.assign_folds`.
        gram : array-like of shape (n, n), optional
            ``X @ X.T`` or ``pairwise.cos_l1(X)``, if already at hand. It is left unchanged.
        progress : bool or callable, optional
            True draws bars. A function is called as ``progress(stage, done, total)``.
        groups : array-like of shape (n,), optional
            Rows of one group, such as crops of one image, share a fold if folds are drawn. They
            also count as one when large data has only some of its rows scored.

        Returns
        -------
        self

        Raises
        ------
        MemoryError
            If the solver would outgrow ``memory_limit``.
        """
        vectors, labels = self._start_fit(X, y)
        value = self._given_regularisation()
        weights = label_weights(labels, self.class_weight, sample_weight)
        if not weights.any():
            raise ValueError("every weight is zero; check sample_weight and class_weight")
        group_of = None if groups is None else distinct_values(groups, "groups")[1]
        if group_of is not None and len(group_of) != len(labels):
            raise ValueError(f"groups has {len(group_of)} values, but X has {len(labels)} rows")
        if folds is not None:
            folds = read_folds(folds, len(labels))
        elif value is None:
            folds = assign_folds(labels, self.cv, group_of, self.random_state)
        training = Training(
            vectors=vectors,
            labels=labels,
            weights=weights,
            folds=folds,
            kernel=self.kernel,
            gram=given_kernel(self.kernel, vectors, gram),
            threads=thread_count(self.n_jobs),
            memory_limit=self.memory_limit,
            progress=progress,
            groups=group_of,
            bytes_per_pair=self._bytes_per_pair,
        )
        with blas_limit(training.threads):
            self._keep(self._solve(training, value), training)
        self._finish_fit(labels)
        return self

    def cross_fit(
        self,
        X: ArrayLike | Vectors,
        y: Any,
        folds: ArrayLike,
        gram: ArrayLike | None = None,
        progress: Progress | None = None,
        groups: ArrayLike | None = None,
    ) -> Array:
        """Fit on all rows, and return the out-of-fold scores instead of keeping them.

        Parameters
        ----------
        X, y, folds, gram, progress, groups
            As for `fit`.

        Returns
        -------
        ndarray of shape (n, C)
            What `fit` keeps as ``out_of_fold_scores_``.
        """
        self.fit(X, y, folds=folds, gram=gram, progress=progress, groups=groups)
        scores = self.out_of_fold_scores_
        del self.out_of_fold_scores_
        return scores

    def linear_weights(self) -> Array | None:
        """The weights on the features, if the scores are linear in them.

        Returns
        -------
        ndarray of shape (C, d), or None
            ``coef_`` under the linear kernel. It may be float16 after `compact`.
        """
        check_is_fitted(self, "classes_")
        return self.coef_ if self.kernel == "linear" else None

    def part(self, columns: slice, scale: float, bias_share: float) -> Self:
        """A linear model of only some features, so that the scores of all parts add up to its own.

        Parameters
        ----------
        columns : slice
            The features to keep.
        scale : float
            The factor by which those features were multiplied for training. The part takes them
            without it.
        bias_share : float
            The share of the intercept that the part keeps.

        Returns
        -------
        Classifier
        """
        part = copy.copy(self)
        part.coef_, part.intercept_ = self.coef_[:, columns] * scale, self.intercept_ * bias_share
        part.n_features_in_ = part.coef_.shape[1]
        return part

    def compact(self) -> Self:
        """Shrink a linear model in place: drop ``dual_coef_``, and round large weights to float16.

        Returns
        -------
        self
        """
        weights = self.linear_weights()
        if weights is not None:
            self.__dict__.pop("dual_coef_", None)
            peak = max(weights.max(), -weights.min())
            if weights.size >= _HALVE_FROM and _FLOAT16_PEAKS[0] < peak < _FLOAT16_PEAKS[1]:
                self.coef_ = to_float16(weights)
        return self

    def class_scores(self, X: ArrayLike | Vectors) -> Array:
        vectors = self._read_queries(X)
        if self.kernel != "cos_l1":
            weights = self.coef_ if self.kernel == "linear" else self.dual_coef_
            scores = vectors.dot(weights, self.n_jobs)
            scores += self.intercept_
            return scores
        kept, dual = self.support_vectors_, self.dual_coef_[:, self.support_]
        blocks = (vectors[rows] for rows in spans(len(vectors), max(kept.shape)))
        kernels = (unit_range(cos_l1(block, kept, self.n_jobs)) for block in blocks)
        return np.concatenate([kernel @ dual.T for kernel in kernels]) + self.intercept_

    def check_parameters(self) -> None:
        super().check_parameters()
        check_memory_limit(self.memory_limit)
        self._given_regularisation()
        check_class_weight(self.class_weight)
        whole_number(self.cv, "cv, the number of folds,", least=2)

    def _given_regularisation(self) -> float | None:
        """The regularisation, or None if it is to be chosen."""
        value = getattr(self, self._regularisation)
        return None if value is None else positive_number(value, self._regularisation)

    def _solve(self, training: Training, value: float | None) -> Solution:
        """The solver lives only this long, so that its matrices make room for the weights."""
        solver = self._solver(training)
        if value is None:
            value = solver.choose()
        if training.folds is not None:
            self.out_of_fold_scores_ = solver.held_out_scores(value)
        setattr(self, f"{self._regularisation}_", solver.reported(value))
        return solver.solve(value)

    def _keep(self, solution: Solution, training: Training) -> None:
        vectors, weights = training.vectors, solution.weights
        self.intercept_ = training.per_class(solution.intercepts).astype(vectors.dtype)
        if solution.dual is not None:
            self.dual_coef_ = training.per_class(solution.dual).astype(vectors.dtype)
            if self.kernel == "cos_l1":
                self.support_ = np.flatnonzero(solution.dual.any(axis=0))
                self.support_vectors_ = vectors.directions(self.support_)
            elif self.kernel == "linear" and weights is None:
                weights = vectors.combine(solution.dual, training.threads)
        if weights is not None:
            self.coef_ = training.per_class(weights).astype(vectors.dtype, copy=False)

    def _check_state(self) -> None:
        if not hasattr(self, "classes_"):
            return
        self._check_kernel()
        count, width = len(self.classes_), self.n_features_in_
        shapes: dict[str, tuple[int, ...]] = {"intercept_": (count,)}
        if self.kernel == "cos_l1":
            rows = self.dual_coef_.shape[-1]
            shapes |= {"dual_coef_": (count, rows), "support_vectors_": (len(self.support_), width)}
            if self.support_.dtype.kind != "i" or not np.isin(self.support_, range(rows)).all():
                raise ValueError("support_ names rows that dual_coef_ does not have")
        else:
            shapes["coef_" if self.kernel == "linear" else "dual_coef_"] = (count, width)
        for name, shape in shapes.items():
            values = getattr(self, name)
            if (
                not isinstance(values, np.ndarray)
                or values.dtype.kind != "f"
                or values.shape != shape
            ):
                raise ValueError(f"{name} should hold floats of shape {shape}")
