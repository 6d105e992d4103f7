"""Average precision, accuracy and calibration error, and the points of their curves.

In an indicator, 1 is positive, 0 or -1 is negative, and NaN is left out.
"""

import warnings
from typing import Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import ArrayLike

from pinfast._utils.arrays import Array, real_array, real_matrix, whole_number
from pinfast.labels import distinct_values, read_labels

__all__ = [
    "PrecisionRecall",
    "Rejection",
    "Reliability",
    "average_precision",
    "expected_calibration_error",
    "mean_average_precision",
    "mean_class_accuracy",
    "precision_recall_curve",
    "rejection_curve",
    "reliability_curve",
]

PrecisionKind = Literal["voc07", "all-point", "non-interpolated"]
MAX_BINS = 1_000_000


class PrecisionRecall(NamedTuple):
    """Precision and recall after each item, from the highest score down.

    Attributes
    ----------
    precision, recall : ndarrays of shape (n,)
    """

    precision: Array
    recall: Array


class Reliability(NamedTuple):
    """How often predictions came true, for each bin that holds any.

    Attributes
    ----------
    probability : ndarray of shape (bins,)
        The mean probability in the bin.
    frequency : ndarray of shape (bins,)
        The share that came true.
    size : int ndarray of shape (bins,)
    """

    probability: Array
    frequency: Array
    size: Array


class Rejection(NamedTuple):
    """The accuracy on what is left after each share of the least confident is rejected.

    Attributes
    ----------
    share_rejected, accuracy : ndarrays of shape (n,)
    """

    share_rejected: Array
    accuracy: Array


def average_precision(
    y: ArrayLike, scores: ArrayLike, kind: PrecisionKind = "voc07", classes: ArrayLike | None = None
) -> float | Array:
    """The average precision of one class, or of each column of ``scores``.

    Parameters
    ----------
    y : array-like of shape (n,) or (n, C)
        An indicator shaped like ``scores``, or one label for each row of a score matrix.
    scores : array-like of shape (n,) or (n, C)
        Higher means more likely positive. Ties keep their input order, as in PASCAL VOC.
    kind : {"voc07", "all-point", "non-interpolated"}
        With env(r) the best precision at a recall of r or more: the mean of env at 0, 0.1, ..., 1
        (VOC 2007); the mean of env at each positive (VOC 2010 on); or the mean precision at each
        positive (scikit-learn's, where no scores tie).
    classes : array-like of shape (C,), optional
        The label of each column, if ``y`` holds labels. By default, the sorted labels.

    Returns
    -------
    float or ndarray of shape (C,)
        NaN for a class without positives.

    Examples
    --------
    >>> average_precision([1, 0, 1], [0.9, 0.8, 0.1], kind="all-point")
    0.833...
    """
    if kind not in get_args(PrecisionKind):
        raise ValueError(f"kind must be one of {get_args(PrecisionKind)}, not {kind!r}")
    scores = real_array(scores, "scores", np.float64)
    if scores.ndim == 1:
        return _ranked_precision(_ranked_hits(_one_class(y, scores), scores), kind)
    scores = real_matrix(scores, "scores", dtype=np.float64)
    indicator = read_labels(y, classes).indicator
    _check_columns(indicator, scores, "scores")
    columns = zip(indicator.T, scores.T, strict=True)
    return np.array([_ranked_precision(_ranked_hits(*column), kind) for column in columns])


def mean_average_precision(
    y: ArrayLike, scores: ArrayLike, kind: PrecisionKind = "voc07", classes: ArrayLike | None = None
) -> float:
    """The mean of `average_precision` over classes. Those without positives are left out.

    Parameters
    ----------
    y, scores, kind, classes
        As for `average_precision`.

    Returns
    -------
    float
        NaN if no class has a positive.
    """
    precisions = np.atleast_1d(average_precision(y, scores, kind, classes))
    empty = np.isnan(precisions)
    if empty.any():
        warnings.warn(
            f"{empty.sum()} of {empty.size} classes have no positives and are left out of the mean",
            stacklevel=2,
        )
    return np.nan if empty.all() else float(precisions[~empty].mean())


def precision_recall_curve(y: ArrayLike, scores: ArrayLike) -> PrecisionRecall:
    """The precision and the recall of one class, down its ranking.

    Parameters
    ----------
    y : array-like of shape (n,)
        An indicator.
    scores : array-like of shape (n,)
        Higher means more likely positive.

    Returns
    -------
    PrecisionRecall

    Raises
    ------
    ValueError
        If ``y`` has no positives.
    """
    scores = real_array(scores, "scores", np.float64)
    found = np.cumsum(_ranked_hits(_one_class(y, scores), scores))
    if not found.any():
        raise ValueError("y has no positives, so recall is undefined")
    return PrecisionRecall(found / np.arange(1, len(found) + 1), found / found[-1])


def mean_class_accuracy(y: ArrayLike, predicted: ArrayLike) -> float:
    """The share of right answers within each class of ``y``, averaged over those classes.

    Parameters
    ----------
    y, predicted : array-like of shape (n,)
        The true and the predicted labels.

    Returns
    -------
    float

    Examples
    --------
    >>> mean_class_accuracy(["cat", "cat", "cat", "dog"], ["cat", "cat", "cat", "cat"])
    0.5
    """
    labels = read_labels(y)
    if labels.indices is None:
        raise ValueError("y must hold one label per image; for several, use mean_average_precision")
    names, answers = distinct_values(predicted, "predicted")
    if len(answers) != len(labels.indices):
        raise ValueError(f"predicted has {len(answers)} labels, but y has {len(labels.indices)}")
    correct = labels.classes[labels.indices] == names.astype(object)[answers]
    present, sizes = np.unique(labels.indices, return_counts=True)
    return float(np.mean(np.bincount(labels.indices, correct)[present] / sizes))


