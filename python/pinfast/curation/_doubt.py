"""How much each label is in doubt, and which images are unlike the rest."""

import numpy as np

from pinfast._utils.arrays import Array
from pinfast.categorizer import Assessment
from pinfast.embedding import N_MEASURES
from pinfast.labels import Labels

# An outlier lies this many robust standard deviations below the typical likeness.
_OUTLYING = 4


def label_probabilities(held_out: Assessment, labels: Labels) -> Array:
    """Of shape (n, C): the chance of each class, judged without the image's own label."""
    return held_out.unflagged_probabilities


def outlying(held_out: Assessment) -> Array:
    """The rows of the images that are far less like the others than is usual, strangest first."""
    assert held_out.evidence is not None
    likeness = _standardised(_standardised(held_out.evidence[:, 1:N_MEASURES]).mean(axis=1))
    rows = np.flatnonzero(likeness < -_OUTLYING)
    return rows[np.argsort(likeness[rows], kind="stable")]


def _standardised(values: Array) -> Array:
    """By the median and the median deviation, which the outliers themselves do not move."""
    deviations = values - np.median(values, axis=0)
    return deviations / np.maximum(1.48 * np.median(np.abs(deviations), axis=0), 1e-4)
