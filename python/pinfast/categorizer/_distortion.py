"""Altered copies of a few images, from which to learn a vocabulary that does not fit them exactly.

A vocabulary is fitted so that the vectors of its own images sum to zero. With few images per class,
each class has words of its own, so that sum is zero within the class. A held-out image then points
away from the rest of its class, although a new image does not.
"""

import math
from collections.abc import Sequence

import numpy as np
from PIL import Image

from pinfast._utils.threads import map_in_order
from pinfast.images import Picture, Sample, load_picture, to_pillow
from pinfast.labels import Labels

# With more images than either of these, no single image has a noticeable part in a vocabulary.
_MOST_PER_CLASS, _MOST_IMAGES = 12, 300
_LEAST_COPIES = 24
_MOST_PIXELS = 200_000
_TURNS = (
    Image.Transpose.ROTATE_90,
    Image.Transpose.ROTATE_180,
    Image.Transpose.ROTATE_270,
    Image.Transpose.FLIP_TOP_BOTTOM,
    Image.Transpose.TRANSPOSE,
    Image.Transpose.TRANSVERSE,
)


def are_few(labels: Labels) -> bool:
    """Whether a vocabulary would learn these images by heart."""
    return len(labels) <= min(_MOST_PER_CLASS * len(labels.classes), _MOST_IMAGES)


def distorted(samples: Sequence[Sample], seed: int, n_jobs: int | None) -> list[Sample]:
    """At least one copy of each sample: turned, cropped by up to half, and in new tones."""

    def copy(number: int, threads: int) -> Sample:
        rng, sample = np.random.default_rng([seed, number]), samples[number % len(samples)]
        image = to_pillow(load_picture(sample, _MOST_PIXELS).pixels)
        image = image.reduce(max(1, math.isqrt(image.width * image.height // _MOST_PIXELS)))
        image = image.transpose(_TURNS[rng.integers(len(_TURNS))])
        size = np.ceil(rng.uniform(0.5, 1) * np.array(image.size)).astype(int)
        corner = rng.integers(image.size - size + 1)
        image = image.crop((*corner.tolist(), *(corner + size).tolist()))
        tones = np.rint(255 * np.linspace(0, 1, 256) ** rng.uniform(0.6, 1.6)).astype(np.uint8)
        pixels = np.atleast_3d(tones[np.asarray(image)])
        picture = Picture(pixels, (image.height, image.width), sample.name)
        return Sample(picture, reading=sample.reading)

    return list(map_in_order(copy, range(max(len(samples), _LEAST_COPIES)), n_jobs))
