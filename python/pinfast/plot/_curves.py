"""Curves that judge a ranking, a probability, a prediction set or a confidence."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from pinfast import metrics
from pinfast._utils.arrays import real_matrix
from pinfast.confidence import coverage_report, prediction_sets
from pinfast.labels import read_labels
from pinfast.plot._axes import Corner, axes_or_new, show_legend

if TYPE_CHECKING:
    from matplotlib.axes import Axes

NAMED_AT_EACH_END = 4
ALPHAS = np.arange(1, 51) / 100


def precision_recall(
    y: ArrayLike,
    scores: ArrayLike,
    classes: ArrayLike | None = None,
    *,
    kind: metrics.PrecisionKind = "voc07",
    label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Precision against recall, for one class or for each that has positives.

    Of more than eight classes, the four best and the four worst are named and the others are grey.

    Parameters
    ----------
    y, scores, classes, kind
        As for `metrics.average_precision`.
    label : str, optional
        The model's name in the legend.
    ax : Axes, optional
        By default, those of a new figure.

    Returns
    -------
    Axes
    """
    precisions = np.atleast_1d(metrics.average_precision(y, scores, kind, classes))
    if np.ndim(scores) == 1:
        truths, names = np.asarray(y)[None], [label or ""]
    else:
        labels = read_labels(y, classes)
        truths = labels.indicator.T
        names = [f"{name} ({label})" if label else str(name) for name in labels.classes]
    order = np.argsort(-precisions, kind="stable")[: np.isfinite(precisions).sum()]
    if not len(order):
        raise ValueError("y has no positives, so there is no curve to draw")

    ax = axes_or_new(ax)
    columns = np.reshape(scores, truths.T.shape).T
    for place, column in enumerate(order):
        curve = metrics.precision_recall_curve(truths[column], columns[column])
        if NAMED_AT_EACH_END <= place < len(order) - NAMED_AT_EACH_END:
            ax.plot(curve.recall, curve.precision, color="0.8", linewidth=0.7, zorder=1)
        else:
            name = f"AP {precisions[column]:.2f}  {names[column]}".rstrip()
            ax.plot(curve.recall, curve.precision, label=name)
    return _finish(ax, "Recall", "Precision", "lower left")


def reliability(
    y: ArrayLike,
    probabilities: ArrayLike,
    classes: ArrayLike | None = None,
    *,
    n_bins: int = 15,
    label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """How often predictions came true, against their probability. Larger dots hold more of them.

    A curve below the diagonal is overconfident.

    Parameters
    ----------
    y, probabilities, classes, n_bins
        As for `metrics.reliability_curve`.
    label : str, optional
        The model's name in the legend.
    ax : Axes, optional
        By default, those of a new figure.

    Returns
    -------
    Axes
    """
    curve = metrics.reliability_curve(y, probabilities, classes, n_bins)
    error = metrics.expected_calibration_error(y, probabilities, classes, n_bins)
    ax = axes_or_new(ax)
    _guide(ax, (0, 1), (0, 1), "Ideal")
    name = f"Error {error:.3f}  {label or ''}".rstrip()
    (line,) = ax.plot(curve.probability, curve.frequency, label=name)
    areas = 8 + 150 * curve.size / curve.size.max()
    ax.scatter(curve.probability, curve.frequency, areas, color=line.get_color(), clip_on=False)
    return _finish(ax, "Predicted probability", "Share that came true", "upper left")


def coverage(
    y: ArrayLike,
    p_values: ArrayLike,
    classes: ArrayLike | None = None,
    *,
    label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The share of true labels that prediction sets hold, for alpha from 0.01 to 0.5.

    Parameters
    ----------
    y : array-like of shape (n,) or (n, C)
        One label per row, or an indicator.
    p_values : array-like of shape (n, C)
    classes : array-like of shape (C,), optional
        The label of each column. By default, the sorted labels.
    label : str, optional
        The model's name in the legend.
    ax : Axes, optional
        By default, those of a new figure.

    Returns
    -------
    Axes
    """
    labels, p_values = read_labels(y, classes), real_matrix(p_values, "p_values", dtype=np.float64)
    shares = [coverage_report(labels, prediction_sets(p_values, a)).coverage for a in ALPHAS]
    ax = axes_or_new(ax)
    _guide(ax, (0, ALPHAS[-1]), (1, 1 - ALPHAS[-1]), "Promised")
    ax.plot(ALPHAS, shares, label=label or "Observed")
    return _finish(ax, "Alpha", "Coverage", "upper right")


def rejection(
    correct: ArrayLike, confidence: ArrayLike, *, label: str | None = None, ax: Axes | None = None
) -> Axes:
    """Accuracy on the answers that are kept, against the share of the least confident rejected.

    Parameters
    ----------
    correct, confidence
        As for `metrics.rejection_curve`.
    label : str, optional
        The model's name in the legend.
    ax : Axes, optional
        By default, those of a new figure.

    Returns
    -------
    Axes
    """
    curve = metrics.rejection_curve(correct, confidence)
    ax = axes_or_new(ax)
    ax.plot(curve.share_rejected, curve.accuracy, label=label)
    return _finish(ax, "Share rejected", "Accuracy on the rest", "lower right")


def _guide(ax: Axes, x: tuple[float, float], y: tuple[float, float], label: str) -> None:
    """Draw the ideal, unless an earlier call has."""
    if all(line.get_label() != label for line in ax.lines):
        ax.plot(x, y, "--", color="0.5", linewidth=1, label=label)


def _finish(ax: Axes, x_name: str, y_name: str, legend_place: Corner) -> Axes:
    ax.set(xlabel=x_name, ylabel=y_name, axisbelow=True)
    ax.margins(0.02)
    ax.grid(visible=True, color="0.93")
    show_legend(ax, legend_place)
    return ax
