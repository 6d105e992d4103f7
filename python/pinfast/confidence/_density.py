"""Confidence from how densely the training vectors lie around a new one."""

import numbers
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from pinfast import _core
from pinfast._utils.arrays import Array, finite_extremes, real_matrix, whole_number
from pinfast._utils.estimators import forget_fit
from pinfast._utils.registry import saveable
from pinfast._utils.threads import thread_count
from pinfast.confidence._ranks import p_values
from pinfast.labels import distinct_values
from pinfast.pairwise import cos_l1

_METHODS = ("knn", "sphere", "sphere_s", "rank", "parzen", "exp_parzen", "one_class_svm")
_MOST_PAIRED_ROWS = 4096  # their distances take 64 MB
_MOST_SVM_ROWS = 20_000  # their kernel matrix takes 3 GB in LIBSVM's float64


@saveable(
    "confidence.DensityConfidence",
    "references_",
    "scale_",
    "training_confidence_",
    "pair_distances_",
    "diameter_",
    "offset_",
    "radius_",
    "weights_",
)
class DensityConfidence(BaseEstimator):
    """The density measures of the PinView report: near 1 among the training vectors, 0 far off.

    Below, d is the cosL1 distance to a training vector, d_k the k-th smallest d, and R the
    distances between pairs of training vectors. Classes play no part.

    Parameters
    ----------
    method : str
        - "knn": max(0, 1 - d_k / max R).
        - "sphere": the share of d that is at most ``radius``.
        - "sphere_s": the mean of that over ``radius`` and its 1/2, 1/4, 1/8 and 1/16.
        - "rank": the share of R that is at least d_k.
        - "parzen": the mean of 1 - d / 2.
        - "exp_parzen": the mean of exp(-beta d).
        - "one_class_svm": the mean of 1 - d / 2, weighted by the multipliers of a one-class SVM
          on that kernel. It takes up to 20,000 training vectors.
    k : int
        The neighbour that "knn" and "rank" use. It is clipped to the number of training vectors.
    radius : float, optional
        By default the median of R. Past 4,096 training vectors this median, and the R of "rank",
        come from 4,096 evenly spaced ones.
    beta : float
        How quickly "exp_parzen" falls with the distance.
    nu : float in (0, 1]
        The largest share of the training vectors that falls below ``offset_``.
    normalize : bool
        Divide by the mean training confidence, which puts different sources on one scale.
    metric : {"cos_l1", "precomputed"}
        With "precomputed", ``X`` holds distances to the training vectors, such as
        ``-cos_l1(new, training)``.
    n_jobs : int, optional
        The number of threads.

    Attributes
    ----------
    training_confidence_ : ndarray of shape (n_rows,)
        The confidence of each training vector with itself, or its group, left out. The one-class
        SVM is not refitted for this: the remaining multipliers are rescaled.
    radius_ : float
        For "sphere" and "sphere_s".
    offset_ : float
        For "one_class_svm": subtract it from a confidence to get the signed margin.

    Examples
    --------
    >>> X = [[1, 0], [0.75, 0.25], [0.5, 0.5], [0, 1]]
    >>> DensityConfidence("knn", k=2).fit(X).score_samples([[0.875, 0.125], [-0.5, 0.5]])
    array([0.875, 0.5  ])
    """

    def __init__(
        self,
        method: str = "exp_parzen",
        *,
        k: int = 10,
        radius: float | None = None,
        beta: float = 5.0,
        nu: float = 0.5,
        normalize: bool = False,
        metric: str = "cos_l1",
        n_jobs: int | None = None,
    ) -> None:
        self.method = method
        self.k = k
        self.radius = radius
        self.beta = beta
        self.nu = nu
        self.normalize = normalize
        self.metric = metric
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: Any = None, groups: Any = None) -> Self:
        """Keep the training vectors and rate each among the others.

        Parameters
        ----------
        X : array-like of shape (n_rows, D), or (n_rows, n_rows) if precomputed
        y : ignored
        groups : sequence of n_rows hashables, optional
            Rows of one group, such as an image and its mirrored copy, never count for each other.

        Returns
        -------
        self
        """
        self.check_parameters()
        forget_fit(self)
        rows = self._read(X, reset=True)
        groups = np.arange(len(rows)) if groups is None else distinct_values(groups, "groups")[1]
        if len(groups) != len(rows) or not groups.any():
            raise ValueError(f"groups must put the {len(rows)} rows into at least 2 groups")
        if self.method == "one_class_svm" and len(rows) > _MOST_SVM_ROWS:
            raise ValueError(f'one_class_svm takes up to {_MOST_SVM_ROWS} rows; try "parzen"')

        self.references_ = None if self.metric == "precomputed" else rows
        references = self.references_
        if references is not None and (
            len(rows) <= _MOST_PAIRED_ROWS or self.method == "one_class_svm"
        ):
            # One symmetric matrix is half the work of streaming, and serves every step below.
            rows, references = self._distances(rows), None
        if self.method == "rank":
            self.pair_distances_ = self._sorted_pairs(rows, references, groups)
        elif self.method in ("sphere", "sphere_s"):
            self.radius_ = self.radius
            if self.radius is None:
                self.radius_ = float(np.median(self._sorted_pairs(rows, references, groups)))
        elif self.method == "parzen":
            self.weights_ = np.ones(len(rows), np.float32)
        elif self.method == "one_class_svm":
            self.weights_, self.offset_ = _one_class_svm(rows, self.nu)

        reduced, self.diameter_ = self._reduce(rows, references, groups)
        confidence = self._confidence(reduced)
        self.scale_ = float(confidence.mean() or 1) if self.normalize else 1.0
        self.training_confidence_ = confidence / self.scale_
        if self.method == "one_class_svm":
            self.offset_ /= self.scale_
            if self.references_ is not None:
                support = self.weights_ > 0
                self.references_, self.weights_ = self.references_[support], self.weights_[support]
        return self

    def score_samples(self, X: ArrayLike) -> Array:
        """The confidence of each row, and not its logarithm.

        Parameters
        ----------
        X : array-like of shape (m, D), or (m, n_rows) if precomputed

        Returns
        -------
        ndarray of shape (m,)
            In [0, 1], unless normalised.
        """
        check_is_fitted(self, "training_confidence_")
        reduced, _ = self._reduce(self._read(X, reset=False), self.references_)
        return self._confidence(reduced) / self.scale_

    def p_values(self, X: ArrayLike) -> Array:
        """For each row, about the share of training vectors that are no more confident.

        Parameters
        ----------
        X : array-like of shape (m, D), or (m, n_rows) if precomputed

        Returns
        -------
        ndarray of shape (m,)
            A small value marks a row unlike the training data.
        """
        confidence = self.score_samples(X)
        return p_values(-self.training_confidence_, -confidence, n_jobs=self.n_jobs)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        return tags

    def check_parameters(self) -> None:
        """Raise the ValueError that `fit` would for a wrong setting, without any data."""
        thread_count(self.n_jobs)
        if self.method not in _METHODS:
            raise ValueError(f"method must be one of {_METHODS}, not {self.method!r}")
        if self.metric not in ("cos_l1", "precomputed"):
            raise ValueError(f'metric must be "cos_l1" or "precomputed", not {self.metric!r}')
        whole_number(self.k, "k")
        limits = {"beta": 1e30, "nu": 1} | ({} if self.radius is None else {"radius": 1e30})
        for name, most in limits.items():
            value = getattr(self, name)
            if not isinstance(value, numbers.Real) or not 0 < float(value) <= most:
                raise ValueError(f"{name} must lie in (0, {most:g}], not {value!r}")

    def _check_state(self) -> None:
        if hasattr(self, "training_confidence_"):
            self.check_parameters()
            # The kernel checks that the references and weights fit together.
            self._reduce(np.zeros((0, self.n_features_in_), np.float32), self.references_)

    def _read(self, X: ArrayLike, reset: bool) -> Array:
        matrix = validate_data(
            self, X, reset=reset, ensure_all_finite=False, ensure_min_samples=2 if reset else 0
        )
        rows = real_matrix(matrix, "X", check_finite=False)
        low, high = finite_extremes(rows, "X")
        if self.metric == "precomputed":
            if low < -1e-5:
                raise ValueError("Negative values in data X: give distances, as in -cos_l1(...)")
            if reset and len(rows) != rows.shape[1]:
                raise ValueError(f"X must be a square matrix of distances, not shape {rows.shape}")
            if self.method in ("parzen", "one_class_svm") and high > 2 + 1e-5:
                raise ValueError(f"{self.method} needs the distances in X to be at most 2")
        return rows

    def _distances(self, vectors: Array) -> Array:
        similarities = cos_l1(vectors, n_jobs=self.n_jobs)
        return np.abs(similarities, out=similarities)

    def _sorted_pairs(self, rows: Array, references: Array | None, groups: Array) -> Array:
        if len(rows) > _MOST_PAIRED_ROWS:
            chosen = np.linspace(0, len(rows) - 1, _MOST_PAIRED_ROWS).astype(np.intp)
            chosen[-1] = np.flatnonzero(groups != groups[0])[-1]  # so that there is a pair
            groups = groups[chosen]
            if references is None:
                rows = rows[np.ix_(chosen, chosen)]
            else:
                rows = self._distances(rows[chosen])
        return np.sort(rows[np.triu(groups[:, None] != groups)])

    def _reduce(
        self, rows: Array, references: Array | None, groups: ArrayLike = ()
    ) -> tuple[Array, float]:
        """One number per row, and the largest distance. Without references, rows are distances."""
        kinds = _core.confidence.Reduction
        run = partial(_core.confidence.reduce, rows, references, groups, thread_count(self.n_jobs))
        if self.method in ("knn", "rank"):
            return run(kinds.kth_nearest, k=self.k)
        if self.method in ("sphere", "sphere_s"):
            shares = 0.5 ** np.arange(5 if self.method == "sphere_s" else 1)
            return run(kinds.share_within, radii=np.asarray(self.radius_) * shares)
        if self.method == "exp_parzen":
            return run(kinds.mean_exp, beta=self.beta)
        return run(kinds.mean_kernel, weights=self.weights_)

    def _confidence(self, reduced: Array) -> Array:
        if self.method == "knn" and self.diameter_ == 0:
            return (reduced <= 0).astype(float)
        if self.method == "knn":
            return np.clip(1 - reduced / self.diameter_, 0, 1)
        if self.method == "rank":
            nearer = np.searchsorted(self.pair_distances_, reduced.astype(np.float32))
            return 1 - nearer / len(self.pair_distances_)
        return reduced


def _one_class_svm(distances: Array, nu: float) -> tuple[Array, float]:
    """The multipliers, which add up to 1, and the confidence on the boundary (eq. 15)."""
    from sklearn.svm import OneClassSVM

    kernel = np.multiply(distances, -0.5, dtype=np.float64)
    kernel += 1
    count = len(kernel)
    if nu == 1:  # every multiplier sits at its bound, where LIBSVM finds no offset
        return np.full(count, 1 / count, np.float32), float(kernel.mean(axis=1).max())
    svm = OneClassSVM(kernel="precomputed", nu=nu, tol=1e-6 * nu * count).fit(kernel)
    weights = np.zeros(count, np.float32)
    weights[svm.support_] = svm.dual_coef_[0] / (nu * count)
    return weights, float(svm.offset_[0] / (nu * count))
