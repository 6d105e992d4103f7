"""The tests that show how many of the surest answers are precise enough.

Answers are ordered from the surest down. Given the surety of answer k + 1, the first k are a random
sample of all answers above it, so a binomial test shows whether that threshold is precise enough
(Learn-then-Test, Angelopoulos et al. 2021). Thresholds are tested in order, and a test that passes
hands its level on to the next. So that one early mistake does not end the search, the level is
shared among starts at growing numbers of answers. This fallback procedure (Wiens 2003) bounds the
chance that any threshold passes wrongly.
"""

import bisect
import math

import numpy as np
from scipy.special import bdtr

from pinfast._utils.arrays import Array

# A model is too weak if it is precise enough only on a smaller share of its answers than this.
_LEAST_SHARE = 0.1
# It is also too weak if showing its precision would take this many times the present labels.
_MOST_GROWTH = 200
# Each start takes this many times the answers of the last. A start among the first twentieth of the
# answers can gain little, so it gets less of the level. Any such choice keeps the promise.
_START_RATIO, _EARLY, _EARLY_WEIGHT = 2.5, 0.05, 0.2


def ends_of_ties(falling: Array) -> Array:
    """The numbers of answers that some threshold accepts."""
    return np.flatnonzero(np.diff(falling, append=-np.inf)) + 1


def largest_certified(counts: Array, mistakes: Array, precision: float, confidence: float) -> int:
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


def growth_needed(sureties: Array, mistakes: Array, precision: float, confidence: float) -> float:
    """By what factor the answers must grow for some to pass, if mistakes keep their proportions."""
    ends, total = ends_of_ties(sureties), len(sureties)
    wrong = mistakes.cumsum()[ends - 1]
    promising = (wrong < (1 - precision) * ends) & (ends >= _LEAST_SHARE * total)

    def passes(size: int) -> bool:
        counts = np.unique(np.rint(np.geomspace(max(1, ends[0] * size // total), size, 400)))
        expected = np.interp(counts * total / size, ends, wrong) * size / total
        certified = largest_certified(counts.astype(int), np.ceil(expected), precision, confidence)
        return certified > 0

    sizes = range(total + 1, _MOST_GROWTH * max(total, 100))
    if not promising.any() or not passes(sizes[-1]):
        return math.inf
    return sizes[bisect.bisect_left(sizes, True, key=passes)] / total
