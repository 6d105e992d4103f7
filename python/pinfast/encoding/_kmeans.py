"""k-means: the start of EM, and the codebook of the simpler encoders."""

import numpy as np

from pinfast import _core
from pinfast._utils.arrays import Array
from pinfast.encoding._statistics import Centres, Points

# Seeding passes over its points once per centre, so it gets a sample that fits the cache.
_SEEDING_POINTS_PER_CENTRE = 32
_LEAST_SEEDING_POINTS = 8192
# The centres have settled when their squared moves are this share of the variance around them.
_SETTLED = 1e-5


class TooFewPointsError(ValueError):
    """The data has only ``distinct`` distinct points, which is fewer than the components."""

    distinct: int


def seed_centres(points: Points, count: int, rng: np.random.RandomState) -> Array:
    """k-means++ on a sample, which grows if it holds too few distinct points."""
    sampler = np.random.default_rng(rng.randint(2**31))
    draws = rng.random_sample(min(count, points.size))
    direction = rng.standard_normal(points.width)
    size = max(_LEAST_SEEDING_POINTS, _SEEDING_POINTS_PER_CENTRE * count)
    while True:
        indices = np.sort(sampler.choice(points.size, min(size, points.size), replace=False))
        sample, weights = points.take(indices), points.weights_at(indices)
        # In sorted order, a weight of 2 picks the same centres as a repeated point.
        order = np.argsort(np.einsum("ij,j->i", sample, direction), kind="stable")
        weights = np.ones(len(sample)) if weights is None else weights[order]
        picked = _core.encoding.seed(sample[order], weights, draws, points.threads)
        if len(picked) == count:
            return sample[order[picked]].astype(np.float64)
        if size >= points.size:
            error = TooFewPointsError(
                f"n_components is {count}, but the data has only {len(picked)} distinct points "
                f"(n_samples={points.size}); lower it or give more data"
            )
            error.distinct = len(picked)
            raise error
        size *= 8


def kmeans(points: Points, count: int, rng: np.random.RandomState, max_iter: int) -> Array:
    """``count`` centres by Lloyd's iteration. A centre that loses its points stays where it is."""
    centres = seed_centres(points, count, rng)
    for _ in range(max_iter):
        statistics = points.statistics(Centres(centres))
        previous = centres
        centres, variances = statistics.means_and_variances(previous)
        if statistics.counts @ ((centres - previous) ** 2 - _SETTLED * variances).sum(axis=1) <= 0:
            break
    return centres
