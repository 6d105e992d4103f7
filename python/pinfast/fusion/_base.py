"""The interface of a fusion rule, and the checks and arithmetic that rules share."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.validation import check_is_fitted

from pinfast._utils.arrays import Array, real_array, weight_array
from pinfast._utils.registry import stores
from pinfast.labels import Labels, read_labels


@stores("classes_", "n_sources_", "weights_", "offsets_")
class FusionRule(BaseEstimator):
    """The base of all rules. Unless it overrides ``_fuse``, a rule is a weighted sum.

    Attributes
    ----------
    classes_ : ndarray of shape (C,)
        The class of each column of the scores.
    n_sources_ : int
        The number of sources seen in `fit`.
    weights_ : ndarray of shape (sources, C)
    offsets_ : ndarray of shape (C,)
        These two exist only if the fused scores are ``sum_j weights_[j] * scores[j] + offsets_``.
    """

    # The scores take the place of X, so scikit-learn must not route them as metadata.
    __metadata_request__fit: ClassVar = {"scores": UNUSED}

    weights_: Array
    offsets_: Array

    def fit(self, scores: ArrayLike, y: Any, confidences: ArrayLike | None = None) -> Self:
        """Fit the rule.

        Parameters
        ----------
        scores : array-like of shape (sources, n, C)
            From classifiers that were not trained on these rows. Columns follow the sorted labels.
        y : array-like of shape (n,) or (n, C)
            One label per row, or an indicator in which NaN is ignored.
        confidences : array-like of shape (sources, n) or (sources, n, C), optional
            Not negative. Rules that have no use for them ignore them.

        Returns
        -------
        self
        """
        stack, labels, checked = self._read(scores, y, confidences)
        self._fit(stack, labels, checked)
        self.classes_, self.n_sources_ = labels.classes, len(stack)
        return self

    def cross_fit(
        self,
        scores: ArrayLike,
        y: Any,
        confidences: ArrayLike | None = None,
        folds: ArrayLike | None = None,
    ) -> Array:
        """Fit the rule, and return the fused scores of the same rows, to calibrate on.

        Parameters
        ----------
        scores, y, confidences
            As for `fit`.
        folds : array-like of shape (n,), optional
            The fold of each row. Only a rule that holds rows out, as `TunedFusion` does, uses it.

        Returns
        -------
        float64 ndarray of shape (n, C)
        """
        return self.fit(scores, y, confidences).fuse(scores, confidences)

    @property
    def needs_confidences(self) -> bool:
        """Whether the rule cannot do without ``confidences``."""
        return False

    def kernel_weight(self, source: str) -> float | None:
        """How much a source's kernel counts, for a rule that adds kernels before the classifier.

        Parameters
        ----------
        source : str
            The source's name in a `Categorizer`.

        Returns
        -------
        float or None
            None for a rule that only combines scores.
        """
        return None

    def source_weights(self) -> Array:
        """How much each source counts in the fitted rule.

        Returns
        -------
        ndarray of shape (sources,)
            The mean of ``weights_`` over the classes, or ones for a rule without weights.
        """
        check_is_fitted(self, "classes_")
        return self.weights_.mean(axis=1) if hasattr(self, "weights_") else np.ones(self.n_sources_)

    def check_parameters(self, n_sources: int, n_classes: int) -> None:
        """Raise the ValueError that `fit` would for a wrong setting, without any data.

        Parameters
        ----------
        n_sources, n_classes : int
            The first and the last dimension of the scores to come.
        """

    def fuse(self, scores: ArrayLike, confidences: ArrayLike | None = None) -> Array:
        """Combine the scores of all sources.

        Parameters
        ----------
        scores : array-like of shape (sources, n, C)
        confidences : array-like of shape (sources, n) or (sources, n, C), optional

        Returns
        -------
        float64 ndarray of shape (n, C)

        Raises
        ------
        ValueError
            If the sources or classes are not those of `fit`, or if the rule `needs_confidences`
            and has none.
        """
        check_is_fitted(self, "classes_")
        stack = _read_scores(scores)
        if stack.shape[::2] != (self.n_sources_, len(self.classes_)):
            raise ValueError(
                f"scores has shape {stack.shape}, but the rule was fitted to {self.n_sources_} "
                f"sources and {len(self.classes_)} classes"
            )
        return self._fuse(stack, _read_confidences(confidences, stack.shape))

    def _read(
        self, scores: ArrayLike, y: Any, confidences: ArrayLike | None
    ) -> tuple[Array, Labels, Array | None]:
        stack = _read_scores(scores)
        labels, checked = labels_of(y, stack.shape[1:]), _read_confidences(confidences, stack.shape)
        self.check_parameters(len(stack), len(labels.classes))
        return stack, labels, checked

    def _fit(self, scores: Array, labels: Labels, confidences: Array | None) -> None:
        """Learn from checked input. Confidences have shape (sources, n, 1) or (sources, n, C)."""

    def _fuse(self, scores: Array, confidences: Array | None) -> Array:
        return weighted_sum(scores, self.weights_, self.offsets_)

    def _required(self, confidences: Array | None) -> Array:
        if confidences is None:
            raise ValueError(
                f"this {type(self).__name__} needs confidences of shape (sources, n) or "
                "(sources, n, C)"
            )
        return confidences

    def _check_state(self) -> None:
        if hasattr(self, "weights_"):
            check_shapes(self, weights_=self._shape(), offsets_=self.classes_.shape)

    def _shape(self) -> tuple[int, int]:
        return self.n_sources_, len(self.classes_)


def weighted_sum(scores: Array, weights: Array, offsets: Array) -> Array:
    """``sum_j weights[j] * scores[j] + offsets``, for weights of shape (sources, C or 1)."""
    return sum_of_sources(scores, weights[:, None]) + offsets


def sum_of_sources(scores: Array, factors: Array) -> Array:
    """``sum_j factors[j] * scores[j]`` in float64, for factors that broadcast to the scores."""
    return np.einsum("jnc,jnc->nc", scores, factors, dtype=np.float64)


def spreads(scores: Array) -> Array:
    """Each source's standard deviation, or 1 if it is constant, in shape (sources, 1)."""
    found = np.array([[source.std(dtype=np.float64) if np.ptp(source) else 0] for source in scores])
    return np.where(found > np.finfo(np.float32).tiny, found, 1)


