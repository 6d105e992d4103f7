"""Small images with one textured square on noise, and sources that are learned in a moment."""

import numpy as np

from pinfast import Sample
from pinfast.descriptors import COL, ORH
from pinfast.encoding import FisherEncoder, ImageEncoder
from pinfast.images import Regions
from tests.categorizer.scenes import KINDS, texture

SHAPE, SIDE = (72, 96), 36


def objects(count, seed):
    """Samples with the square's box, and its kind."""
    rng = np.random.default_rng(seed)
    samples, y = [], np.resize(KINDS, count)
    for kind in y.tolist():
        pixels = np.array([0.3, 0.3, 0.7]) + rng.uniform(-0.1, 0.1, (*SHAPE, 3))
        top, left = (rng.integers(side - SIDE) for side in SHAPE)
        pixels[top : top + SIDE, left : left + SIDE] = texture(kind, rng, SIDE)
        box = [left, top, left + SIDE, top + SIDE]
        samples.append(Sample(pixels, regions=Regions(np.array([box]), [kind])))
    return samples, y


def mask_of(sample):
    left, top, right, bottom = sample.regions.boxes[0].astype(int)
    mask = np.zeros(SHAPE, bool)
    mask[top:bottom, left:right] = True
    return mask


def contrast(values, sample):
    """The map's mean on the square over its mean elsewhere."""
    return values[mask_of(sample)].mean() / values[~mask_of(sample)].mean()


def small_sources(**settings):
    return [
        ImageEncoder(kind(12, 6, 1), FisherEncoder(3, 8, max_iter=3, **settings))
        for kind in (ORH, COL)
    ]
