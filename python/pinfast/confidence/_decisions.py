"""What follows from a matrix of p-values: sets, confidence, credibility and rejection."""

import math
import numbers
import warnings

import numpy as np
from numpy.typing import ArrayLike

from pinfast._utils.arrays import Array, finite_extremes, real_matrix

# Absorbs the rounding in an alpha such as 1 - 0.9. Distinct p-values lie much further apart.
_SLACK = 1e-12


def prediction_sets(p_values: ArrayLike, alpha: float = 0.1) -> Array:
    """The labels whose p-value exceeds ``alpha``.

    Parameters
    ----------
    p_values : array-like of shape (n_examples, n_classes)
    alpha : float in (0, 1)
        The error rate allowed.

    Returns
    -------
    boolean ndarray of shape (n_examples, n_classes)

    Examples
    --------
    >>> prediction_sets([[0.6, 0.1, 0.2]], alpha=0.1)
    array([[ True, False,  True]])
    """
    return _read_p_values(p_values) > level_of(alpha)


def confidence_and_credibility(p_values: ArrayLike) -> tuple[Array, Array]:
    """How firmly the other labels are ruled out, and how well the best one fits.

    Parameters
    ----------
    p_values : array-like of shape (n_examples, n_classes)

    Returns
    -------
    confidence : ndarray of shape (n_examples,)
        1 minus the second largest p-value.
    credibility : ndarray of shape (n_examples,)
        The largest p-value. A small one says that the example resembles no class.
    """
    # A column of zeros gives a lone class a runner-up.
    best = np.partition(np.pad(_read_p_values(p_values), [(0, 0), (1, 0)]), -2, axis=1)
    return 1 - best[:, -2], best[:, -1].copy()


def reject_examples(p_values: ArrayLike, fraction: float) -> Array:
    """Mark the ``floor(fraction * n_examples)`` least credible examples, the first among equals.

    This is a heuristic: it promises nothing about the examples that are kept.

    Parameters
    ----------
    p_values : array-like of shape (n_examples, n_classes)
    fraction : float in [0, 1]
        The share of the examples to reject.

    Returns
    -------
    boolean ndarray of shape (n_examples,)
        True for a rejected example.
    """
    if not isinstance(fraction, numbers.Real) or not 0 <= float(fraction) <= 1:
        raise ValueError(f"fraction must lie in [0, 1], not {fraction!r}")
    credibility = _read_p_values(p_values).max(axis=1)
    count = math.floor((fraction + _SLACK) * len(credibility))
    rejected = np.zeros(len(credibility), bool)
    rejected[np.argsort(credibility, kind="stable")[:count]] = True
    return rejected


def examples_needed(alpha: float) -> int:
    """The fewest calibration examples that let a p-value fall to ``alpha``."""
    return math.ceil(1 / level_of(alpha)) - 1


def too_few_for(alpha: float, sizes: Array, classes: Array, examples: str) -> Array:
    """Mark, with a warning, the classes whose reference ``sizes`` cannot rule them out."""
    needed = examples_needed(alpha)
    kept = np.broadcast_to(sizes < needed, len(classes))
    warn_of_kept(classes[kept], f"alpha={alpha:g} needs {needed} {examples}, not {sizes.min()}")
    return kept


def warn_of_kept(labels: Array, need: str) -> None:
    """Say what it would take to rule out ``labels``, if there are any."""
    if len(labels):
        shown = ", ".join(map(repr, labels[:5].tolist()))
        rest = f" and {len(labels) - 5} more" if len(labels) > 5 else ""
        warnings.warn(f"{need}, so every set keeps {shown}{rest}", UserWarning, stacklevel=4)


def level_of(alpha: float) -> float:
    """What a p-value must exceed for its label to be kept."""
    if not isinstance(alpha, numbers.Real) or not 0 < float(alpha) < 1:
        raise ValueError(f"alpha is the error rate allowed and must lie in (0, 1), not {alpha!r}")
    return float(alpha) + _SLACK


def _read_p_values(p_values: ArrayLike) -> Array:
    p = real_matrix(p_values, "p_values", dtype=np.float64, check_finite=False)
    low, high = finite_extremes(p, "p_values")
    if p.shape[1] == 0 or low < 0 or high > 1:
        raise ValueError("p_values must have a column for each class and lie in [0, 1]")
    return p
