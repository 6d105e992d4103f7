"""Split conformal prediction on the scores of any classifier."""

import numbers
import zlib
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state, check_scalar
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.validation import check_is_fitted

from pinfast._utils.arrays import Array
from pinfast._utils.registry import saveable
from pinfast._utils.threads import thread_count
from pinfast.confidence._decisions import (
    examples_needed,
    level_of,
    prediction_sets,
    too_few_for,
    warn_of_kept,
)
from pinfast.confidence._ranks import Ranking
from pinfast.confidence._scores import by_class, likelier_labels, read_scores
from pinfast.labels import read_labels

_PROBABILITY_SCORES = ("lac", "aps", "raps")
_SCORES = ("auto", "margin", *_PROBABILITY_SCORES)
# Beyond any score, and yet finite, so that smoothing can step past it.
_STRANGEST = 1e300
_REFERENCES = ("auto", "pooled", "class", "missed_rate")


@saveable(
    "confidence.InductiveConformal",
    "score_",
    "reference_",
    "seed_",
    "absence_ranking_",
    "classes_",
    "multilabel_",
    "class_counts_",
    "ranking_",
)
class InductiveConformal(BaseEstimator):
    """p-values and prediction sets from a classifier's scores on examples it was not trained on.

    Parameters
    ----------
    score : {"auto", "margin", "lac", "aps", "raps"}
        How strange a label is. "margin" is minus its score, the PinView report's -y f(x), and
        "lac" is the same for probabilities; "auto" takes whichever fits. "aps" is the probability
        of all likelier labels, and "raps" adds a penalty on the label's rank. Those two give
        larger sets that adapt better to hard examples, and need one label per example.
    reference : {"auto", "pooled", "class", "missed_rate"}
        What a strangeness is ranked among, and so what ``alpha`` bounds.

        - "pooled": all examples. Bounds the share of examples whose label is missed; with an
          indicator, each class is a yes-or-no problem of its own.
        - "class": the positives of the same class (eq. 7). Bounds the misses of every class.
        - "missed_rate": all positives, each example counting once in total. Bounds the expected
          share of an example's labels that is missed (conformal risk control).
        - "auto": "pooled" for one label per example, "class" for an indicator.
    smoothing : bool
        Break ties at random, and add a random part of a label's own probability in "aps" and
        "raps". Coverage is then exact instead of at least what is promised.
    random_state : int, RandomState or None
        Once fitted, the same scores always get the same random numbers.
    raps_penalty, raps_rank : float, int
        "raps" adds ``raps_penalty`` for each place that a label lies beyond ``raps_rank``.
    keep_unseen : bool
        Keep a class that has no calibration example in every set, since nothing shows how it is
        scored. With many rare classes and a random calibration sample, "pooled" and
        "missed_rate" hold their promise without this, in far smaller sets.
    n_jobs : int, optional
        The number of threads.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    class_counts_ : ndarray of shape (n_classes,)
        The calibration examples of each class.
    multilabel_ : bool
        Whether ``y`` was an indicator.
    score_, reference_ : str
        The choices in force.

    Examples
    --------
    >>> f = [2, 1, 0.5, -0.25, -1.5, -1, -0.5, 0.25, -2]
    >>> InductiveConformal().fit(f, [1, 1, 1, 1, 0, 0, 0, 0, 0]).p_values([0.75])
    array([[0.1, 0.5]])
    """

    # The scores take the place of X, so scikit-learn must not route them as metadata.
    __metadata_request__fit: ClassVar = {"scores": UNUSED}

    def __init__(
        self,
        score: str = "auto",
        reference: str = "auto",
        smoothing: bool = False,
        random_state: Any = None,
        *,
        raps_penalty: float = 0.01,
        raps_rank: int = 2,
        keep_unseen: bool = True,
        n_jobs: int | None = None,
    ) -> None:
        self.score = score
        self.reference = reference
        self.smoothing = smoothing
        self.random_state = random_state
        self.raps_penalty = raps_penalty
        self.raps_rank = raps_rank
        self.keep_unseen = keep_unseen
        self.n_jobs = n_jobs

    def fit(
        self,
        scores: ArrayLike,
        y: Any,
        classes: ArrayLike | None = None,
        abstained: ArrayLike | None = None,
    ) -> Self:
        """Calibrate on the scores of held-out examples.

        Parameters
        ----------
        scores : array-like of shape (n_examples, n_classes), or (n_examples,) for two classes
            Larger means likelier. A lone score speaks for the second class.
        y : array-like of shape (n_examples,) or (n_examples, n_classes)
            One label per example, or an indicator in which NaN is ignored.
        classes : array-like of shape (n_classes,), optional
            The class of each column. By default they are the sorted labels of ``y``.
        abstained : boolean array-like of shape (n_examples,), optional
            With one label per example, those on which a rule of your own gives no answer. All their
            labels count as strangest, so that the promise holds although their sets are empty.

        Returns
        -------
        self
        """
        labels = read_labels(y, classes)
        self.check_parameters(labels.multilabel)
        if labels.multilabel and abstained is not None:
            raise ValueError("abstained needs one label per example, but y is an indicator")
        values, are_probabilities = read_scores(scores, len(labels))
        self.classes_, self.multilabel_ = labels.classes, labels.multilabel
        fitting_score = "lac" if are_probabilities else "margin"
        fitting_reference = "class" if labels.multilabel else "pooled"
        self.score_ = fitting_score if self.score == "auto" else self.score
        self.reference_ = fitting_reference if self.reference == "auto" else self.reference
        self.seed_ = None
        if self.smoothing:
            self.seed_ = int(check_random_state(self.random_state).randint(2**31))

        self.absence_ranking_: Ranking | None = None
        if labels.indices is None:
            self._rank_indicator(self._strangeness(values, stream=0)[0], labels.indicator)
        else:
            own, _ = self._strangeness(values, abstained, stream=0, only=labels.indices)
            self._rank_labels(own.ravel(), labels.indices)
        return self

    def p_values(self, scores: ArrayLike, abstained: ArrayLike | None = None) -> Array:
        """The p-value of each label. A small one rules the label out.

        Parameters
        ----------
        scores : array-like of shape (n_examples, n_classes)
            Of the same kind as in `fit`.
        abstained : boolean array-like of shape (n_examples,), optional
            As in `fit`.

        Returns
        -------
        ndarray of shape (n_examples, n_classes)
        """
        check_is_fitted(self, "ranking_")
        return self.ranking_.p_values(*self._strangeness(scores, abstained), self.n_jobs)

    def absence_p_values(self, scores: ArrayLike) -> Array:
        """The p-value of each label being *absent*.

        Parameters
        ----------
        scores : array-like of shape (n_examples, n_classes)
            Of the same kind as in `fit`.

        Returns
        -------
        ndarray of shape (n_examples, n_classes)

        Raises
        ------
        ValueError
            Unless ``y`` was an indicator, and the reference is "pooled" or "class".
        """
        check_is_fitted(self, "ranking_")
        if not self.multilabel_ or self.reference_ == "missed_rate":
            raise ValueError('absence needs an indicator y and the reference "pooled" or "class"')
        strangeness, uniform = self._strangeness(scores)
        ranking = self.absence_ranking_ or self.ranking_
        return ranking.p_values(self._of_absence(strangeness), uniform, self.n_jobs)

    def predict_set(
        self, scores: ArrayLike, alpha: float = 0.1, abstained: ArrayLike | None = None
    ) -> Array:
        """The labels with a p-value above ``alpha``.

        A set may be empty. A label with too few calibration examples for ``alpha`` stays in every
        set, with a warning.

        Parameters
        ----------
        scores : array-like of shape (n_examples, n_classes)
            Of the same kind as in `fit`.
        alpha : float in (0, 1)
            The error rate allowed.
        abstained : boolean array-like of shape (n_examples,), optional
            As in `fit`.

        Returns
        -------
        boolean ndarray of shape (n_examples, n_classes)
        """
        check_is_fitted(self, "ranking_")
        if self.seed_ is None:
            sets = self._strangeness(scores, abstained)[0] <= self.ranking_.limits(level_of(alpha))
        else:
            sets = prediction_sets(self.p_values(scores, abstained), alpha)
        examples = "calibration examples" + " of each class" * (self.reference_ == "class")
        sets[:, too_few_for(alpha, self.ranking_.sizes, self.classes_, examples)] = True
        if self.keep_unseen and self.reference_ != "class":
            sets[:, self._unseen(alpha)] = True
        return sets

    def _unseen(self, alpha: float) -> Array:
        unseen = self.class_counts_ == 0
        need = f"alpha={alpha:g} needs {examples_needed(alpha)} calibration examples in all"
        warn_of_kept(self.classes_[unseen], f"{need} and 1 of each class (or keep_unseen=False)")
        return unseen

    def check_parameters(self, multilabel: bool = False) -> None:
        """Raise the error that `fit` would for a wrong setting, without any data.

        Parameters
        ----------
        multilabel : bool
            Whether ``y`` will be an indicator.
        """
        thread_count(self.n_jobs)
        check_random_state(self.random_state)
        if self.score not in _SCORES:
            raise ValueError(f"score must be one of {_SCORES}, not {self.score!r}")
        if self.reference not in _REFERENCES:
            raise ValueError(f"reference must be one of {_REFERENCES}, not {self.reference!r}")
        if multilabel and self.score in ("aps", "raps"):
            raise ValueError(f'score={self.score!r} needs one label per example; use "auto"')
        check_scalar(self.raps_penalty, "raps_penalty", numbers.Real, min_val=0)
        check_scalar(self.raps_rank, "raps_rank", numbers.Integral, min_val=0)

    def _check_state(self) -> None:
        if hasattr(self, "ranking_"):
            count = len(self.classes_)
            if len(self.ranking_.sizes) not in (1, count) or len(self.class_counts_) != count:
                raise ValueError("the calibration does not match the classes")

    def _read_scores(self, scores: ArrayLike) -> Array:
        values, are_probabilities = read_scores(scores)
        if self.score in _PROBABILITY_SCORES and not are_probabilities:
            raise ValueError(f'score={self.score!r} needs probabilities; else use score="margin"')
        return by_class(values, len(self.classes_), self.multilabel_, self.score_ != "margin")

    def _strangeness(
        self,
        scores: ArrayLike,
        abstained: ArrayLike | None = None,
        stream: int = 1,
        only: Array | None = None,
    ) -> tuple[Array, Array | None]:
        """The strangeness of every label, and the random numbers that smooth its p-value.

        ``only`` names a column for each row, and the result then has just that one.
        """
        values = self._read_scores(scores)
        asked = values if only is None else values[np.arange(len(values)), only, None]
        own_part, uniform = 0.0, None
        if self.seed_ is not None:
            # The scores join the seed, or examples sent one by one would all get the same numbers.
            random = np.random.default_rng([self.seed_, stream, zlib.crc32(values.data)])
            own_part, uniform = random.random((2, len(values), 1)).repeat(asked.shape[1], axis=2)
        if self.score_ in ("margin", "lac"):
            strangeness = -asked  # LAC's 1 - p has the same order, but rounds small p together
        else:
            mass, count = likelier_labels(values, asked)
            strangeness = mass + own_part * asked
            if self.score_ == "raps":
                strangeness += self.raps_penalty * np.maximum(0, count + 1 - self.raps_rank)
        if abstained is not None:
            if np.shape(abstained) != (len(values),):
                raise ValueError(f"abstained must hold one boolean for each of {len(values)} rows")
            strangeness[np.asarray(abstained, bool)] = _STRANGEST
        return strangeness, uniform

    def _of_absence(self, strangeness: Array) -> Array:
        """The strangeness of "no" from that of "yes": -f becomes f, and -p becomes -(1 - p)."""
        return -strangeness if self.score_ == "margin" else -1 - strangeness

    def _rank_labels(self, own: Array, indices: Array) -> None:
        self.class_counts_ = np.bincount(indices, minlength=len(self.classes_))
        if self.reference_ == "class":
            ends = self.class_counts_.cumsum()
            self.ranking_ = Ranking(np.split(own[np.argsort(indices)], ends[:-1]))
        else:
            self.ranking_ = Ranking([own])

    def _rank_indicator(self, strangeness: Array, indicator: Array) -> None:
        positive = indicator == 1
        self.class_counts_ = positive.sum(axis=0)
        if self.reference_ == "class":
            self.ranking_ = Ranking(_by_column(strangeness, positive))
            self.absence_ranking_ = Ranking(
                _by_column(self._of_absence(strangeness), indicator == 0)
            )
        elif self.reference_ == "pooled":
            signed = np.where(positive, strangeness, self._of_absence(strangeness))
            self.ranking_ = Ranking(_by_column(signed, ~np.isnan(indicator)))
        else:
            # A threshold's loss on an example is the weight of its labels beyond it, so the bound
            # of risk control, (1 + total loss) / (n + 1) <= alpha, is a weighted p-value.
            rows, columns = np.nonzero(positive)
            self.ranking_ = Ranking([strangeness[rows, columns]], 1 / positive.sum(axis=1)[rows])


def _by_column(values: Array, chosen: Array) -> list[Array]:
    return [column[rows] for column, rows in zip(values.T, chosen.T, strict=True)]
