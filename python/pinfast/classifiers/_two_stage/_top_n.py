"""The two-stage classifier of Yamasaki and Chen (2012)."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pinfast._utils.arrays import Array
from pinfast._utils.registry import saveable
from pinfast.classifiers._two_stage._base import TwoStageClassifier
from pinfast.classifiers._two_stage._candidates import Refinement
from pinfast.classifiers._two_stage._stage import ExemplarStage
from pinfast.labels import Labels
from pinfast.vectors import DEFAULT_MEMORY_LIMIT, Vectors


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
        It scores every row.
    second_stage_ : ExemplarStage
        It looks again at the doubtful rows.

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
        """The class scores, with the stage that answered and the training row that won.

        Parameters
        ----------
        X : array-like or Vectors of shape (m, d)

        Returns
        -------
        Refinement
        """
        parts = [self._refine(block) for block in self._blocks(X)]
        return Refinement(*map(np.concatenate, zip(*parts, strict=True)))

    def _stage(self) -> ExemplarStage:
        names = ExemplarStage().get_params()
        return ExemplarStage(**{name: getattr(self, name) for name in names})

    def check_parameters(self) -> None:
        super().check_parameters()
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
