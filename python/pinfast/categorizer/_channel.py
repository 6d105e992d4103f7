"""Each channel's classifier, and its density confidence if one is wanted."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pinfast._utils.arrays import Array, finite_extremes
from pinfast._utils.progress import Progress, reported
from pinfast._utils.registry import saveable
from pinfast._utils.threads import blas_limit, thread_count
from pinfast.categorizer._encoding import TrainingVectors
from pinfast.categorizer._features import Features
from pinfast.categorizer._foreign import cross_fit_confidence, new_classifier
from pinfast.categorizer._kernel_sum import train_jointly
from pinfast.categorizer._parts import with_threads
from pinfast.categorizer._settings import Settings
from pinfast.categorizer._training_set import TrainingSet
from pinfast.classifiers import Classifier
from pinfast.labels import Labels
from pinfast.vectors import Vectors

# LAPACK's rounding depends on its threads, so it gets only one until that would cost real time.
_SERIAL_LAPACK_ROWS = 5000


class ChannelScores(NamedTuple):
    """What a fusion rule takes: two arrays of shape (channels, n, C), the second optional."""

    scores: Array
    confidences: Array | None

    @classmethod
    def stack(cls, parts: list[tuple[Array, Array | None]]) -> "ChannelScores":
        """From each channel's scores, and its confidences with one column or one per class."""
        confidences = [np.broadcast_to(own, s.shape) for s, own in parts if own is not None]
        return cls(np.array([s for s, _ in parts]), np.array(confidences) if confidences else None)

    def take(self, rows: Array) -> "ChannelScores":
        confidences = None if self.confidences is None else self.confidences[:, rows]
        return ChannelScores(self.scores[:, rows], confidences)


@saveable("categorizer.Channel", "classifiers", "confidences")
@dataclass(frozen=True, eq=False)
class Channel:
    """What has been learned from one channel's vectors.

    Attributes
    ----------
    classifiers : list
        One for all classes or, under a map that depends on the class, one per class.
    confidences : list
        A density beside each classifier, or none.
    """

    classifiers: list[Any]
    confidences: list[Any]

    def score(self, vectors: Array, threads: int = 1) -> tuple[Array, Array | None]:
        """Score some images.

        Parameters
        ----------
        vectors : ndarray of shape (n, columns, length)
        threads : int

        Returns
        -------
        scores : ndarray of shape (n, C)
        confidences : ndarray of shape (n, columns), or None
        """
        if vectors.shape[1] != len(self.classifiers):
            raise ValueError(
                f"the model was trained with {len(self.classifiers)} saliency maps per image, "
                f"not {vectors.shape[1]}"
            )
        # As in training, a classifier gets `Vectors`, unchecked. Any NaN shows in the few scores.
        scores = [
            with_threads(classifier, threads).class_scores(Vectors.wrap(vectors[:, column]))
            for column, classifier in enumerate(self.classifiers)
        ]
        confidences = [
            with_threads(confidence, threads).score_samples(vectors[:, column])
            for column, confidence in enumerate(self.confidences)
        ]
        joined = np.hstack(scores)
        finite_extremes(joined, "scores")
        return joined, np.column_stack(confidences) if confidences else None


def check_memory(features: Features, data: TrainingSet, settings: Settings) -> None:
    """Raise MemoryError if the classifier could not be fitted to vectors of these lengths."""
    classifier = new_classifier(settings.classifier, settings.class_weight, data.labels)
    for source in features.sources.values():
        classifier.check_memory(len(data), source.encoder_.length_)


def train_channels(
    features: Features,
    vectors: TrainingVectors,
    data: TrainingSet,
    folds: Array,
    settings: Settings,
    progress: Progress | None,
) -> tuple[list[Channel], ChannelScores]:
    """The channels, and each image's scores under classifiers that did not see its fold."""
    weights = _kernel_weights(features, vectors, settings)
    with blas_limit(1 if len(data) <= _SERIAL_LAPACK_ROWS else thread_count(settings.n_jobs)):
        if weights is None:
            trained = [
                _train_channel(columns, data, folds, settings, progress)
                for columns in reported(vectors, "training classifiers", len(vectors), progress)
            ]
        else:
            matrices = [matrix for [matrix] in vectors]
            parts, scores = train_jointly(matrices, weights, data, folds, settings, progress)
            # Only the sum of the parts' held-out scores is known, and the rule needs no more.
            trained = [(Channel([part], []), (scores / len(parts), None)) for part in parts]
    return [channel for channel, _ in trained], ChannelScores.stack([own for _, own in trained])


def _kernel_weights(
    features: Features, vectors: TrainingVectors, settings: Settings
) -> list[float] | None:
    """Each channel's weight, if the fusion rule adds kernels and the other parts allow that."""
    weights = [settings.fusion.kernel_weight(name) for name in features.sources]
    is_linear = (
        isinstance(settings.classifier, Classifier) and settings.classifier.kernel == "linear"
    )
    if None in weights or not is_linear or any(len(columns) > 1 for columns in vectors):
        return None
    return [weight for weight in weights if weight is not None for _ in features.maps]


def _train_channel(
    columns: list[Vectors],
    data: TrainingSet,
    folds: Array,
    settings: Settings,
    progress: Progress | None,
) -> tuple[Channel, tuple[Array, Array | None]]:
    channel, scores, confidences = Channel([], []), [], []
    for vectors, labels in zip(columns, _labels_by_column(data.labels, len(columns)), strict=True):
        classifier = new_classifier(settings.classifier, settings.class_weight, labels)
        scores.append(
            classifier.cross_fit(vectors, labels, folds, progress=progress, groups=data.groups)
        )
        channel.classifiers.append(classifier.compact())
        if settings.confidence is not None:
            fitted, held_out = cross_fit_confidence(
                settings.confidence, vectors[:], folds, data.groups
            )
            channel.confidences.append(fitted)
            confidences.append(held_out)
    return channel, (np.hstack(scores), np.column_stack(confidences) if confidences else None)


def _labels_by_column(labels: Labels, n_columns: int) -> list[Labels]:
    """All the labels for a lone column of vectors; otherwise one class for each."""
    if n_columns == 1:
        return [labels]
    if n_columns != len(labels.classes):
        raise ValueError(
            f"a saliency map has {n_columns} layers, but there are {len(labels.classes)} classes"
        )
    return [
        Labels(labels.classes[[index]], labels.indicator[:, [index]], multilabel=True)
        for index in range(n_columns)
    ]
