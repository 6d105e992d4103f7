"""Letting a class with few images among many be predicted, and be covered by the sets.

Such a class hardly ever has the best score, and its probability rarely passes the threshold that
all classes share. Its *lead*, its score less the best other one, still tells its images from the
rest. So it gets an offset, with which it can win, and a p-value of its own for the sets. The leads
of the other classes' images are plentiful, and bound what either may cost them.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtr, stdtr

from pinfast._utils.arrays import Array
from pinfast._utils.registry import saveable

# A class is rare with a tenth of the typical image's class, or with half of it and under 20 images.
_RARE_SHARE, _SMALL_SHARE, _SMALL_SIZE = 0.1, 0.5, 20
# With fewer images than this, a held-out one says too little about its class.
_LEAST_SIZE = 3
# All rare classes together join at most this share of the other images' sets.
_MOST_INTRUSIONS = 0.17


@saveable("categorizer.RareClasses", "columns", "offsets", "means", "spreads", "sizes", "floors")
@dataclass(frozen=True, eq=False)
class RareClasses:
    """The rare classes of a model with one label per image. Each array has one value for each.

    Attributes
    ----------
    columns : ndarray
    offsets : ndarray
        Added to their scores.
    means, spreads, sizes : ndarray
        Of the leads of their own held-out images.
    floors : ndarray
        The lead below which a class gets no help in the sets.
    """

    columns: Array
    offsets: Array
    means: Array
    spreads: Array
    sizes: Array
    floors: Array

    @classmethod
    def fit(cls, fused: Array, indices: Array, sizes: Array) -> Self | None:
        """From out-of-fold scores, their true columns, and each class's number of groups."""
        typical = sizes @ sizes / sizes.sum()
        is_small = (sizes <= _SMALL_SHARE * typical) & (sizes < _SMALL_SIZE)
        is_rare = is_small | (sizes <= _RARE_SHARE * typical)
        scored = np.minimum(sizes, np.bincount(indices, minlength=len(sizes)))
        columns = np.flatnonzero(is_rare & (scored >= _LEAST_SIZE) & (scored < len(indices)))
        if not len(columns):
            return None
        fitted = []
        for column, leads in zip(columns, _leads(fused, columns).T, strict=True):
            own, others = leads[indices == column], np.sort(leads[indices != column])
            spread = max(own.std(ddof=1), others.std(), 1e-9)
            offset = _offset(own.mean(), spread, others, cost=1 + len(columns))
            floor = np.quantile(others, 1 - _MOST_INTRUSIONS / len(columns))
            fitted.append((offset, own.mean(), spread, scored[column], floor))
        return cls(columns, *np.array(fitted).T)

    def raised(self, fused: Array) -> Array:
        """The scores with the offsets."""
        scores = fused.copy()
        scores[:, self.columns] += self.offsets
        return scores

    def p_values(self, fused: Array) -> Array:
        """For each rare class, the chance that its image leads by as little; 0 below its floor."""
        leads = _leads(fused, self.columns)
        deviations = (leads - self.means) / (self.spreads * np.sqrt(1 + 1 / self.sizes))
        return np.where(leads > self.floors, stdtr(self.sizes - 1, deviations), 0)


def _leads(fused: Array, columns: Array) -> Array:
    second, best = np.partition(fused, -2, axis=1)[:, -2:].T[:, :, None]
    own = fused[:, columns]
    return own - np.where(own == best, second, best)


def _offset(mean: float, spread: float, others: Array, cost: float) -> float:
    """The offset that gains most: the share of the class found, less ``cost`` times that misled.

    The class's own leads are taken as Gaussian. ``others`` are the sorted leads of other images,
    whose tail counts as at least Gaussian, so that a wide gap is not cut at its very edge.
    """
    offsets = np.linspace(0, max(0, -np.median(others)), 101)
    found = ndtr((mean + offsets) / spread)
    counted = 1 - np.searchsorted(others, -offsets) / len(others)
    misled = np.maximum(counted, ndtr((others.mean() + offsets) / max(others.std(), 1e-9)))
    return float(offsets[np.argmax(found - cost * misled)])
