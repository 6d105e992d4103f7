"""The split into a training part and a calibration part."""

import numbers
from typing import Any

import numpy as np

from pinfast._utils.arrays import Array
from pinfast.folds import assign_folds
from pinfast.labels import Labels, distinct_values

UNCALIBRATED = "This %(name)s is not calibrated yet: call fit, or calibrate on held-out examples."


def check_calibration_size(share: object) -> None:
    """Raise ValueError unless ``share`` can be one fold of the examples, or is 0."""
    if not isinstance(share, numbers.Real) or not 0 <= float(share) <= 0.5:
        raise ValueError(f"calibration_size must lie in [0, 0.5], not {share!r}")


def hold_out(labels: Labels, share: float, groups: Any, random_state: Any) -> tuple[Array, Array]:
    """The row numbers to train on and to calibrate on: one fold of ``round(1 / share)``.

    A class that would be left with nothing to train on is not held out.
    """
    check_calibration_size(share)
    held = np.zeros(len(labels), bool)
    if share > 0:
        if len(labels) < 2:
            raise ValueError("y has only 1 sample, but training and calibration each need some")
        held = assign_folds(labels, round(1 / share), groups, random_state) == 0
        positive = labels.indicator == 1
        needed = positive[:, ~positive[~held].any(axis=0)].any(axis=1)
        if groups is not None:
            group_of = distinct_values(groups, "groups")[1]
            needed = np.isin(group_of, group_of[needed])
        held &= ~needed
    return np.flatnonzero(~held), np.flatnonzero(held)