def reliability_curve(
    y: ArrayLike, probabilities: ArrayLike, classes: ArrayLike | None = None, n_bins: int = 15
) -> Reliability:
    """How often predictions came true, in bins of equal width of their probability.

    Parameters
    ----------
    y : array-like of shape (n,) or (n, C)
        With one label per row, the best class of each row is judged. With an indicator, every
        entry that is not NaN is.
    probabilities : array-like of shape (n, C)
    classes : array-like of shape (C,), optional
        The label of each column, if ``y`` holds labels. By default, the sorted labels.
    n_bins : int

    Returns
    -------
    Reliability
    """
    whole_number(n_bins, "n_bins", most=MAX_BINS)
    probabilities = real_matrix(probabilities, "probabilities", dtype=np.float64)
    labels = read_labels(y, classes)
    _check_columns(labels.indicator, probabilities, "probabilities")
    if probabilities.min() < 0 or probabilities.max() > 1:
        raise ValueError("probabilities must lie in [0, 1]; fusion.ScoreCalibrator converts scores")
    if labels.multilabel:
        known = ~np.isnan(labels.indicator)
        claimed, true = probabilities[known], labels.indicator[known] > 0
    else:
        claimed, true = probabilities.max(axis=1), probabilities.argmax(axis=1) == labels.indices
    bins = np.minimum((claimed * n_bins).astype(np.intp), n_bins - 1)
    occupied, size = np.unique(bins, return_counts=True)
    return Reliability(
        np.bincount(bins, claimed)[occupied] / size, np.bincount(bins, true)[occupied] / size, size
    )


def expected_calibration_error(
    y: ArrayLike, probabilities: ArrayLike, classes: ArrayLike | None = None, n_bins: int = 15
) -> float:
    """The gap between probability and frequency in `reliability_curve`, weighted by bin size.

    Parameters
    ----------
    y, probabilities, classes, n_bins
        As for `reliability_curve`.

    Returns
    -------
    float
    """
    curve = reliability_curve(y, probabilities, classes, n_bins)
    return float(np.average(np.abs(curve.probability - curve.frequency), weights=curve.size))


def rejection_curve(correct: ArrayLike, confidence: ArrayLike) -> Rejection:
    """Accuracy after rejecting the 0, 1, ..., n - 1 least confident answers, ties by index.

    Parameters
    ----------
    correct : array-like of shape (n,)
        Whether each answer was right.
    confidence : array-like of shape (n,)
        Anything that is larger for a surer answer.

    Returns
    -------
    Rejection
    """
    correct = real_array(correct, "correct", np.float64)
    confidence = real_array(confidence, "confidence", np.float64)
    if correct.ndim != 1 or correct.shape != confidence.shape or not correct.size:
        raise ValueError(
            "correct and confidence need one value per answer, "
            f"not shapes {correct.shape} and {confidence.shape}"
        )
    if not np.isin(correct, (0, 1)).all():
        raise ValueError("correct must be true or false for each answer, such as predicted == y")
    count = len(correct)
    surest_first = correct[np.argsort(confidence, kind="stable")[::-1]]
    accuracy = np.cumsum(surest_first) / np.arange(1, count + 1)
    return Rejection(np.arange(count) / count, accuracy[::-1])


def _one_class(y: ArrayLike, scores: Array) -> Array:
    indicator = np.asarray(y)
    if scores.ndim != 1 or indicator.shape != scores.shape:
        raise ValueError(
            f"y and scores of one class must both have shape (n,), not {indicator.shape} and "
            f"{scores.shape}"
        )
    numeric = indicator.dtype.kind in "biuf"
    if not numeric or not (np.isin(indicator, (1, 0, -1)) | np.isnan(indicator)).all():
        raise ValueError("y must hold 1 (positive), 0 or -1 (negative) or NaN; try y == label")
    return indicator


def _check_columns(indicator: Array, values: Array, name: str) -> None:
    if indicator.shape != values.shape:
        raise ValueError(
            f"{name} has shape {values.shape}, but y has {len(indicator)} rows and "
            f"{indicator.shape[1]} classes; if y lacks some classes, list them all in classes"
        )


def _ranked_hits(indicator: Array, scores: Array) -> Array:
    known = ~np.isnan(indicator)
    return (indicator[known] > 0)[np.argsort(-scores[known], kind="stable")]


def _ranked_precision(hits: Array, kind: PrecisionKind) -> float:
    ranks = np.flatnonzero(hits) + 1
    positives = len(ranks)
    if not positives:
        return np.nan
    precision = np.arange(1, positives + 1) / ranks
    if kind == "non-interpolated":
        return float(precision.mean())
    envelope = np.maximum.accumulate(precision[::-1])[::-1]
    if kind == "all-point":
        return float(envelope.mean())
    # Recall j / 10 takes ceil(j P / 10) positives: in integers, since 3 * 0.1 > 0.3 in floats.
    needed = -(-np.arange(11) * positives // 10)
    return float(envelope[np.maximum(needed, 1) - 1].mean())