def labels_of(y: Any, shape: tuple[int, ...]) -> Labels:
    """Read ``y``, which must fit scores of shape (n, C)."""
    labels = read_labels(y)
    if labels.indicator.shape != shape:
        raise ValueError(
            f"scores has {shape[0]} rows and {shape[1]} columns, but y has {len(labels)} rows and "
            f"{len(labels.classes)} classes; give one column per class, in sorted order, and "
            "name any class that y lacks through pinfast.labels.read_labels(y, classes)"
        )
    return labels


def check_shapes(estimator: BaseEstimator, **shapes: tuple[int, ...]) -> None:
    """Check that the named parts of a loaded estimator are finite arrays of the given shapes."""
    for name, shape in shapes.items():
        found = real_array(getattr(estimator, name), name, np.float64).shape
        if found != shape:
            raise ValueError(f"{name} has shape {found}, but {shape} is expected")


def _read_scores(scores: ArrayLike) -> Array:
    if isinstance(scores, list | tuple) and len(set(map(np.shape, scores))) > 1:
        raise ValueError(f"the sources in scores differ in shape: {list(map(np.shape, scores))}")
    stack = np.asarray(scores)
    stack = real_array(stack, "scores", np.float32 if stack.dtype == np.float32 else np.float64)
    if stack.ndim != 3 or not len(stack):
        raise ValueError(f"scores must have shape (sources, n, C), not {stack.shape}")
    return stack


def _read_confidences(confidences: ArrayLike | None, shape: tuple[int, ...]) -> Array | None:
    if confidences is None:
        return None
    if np.shape(confidences) not in (shape, shape[:2]):
        raise ValueError(
            f"confidences must have shape {shape[:2]} or {shape}, not {np.shape(confidences)}"
        )
    return np.atleast_3d(weight_array(confidences, "confidences", shape[0], np.float64))
