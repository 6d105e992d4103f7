"""Encoding the training images into matrices, in memory or on disk."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import partial

from pinfast import cluster
from pinfast._utils.arrays import Array
from pinfast._utils.progress import Progress, reported
from pinfast._utils.threads import map_in_order
from pinfast.categorizer._cache import Cache, VectorCache
from pinfast.categorizer._features import Features
from pinfast.categorizer._settings import Settings
from pinfast.categorizer._training_set import TrainingSet
from pinfast.images import Sample
from pinfast.vectors import Vectors

# For each channel, one matrix with a row per image; or one per class, if its map depends on that.
TrainingVectors = list[list[Vectors]]


def encode_images(
    features: Sequence[Features],
    data: TrainingSet,
    settings: Settings,
    held: ExitStack,
    cache: Cache | None,
    progress: Progress | None,
) -> TrainingVectors:
    """Each image's vectors under its own ``features``. They are freed when ``held`` closes.

    A cache needs the same features for every image.
    """
    known = None if cache is None else cache.vectors_under(features[0])
    encodings = _encodings(features, data.decoded or data.samples, known, settings.n_jobs)
    channels: TrainingVectors = []
    for row, encoding in reported(encodings, "encoding", len(data), progress):
        channels = channels or _allocate(encoding, len(data), settings, held)
        for columns, vectors in zip(channels, encoding, strict=True):
            if len(vectors) != len(columns):
                raise ValueError("some images have one saliency map, and others one per class")
            for matrix, vector in zip(columns, vectors, strict=True):
                matrix[row] = vector
    return channels


def _encodings(
    features: Sequence[Features],
    samples: Sequence[Sample],
    cache: VectorCache | None,
    n_jobs: int | None,
) -> Iterator[tuple[int, list[Array]]]:
    """Each image's number and vectors: first those in the cache, then the others, which join it."""
    missing = list(range(len(samples)))
    if cache is not None:
        missing = []
        read = map_in_order(lambda row, _: cache.read(row), range(len(samples)), n_jobs)
        for row, found in enumerate(read):
            if found is None:
                missing.append(row)
            else:
                yield row, found
    encode = partial(_encode, [features[row] for row in missing])
    encodings = cluster.map_samples(encode, [samples[row] for row in missing], n_jobs)
    for row, encoding in zip(missing, encodings, strict=True):
        if cache is not None:
            if row == missing[0]:
                cache.check_space(len(missing), encoding)
            cache.write(row, encoding)
        yield row, encoding


def _encode(features: list[Features], position: int, sample: Sample, threads: int) -> list[Array]:
    return features[position].encode(sample, threads)


def _allocate(
    example: list[Array], n_images: int, settings: Settings, matrices: ExitStack
) -> TrainingVectors:
    """Empty matrices for vectors like these. All go to disk if together they outgrow the limit."""
    limit_per_value = settings.memory_limit / sum(vectors.size for vectors in example)

    def matrix(length: int) -> Vectors:
        limit = limit_per_value * length
        return matrices.enter_context(Vectors(n_images, length, limit, settings.cache_dir))

    return [[matrix(len(vector)) for vector in vectors] for vectors in example]
