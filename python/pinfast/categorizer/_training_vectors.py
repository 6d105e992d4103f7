"""Where the training images' vectors wait for the classifiers."""

import os
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import chain

from pinfast.arrays import Array
from pinfast.vectors import Vectors


def store_vectors(
    encodings: Iterator[list[Array]],
    n_images: int,
    memory_limit: float,
    cache_dir: str | os.PathLike[str] | None,
    cleanup: ExitStack,
) -> list[list[Vectors]]:
    """Gather what `Features.encode` gives into `Vectors`, by channel and column.

    An image's views are adjacent rows. All go to disk if together they outgrow ``memory_limit``.
    """
    first = next(encodings)
    views = len(first[0])
    total = sum(vectors[0].size for vectors in first)
    stores = [
        [
            cleanup.enter_context(
                Vectors(
                    n_images * views, len(vector), memory_limit * len(vector) / total, cache_dir
                )
            )
            for vector in vectors[0]
        ]
        for vectors in first
    ]
    for image, channels in enumerate(chain([first], encodings)):
        for columns, vectors in zip(stores, channels, strict=True):
            if vectors.shape[1] != len(columns):
                raise ValueError("some images have one saliency map and others one for each class")
            for column, store in enumerate(columns):
                store[image * views : (image + 1) * views] = vectors[:, column]
    return stores
