"""The images that training uses, and the check that each can be read."""

import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from pinfast import cluster
from pinfast._utils.arrays import Array
from pinfast._utils.progress import Progress, reported
from pinfast.categorizer._features import Features
from pinfast.descriptors import ORH, decoded, reads_pixels
from pinfast.embedding import Appearance, appearance_of
from pinfast.images import Picture, Sample, image_path, with_reading
from pinfast.labels import Labels, distinct_values, read_labels, read_training_labels
from pinfast.saliency import supplied_map

# Called with the sample that could not be read, and the reason.
ErrorHandler: TypeAlias = Callable[[Sample, ValueError], object]

# Of pictures that are kept from the check of the files, so that they are decoded only once.
_KEPT_BYTES = 1 << 28


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """Images with their labels and group numbers, and their positions among those given.

    ``decoded`` holds the samples again, with the pictures that the check of the files could keep.
    ``pictures`` has a number that copies share, once those have been looked for.
    """

    samples: list[Sample]
    labels: Labels
    groups: Array
    rows: Array
    appearances: Sequence[Appearance] = ()
    decoded: Sequence[Sample] = ()
    pictures: Array = field(default_factory=lambda: np.empty(0, int))

    def __len__(self) -> int:
        return len(self.samples)

    def groups_per_class(self) -> Array:
        """How many groups hold each class, with one label per image."""
        assert self.labels.indices is not None
        pairs = np.unique([self.labels.indices, self.groups], axis=1)
        return np.bincount(pairs[0], minlength=len(self.labels.classes))

    def describe(self, row: int) -> str:
        """What a message calls an image."""
        sample = self.samples[row]
        return sample.name if image_path(sample) else f"image {self.rows[row]}"


class Checked(NamedTuple):
    """An image that can be read. The sample may hold its decoded picture."""

    sample: Sample
    appearance: Appearance


def read_training_set(samples: list[Sample], y: Any, groups: Any) -> TrainingSet:
    """Check the labels and the groups, without reading an image."""
    labels, rows = read_training_labels(y, len(samples), samples), np.arange(len(samples))
    return TrainingSet(samples, labels, _checked_groups(group_numbers(groups, len(samples))), rows)


def group_numbers(groups: Any, n_images: int) -> Array:
    """A number for each image's group. Without ``groups``, each image is alone in one."""
    numbers = np.arange(n_images) if groups is None else distinct_values(groups, "groups")[1]
    if len(numbers) != n_images:
        raise ValueError(f"groups has {len(numbers)} values, but there are {n_images} images")
    return numbers


def check_images(
    data: TrainingSet,
    features: Features,
    n_jobs: int | None,
    on_error: ErrorHandler | None,
    progress: Progress | None,
    known: Mapping[int, Appearance],
) -> TrainingSet:
    """The images that can be read, without any class that can no longer be learned from them.

    Those whose appearance is ``known`` are not read again, unless they need a map as well.
    """
    samples = [with_reading(sample, features.reading) for sample in data.samples]
    known = {} if features.needs_supplied_maps else known
    checked = readable(samples, features, n_jobs, on_error, progress, known)
    rows = list(checked)
    return TrainingSet(
        [samples[row] for row in rows],
        _learnable(data.labels.take(rows)),
        _checked_groups(data.groups[rows]),
        data.rows[rows],
        [image.appearance for image in checked.values()],
        [image.sample for image in checked.values()],
    )


def readable(
    samples: Sequence[Sample],
    features: Features,
    n_jobs: int | None,
    on_error: ErrorHandler | None,
    progress: Progress | None,
    known: Mapping[int, Appearance] | None = None,
) -> dict[int, Checked]:
    """By position, each sample that can be read. The first ones stay decoded, unless on a cluster.

    Without ``on_error``, any other is an error, which is thus found before the long work begins.
    """
    check = partial(_check_image, features, not cluster.is_in_use())
    checked = {row: Checked(samples[row], own) for row, own in (known or {}).items()}
    rows, size = [row for row in range(len(samples)) if row not in checked], 0
    results = cluster.map_samples(check, (samples[row] for row in rows), n_jobs)
    results = reported(results, "checking files", len(rows), progress)
    for row, result in zip(rows, results, strict=True):
        if not isinstance(result, ValueError):
            picture, appearance = result
            size += picture.pixels.nbytes if picture else 0
            image = picture if picture and size <= _KEPT_BYTES else samples[row].image
            checked[row] = Checked(replace(samples[row], image=image), appearance)
        elif on_error is None:
            raise result
        else:
            on_error(samples[row], result)
    if not checked:
        raise ValueError(f"none of the images can be read; {result}")
    return dict(sorted(checked.items()))


def _check_image(
    features: Features, wants_picture: bool, row: int, sample: Sample, threads: int
) -> tuple[Picture | None, Appearance] | ValueError:
    extractors = [source.extractor or ORH() for source in features.sources.values()]
    map_is_a_file = isinstance(sample.saliency_map, str | os.PathLike | None)
    try:
        image = decoded_for_all(sample, extractors).image
        if features.needs_supplied_maps and map_is_a_file:
            supplied_map(sample)
    except ValueError as error:
        return error
    return image if wants_picture and isinstance(image, Picture) else None, appearance_of(image)


def decoded_for_all(sample: Sample, extractors: Sequence[Any]) -> Sample:
    """The decoded sample. It is an error if any precomputed descriptors are missing or wrong."""
    for extractor in extractors:
        if not reads_pixels(extractor):
            extractor.stream(sample)
    return decoded(sample, extractors)


def _checked_groups(numbers: Array) -> Array:
    if not np.ptp(numbers):
        raise ValueError("holding images out needs at least 2 images in different groups")
    return numbers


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
