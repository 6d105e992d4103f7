"""Whether an image is like those that a model was trained on.

This is the report's density confidence, turned into a conformal p-value. Two things are asked. An
image that is less like the training images than 99% of those are like each other is *unfamiliar*.
The others are ranked by that likeness and their best score together, which finds a new class of the
same field better, but would miss foreign pictures that happen to score well.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pinfast._utils.arrays import Array
from pinfast._utils.registry import saveable
from pinfast.embedding import N_MEASURES, N_STATISTICS, Appearance

# An image's evidence is its measures of likeness, and then the statistics of its pixels.
N_EVIDENCE = N_MEASURES + N_STATISTICS

_UNFAMILIAR_SHARE = 0.01
# With n training images the cut lies a further 15 / n deviations out, since the least typical of a
# few is not very far out. That keeps false alarms near 1% of Gaussian values at any n.
_SMALL_SAMPLE_MARGIN = 15
# The weights of the standardised measures in the two questions. The best score has a weight of 1.
_FOREIGN_WEIGHTS = np.array([0, 1, 1, 1]) / 3
_RANKING_WEIGHTS = np.array([3, 1, 1, 1]) / 6
# A pixel statistic d deviations beyond the range of training takes log2(1 + d) from the likeness,
# up to this much. So slightly new lighting decides only a doubtful case.
_MOST_FOR_PIXELS = 3
# A frame is blank or noise below these contrasts and smoothnesses, unless training had its like.
_BLANK_LIMITS = np.array([2 / 255, 0.15])
# Added to the rank of an unfamiliar image, so that it comes below that of every familiar one.
_FAR_BELOW = -1e6


def gather_evidence(measures: Array, appearances: Sequence[Appearance]) -> Array:
    """Of shape (n, N_EVIDENCE), from the measures of `References.compare`."""
    return np.hstack([measures, [own.statistics for own in appearances]])


@saveable("categorizer.Familiarity", "centres", "spreads", "ranges", "cut", "ranks")
@dataclass(frozen=True, eq=False)
class Familiarity:
    """What the training images' evidence looks like, when each is measured without its own group.

    Attributes
    ----------
    centres, spreads : ndarray
        They standardise the measures of likeness, followed by the best score.
    ranges : ndarray of shape (2, N_STATISTICS)
        The lowest and the highest of each pixel statistic.
    cut : float
        The weighted likeness below which an image is unfamiliar.
    ranks : ndarray
        The training images' values of `_rank`, sorted.
    """

    centres: Array
    spreads: Array
    ranges: Array
    cut: float
    ranks: Array

    @classmethod
    def fit(cls, evidence: Array, fused: Array, n_pictures: int) -> Self:
        values = np.column_stack([evidence[:, :N_MEASURES], fused.max(axis=1)])
        ranges = np.quantile(evidence[:, N_MEASURES:], [0, 1], axis=0)
        spreads = np.maximum(values.std(axis=0), 1e-4)
        draft = cls(np.median(values, axis=0), spreads, ranges, -np.inf, np.empty(0))
        likeness = np.sort(draft._standardised(evidence) @ _FOREIGN_WEIGHTS)
        allowed = max(1, int(_UNFAMILIAR_SHARE * (len(likeness) + 1)))
        margin = _SMALL_SAMPLE_MARGIN / n_pictures * max(likeness.std(), 0.5)
        draft = replace(draft, cut=float(likeness[allowed - 1] - margin))
        return replace(draft, ranks=np.sort(draft._rank(evidence, fused)))

    def unfamiliar(self, evidence: Array) -> Array:
        statistics, (lowest, highest) = evidence[:, N_MEASURES:], self.ranges
        floors = np.where(lowest[:2] > 0, np.minimum(lowest[:2] / 3, _BLANK_LIMITS), -np.inf)
        is_blank = (statistics[:, :2] < floors).any(axis=1)
        # A range of n Gaussian values spans about 4 or 5 of their deviations.
        deviations = np.maximum((highest - lowest) / 4, 0.01)
        beyond = (np.maximum(lowest - statistics, statistics - highest) / deviations).max(axis=1)
        likeness = self._standardised(evidence) @ _FOREIGN_WEIGHTS
        return is_blank | (
            likeness - np.minimum(np.log2(1 + beyond.clip(0)), _MOST_FOR_PIXELS) < self.cut
        )

    def p_values(self, evidence: Array, fused: Array) -> Array:
        as_strange = np.searchsorted(self.ranks, self._rank(evidence, fused), side="right")
        return (1 + as_strange) / (1 + len(self.ranks))

    def _standardised(self, evidence: Array) -> Array:
        return (evidence[:, :N_MEASURES] - self.centres[:-1]) / self.spreads[:-1]

    def _rank(self, evidence: Array, fused: Array) -> Array:
        """Larger for a more familiar image."""
        best = (fused.max(axis=1) - self.centres[-1]) / self.spreads[-1]
        rank = self._standardised(evidence) @ _RANKING_WEIGHTS + best
        return rank + _FAR_BELOW * self.unfamiliar(evidence)

    def _check_state(self) -> None:
        self.p_values(np.zeros((1, N_EVIDENCE)), np.zeros((1, 1)))
