"""The three methods that Yamasaki and Chen (2012) compare their second stage with."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone

from pinfast import _core
from pinfast._utils.arrays import Array, positive_number, whole_number
from pinfast._utils.kernels import centred_kernel
from pinfast._utils.registry import saveable
from pinfast._utils.threads import thread_count
from pinfast.classifiers._two_stage._base import GramClassifier, TwoStageClassifier
from pinfast.classifiers._two_stage._candidates import (
    best_classes,
    candidate_sets,
    class_numbers,
    promoted,
)
from pinfast.classifiers._two_stage._exemplars import against_other_classes, centred_gram
from pinfast.classifiers._two_stage._stage import LITERAL_COST
from pinfast.labels import Labels
from pinfast.vectors import DEFAULT_MEMORY_LIMIT, Vectors


@saveable("classifiers.TopNRetrainedSVM", "row_classes_", "kernel_", "means_")
class TopNRetrainedSVM(TwoStageClassifier):
    """The modified SVM-kNN: a second one-vs-rest SVM, trained on the query's best classes alone.

    Both stages use the same C. The other parameters are those of `TopNExemplarSVM`.

    Parameters
    ----------
    n_candidates : int
        How many of the best classes compete.
    gated : bool
        Look again only where the first stage's best score is negative.
    """

    def __init__(
        self,
        n_candidates: int = 3,
        *,
        gated: bool = False,
        C: float | None = None,
        kernel: str = "linear",
        cv: int = 5,
        memory_limit: float = DEFAULT_MEMORY_LIMIT,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_candidates = n_candidates
        self.gated = gated
        self.C = C
        self.kernel = kernel
        self.cv = cv
        self.memory_limit = memory_limit
        self.random_state = random_state
        self.n_jobs = n_jobs

    def check_parameters(self) -> None:
        super().check_parameters()
        whole_number(self.n_candidates, "n_candidates")

    def _train(
        self, vectors: Vectors, labels: Labels, gram: Array, folds: ArrayLike | None
    ) -> bool:
        self._train_first_stage(vectors, labels, gram, folds, held_out=False)
        self.kernel_, self.means_ = centred_gram(gram)
        self.row_classes_ = class_numbers(labels)
        return True

    def _scores(self, block: Array) -> Array:
        scores = self.first_stage_.class_scores(Vectors.wrap(block))
        rows = np.flatnonzero((scores.max(axis=1) < 0) | (not self.gated))
        if self.n_candidates == 1 or not len(rows):
            return scores
        kernel_rows = centred_kernel(self._kernel_rows(block[rows]), self.means_)
        candidates = best_classes(scores[rows], self.n_candidates)
        winners = np.empty(len(rows), int)
        for numbers, queries in candidate_sets(candidates).items():
            own = np.array(numbers)[:, None] == self.row_classes_
            members = np.flatnonzero(own.any(axis=0))
            costs = np.where(own[:, members], 1, -1) * self.first_stage_.C_
            dual, kernel = np.zeros(costs.shape), self.kernel_[np.ix_(members, members)]
            biases, _, _ = _core.classifiers.solve_svms(
                kernel, costs, dual, "hinge", 1e-3, thread_count(self.n_jobs)
            )
            second = kernel_rows[np.ix_(queries, members)] @ dual.T + biases
            winners[queries] = np.take(numbers, second.argmax(axis=1))
        places = (candidates == winners[:, None]).argmax(axis=1)
        scores[rows] = promoted(scores[rows], candidates, places)
        return scores


@saveable("classifiers.CascadedSVM", "score_means_", "second_stage_", "score_scale_", "joined_")
class CascadedSVM(TwoStageClassifier):
    """The cascaded classification model (Heitz et al. 2008).

    A second SVM with the same C sees the features joined with the first one's scores for all
    classes, which in training are out-of-fold. The other parameters are those of
    `TopNRetrainedSVM`.

    Parameters
    ----------
    score_scale : float, optional
        The factor on those scores, kept as ``score_scale_``; 0 gives the first stage back. By
        default it is chosen on the folds, from those that give the scores a thirtieth, a tenth, a
        third or all of the features' deviation.
    """

    def __init__(
        self,
        score_scale: float | None = None,
        *,
        gated: bool = False,
        C: float | None = None,
        kernel: str = "linear",
        cv: int = 5,
        memory_limit: float = DEFAULT_MEMORY_LIMIT,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.score_scale = score_scale
        self.gated = gated
        self.C = C
        self.kernel = kernel
        self.cv = cv
        self.memory_limit = memory_limit
        self.random_state = random_state
        self.n_jobs = n_jobs

    def check_parameters(self) -> None:
        super().check_parameters()
        if self.score_scale not in (None, 0):
            positive_number(self.score_scale, "score_scale")

    def _train(
        self, vectors: Vectors, labels: Labels, gram: Array, folds: ArrayLike | None
    ) -> bool:
        folds = self._train_first_stage(vectors, labels, gram, folds, held_out=True)
        scores = self.first_stage_.out_of_fold_scores_
        self.score_means_ = scores.mean(axis=0)  # the free bias makes the origin arbitrary
        scores = scores - self.score_means_
        products = scores @ scores.T
        svm = clone(self.first_stage_).set_params(C=self.first_stage_.C_, kernel="precomputed")

        def right_answers(scale: float) -> int:
            svm.fit(gram + scale**2 * products, labels, folds=folds)
            return int((svm.out_of_fold_scores_.argmax(axis=1) == labels.indices).sum())

        scale = self.score_scale
        if scale is None:
            spread = max(float(gram.trace() - gram.sum(dtype=float) / len(gram)), 0)
            even = (spread / (float(products.trace()) or 1)) ** 0.5
            scale = max((even / part for part in (30, 10, 3, 1)), key=right_answers)
        self.score_scale_, self.joined_ = scale, scores * scale
        self.second_stage_ = svm.fit(gram + scale**2 * products, labels)
        return True

    def _scores(self, block: Array) -> Array:
        first = self.first_stage_.class_scores(Vectors.wrap(block))
        joined = (first - self.score_means_) * self.score_scale_
        second = self.second_stage_.class_scores(self._kernel_rows(block) + joined @ self.joined_.T)
        return np.where(self.gated & (first.max(axis=1, keepdims=True) >= 0), first, second)


@saveable("classifiers.ExemplarSVM", "exemplars_", "means_")
class ExemplarSVM(GramClassifier):
    """An SVM for each training row against all other classes (Malisiewicz et al. 2011).

    A class scores as its best exemplar does, without calibration.

    Parameters
    ----------
    cost, positive_weight
        As for `ExemplarStage`.
    kernel, memory_limit, n_jobs
        As for `GramClassifier`.
    """

    def __init__(
        self,
        cost: float = LITERAL_COST,
        *,
        positive_weight: float = 50.0,
        kernel: str = "linear",
        memory_limit: float = DEFAULT_MEMORY_LIMIT,
        n_jobs: int | None = None,
    ) -> None:
        self.cost = cost
        self.positive_weight = positive_weight
        self.kernel = kernel
        self.memory_limit = memory_limit
        self.n_jobs = n_jobs

    def check_parameters(self) -> None:
        super().check_parameters()
        positive_number(self.cost, "cost")
        positive_number(self.positive_weight, "positive_weight")

    def _train(
        self, vectors: Vectors, labels: Labels, gram: Array, folds: ArrayLike | None
    ) -> bool:
        kernel, self.means_ = centred_gram(gram)
        classes, costs = class_numbers(labels), (self.positive_weight * self.cost, self.cost)
        self.exemplars_ = against_other_classes(kernel, classes, costs, thread_count(self.n_jobs))
        return True

    def _scores(self, block: Array) -> Array:
        kernel_rows = centred_kernel(self._kernel_rows(block), self.means_)
        everyone = np.tile(np.arange(len(self.classes_)), (len(block), 1))
        return self.exemplars_.score(kernel_rows, everyone, thread_count(self.n_jobs)).highest
