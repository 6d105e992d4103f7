"""How much each patch adds to a classifier's score.

A linear classifier of Fisher vectors is taken apart exactly. Every normalisation multiplies each
value by a positive factor, so the score less its bias is a sum of one share per patch. Any other
classifier is probed by occlusion: each place is hidden, and shown alone, through the patch weights.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pinfast._utils.arrays import Array, weight_array
from pinfast.encoding import Codes, Encoder, FisherEncoder
from pinfast.saliency._grid import Grid
from pinfast.saliency._patch_vectors import PatchVectors
from pinfast.vectors import to_float32

_OCCLUDED_PLACES = 80
_PLACES_AT_ONCE = 16


def patch_shares(
    encoder: Encoder,
    codes: Codes,
    weights: ArrayLike,
    classifier: Any,
    columns: ArrayLike,
    threads: int = 1,
) -> tuple[Array, bool]:
    """Each patch's part of the scores that a classifier gives to one image's vector.

    Parameters
    ----------
    encoder : Encoder
        Fitted.
    codes : Codes
        The image's T patches, with boxes, from ``encoder.assign``.
    weights : array-like of shape (T,)
        The patch weights that the vector is pooled under. All zeros mean equal weights.
    classifier : classifier of `pinfast.classifiers`
        Fitted to the encoder's vectors. Any object with ``class_scores`` and ``linear_weights``
        will do.
    columns : array-like of shape (m,)
        The columns of the scores to explain.
    threads : int

    Returns
    -------
    shares : ndarray of shape (T, m)
    exact : bool
        True for a linear classifier of Fisher vectors, whose shares add up to each score less its
        bias. Otherwise they are estimated by occlusion.
    """
    given = weight_array(weights, "weights", len(codes.patches), np.float64)
    weights = (given / given.max() if given.any() else np.ones_like(given)).astype(np.float32)
    linear = classifier.linear_weights()
    if linear is not None and isinstance(encoder, FisherEncoder):
        return _exact_shares(encoder, codes, weights, to_float32(linear[columns]), threads), True

    def scores(weightings: Array) -> Array:
        return classifier.class_scores(encoder.pool(codes, weightings, threads))[:, columns]

    return _occlusion_shares(codes, weights, scores), False


def _exact_shares(
    encoder: FisherEncoder, codes: Codes, weights: Array, coefficients: Array, threads: int
) -> Array:
    raw = encoder.pool(codes, weights, threads, normalize=False)
    vector = encoder.pool(codes, weights, threads)
    gains = np.divide(vector, raw, out=np.zeros_like(raw), where=raw != 0)
    regions = encoder.regions(codes.patches)
    on_raw = (coefficients * gains).reshape(
        len(coefficients), len(regions), 2, *encoder.gmm_.means_.shape
    )
    patches = PatchVectors.of(encoder, codes, cutoff=0)
    shares = np.zeros((len(weights), len(coefficients)), np.float32)
    for region, inside in enumerate(regions & (weights > 0)):
        means, deviations = on_raw[:, region].transpose(1, 2, 0, 3)
        models = np.concatenate([means, deviations, np.zeros_like(means[..., :1])], axis=2)
        parts = weights[inside, None] / weights[inside].sum()
        shares[inside] += parts * patches.take(inside).products(models)[0]
    return shares


def _occlusion_shares(codes: Codes, weights: Array, scores: Callable[[Array], Array]) -> Array:
    """Each place's effect, shared among its patches.

    The effect is the mean of the score's fall without the place, and of how far the place alone
    outscores the average one. The fall would miss a large object, since the rest of it stands in.
    """
    # A place is a tent on a corner of a grid's cells. The tents sum to 1 everywhere.
    grid, (x, y) = Grid.of(codes.patches.shape, _OCCLUDED_PLACES), codes.patches.centres.T + 0.5
    down, across = (
        np.maximum(0, 1 - np.abs(place[:, None] * cells - np.arange(cells + 1, dtype=np.float32)))
        for place, cells in ((y, grid.rows - 1), (x, grid.columns - 1))
    )
    places = (down[:, :, None] * across[:, None]).reshape(len(x), grid.size) * weights[:, None]
    places = places[:, places.any(axis=0)]
    blocks = np.array_split(places, -(-places.shape[1] // _PLACES_AT_ONCE), axis=1)
    without = np.vstack([scores(weights[:, None] - block) for block in blocks])
    alone = np.vstack([scores(block) for block in blocks])
    sizes = places.sum(axis=0)
    parts = sizes / sizes.sum()
    effects = scores(weights[:, None]) - without + parts[:, None] * (alone - parts @ alone)
    return places / sizes @ effects / 2
