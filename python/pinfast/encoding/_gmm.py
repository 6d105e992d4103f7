"""A Gaussian mixture with diagonal covariances, fitted by expectation-maximisation."""

from __future__ import annotations

import copy
import warnings
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.validation import check_is_fitted, validate_data

from pinfast import _core
from pinfast._utils.arrays import Array, non_negative, real_matrix, weight_array, whole_number
from pinfast._utils.progress import Progress, reported
from pinfast._utils.registry import saveable
from pinfast._utils.threads import thread_count
from pinfast.encoding._codes import Entries
from pinfast.encoding._dask_points import DaskPoints, is_dask_array
from pinfast.encoding._kmeans import kmeans
from pinfast.encoding._statistics import (
    CHUNK_ROWS,
    Centres,
    Gaussians,
    Points,
    Posteriors,
    Statistics,
)

_KMEANS_ITERATIONS = 10
_LEAST_VARIANCE = 1e-30
# VLFeat's EM drops posteriors under 0.01 / K, which is this at K = 256.
_EM_CUTOFF = 4e-5
# Posteriors that are handed out are exact down to float32's precision.
_FINE_CUTOFF = 1e-9
_HARD_CUTOFF = 1.0  # gives each point wholly to its likeliest component
# A fit that runs out of iterations warns only if it still gains this many times `tol` in each.
_UNSETTLED = 100


