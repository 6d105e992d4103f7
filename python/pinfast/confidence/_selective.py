"""Which answers to accept, so that a chosen share of them is right: selective risk control.

Answers are ordered from the surest down. Given the surety of answer k + 1, the first k are a random
sample of all answers above it, so a binomial test shows whether that threshold is precise enough
(Learn-then-Test, Angelopoulos et al. 2021). Thresholds are tested in order, and a test that passes
hands its level on to the next. So that one early mistake does not end the search, the level is
shared among starts at growing numbers of answers. This fallback procedure (Wiens 2003) bounds the
chance that any threshold passes wrongly.
"""

import bisect
import math
import numbers
import warnings
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import bdtr
from sklearn.base import BaseEstimator
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.validation import check_is_fitted

from pinfast._utils.arrays import Array, real_array
from pinfast._utils.estimators import two_class_scores
from pinfast._utils.registry import saveable
from pinfast.labels import read_labels

# A model is too weak if it is precise enough only on a smaller share of its answers than this,
_LEAST_SHARE = 0.1
# or if showing that it is precise enough would take this many times the labels that there are.
_MOST_GROWTH = 200
# Each start takes this many times the answers of the last. A start among the first twentieth of the
# answers can gain little, so it gets less of the level. Any such choice keeps the promise.
_START_RATIO, _EARLY, _EARLY_WEIGHT = 2.5, 0.05, 0.2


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
    n_examples_ : int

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
        labels, values = read_labels(y, classes), real_array(scores, "scores", np.float64)
        if values.shape[:1] != (len(labels),):
            raise ValueError(f"scores has shape {values.shape}, but y has {len(labels)} examples")
        self.classes_, self.multilabel_ = labels.classes, labels.multilabel
        self.probabilities_ = bool(values.min() >= 0 and values.max() <= 1 + 1e-6)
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
        values = self._by_class(real_array(scores, "scores", np.float64))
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
            ends = _ends_of_ties(sureties)
            count = _largest_certified(
                ends, mistakes.cumsum()[ends - 1], precision, self.confidence
            )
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
            growth = _growth_needed(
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
        if values.ndim == 1:
            values = values[:, None]
        if values.shape[1:] == (1,) and len(self.classes_) == 2 and not self.multilabel_:
            return (
                np.hstack([1 - values, values]) if self.probabilities_ else two_class_scores(values)
            )
        if values.shape[1:] != self.classes_.shape:
            raise ValueError(
                f"scores must have a column for each of {len(self.classes_)} classes, not shape "
                f"{values.shape}; if the labels lack some classes, name all in fit(classes=...)"
            )
        return values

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


def _ends_of_ties(falling: Array) -> Array:
    """The numbers of answers that some threshold accepts."""
    return np.flatnonzero(np.diff(falling, append=-np.inf)) + 1


def _largest_certified(counts: Array, mistakes: Array, precision: float, confidence: float) -> int:
    """The largest of the rising ``counts`` of answers that passes its test, or 0."""
    if not len(counts):
        return 0

    def first_start(n_starts: int) -> int:
        """The fewest answers that pass if all are right."""
        return math.ceil(math.log((1 - confidence) / n_starts) / math.log(precision))

    n_starts = 1
    while first_start(n_starts + 1) * _START_RATIO**n_starts <= counts[-1]:
        n_starts += 1
    starts = first_start(n_starts) * _START_RATIO ** np.arange(n_starts)
    weights = np.where(starts < _EARLY * counts[-1], _EARLY_WEIGHT, 1)
    stretches = np.split(np.arange(len(counts)), np.searchsorted(counts, starts))[1:]
    p_values, level, largest = bdtr(mistakes, counts, 1 - precision), 0.0, 0
    for stretch, weight in zip(stretches, weights / weights.sum(), strict=True):
        level += (1 - confidence) * weight
        passed = stretch[np.logical_and.accumulate(p_values[stretch] <= level)]
        largest = int(counts[passed].max(initial=largest))
        if len(passed) < len(stretch):
            level = 0.0
    return largest


def _growth_needed(sureties: Array, mistakes: Array, precision: float, confidence: float) -> float:
    """By what factor the answers must grow for some to pass, if mistakes keep their proportions."""
    ends, total = _ends_of_ties(sureties), len(sureties)
    wrong = mistakes.cumsum()[ends - 1]
    promising = (wrong < (1 - precision) * ends) & (ends >= _LEAST_SHARE * total)

    def passes(size: int) -> bool:
        counts = np.unique(np.rint(np.geomspace(max(1, ends[0] * size // total), size, 400)))
        expected = np.interp(counts * total / size, ends, wrong) * size / total
        certified = _largest_certified(counts.astype(int), np.ceil(expected), precision, confidence)
        return certified > 0

    sizes = range(total + 1, _MOST_GROWTH * max(total, 100))
    if not promising.any() or not passes(sizes[-1]):
        return math.inf
    return sizes[bisect.bisect_left(sizes, True, key=passes)] / total
