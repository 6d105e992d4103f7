"""One channel's classifier, and its density confidence if one is wanted."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pinfast._utils.arrays import Array
from pinfast._utils.progress import Progress
from pinfast._utils.registry import saveable
from pinfast.categorizer._foreign import ForeignClassifier
from pinfast.categorizer._parts import fresh, with_threads
from pinfast.classifiers import Classifier
from pinfast.confidence import DensityConfidence
from pinfast.folds import splits
from pinfast.labels import Labels
from pinfast.vectors import Vectors, to_float16

# Weights are halved to float16 only where that saves space and their size suits its range.
_HALVE_FROM = 100_000
_FLOAT16_PEAKS = (1e-3, 6e4)


@dataclass(frozen=True, eq=False)
class Rows:
    """What is known of each training image."""

    labels: Labels
    folds: Array
    groups: Array

    def for_class(self, index: int) -> "Rows":
        columns = slice(index, index + 1)
        labels = Labels(self.labels.classes[columns], self.labels.indicator[:, columns], True)
        return Rows(labels, self.folds, self.groups)


@saveable("categorizer.Channel", "classifiers", "confidences")
@dataclass(frozen=True, eq=False)
class Channel:
    """One classifier for all classes or, under a class-dependent map, one for each class."""

    classifiers: list[Any]
    confidences: list[Any]

    def scores(self, vectors: Array, threads: int) -> Array:
        """n x C for vectors of n x columns x length."""
        return np.hstack(
            [
                with_threads(classifier, threads).class_scores(vectors[:, column])
                for column, classifier in enumerate(self._checked(self.classifiers, vectors))
            ]
        )

    def confidence(self, vectors: Array, threads: int) -> Array:
        """n x columns."""
        return np.column_stack(
            [
                with_threads(confidence, threads).score_samples(vectors[:, column])
                for column, confidence in enumerate(self.confidences)
            ]
        )

    @staticmethod
    def _checked(parts: list[Any], vectors: Array) -> list[Any]:
        if vectors.shape[1] != len(parts):
            raise ValueError(
                f"the model was trained with {len(parts)} saliency maps an image, "
                f"not {vectors.shape[1]}"
            )
        return parts


def fit_channel(
    columns: list[Vectors], rows: Rows, classifier: Any, confidence: Any, progress: Progress | None
) -> tuple[Channel, Array, Array | None]:
    """The channel, its out-of-fold scores (n x C) and its held-out confidences (n x columns)."""
    n_classes = len(rows.labels.classes)
    if len(columns) not in (1, n_classes):
        raise ValueError(
            f"a saliency map has {len(columns)} layers, but there are {n_classes} classes"
        )
    channel, scores, confidences = Channel([], []), [], []
    for index, vectors in enumerate(columns):
        own_rows = rows if len(columns) == 1 else rows.for_class(index)
        model: Any = (
            fresh(classifier)
            if isinstance(classifier, Classifier)
            else ForeignClassifier(classifier)
        )
        if len(columns) > 1 and isinstance(weights := getattr(model, "class_weight", None), dict):
            (name,) = own_rows.labels.classes.tolist()
            model.set_params(class_weight={name: weights.get(name, 1)})
        model.fit(vectors, own_rows.labels, folds=rows.folds, progress=progress)
        scores.append(vars(model).pop("out_of_fold_scores_"))
        channel.classifiers.append(_compacted(model))
        if confidence is not None:
            fitted, held_out = _fit_confidence(confidence, vectors[:], rows)
            channel.confidences.append(fitted)
            confidences.append(held_out)
    return channel, np.hstack(scores), np.column_stack(confidences) if confidences else None


def _compacted(classifier: Any) -> Any:
    """A linear classifier as its weights alone."""
    if getattr(classifier, "kernel", None) == "linear":
        vars(classifier).pop("dual_coef_", None)
        peak = max(classifier.coef_.max(), -classifier.coef_.min())
        if classifier.coef_.size >= _HALVE_FROM and _FLOAT16_PEAKS[0] < peak < _FLOAT16_PEAKS[1]:
            classifier.coef_ = to_float16(classifier.coef_)
    return classifier


def _fit_confidence(template: Any, X: Array, rows: Rows) -> tuple[Any, Array]:
    if isinstance(template, DensityConfidence):
        fitted = fresh(template).fit(X, groups=rows.groups)
        return fitted, fitted.training_confidence_
    held_out = np.empty(len(X))
    for train, held in splits(rows.folds):
        held_out[held] = fresh(template).fit(X[train]).score_samples(X[held])
    return fresh(template).fit(X), held_out
