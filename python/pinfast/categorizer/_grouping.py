"""Joining copies to the user's groups, and drawing folds that keep each group together."""

import warnings
from dataclasses import dataclass, replace

import numpy as np
import xxhash

from pinfast._utils.arrays import Array
from pinfast.categorizer._encoding import TrainingVectors
from pinfast.categorizer._features import Features
from pinfast.categorizer._settings import Settings
from pinfast.categorizer._training_set import TrainingSet
from pinfast.embedding import (
    VECTOR_BITS,
    Copies,
    CopyIndex,
    find_copies,
    fingerprints,
    joined,
    short_sketch,
)
from pinfast.encoding import FisherEncoder
from pinfast.folds import assign_folds
from pinfast.labels import Labels
from pinfast.vectors import Vectors

_CONFLICTS_NAMED = 3


@dataclass(frozen=True, eq=False)
class Duplicates:
    """The sets of training images that are copies, or are one picture under two labels."""

    copies: list[Array]
    conflicts: list[Array]
    index: CopyIndex


def group_copies(
    features: Features, vectors: TrainingVectors, data: TrainingSet, n_jobs: int | None
) -> tuple[TrainingSet, Duplicates]:
    """The training set in which copies share a group, and what was found.

    ``vectors`` begins with the channels of ``features``.
    """
    found, index = search_copies(features, vectors, data, n_jobs)
    conflicts = [rows for rows in _repeated(found.same) if _disagree(data.labels.indicator[rows])]
    _warn_of(conflicts, data)
    grouped = replace(data, groups=_with_copies(data.groups, found.near), pictures=found.near)
    return grouped, Duplicates(_repeated(found.near), conflicts, index)


def search_copies(
    features: Features, vectors: TrainingVectors, data: TrainingSet, n_jobs: int | None
) -> tuple[Copies, CopyIndex]:
    """The copies among the training images, and the index that recognises further ones."""
    firsts = [columns[0] for columns in vectors[: len(features.channels)]]
    # The longest Fisher vector says most about the individual image, or else the longest of all.
    sources = [source for source in features.sources.values() for _ in features.maps]
    is_fisher = [isinstance(source.encoder_, FisherEncoder) for source in sources]
    channel = max(range(len(firsts)), key=lambda index: (is_fisher[index], firsts[index].shape[1]))
    matrix, count = firsts[channel], len(data)
    with Vectors(count, min(VECTOR_BITS, matrix.shape[1])) as sketches:
        for rows, block in matrix.blocks():
            sketches[rows] = short_sketch(features.comparable(block, channel))
        centre = sketches.combine(np.full((1, count), 1 / count), n_jobs)[0]
        prints = np.vstack(
            [
                fingerprints(block - centre, data.appearances[rows])
                for rows, block in sketches.blocks()
            ]
        )
    exact = np.array([_digest([own]) for own in prints], np.uint64)
    # Only images with one fingerprint can be identical, so no others are read again.
    for alike in _repeated(np.unique(exact, return_inverse=True)[1]):
        for row in alike[:, None]:
            exact[row] = _digest([prints[row], *(own.directions(row) for own in firsts)])
    found = find_copies(prints, _class_sizes(data.labels), exact, matrix.shape[1], n_jobs)
    return found, CopyIndex.of(channel, matrix.shape[1], centre, prints, found.scales)


def _with_copies(given: Array, pictures: Array) -> Array:
    """Groups that keep copies together, and the ``given`` groups as far as that leaves folds.

    A few copies can chain most groups into one. They then move to the group of their first instead.
    If even that leaves one group, the given groups all held the same pictures, and are dropped.
    """
    merged = joined(given, pictures)
    if np.bincount(merged).max() <= max(len(given) / 2, np.bincount(given).max()):
        return merged
    moved = given[np.unique(pictures, return_index=True)[1][pictures]]
    return next(groups for groups in (moved, pictures, given) if np.ptp(groups))


def draw_folds(data: TrainingSet, settings: Settings) -> Array:
    """Each image's fold.

    There are no more folds than a typical class has groups. Otherwise a held-out image's class
    would be the smallest in its training, which counts against it more than a few images can make
    up for.
    """
    n_folds = settings.n_folds
    if not data.labels.multilabel:
        sizes = np.sort(data.groups_per_class())
        sizes = sizes[sizes > 1]  # a class of one group is never both trained on and held out
        n_folds = min(n_folds, int(sizes[(len(sizes) - 1) // 2])) if len(sizes) else n_folds
    return assign_folds(data.labels, n_folds, data.groups, settings.seed)


def _class_sizes(labels: Labels) -> Array:
    """How many images share each image's class; all of them, with several labels per image."""
    if labels.indices is None:
        return np.full(len(labels), len(labels))
    return np.bincount(labels.indices)[labels.indices]


def _digest(parts: list[Array]) -> int:
    return xxhash.xxh3_64_intdigest(b"".join(part.data for part in parts))


def _repeated(numbers: Array) -> list[Array]:
    """The positions of each number that occurs more than once."""
    rows = np.flatnonzero(np.bincount(numbers)[numbers] > 1)
    rows = rows[np.argsort(numbers[rows], kind="stable")]
    return np.split(rows, np.flatnonzero(np.diff(numbers[rows])) + 1) if len(rows) else []


def _disagree(indicator: Array) -> bool:
    return bool(((indicator == 1).any(axis=0) & (indicator == 0).any(axis=0)).any())


def _warn_of(conflicts: list[Array], data: TrainingSet) -> None:
    named = [" = ".join(map(data.describe, rows[:4])) for rows in conflicts[:_CONFLICTS_NAMED]]
    if named:
        rest = f"; and {len(conflicts) - len(named):,} more" if len(conflicts) > len(named) else ""
        warnings.warn(f"one picture has different labels: {'; '.join(named)}{rest}", stacklevel=4)
