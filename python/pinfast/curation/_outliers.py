"""Training images that are unlike the rest.

`Assessment.unfamiliar` cannot tell, since its cut was placed below these very images.
"""

import numpy as np

from pinfast._utils.arrays import Array
from pinfast.categorizer import Assessment
from pinfast.embedding import N_MEASURES

# An outlier lies this many robust deviations below the typical likeness, and 15 / n more among n.
_OUTLYING, _SMALL_SAMPLE_MARGIN = 3.5, 15
# Among nearly identical pictures, a likeness that is lower by a few percent is still no stray.
_LEAST_SPREAD = 0.03
_SIGMAS_PER_MEDIAN_DEVIATION = 1.48  # of a normal distribution


def outlying(held_out: Assessment) -> Array:
    """The rows of the images that are far less like the others than is usual, strangest first."""
    assert held_out.evidence is not None
    measures = np.log(np.maximum(held_out.evidence[:, :N_MEASURES], 1e-3))
    likeness = _standardised(_standardised(measures, _LEAST_SPREAD).mean(axis=1), 0.5)
    rows = np.flatnonzero(likeness < -_OUTLYING - _SMALL_SAMPLE_MARGIN / len(likeness))
    return rows[np.argsort(likeness[rows], kind="stable")]


def _standardised(values: Array, least_spread: float) -> Array:
    """By the median and the median deviation, which the outliers themselves do not move."""
    deviations = values - np.median(values, axis=0)
    spread = _SIGMAS_PER_MEDIAN_DEVIATION * np.median(np.abs(deviations), axis=0)
    return deviations / np.maximum(spread, least_spread)
