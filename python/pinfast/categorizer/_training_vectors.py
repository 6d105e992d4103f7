"""Where the training images' vectors wait for the classifiers."""

import os
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import chain

from pinfast._utils.arrays import Array
from pinfast.vectors import Vectors


def store_vectors(
    encodings: Iterator[list[Array]],
    n_images: int,
    memory_limit: float,
    cache_dir: str | os.PathLike[str] | None,
    cleanup: ExitStack,
) -> list[list[Vectors]]:
    """Gather what `Features.encode` gives into `Vectors`, by channel and column.

    All go to disk if together they outgrow ``memory_limit``.
    """
    first = next(encodings)
    limit_per_value = memory_limit / sum(vectors.size for vectors in first)
    stores = [
        [
            cleanup.enter_context(
                Vectors(n_images, len(vector), limit_per_value * len(vector), cache_dir)
            )
            for vector in vectors
        ]
        for vectors in first
    ]
    for image, channels in enumerate(chain([first], encodings)):
        for columns, vectors in zip(stores, channels, strict=True):
            if len(vectors) != len(columns):
                raise ValueError("some images have one saliency map and others one for each class")
            for store, vector in zip(columns, vectors, strict=True):
                store[image] = vector
    return stores
