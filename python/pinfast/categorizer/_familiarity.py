"""Whether an image is like those that a model was trained on.

This is the report's density confidence, turned into a conformal p-value. Two things are asked. An
image that is less like the training images than 99% of those are like each other is *unfamiliar*.
The others are ranked by that likeness, their scores and their looks together, which finds a new
class of the same field better, but would miss foreign pictures that happen to score well.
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
# The weights in the two questions, of the four measures of likeness and, in the second, of the best
# score, its lead over the next, and how usual the pixel statistics are for the best class.
_FOREIGN_WEIGHTS = np.array([0, 1, 1, 1, 0, 0, 0]) / 3
_RANKING_WEIGHTS = np.array([0.5, 0.5, 0, 0, 1, 0.5, 0.6])
# A pixel statistic d deviations beyond the range of training takes log2(1 + d) from the likeness,
# up to this much. So slightly new lighting decides only a doubtful case.
_MOST_FOR_PIXELS = 3
# The range of fewer images than this is too narrow to trust, and counts less in proportion.
_IMAGES_FOR_RANGES = 100
# A frame is blank or noise below these contrasts and smoothnesses, unless training had its like.
_BLANK_LIMITS = np.array([2 / 255, 0.15])
# Added to the rank of an unfamiliar image, so that it comes below that of every familiar one.
_FAR_BELOW = -1e6


def gather_evidence(measures: Array, appearances: Sequence[Appearance]) -> Array:
    """Of shape (n, N_EVIDENCE), from the measures of `References.compare`."""
    return np.hstack([measures, [own.statistics for own in appearances]])


@saveable("categorizer.ClassLooks", "means", "whitening")
@dataclass(frozen=True, eq=False)
class ClassLooks:
    """The mean pixel statistics of each class's images, and how images scatter about them."""

    means: Array
    whitening: Array

    @classmethod
    def fit(cls, statistics: Array, fused: Array) -> tuple[Self, Array]:
        """The looks, and how usual each of these images is when it is left out of its mean."""
        best = fused.argmax(axis=1)
        counts = np.bincount(best, minlength=fused.shape[1])[:, None]
        # Every class gets one average image more, so that it has a mean at any size.
        sums = np.tile(statistics.mean(axis=0), (len(counts), 1))
        np.add.at(sums, best, statistics)
        means = sums / (counts + 1)
        residuals = (statistics - means[best]) * (1 + 1 / counts[best])
        scatter = residuals.T @ residuals / len(residuals)
        scatter += np.diag(0.1 * statistics.var(axis=0) + 1e-6)
        looks = cls(means, np.linalg.cholesky(np.linalg.inv(scatter)))
        return looks, looks._usualness(residuals)

    def usualness(self, statistics: Array, fused: Array) -> Array:
        return self._usualness(statistics - self.means[fused.argmax(axis=1)])

    def _usualness(self, residuals: Array) -> Array:
        return -np.log1p(np.square(residuals @ self.whitening).sum(axis=1))


@saveable(
    "categorizer.Familiarity", "looks", "centres", "spreads", "ranges", "n_pictures", "cut", "ranks"
)
@dataclass(frozen=True, eq=False)
class Familiarity:
    """What the training images' evidence looks like, when each is measured without its own group.

    Attributes
    ----------
    looks : ClassLooks
    centres, spreads : ndarray
        They standardise the values that the two questions weigh.
    ranges : ndarray of shape (2, N_STATISTICS)
        The lowest and the highest of each pixel statistic.
    n_pictures : int
        How many distinct images those come from.
    cut : float
        The weighted likeness below which an image is unfamiliar.
    ranks : ndarray
        The training images' values of `_rank`, sorted.
    """

    looks: ClassLooks
    centres: Array
    spreads: Array
    ranges: Array
    n_pictures: int
    cut: float
    ranks: Array

    @classmethod
    def fit(cls, evidence: Array, fused: Array, n_pictures: int) -> Self:
        looks, usualness = ClassLooks.fit(evidence[:, N_MEASURES:], fused)
        values = _values(evidence, fused, usualness)
        centres, spreads = np.median(values, axis=0), np.maximum(values.std(axis=0), 1e-4)
        likeness = np.sort((values - centres) / spreads @ _FOREIGN_WEIGHTS)
        allowed = max(1, int(_UNFAMILIAR_SHARE * (len(likeness) + 1)))
        margin = _SMALL_SAMPLE_MARGIN / n_pictures * max(likeness.std(), 0.5)
        ranges = np.quantile(evidence[:, N_MEASURES:], [0, 1], axis=0)
        cut = float(likeness[allowed - 1] - margin)
        draft = cls(looks, centres, spreads, ranges, n_pictures, cut, np.empty(0))
        return replace(draft, ranks=np.sort(draft._rank(evidence, values)))

    def unfamiliar(self, evidence: Array) -> Array:
        measures, statistics = np.hsplit(evidence, [N_MEASURES])
        lowest, highest = self.ranges
        floors = np.where(lowest[:2] > 0, np.minimum(lowest[:2] / 3, _BLANK_LIMITS), -np.inf)
        is_blank = (statistics[:, :2] < floors).any(axis=1)
        # A range of n Gaussian values spans about 4 or 5 of their deviations.
        deviations = np.maximum((highest - lowest) / 4, 0.01)
        beyond = (np.maximum(lowest - statistics, statistics - highest) / deviations).max(axis=1)
        penalty = np.minimum(np.log2(1 + beyond.clip(0)), _MOST_FOR_PIXELS)
        penalty *= min(1, self.n_pictures / _IMAGES_FOR_RANGES)
        standard = (measures - self.centres[:N_MEASURES]) / self.spreads[:N_MEASURES]
        return is_blank | (standard @ _FOREIGN_WEIGHTS[:N_MEASURES] - penalty < self.cut)

    def p_values(self, evidence: Array, fused: Array) -> Array:
        values = _values(evidence, fused, self.looks.usualness(evidence[:, N_MEASURES:], fused))
        as_strange = np.searchsorted(self.ranks, self._rank(evidence, values), side="right")
        return (1 + as_strange) / (1 + len(self.ranks))

    def _rank(self, evidence: Array, values: Array) -> Array:
        """Larger for a more familiar image."""
        rank = (values - self.centres) / self.spreads @ _RANKING_WEIGHTS
        return rank + _FAR_BELOW * self.unfamiliar(evidence)

    def _check_state(self) -> None:
        self.p_values(np.zeros((1, N_EVIDENCE)), np.zeros((1, 1)))


def _values(evidence: Array, fused: Array, usualness: Array) -> Array:
    best_two = np.sort(fused, axis=1)[:, -2:]
    best, lead = best_two[:, -1], best_two[:, -1] - best_two[:, 0]
    return np.column_stack([evidence[:, :N_MEASURES], best, lead, usualness])