@saveable(
    "encoding.DiagonalGMM",
    "weights_",
    "means_",
    "variances_",
    "least_variance_",
    "converged_",
    "seen_weight_",
    "log_likelihoods_",
    "n_iter_",
)
class DiagonalGMM(DensityMixin, BaseEstimator):
    """A Gaussian mixture with diagonal covariances.

    Parameters
    ----------
    n_components : int
        The number of Gaussians, K.
    max_iter : int
        The most iterations of EM.
    tol : float
        EM stops when the log-likelihood changes by less than this share of itself.
    init : "k-means++" or DiagonalGMM
        Start from k-means, or from a fitted model, which then sets the number of components.
    variance_floor : float, optional
        The least variance, as a share of the widest column's within-cluster variance at the start.
        By default each column has a floor of its own, 1e-4 of its own, so units do not matter.
    random_state : int or RandomState, optional
        Draws the first means of k-means.
    n_jobs : int, optional
        The number of threads, which does not change the result.

    Attributes
    ----------
    weights_ : array of shape (K,)
        They sum to 1.
    means_, variances_ : arrays of shape (K, D)
    log_likelihoods_ : array of shape (n_iter_,)
        The data's mean log-likelihood at the start of each iteration.
    n_iter_ : int
        The number of iterations that EM took.
    converged_ : bool
        Whether the last iteration gained less than ``tol``, with no component reseeded in it or
        just before it.

    Examples
    --------
    >>> X = [[0.0], [1.0], [10.0], [11.0]]
    >>> gmm = DiagonalGMM(2, random_state=0).fit(X)
    >>> np.sort(gmm.means_.ravel())
    array([ 0.5, 10.5])
    """

    __metadata_request__fit: ClassVar = {"progress": UNUSED}

    def __init__(
        self,
        n_components: int = 256,
        max_iter: int = 100,
        tol: float = 1e-5,
        init: str | DiagonalGMM = "k-means++",
        *,
        variance_floor: float | None = None,
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.max_iter = max_iter
        self.tol = tol
        self.init = init
        self.variance_floor = variance_floor
        self.random_state = random_state
        self.n_jobs = n_jobs

    @classmethod
    def from_parameters(cls, weights: ArrayLike, means: ArrayLike, variances: ArrayLike) -> Self:
        """Make a fitted model from a mixture that you have.

        Parameters
        ----------
        weights : array-like of shape (K,)
            They sum to 1.
        means : array-like of shape (K, D)
        variances : array-like of shape (K, D)
            Variances, not standard deviations.

        Returns
        -------
        DiagonalGMM
        """
        means = real_matrix(means, "means", dtype=np.float64)
        weights = weight_array(weights, "weights", len(means), np.float64)
        variances = real_matrix(variances, "variances", dtype=np.float64)
        model = cls(n_components=len(means))
        model.weights_, model.means_, model.variances_ = (
            weights.copy(),
            means.copy(),
            variances.copy(),
        )
        model.n_features_in_ = means.shape[1]
        model._check_state()
        model.weights_ /= weights.sum()
        return model

    def check_parameters(self) -> None:
        """Check the settings, without any data.

        Raises
        ------
        ValueError
            Names the setting that is wrong.
        """
        if not isinstance(self.init, DiagonalGMM):
            if self.init != "k-means++":
                raise ValueError(f"init must be 'k-means++' or a DiagonalGMM, not {self.init!r}")
            whole_number(self.n_components, "n_components")
        whole_number(self.max_iter, "max_iter", 0)
        non_negative(self.tol, "tol")
        if self.variance_floor is not None:
            non_negative(self.variance_floor, "variance_floor")
        thread_count(self.n_jobs)

    def fit(
        self,
        X: Any,
        y: object = None,
        sample_weight: ArrayLike | None = None,
        progress: Progress | None = None,
    ) -> Self:
        """Fit the mixture by EM.

        Parameters
        ----------
        X : array-like of shape (n, D), or a list of them
            An array may be a memory map or a Dask array. A list holds the parts of the data.
        y : ignored
        sample_weight : array-like of shape (n,), optional
            Not for a Dask array.
        progress : bool or callable, optional
            True draws bars. A function is called as ``progress(stage, done, total)``.

        Returns
        -------
        self

        Raises
        ------
        TooFewPointsError
            If there are fewer distinct points than components.
        """
        self.check_parameters()
        points, self.seen_weight_ = self._points(X, sample_weight, reset=True)
        self.least_variance_: Array | None = None
        self._start(points)
        likelihoods: list[float] = []
        gain, kept_all, converged = 0.0, False, False
        for _ in reported(range(self.max_iter), "fitting the mixture", self.max_iter, progress):
            statistics = points.statistics(Posteriors(self.gaussians(), _EM_CUTOFF))
            likelihoods.append(statistics.log_likelihood / statistics.weight)
            # A reseeded component starts afresh, so a gain across its reseeding says nothing.
            if comparable := kept_all:
                gain = abs(likelihoods[-1] - likelihoods[-2]) / max(abs(likelihoods[-1]), 1)
            kept_all = self._maximize(statistics, self.means_, points.size)
            if converged := comparable and kept_all and gain < self.tol:
                break
        self.log_likelihoods_, self.n_iter_ = np.array(likelihoods), len(likelihoods)
        self.converged_ = bool(converged)
        if 0 < _UNSETTLED * self.tol < gain:
            message = (
                f"EM was still improving after {self.n_iter_} iterations; raise max_iter or tol"
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def partial_fit(self, X: Any, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from one more batch. The first call is a whole `fit`, and needs a fair sample.

        Later calls take one step of stepwise EM (Cappé and Moulines): they move the model's
        statistics towards the batch's by (the batch's share of all the data seen) ^ 0.6. A model
        from `from_parameters` goes on from those, which count as much as its first batch.

        Parameters
        ----------
        X : array-like of shape (n, D), or a list of them
            An array may be a memory map or a Dask array. A list holds the parts of the data.
        y : ignored
        sample_weight : array-like of shape (n,), optional
            Not for a Dask array.

        Returns
        -------
        self
        """
        if not hasattr(self, "means_"):
            return self.fit(X, sample_weight=sample_weight)
        self.check_parameters()
        points, weight = self._points(X, sample_weight, reset=False)
        if not hasattr(self, "seen_weight_"):
            self.seen_weight_, self.least_variance_ = weight, None
        self.seen_weight_ += weight
        step = (weight / self.seen_weight_) ** 0.6
        batch = points.statistics(Posteriors(self.gaussians(), _EM_CUTOFF))
        # The model as `Statistics` of weight 1: around its own means, the offsets add up to 0.
        ones = np.ones((len(self.means_), 1))
        model = self.weights_[:, None] * np.hstack([ones, 0 * self.means_, self.variances_])
        sums = (1 - step) * model + step * batch.sums / batch.weight
        self._maximize(
            Statistics(sums, 1, 0), self.means_, points.size * self.seen_weight_ / weight
        )
        return self

    def predict_proba(self, X: ArrayLike) -> Array:
        """The posterior of each component for each point.

        Parameters
        ----------
        X : array-like of shape (n, D)

        Returns
        -------
        float32 ndarray of shape (n, K)
        """
        posteriors, _ = self._assign(X, _FINE_CUTOFF)
        return posteriors.matrix(len(self.means_)).toarray()

    def predict(self, X: ArrayLike) -> Array:
        """Each point's likeliest component.

        Parameters
        ----------
        X : array-like of shape (n, D)

        Returns
        -------
        int ndarray of shape (n,)
        """
        posteriors, _ = self._assign(X, _HARD_CUTOFF)
        return posteriors.words.astype(np.intp)

    def score_samples(self, X: ArrayLike) -> Array:
        """Each point's log-likelihood.

        Parameters
        ----------
        X : array-like of shape (n, D)

        Returns
        -------
        ndarray of shape (n,)
        """
        _, log_likelihoods = self._assign(X, _FINE_CUTOFF)
        return log_likelihoods.astype(np.float64)

    def score(self, X: Any, y: object = None, sample_weight: ArrayLike | None = None) -> float:
        """The mean log-likelihood of the points.

        Parameters
        ----------
        X : array-like of shape (n, D), or a list of them
            An array may be a memory map or a Dask array. A list holds the parts of the data.
        y : ignored
        sample_weight : array-like of shape (n,), optional
            Not for a Dask array.

        Returns
        -------
        float
        """
        posteriors = Posteriors(self.gaussians(), _FINE_CUTOFF)
        statistics = self._points(X, sample_weight, reset=False)[0].statistics(posteriors)
        return statistics.log_likelihood / statistics.weight

    def gaussians(self) -> Gaussians:
        """The fitted weights, means and variances.

        Returns
        -------
        named tuple of ndarrays of shape (K,), (K, D) and (K, D)
        """
        check_is_fitted(self, "means_")
        return Gaussians(self.weights_, self.means_, self.variances_)

    def _checked(self, X: ArrayLike, reset: bool) -> Array:
        rows: Array = validate_data(self, X, reset=reset, ensure_all_finite=False)
        for first in range(0, len(rows), CHUNK_ROWS):  # it may be a large memory map
            real_matrix(rows[first : first + CHUNK_ROWS], "X")
        return rows

    def _points(self, X: Any, sample_weight: ArrayLike | None, reset: bool) -> tuple[Points, float]:
        """The checked data, and its total weight."""
        if is_dask_array(X):
            if sample_weight is not None:
                raise ValueError("sample_weight cannot be used with a Dask array")
            points = DaskPoints(X, thread_count(self.n_jobs))
            self._checked(points.take(np.arange(1)), reset)
            return points, points.size
        parts = X if isinstance(X, list | tuple) and X and np.ndim(X[0]) == 2 else [X]
        parts = [self._checked(part, reset and i == 0) for i, part in enumerate(parts)]
        size, threads = sum(len(part) for part in parts), thread_count(self.n_jobs)
        if sample_weight is None:
            return Points(parts, None, threads), size
        weights = weight_array(sample_weight, "sample_weight", size, np.float64)
        if weights.ndim != 1 or not weights.any():
            raise ValueError("sample_weight must be a vector whose weights are not all zero")
        return Points(parts, (weights / weights.max()).astype(np.float32), threads), weights.sum()

    def _assign(self, X: ArrayLike, cutoff: float) -> tuple[Entries, Array]:
        """Each point's posteriors down to ``cutoff``, and its log-likelihood."""
        mixture = self.gaussians().compiled()
        rows = _core.descriptors.array_rows(self._checked(X, reset=False))
        threads = thread_count(self.n_jobs)
        *entries, log_likelihoods = _core.encoding.assign(rows, mixture, cutoff, threads)
        return Entries(*entries), log_likelihoods

    def _start(self, points: Points) -> None:
        if isinstance(self.init, DiagonalGMM):
            self.weights_, self.means_, self.variances_ = copy.deepcopy(self.init.gaussians())
            if self.means_.shape[1] != points.width:
                raise ValueError(
                    f"X has {points.width} columns, but init has {self.means_.shape[1]}"
                )
            return
        rng = check_random_state(self.random_state)
        centres = kmeans(points, self.n_components, rng, _KMEANS_ITERATIONS)
        self._maximize(points.statistics(Centres(centres)), centres, points.size)

    def _maximize(self, statistics: Statistics, old_means: Array, n_points: float) -> bool:
        """The M step. Returns whether every component kept enough points."""
        weights = statistics.counts / statistics.counts.sum()
        means, variances = statistics.means_and_variances(old_means)
        if self.least_variance_ is None:
            self.least_variance_ = _floor(self.variance_floor, weights @ variances, means)
        variances = np.maximum(variances, self.least_variance_)
        # Under two points, or a tenth of a fair share if the data is too small to expect two.
        empty = np.flatnonzero(weights < min(2 / n_points, 0.1 / len(weights)))
        for component in empty:
            _split_heaviest(Gaussians(weights, means, variances), into=int(component))
        self.weights_, self.means_, self.variances_ = weights / weights.sum(), means, variances
        return len(empty) == 0

    def _check_state(self) -> None:
        if not hasattr(self, "means_"):
            return
        weights, means, variances = self.gaussians()
        if means.size == 0 or variances.shape != means.shape or weights.shape != means.shape[:1]:
            raise ValueError("weights, means and variances must have shapes K, K x D and K x D")
        if not abs(weights.sum() - 1) < 1e-3:
            raise ValueError(f"weights must sum to 1, not {weights.sum():g}")
        if not (variances >= _LEAST_VARIANCE).all():
            raise ValueError("variances must be positive")

    def __sklearn_clone__(self) -> Self:
        """A fitted ``init`` is data, so it is not reset as a nested estimator would be."""
        return type(self)(**copy.deepcopy(self.get_params(deep=False)))


def _floor(share: float | None, within: Array, means: Array) -> Array:
    """Each column's least variance, from its variance within the clusters."""
    # Clusters of identical points, and constant columns, have no spread of their own to measure by.
    widest = within.max() or means.var(axis=0).max() or 1.0
    if share is None:
        return np.maximum(1e-4 * np.where(within > 0, within, widest), _LEAST_VARIANCE)
    return np.full(len(within), max(share * widest, _LEAST_VARIANCE))


def _split_heaviest(gaussians: Gaussians, into: int) -> None:
    """Halve the heaviest component along its widest axis, in place."""
    weights, means, variances = gaussians
    heaviest = int(weights.argmax())
    axis = variances[heaviest].argmax()
    shift = 0.5 * np.sqrt(variances[heaviest, axis])
    weights[[heaviest, into]] = weights[heaviest] / 2
    means[into], variances[into] = means[heaviest], variances[heaviest]
    means[[heaviest, into], axis] += shift, -shift
