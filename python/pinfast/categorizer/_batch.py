"""Encoded images that wait to be scored together, in one pass over the classifiers' weights."""

import math
from typing import NamedTuple

import numpy as np

from pinfast._utils.arrays import Array
from pinfast.embedding import Appearance
from pinfast.images import Picture, Sample

_MOST_BYTES, _MOST_IMAGES = 1 << 25, 1024


class Encoded(NamedTuple):
    """One image's vectors, and whatever else later steps will need of it."""

    vectors: list[Array]
    sample: Sample | None = None
    appearance: Appearance | None = None


class Batch:
    """Images in the order of their arrival, with their positions among all that were given.

    Each vector is copied into a matrix as it arrives, and the matrices are kept after `clear`.
    Fresh memory for every batch would cost more than scoring it.
    """

    def __init__(self) -> None:
        self._matrices: list[Array] = []
        self.clear()

    def clear(self) -> None:
        self.rows: list[int] = []
        self.samples: list[Sample] = []
        self.appearances: list[Appearance] = []
        self._bytes = 0

    @property
    def vectors(self) -> list[Array]:
        """For each channel, of shape (n, columns, length). The next batch overwrites them."""
        return [matrix[: len(self.rows)] for matrix in self._matrices]

    @property
    def is_full(self) -> bool:
        return self._bytes >= _MOST_BYTES or len(self.rows) == _MOST_IMAGES

    def add(self, row: int, image: Encoded) -> None:
        size = sum(own.nbytes for own in image.vectors)
        self._store(image.vectors, most=min(math.ceil(_MOST_BYTES / size), _MOST_IMAGES))
        self.rows.append(row)
        self._bytes += size
        if image.appearance is not None:
            self.appearances.append(image.appearance)
        if image.sample is not None:
            self.samples.append(image.sample)
            picture = image.sample.image
            self._bytes += picture.pixels.nbytes if isinstance(picture, Picture) else 0

    def _store(self, vectors: list[Array], most: int) -> None:
        """The first image's vectors serve as the matrices, until a second image needs room."""
        if not self._matrices:
            self._matrices = [own[None] for own in vectors]
            return
        count = len(self.rows)
        for channel, own in enumerate(vectors):
            matrix = self._matrices[channel]
            if own.shape != matrix.shape[1:]:
                raise ValueError("some images have one saliency map, and others one per class")
            if count == len(matrix):
                self._matrices[channel] = np.empty((most, *own.shape), own.dtype)
                self._matrices[channel][:count] = matrix
            self._matrices[channel][count] = own
