"""Weights that maximise average precision itself."""

import numpy as np

from pinfast import _core
from pinfast._utils.arrays import Array
from pinfast._utils.registry import saveable
from pinfast._utils.threads import thread_count
from pinfast.fusion._base import FusionRule, spreads
from pinfast.labels import Labels

MAX_SWEEPS = 20
# Of a positive and a negative of one class. Each pair that two sources order differently takes 16
# bytes while that class is searched.
MAX_PAIRS = 200_000_000


@saveable("fusion.AveragePrecisionFusion")
class AveragePrecisionFusion(FusionRule):
    """For each class, the mixture of the sources with the best non-interpolated AP.

    For two sources an exact line search finds the global optimum. For more, each source in turn is
    searched against the mixture of the others, which finds a local one. On the fitting data the
    result is never worse than a single source, nor than an equal mixture of the sources scaled to
    the same spread. Classes are fitted apart, so the rule suits ranking, not choosing one label.

    Parameters
    ----------
    n_jobs : int, optional
        The number of threads.
    """

    def __init__(self, n_jobs: int | None = None) -> None:
        self.n_jobs = n_jobs

    def check_parameters(self, n_sources: int, n_classes: int) -> None:
        thread_count(self.n_jobs)

    def _fit(self, scores: Array, labels: Labels, confidences: Array | None) -> None:
        positive, negative = labels.indicator == 1, labels.indicator == 0
        pairs = (positive.sum(axis=0) * negative.sum(axis=0)).max()
        if pairs > MAX_PAIRS:
            raise ValueError(
                f"a class in y has {pairs:,} pairs of a positive and a negative, and the exact "
                f"search takes {MAX_PAIRS:,}; fit it on a sample of the rows, or use TunedFusion"
            )
        units, threads = spreads(scores), thread_count(self.n_jobs)
        shares = []
        for column in range(scores.shape[2]):
            items = (scores[:, :, column] / units).T
            hits, misses = items[positive[:, column]], items[negative[:, column]]
            shares.append(_best_shares(hits, misses, threads))
        self.weights_ = np.transpose(shares) / units
        self.offsets_ = -scores.mean(axis=(1, 2), dtype=np.float64) @ self.weights_


def precisions_at_positives(positives: Array, negatives: Array) -> Array:
    """The terms of non-interpolated AP. Negatives win ties, so constant scores never look good."""
    above = np.searchsorted(np.sort(-negatives), np.sort(-positives), side="right")
    ranks = np.arange(1, len(positives) + 1)
    return ranks / (ranks + above)


def _best_shares(positives: Array, negatives: Array, threads: int) -> Array:
    """Coordinate ascent on the simplex, for items with one column per source."""
    sources = positives.shape[1]
    equal, corners = np.full(sources, 1 / sources), np.eye(sources)
    if sources == 1 or not len(positives) or not len(negatives):
        return equal

    def precision(shares: Array) -> float:
        return float(precisions_at_positives(positives @ shares, negatives @ shares).mean())

    def search(shares: Array, source: int) -> Array:
        others = shares * (1 - corners[source])
        others = others if others.any() else 1 - corners[source]
        ends = np.column_stack([others / others.sum(), corners[source]])
        best = _core.fusion.best_mixture(positives @ ends, negatives @ ends, threads)
        return max((ends @ (1 - t, t) for t in (0.5, best, 0, 1)), key=precision)

    if sources == 2:
        return search(equal, 1)
    shares = max([equal, *corners], key=precision)
    for _ in range(MAX_SWEEPS):
        before = shares
        for source in range(sources):
            shares = max(shares, search(shares, source), key=precision)
        if shares is before:
            break
    return shares
