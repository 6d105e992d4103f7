"""The images that training uses, and the check that each can be read."""

import os
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from pinfast import cluster
from pinfast._utils.arrays import Array
from pinfast._utils.progress import Progress, reported
from pinfast.categorizer._features import Features
from pinfast.descriptors import ORH, Extractor
from pinfast.images import Sample, Shape, load_picture, with_reading
from pinfast.labels import Labels, distinct_values, read_labels, read_training_labels
from pinfast.saliency import supplied_map

# Called with the sample that could not be read, and the reason.
ErrorHandler: TypeAlias = Callable[[Sample, ValueError], object]


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """Images with their labels and group numbers, and their positions among those given."""

    samples: list[Sample]
    labels: Labels
    groups: Array
    rows: Array

    def __len__(self) -> int:
        return len(self.samples)

    def take(self, rows: Array) -> "TrainingSet":
        """Some of the images, without any class that can no longer be learned from them."""
        if len(rows) == len(self):
            return self
        samples = [self.samples[row] for row in rows]
        labels = _learnable(self.labels.take(rows))
        return TrainingSet(samples, labels, self.groups[rows], self.rows[rows])


def read_training_set(samples: list[Sample], y: Any, groups: Any) -> TrainingSet:
    """Check the labels and the groups, without reading an image."""
    labels, rows = read_training_labels(y, len(samples), samples), np.arange(len(samples))
    numbers = rows if groups is None else distinct_values(groups, "groups")[1]
    if len(numbers) != len(samples):
        raise ValueError(f"groups has {len(numbers)} values, but there are {len(samples)} images")
    if not numbers.any():
        raise ValueError("holding images out needs at least 2 images in different groups")
    return TrainingSet(samples, labels, numbers, rows)


def readable_rows(
    samples: Sequence[Sample],
    features: Features,
    n_jobs: int | None,
    on_error: ErrorHandler | None,
    progress: Progress | None,
) -> Array:
    """The positions of the samples that can be read. Without ``on_error``, any other is an error.

    Files are decoded at their smallest size, which costs little beside encoding them, so that a bad
    one is found before the long work begins.
    """
    problems = cluster.map_samples(partial(_problem_with, features), samples, n_jobs)
    kept = []
    for row, problem in enumerate(reported(problems, "checking files", len(samples), progress)):
        if problem is None:
            kept.append(row)
        elif on_error is None:
            raise problem
        else:
            on_error(samples[row], problem)
    if not kept:
        raise ValueError(f"none of the images can be read; {problem}")
    return np.array(kept)


def _problem_with(features: Features, row: int, sample: Sample, threads: int) -> ValueError | None:
    given = [source.extractor or ORH() for source in features.sources.values()]
    extractors = [item for item in given if isinstance(item, Extractor)]
    without_pixels = [item for item in extractors if item.max_pixels == 0]

    def check_size(sides: Shape) -> None:
        for extractor in extractors:
            extractor.check_size(sides)

    try:
        for extractor in without_pixels:
            extractor.stream(sample)
        if len(without_pixels) < len(given):
            load_picture(
                with_reading(sample, features.reading), max_pixels=1, check_size=check_size
            )
        if features.needs_supplied_maps and isinstance(
            sample.saliency_map, str | os.PathLike | None
        ):
            supplied_map(sample)
    except ValueError as error:
        return error
    return None


def _learnable(labels: Labels) -> Labels:
    """The labels without any class that has no image with it, or none without it."""
    kept = (labels.indicator == 1).any(axis=0) & (labels.indicator == 0).any(axis=0)
    if not kept.any():
        raise ValueError("all the images have the same label; training needs at least two classes")
    if not kept.all():
        lost = ", ".join(map(repr, labels.classes[~kept].tolist()))
        warnings.warn(f"left out {lost}, which no image has, or every image", stacklevel=4)
    if labels.indices is None:
        return Labels(labels.classes[kept], labels.indicator[:, kept], multilabel=True)
    return read_labels(labels, labels.classes[kept])
