"""One source's look at one image: the one place where an image becomes a vector."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from pinfast._utils.arrays import Array
from pinfast.descriptors import Patches
from pinfast.encoding._codes import Codes
from pinfast.encoding._encoder import Encoder
from pinfast.images import Picture, Sample


def weigh(saliency: Any, sample: Sample, boxes: Array) -> Array:
    """Patch weights from a map of `pinfast.saliency`, or from a function of these arguments.

    Parameters
    ----------
    saliency : object with ``weights(sample, boxes)``, or such a function
    sample : Sample
    boxes : ndarray of shape (T, 4)

    Returns
    -------
    ndarray of shape (T,) or (T, C)
    """
    return np.asarray(getattr(saliency, "weights", saliency)(sample, boxes))


@dataclass(frozen=True, eq=False)
class View:
    """The patches of an image or of its mirror image, and the maps that weight them.

    Attributes
    ----------
    encoder : Encoder
    sample : Sample
        The decoded image as it is, to which the maps refer.
    patches : Patches
    maps : sequence
        Each gives a vector of its own. None weights all patches alike.
    codes : Codes or None
        The patches' codes, if they have been assigned already.
    mirrored : bool
        Whether the patches are those of the mirror image.
    """

    encoder: Encoder
    sample: Sample
    patches: Patches
    maps: Sequence[Any]
    codes: Codes | None = None
    mirrored: bool = False

    @cached_property
    def boxes(self) -> Array:
        """Where the patches lie in the image as it is, of shape (T, 4)."""
        if not self.mirrored:
            return self.patches.boxes
        boxes = self.patches.boxes.copy()
        boxes[:, [0, 2]] = self.patches.shape[1] - boxes[:, [2, 0]]
        return boxes

    def weights(self, boxes: Array) -> list[Array]:
        """For each map, the weights of some boxes: one column, or one per class.

        Parameters
        ----------
        boxes : ndarray of shape (T, 4)

        Returns
        -------
        list of ndarrays of shape (T, 1) or (T, C)
        """
        parts = [
            np.ones(len(boxes), np.float32) if item is None else weigh(item, self.sample, boxes)
            for item in self.maps
        ]
        return [part[:, None] if part.ndim == 1 else part for part in parts]

    def vectors(self, threads: int) -> list[Array]:
        """For each map, an array with one vector per column of its weights.

        Parameters
        ----------
        threads : int
            The number of threads.

        Returns
        -------
        list of ndarrays of shape (1, length) or (C, length)
        """
        if all(item is None for item in self.maps):
            return [self._pool(None, threads)[None]] * len(self.maps)
        weights = self.weights(self.boxes)
        ends = np.cumsum([part.shape[1] for part in weights[:-1]], dtype=int)
        return np.split(self._pool(np.hstack(weights), threads), ends)

    def _pool(self, weights: Array | None, threads: int) -> Array:
        if self.codes is None:
            return self.encoder.encode(self.patches, weights, threads)
        return self.encoder.pool(self.codes, weights, threads)


def mirror_image(sample: Sample) -> Sample:
    """A decoded sample with left and right exchanged. One without pixels is returned as it is.

    Parameters
    ----------
    sample : Sample

    Returns
    -------
    Sample
    """
    picture = sample.image
    if not isinstance(picture, Picture):
        return sample
    return replace(
        sample, image=replace(picture, pixels=np.ascontiguousarray(picture.pixels[:, ::-1]))
    )
