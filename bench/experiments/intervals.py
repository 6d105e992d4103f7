"""Figures in %, with bootstrap intervals over the test images.

Every figure on the same images sees the same resamples, so that a difference is paired. An interval
covers the choice of test images, not that of training images or vocabularies.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from pinfast.metrics import mean_average_precision

N_RESAMPLES = 1000


@dataclass(frozen=True)
class Estimate:
    value: float
    resampled: np.ndarray

    def __sub__(self, other):
        return Estimate(self.value - other.value, self.resampled - other.resampled)

    def interval(self):
        """95%, moved to lie about the value: repeated images raise interpolated precision."""
        ends = np.percentile(self.resampled, [2.5, 97.5]) - self.resampled.mean() + self.value
        return {"value": float(self.value), "low": float(ends[0]), "high": float(ends[1])}


def compared(estimate, baseline, published=None, published_baseline=None):
    """A figure and its gain over a baseline, each beside the published one, as plain data."""
    gain = None if published is None else round(published - published_baseline, 2)
    return estimate.interval() | {
        "published": published,
        "gain": (estimate - baseline).interval() | {"published": gain},
    }


def accuracy(correct):
    correct = 100 * np.asarray(correct, float)
    return Estimate(correct.mean(), correct @ _counts(len(correct)) / len(correct))


def mean_precision(y, scores):
    """11-point mAP, for an indicator in which NaN is ignored."""
    counts = _counts(len(y))
    by_class = [weighted_precision(*column, counts) for column in zip(y.T, scores.T, strict=True)]
    return Estimate(100 * mean_average_precision(y, scores), 100 * np.nanmean(by_class, axis=0))


def weighted_precision(y, scores, counts):
    """One class's 11-point AP with image i taken ``counts[i, r]`` times, for each column r."""
    order = np.argsort(-scores, kind="stable")
    order = order[~np.isnan(y[order])]
    hits = y[order] == 1
    found = counts[order[hits]].cumsum(axis=0)
    precision = found / np.maximum(counts[order].cumsum(axis=0, dtype=counts.dtype)[hits], 1)
    total = found.max(axis=0, initial=0)
    levels = [precision.max(axis=0, where=10 * found >= j * total, initial=0) for j in range(11)]
    return np.where(total > 0, np.mean(levels, axis=0), np.nan)


@cache
def _counts(n_images):
    """Images x resamples: how often each was drawn."""
    shares = np.full(n_images, 1 / n_images)
    drawn = np.random.default_rng(0).multinomial(n_images, shares, N_RESAMPLES)
    return np.ascontiguousarray(drawn.T, np.int32)
