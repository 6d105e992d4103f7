"""Chooses the second stage's models and its say in the answer, on out-of-fold scores."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pinfast._utils.arrays import Array
from pinfast.classifiers._two_stage._candidates import candidate_sets
from pinfast.classifiers._two_stage._exemplars import (
    AgainstAllRows,
    CandidateExemplars,
    FixedExemplars,
    Pooled,
    against_other_classes,
    pooled,
    without,
)

# The cost C, times the rows' mean squared distance from their mean.
_LEAST_SQUARES_COSTS = (0.5, 2.0, 8.0)
_HINGE_COSTS = (0.1, 10.0)
# The second stage's weight, with both stages' scores brought to one spread.
_WEIGHTS = 2.0 ** np.arange(-3, 3.1, 0.5)
# A setting is used only if its net gain exceeds this many standard errors.
_EVIDENCE = 1.5
# Training the candidates' exemplars takes about 0.1 microseconds for each pair of rows in a set.
_AFFORDABLE_PAIRS = 3e7


class Setting(NamedTuple):
    """One way to run the second stage; the fields are as in `ExemplarStage`."""

    negatives: str
    cost: float
    pooling: str
    weight: float


def strength(responses: Pooled, pooling: str) -> Array:
    """Each candidate's score under one kind of pooling."""
    return responses.highest if pooling == "max" else responses.norm


@dataclass(frozen=True)
class ExemplarMaker:
    """The training rows, and the three ways to make exemplars of them."""

    kernel: Array
    classes: Array
    positive_weight: float
    threads: int

    def train(
        self, negatives: str, cost: float, held: Array | None = None
    ) -> FixedExemplars | CandidateExemplars:
        """The exemplars of all rows but those that are ``held`` out."""
        classes = self.classes if held is None else without(self.classes, held)
        costs = self.positive_weight * cost, cost
        if negatives == "candidates":
            return CandidateExemplars(self.kernel, classes, costs)
        if negatives == "other_classes":
            return against_other_classes(self.kernel, classes, costs, self.threads)
        return AgainstAllRows(self.kernel, classes, cost).models()

    def costs(self, negatives: str) -> list[float]:
        """The costs to try, scaled to the kernel."""
        spread = float(self.kernel.diagonal().mean())
        grid = _LEAST_SQUARES_COSTS if negatives == "all" else _HINGE_COSTS
        return [cost / (spread if spread > 1e-30 else 1) for cost in grid]


@dataclass(frozen=True)
class Search:
    """The doubtful training rows, with their candidates and first-stage scores, best first."""

    maker: ExemplarMaker
    folds: Array
    rows: Array
    candidates: Array
    scores: Array

    def affordable_negatives(self) -> list[str]:
        """The kinds of negatives that can be tried within seconds."""
        sizes = np.bincount(self.maker.classes, minlength=self.candidates.max(initial=0) + 1)
        pairs = sum(
            float(sizes[list(numbers)].sum()) ** 2
            for _, queries in self._by_fold()
            for numbers in candidate_sets(self.candidates[queries])
        )
        return ["all", "candidates"] if pairs <= _AFFORDABLE_PAIRS else ["all"]

    def responses(self, negatives: str, cost: float) -> Pooled:
        """From exemplars that saw nothing of the row's fold."""
        maker, result = self.maker, pooled([], self.candidates.shape)
        if negatives == "all":
            shared = AgainstAllRows(maker.kernel, maker.classes, cost)
        for held, queries in self._by_fold():
            rows, candidates = self.rows[queries], self.candidates[queries]
            if negatives == "all":
                part = shared.score_held_out(held, np.searchsorted(held, rows), candidates)
            else:
                models = maker.train(negatives, cost, held)
                part = models.score(maker.kernel[rows], candidates, maker.threads)
            for whole, values in zip(result, part, strict=True):
                whole[queries] = values
        return result

    def best(
        self, models: Sequence[tuple[str, float]], poolings: Sequence[str]
    ) -> tuple[Setting, Pooled] | None:
        """The setting that rights most answers, or None if its gain may be luck.

        Gains are smoothed over neighbouring weights, so that one lucky weight does not win.
        """
        right = self.candidates == self.maker.classes[self.rows, None]
        if not right[:, 1:].any():
            return None
        chosen, most = None, 0.0
        for negatives, cost in models:
            responses = self.responses(negatives, cost)
            for pooling in poolings:
                second = strength(responses, pooling)
                weights = _WEIGHTS * _spread(self.scores) / _spread(second)
                winners = (self.scores + weights[:, None, None] * second).argmax(axis=2)
                changes = right[np.arange(len(right)), winners].astype(int) - right[:, 0]
                gains = np.convolve(np.pad(changes.sum(axis=1), 1), [0.25, 0.5, 0.25], "valid")
                place = gains.argmax()
                noise = np.sqrt(np.count_nonzero(changes[place]))
                if gains[place] > max(most, _EVIDENCE * noise):
                    most = gains[place]
                    chosen = Setting(negatives, cost, pooling, float(weights[place])), responses
        return chosen

    def _by_fold(self) -> Iterator[tuple[Array, Array]]:
        """Each fold's training rows, and the positions of the doubtful ones in `rows`."""
        for fold in np.unique(self.folds[self.rows]):
            yield np.flatnonzero(self.folds == fold), np.flatnonzero(self.folds[self.rows] == fold)


def _spread(scores: Array) -> float:
    """The typical difference between one row's candidates."""
    return float(np.sqrt(scores.var(axis=1).mean())) or 1.0
