"""Small synthetic images, and a model that learns them in a moment."""

import numpy as np

from pinfast import Categorizer
from pinfast.descriptors import COL, ORH
from pinfast.encoding import FisherEncoder, ImageEncoder

KINDS = ("columns", "green", "rows")


def texture(kind, rng, side=40):
    """ORH alone tells rows from columns, and COL alone tells green from them."""
    wave = 0.25 * np.sin(np.arange(side) * rng.uniform(0.6, 1) + rng.uniform(0, 6))
    upright = kind == "columns" or (kind == "green" and rng.random() < 0.5)
    stripes = wave[None, :, None] if upright else wave[:, None, None]
    tint = [0.35, 0.6, 0.35] if kind == "green" else [0.45] * 3
    return tint + stripes + rng.uniform(-0.1, 0.1, (side, side, 3))


def scenes(count, seed):
    rng = np.random.default_rng(seed)
    y = np.resize(KINDS, count)
    return [texture(kind, rng) for kind in y], y


def pairs(count, seed):
    """Two textures side by side, and which they are: count x 2 indices into KINDS."""
    rng = np.random.default_rng(seed)
    kinds = rng.integers(3, size=(count, 2))
    return [np.hstack([texture(KINDS[kind], rng) for kind in pair]) for pair in kinds], kinds


def small_model(**settings):
    sources = {
        name: ImageEncoder(extractor(16, 6, 1), FisherEncoder(1, 8, max_iter=1))
        for name, extractor in (("orh", ORH), ("col", COL))
    }
    return Categorizer(**{"sources": sources, "n_folds": 3, "random_state": 0, **settings})
