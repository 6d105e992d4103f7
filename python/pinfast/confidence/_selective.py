"""Which answers to accept, so that a chosen share of them is right: selective risk control."""

import numbers
import warnings
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.validation import check_is_fitted

from pinfast._utils.arrays import Array
from pinfast._utils.registry import saveable
from pinfast.confidence._learn_then_test import ends_of_ties, growth_needed, largest_certified
from pinfast.confidence._scores import by_class, read_scores
from pinfast.labels import read_labels


@saveable(
    "confidence.PrecisionControl",
    "classes_",
    "multilabel_",
    "probabilities_",
    "n_examples_",
    "sureties_",
    "mistakes_",
)
class PrecisionControl(BaseEstimator):
    """Accepts only those answers of any classifier of which a chosen share is right.

    With one label per example, the answer is the best class. Its surety is its probability or, for
    other scores, its lead over the next class. With an indicator, each class has a threshold and a
    promise of its own, for the answer that the class is present.

    Parameters
    ----------
    confidence : float in (0, 1)
        The chance, over the draw of the calibration examples, that the promise holds.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    multilabel_ : bool
        Whether ``y`` was an indicator.
    n_examples_ : int
        The number of calibration examples.

    Examples
    --------
    >>> scores = np.linspace(-5, 5, 200)
    >>> y = (scores > 0) ^ (np.abs(scores) < 1)  # the doubtful answers are wrong
    >>> PrecisionControl().fit(scores, y).accepted([4.0, 0.3], precision=0.95)
    array([ True, False])
    """

    __metadata_request__fit: ClassVar = {"scores": UNUSED}

    def __init__(self, confidence: float = 0.9) -> None:
        self.confidence = confidence

    def fit(
        self,
        scores: ArrayLike,
        y: Any,
        classes: ArrayLike | None = None,
        withheld: ArrayLike | None = None,
    ) -> Self:
        """Note which answers were right, on independent examples that training never saw.

        Parameters
        ----------
        scores : array-like of shape (n_examples, n_classes), or (n_examples,) for two classes
            Larger means likelier. A lone score speaks for the second class.
        y : array-like of shape (n_examples,) or (n_examples, n_classes)
            One label per example, or an indicator in which NaN is ignored.
        classes : array-like of shape (n_classes,), optional
            The class of each column. By default they are the sorted labels of ``y``.
        withheld : boolean array-like of the shape of ``y``, optional
            Answers that a rule of your own never accepts. Apply the same rule to `accepted`.

        Returns
        -------
        self
        """
        _check_share(self.confidence, "confidence")
        labels = read_labels(y, classes)
        values, self.probabilities_ = read_scores(scores, len(labels))
        self.classes_, self.multilabel_ = labels.classes, labels.multilabel
        self.n_examples_, values = len(labels), self._by_class(values)
        truth = labels.indicator
        if labels.indices is not None:
            truth = (values.argmax(axis=1) == labels.indices)[:, None]
        offered = ~np.isnan(truth)
        if withheld is not None:
            offered &= ~np.reshape(np.asarray(withheld, bool), truth.shape)
        self.sureties_: list[Array] = []
        self.mistakes_: list[Array] = []
        for surety, right, rows in zip(self._sureties(values).T, truth.T, offered.T, strict=True):
            order = np.argsort(-surety[rows], kind="stable")
            self.sureties_.append(surety[rows][order])
            self.mistakes_.append(right[rows][order] == 0)
        return self

    def accepted(self, scores: ArrayLike, precision: float = 0.95) -> Array:
        """Decide which answers to accept.

        Where the calibration cannot support the promise, nothing is accepted, and a warning gives
        the `advice`.

        Parameters
        ----------
        scores : array-like
            Of the same kind as in `fit`.
        precision : float in (0, 1)
            The share of the accepted answers that must be right.

        Returns
        -------
        boolean ndarray of shape (n_examples,), or (n_examples, n_classes) for an indicator
        """
        thresholds = self.thresholds(precision)
        values = self._by_class(read_scores(scores)[0])
        if (advice := self.advice(precision)) is not None:
            warnings.warn(advice, UserWarning, stacklevel=2)
        accepted = self._sureties(values) > thresholds
        return accepted if self.multilabel_ else accepted[:, 0]

    def thresholds(self, precision: float = 0.95) -> Array:
        """The surety that an answer must exceed.

        Parameters
        ----------
        precision : float in (0, 1)

        Returns
        -------
        ndarray of shape (1,), or (n_classes,) for an indicator
            Infinity where nothing can be accepted.
        """
        check_is_fitted(self, "sureties_")
        _check_share(precision, "precision")
        thresholds = []
        for sureties, mistakes in zip(self.sureties_, self.mistakes_, strict=True):
            ends = ends_of_ties(sureties)
            count = largest_certified(ends, mistakes.cumsum()[ends - 1], precision, self.confidence)
            if not count:
                thresholds.append(np.inf)
            elif count < len(sureties):
                thresholds.append(sureties[count])
            else:  # all pass, which says nothing of answers that are less sure than any of them
                least = min(sureties[-1], precision) if self.probabilities_ else sureties[-1]
                thresholds.append(np.nextafter(least, -np.inf))
        return np.array(thresholds)

    def labels_needed(self, precision: float = 0.95) -> Array:
        """The fewest further labelled examples, like those so far, that could support a promise.

        The examples must be independent. For a `Categorizer`, the number therefore counts groups.

        Parameters
        ----------
        precision : float in (0, 1)

        Returns
        -------
        float ndarray of shape (1,), or (n_classes,) for an indicator
            0 where the promise is supported already, and infinity where the model is too weak.
        """
        needed = np.zeros(len(self.sureties_))
        for index in np.flatnonzero(self.thresholds(precision) == np.inf):
            growth = growth_needed(
                self.sureties_[index], self.mistakes_[index], precision, self.confidence
            )
            needed[index] = np.ceil(round((growth - 1) * self.n_examples_, 6))
        return needed

    def advice(self, precision: float = 0.95) -> str | None:
        """Say why nothing is accepted, and what would help.

        Parameters
        ----------
        precision : float in (0, 1)

        Returns
        -------
        str or None
            None if the calibration supports the promise, for every class of an indicator.
        """
        needed = self.labels_needed(precision)
        if not needed.any():
            return None
        reasons = [
            "the model is too weak for that"
            if count == np.inf
            else f"at least {count:,.0f} more labelled, independent examples are needed to show it"
            for count in needed[needed > 0]
        ]
        promise = f"at a precision of {100 * precision:.10g}%"
        if not self.multilabel_:
            return f"no answer can be accepted {promise}: {reasons[0]}"
        names = self.classes_[needed > 0].tolist()
        listed = [f"{name!r} ({reason})" for name, reason in zip(names, reasons, strict=True)]
        rest = f" and {len(listed) - 3} more" if len(listed) > 3 else ""
        return f"some labels cannot be accepted {promise}: {', '.join(listed[:3])}{rest}"

    def _by_class(self, values: Array) -> Array:
        return by_class(values, len(self.classes_), self.multilabel_, self.probabilities_)

    def _sureties(self, values: Array) -> Array:
        """One column, or one per class of an indicator."""
        if self.multilabel_ or values.shape[1] == 1:
            return values
        best_two = np.partition(values, -2, axis=1)[:, -2:]
        return best_two[:, 1:] if self.probabilities_ else np.diff(best_two)

    def _check_state(self) -> None:
        if hasattr(self, "sureties_"):
            self.thresholds()


def _check_share(value: float, name: str) -> None:
    if not (isinstance(value, numbers.Real) and 0 < float(value) < 1):
        raise ValueError(f"{name} must lie between 0 and 1, such as 0.95, not {value!r}")
