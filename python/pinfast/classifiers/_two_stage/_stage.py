"""The second stage of Yamasaki and Chen (2012), behind any first stage."""

import numbers
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.validation import check_is_fitted

from pinfast._utils.arrays import Array, positive_number, real_matrix, whole_number
from pinfast._utils.estimators import forget_fit
from pinfast._utils.kernels import centred_kernel
from pinfast._utils.registry import saveable
from pinfast._utils.threads import thread_count
from pinfast.classifiers._two_stage._candidates import (
    Refinement,
    best_classes,
    class_numbers,
    promoted,
    unrefined,
)
from pinfast.classifiers._two_stage._exemplars import Pooled, centred_gram
from pinfast.classifiers._two_stage._search import ExemplarMaker, Search, Setting, strength
from pinfast.folds import read_folds
from pinfast.labels import read_labels

_CHOICES = {
    "rule": ("tuned", "literal"),
    "negatives": (None, "candidates", "other_classes", "all"),
    "pooling": (None, "max", "norm"),
}
LITERAL_COST = 10.0
# The share of the first stage's errors that have a negative best score in the paper's Table 1(a).
_DOUBTED_ERRORS = 0.96


@saveable(
    "classifiers.ExemplarStage",
    "threshold_",
    "active_",
    "classes_",
    "means_",
    "exemplars_",
    "negatives_",
    "cost_",
    "pooling_",
    "weight_",
    "out_of_fold_scores_",
)
class ExemplarStage(BaseEstimator):
    """Looks again at the best few classes of doubtful rows, through their training exemplars.

    Parameters
    ----------
    n_candidates : int
        How many of the best classes compete; all of them if there are fewer.
    rule : {"tuned", "literal"}
        "tuned" adds the exemplars' pooled score, with a weight, to each candidate's first score.
        The weight and every setting left at None are chosen on out-of-fold scores, and without a
        clear gain there the stage stays idle. "literal" is the paper's: the best exemplar answers
        if its score exceeds the first stage's best. There None means "candidates", a cost of 10,
        "max" and a threshold of 0.
    negatives : {"candidates", "other_classes", "all"}, optional
        What an exemplar is trained against: the other candidate classes, every other class (both
        with the hinge loss), or every other row (by least squares). By default "all" is tried, and
        "candidates" too if the classes are small enough for that to take seconds.
    cost : float, optional
        The C of a negative.
    positive_weight : float
        Under the hinge loss, the exemplar's own C as a multiple of ``cost``.
    pooling : {"max", "norm"}, optional
        A class's best exemplar score, or the L2 norm of its scores' excess over -1.
    threshold : float, optional
        A row is doubtful if its best score is below this. By default it is set so that 96% of the
        first stage's out-of-fold errors are, which suits scores on any scale.
    n_jobs : int, optional
        The number of threads.

    Attributes
    ----------
    classes_ : ndarray of shape (C,)
    active_ : bool
        Whether any row can be doubtful. If not, nothing about the training rows is kept.
    threshold_, negatives_, cost_, pooling_, weight_
        The settings in use; the last four only if active.
    out_of_fold_scores_ : ndarray of shape (n, C)
        Those given to `fit`, refined by exemplars that did not see the row's fold.
        `cross_fit` returns them instead of keeping them.

    Examples
    --------
    >>> stage = ExemplarStage(rule="literal").fit(np.eye(3), ["ant", "bee", "cat"])
    >>> stage.refine([[-0.7, -0.8, -0.9]], kernel_rows=[[0.1, 0.9, 0.0]]).scores
    array([[-0.8, -0.7, -0.9]])
    """

    # The kernel matrix takes the place of X, so scikit-learn must not route it as metadata.
    __metadata_request__fit: ClassVar = {"gram": UNUSED}

    def __init__(
        self,
        n_candidates: int = 3,
        *,
        rule: str = "tuned",
        negatives: str | None = None,
        cost: float | None = None,
        positive_weight: float = 50.0,
        pooling: str | None = None,
        threshold: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_candidates = n_candidates
        self.rule = rule
        self.negatives = negatives
        self.cost = cost
        self.positive_weight = positive_weight
        self.pooling = pooling
        self.threshold = threshold
        self.n_jobs = n_jobs

    def fit(
        self,
        gram: ArrayLike,
        y: Any,
        out_of_fold_scores: ArrayLike | None = None,
        folds: ArrayLike | None = None,
    ) -> Self:
        """Choose the settings, and train the exemplars that do not depend on the query.

        Parameters
        ----------
        gram : array-like of shape (n, n)
            Any positive semi-definite kernel of the training rows, up to a constant.
        y : array-like of shape (n,), or Labels
            One label per row.
        out_of_fold_scores : array-like of shape (n, C)
            The first stage's, with columns in the order of the sorted classes. Rows with NaN are
            not tuned on. The literal rule can do without these and the folds.
        folds : array-like of shape (n,)
            The folds that gave those scores.

        Returns
        -------
        self
        """
        self.check_parameters()
        forget_fit(self)
        labels = read_labels(y)
        classes = class_numbers(labels)
        matrix = _float_matrix(gram, "gram", len(labels))
        if len(matrix) != len(labels):
            raise ValueError(f"gram has {len(matrix)} rows, but y has {len(labels)}")
        kernel, means = centred_gram(matrix)
        maker = ExemplarMaker(kernel, classes, self.positive_weight, thread_count(self.n_jobs))
        self.classes_, self.n_features_in_ = labels.classes, len(labels)
        self.threshold_ = float(self.threshold or 0)
        self.active_ = min(self.n_candidates, len(self.classes_)) > 1
        if self.active_ and self.rule == "literal":
            self._use(Setting(self.negatives or "candidates", self.cost or LITERAL_COST, "max", 1))
        if out_of_fold_scores is not None and folds is not None:
            self._tune(maker, out_of_fold_scores, read_folds(folds, len(labels)))
        elif self.rule == "tuned":
            raise ValueError("rule='tuned' needs out_of_fold_scores and folds")
        if self.active_:
            self.means_, self.exemplars_ = means, maker.train(self.negatives_, self.cost_)
        return self

    def cross_fit(
        self, gram: ArrayLike, y: Any, out_of_fold_scores: ArrayLike, folds: ArrayLike
    ) -> Array:
        """Fit, and return the refined out-of-fold scores instead of keeping them.

        Parameters
        ----------
        gram, y, out_of_fold_scores, folds
            As for `fit`.

        Returns
        -------
        ndarray of shape (n, C)
            What `fit` keeps as ``out_of_fold_scores_``.
        """
        refined = self.fit(gram, y, out_of_fold_scores, folds).out_of_fold_scores_
        del self.out_of_fold_scores_
        return refined

    def doubtful(self, scores: ArrayLike) -> Array:
        """Which rows get a second look.

        Parameters
        ----------
        scores : array-like of shape (m, C)
            The first stage's.

        Returns
        -------
        boolean ndarray of shape (m,)
        """
        check_is_fitted(self, "classes_")
        best = _float_matrix(scores, "scores", len(self.classes_)).max(axis=1)
        return (best.astype(float) < self.threshold_) & self.active_

    def refine(self, scores: ArrayLike, kernel_rows: ArrayLike) -> Refinement:
        """Give the doubtful rows their second look.

        Parameters
        ----------
        scores : array-like of shape (m, C)
        kernel_rows : array-like of shape (m, n)
            The kernel against the training rows: for every row, or only for the doubtful ones.

        Returns
        -------
        Refinement
        """
        rows = np.flatnonzero(self.doubtful(scores))
        matrix = _float_matrix(scores, "scores")
        if not len(rows):
            return unrefined(matrix)
        kernel = _float_matrix(kernel_rows, "kernel_rows", self.n_features_in_)
        if len(kernel) not in (len(rows), len(matrix)):
            raise ValueError(
                f"kernel_rows has {len(kernel)} rows, but there are {len(matrix)} rows of scores, "
                f"{len(rows)} of them doubtful"
            )
        kernel = centred_kernel(kernel if len(kernel) == len(rows) else kernel[rows], self.means_)
        candidates = best_classes(matrix[rows], self.n_candidates)
        responses = self.exemplars_.score(kernel, candidates, thread_count(self.n_jobs))
        return self._decide(matrix, rows, candidates, responses)

    def check_parameters(self) -> None:
        """Raise the ValueError that `fit` would for a wrong setting, without any data."""
        thread_count(self.n_jobs)
        whole_number(self.n_candidates, "n_candidates")
        for name, allowed in _CHOICES.items():
            if getattr(self, name) not in allowed:
                raise ValueError(f"{name} must be one of {allowed}, not {getattr(self, name)!r}")
        if self.rule == "literal" and self.pooling == "norm":
            raise ValueError("rule='literal' compares single scores, so pooling must be 'max'")
        positive_number(self.positive_weight, "positive_weight")
        if self.cost is not None:
            positive_number(self.cost, "cost")
        threshold = self.threshold
        if threshold is not None and (
            not isinstance(threshold, numbers.Real) or np.isnan(threshold)
        ):
            raise ValueError(f"threshold must be a number or None, not {threshold!r}")

    def _use(self, setting: Setting) -> None:
        self.negatives_, self.cost_, self.pooling_, self.weight_ = setting

    def _tune(self, maker: ExemplarMaker, out_of_fold_scores: ArrayLike, folds: Array) -> None:
        scores = np.array(out_of_fold_scores)
        if scores.shape != (shape := (len(folds), len(self.classes_))):
            raise ValueError(f"out_of_fold_scores has shape {scores.shape}, not {shape}")
        scored = np.flatnonzero(~np.isnan(scores).any(axis=1))
        known = _float_matrix(scores[scored], "out_of_fold_scores")
        self.out_of_fold_scores_ = scores.astype(known.dtype, copy=False)
        errors = known.max(axis=1)[known.argmax(axis=1) != maker.classes[scored]].astype(float)
        if self.threshold is None and self.rule == "tuned" and len(errors):
            self.threshold_ = float(np.nextafter(np.quantile(errors, _DOUBTED_ERRORS), np.inf))
        rows = np.flatnonzero(self.doubtful(known))
        candidates = best_classes(known[rows], self.n_candidates)
        first = np.take_along_axis(known[rows], candidates, axis=1).astype(float)
        search = Search(maker, folds, scored[rows], candidates, first)
        if self.active_ and self.rule == "literal":
            responses = search.responses(self.negatives_, self.cost_)
        else:
            kinds = [self.negatives] if self.negatives else search.affordable_negatives()
            models = [
                (kind, cost)
                for kind in kinds
                for cost in ([self.cost] if self.cost else maker.costs(kind))
            ]
            found = search.best(models, [self.pooling] if self.pooling else ["norm", "max"])
            if found is None:
                self.active_ = False
                return
            setting, responses = found
            self._use(setting)
        self.out_of_fold_scores_[scored] = self._decide(known, rows, candidates, responses).scores

    def _decide(
        self, scores: Array, rows: Array, candidates: Array, responses: Pooled
    ) -> Refinement:
        first = np.take_along_axis(scores[rows], candidates, axis=1)
        each = np.arange(len(rows))
        if self.rule == "literal":
            second = np.where(responses.best_row < 0, -np.inf, responses.highest)
            tied = second == second.max(axis=1, keepdims=True)
            places = np.where(tied, candidates, len(self.classes_)).argmin(axis=1)
            answered = second[each, places] > first[:, 0]
        else:
            places = (first + self.weight_ * strength(responses, self.pooling_)).argmax(axis=1)
            answered = np.ones(len(rows), bool)
        result = unrefined(scores)
        result.scores[rows] = promoted(scores[rows], candidates, places * answered)
        result.stage[rows[answered]] = 2
        result.exemplar[rows[answered]] = responses.best_row[each, places][answered]
        return result

    def _check_state(self) -> None:
        self.check_parameters()
        if getattr(self, "active_", False):
            shape = (self.n_features_in_,)
            if self.means_.shape != shape or self.exemplars_.classes.shape != shape:
                raise ValueError("the exemplars do not match the number of training rows")


def _float_matrix(values: ArrayLike, name: str, width: int | None = None) -> Array:
    """A checked matrix that stays float32 if it is, and is otherwise float64."""
    array = np.asarray(values)
    return real_matrix(array, name, width, np.float32 if array.dtype == np.float32 else float)
