"""Where in an image a model finds its evidence for a class.

A linear classifier of Fisher vectors is taken apart exactly. Every normalisation multiplies each
value by a positive factor, so the score less its bias is a sum of one share a patch. Any other
model is probed by occlusion: each place is hidden, and shown alone, through the patch weights.
Channels are added in the proportions in which fusion uses them.
"""

import copy
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pinfast._utils.arrays import Array, whole_number
from pinfast._utils.threads import thread_count
from pinfast.categorizer import Categorizer, Channel
from pinfast.encoding import Codes, Encoder, FisherEncoder, View
from pinfast.encoding._pooling import weight_columns
from pinfast.encoding._pyramid import pyramid_of
from pinfast.images import ImageLike, MapLike, Sample, as_sample, load_picture
from pinfast.saliency._grid import Grid
from pinfast.saliency._patch_vectors import PatchVectors
from pinfast.vectors import to_float32

_CELLS = 3000
_BLUR = 1.5  # cells
_OCCLUDED_PLACES = 80
_PLACES_AT_ONCE = 16
_SHOWN_PIXELS = 500_000


@dataclass(frozen=True, eq=False)
class Explanation:
    """What `explain` returns, and `pinfast.plot.explanation` draws. Maps stretch over the image.

    Attributes
    ----------
    pixels : array of shape (h, w, 1) or (h, w, 3)
    classes, probabilities : arrays of shape (n,)
    evidence : array of shape (n, rows, columns)
        Each cell's part of the class's fused score. Positive speaks for the class.
    saliency : array of shape (rows, columns), or None for a model without maps
        The weights of the first map that the model has, for the first class if they depend on it.
    exact : bool
        Whether all the evidence is exact shares, rather than from occlusion.
    """

    pixels: Array
    classes: Array
    probabilities: Array
    evidence: Array
    saliency: Array | None
    exact: bool


def explain(
    model: Categorizer,
    image: ImageLike,
    top: int = 3,
    classes: Sequence[Hashable] | None = None,
    saliency_map: MapLike | None = None,
) -> Explanation:
    """Find where in an image the evidence for some classes lies.

    It covers the image as it is. It leaves out the mirror image, a second stage, and any source
    whose descriptors have no positions.

    Parameters
    ----------
    model : Categorizer
    image : path, bytes, Pillow image, array or Sample
    top : int
        How many of the likeliest classes to explain.
    classes : list, optional
        The classes to explain instead.
    saliency_map : array or path, optional
        For a model that was trained with supplied maps.

    Returns
    -------
    Explanation
    """
    whole_number(top, "top")
    assessment = model.assess([image], None if saliency_map is None else [saliency_map])
    chosen = np.argsort(-assessment.scores[0], kind="stable")[:top]
    if classes is not None:
        chosen = _columns_of(classes, model.classes_.tolist())
    sample, threads = as_sample(image, saliency_map), thread_count(model.n_jobs)
    slopes = _fusion_slopes(model, sample)[:, chosen, None, None]

    parts, exact, saliency = [], True, None
    for index, (view, *_) in enumerate(model.features_.views(sample, threads)):
        if not view.patches.has_boxes:
            continue
        grid = Grid.of(view.patches.shape, _CELLS)
        if saliency is None:
            saliency = _first_map(view, grid, chosen[0])
        codes = view.codes or view.encoder.assign(view.patches, threads)
        for number, weights in enumerate(view.weights(view.boxes), index * len(view.maps)):
            channel = model.channels_[number]
            shares, decomposed = _shares(view.encoder, codes, weights, channel, chosen, threads)
            parts.append(slopes[number] * _painted(shares, view.boxes, grid))
            exact &= decomposed
    if not parts:
        raise ValueError("no source of this model has positions, so its evidence has no place")
    pixels = load_picture(sample, _SHOWN_PIXELS).pixels
    probabilities = assessment.probabilities[0, chosen]
    evidence = np.sum(parts, axis=0)
    return Explanation(pixels, model.classes_[chosen], probabilities, evidence, saliency, exact)


def _first_map(view: View, grid: Grid, column: int) -> Array | None:
    """The weights of the view's first saliency map on a grid, for the class in ``column``."""
    for item, cells in zip(view.maps, view.weights(grid.boxes()), strict=True):
        if item is not None:
            return cells[:, column % cells.shape[1]].reshape(grid.rows, grid.columns)
    return None


def _shares(
    encoder: Encoder, codes: Codes, weights: Array, channel: Channel, chosen: Array, threads: int
) -> tuple[Array, bool]:
    """Each patch's share of a channel's scores for the chosen classes, and whether it is exact."""
    is_linear = channel.classifiers[0].linear_weights() is not None
    decomposes = is_linear and isinstance(encoder, FisherEncoder)
    method = _exact_shares if decomposes else _occlusion_shares
    shares = [
        method(encoder, codes, column, classifier, wanted, threads)
        for column, classifier, wanted in _problems(channel, weights, chosen)
    ]
    return np.column_stack(shares), decomposes


def _exact_shares(
    encoder: Any, codes: Codes, weights: Array, classifier: Any, wanted: Array, threads: int
) -> Array:
    """T x wanted, whose columns sum to a linear classifier's scores less their biases."""
    unnormalised = copy.copy(encoder)
    unnormalised.normalize = None
    raw, vector = (part.pool(codes, weights, threads) for part in (unnormalised, encoder))
    gains = np.divide(vector, raw, out=np.zeros_like(raw), where=raw != 0)
    pyramid = pyramid_of(encoder.pyramid)
    on_raw = (to_float32(classifier.coef_[wanted]) * gains).reshape(
        len(wanted), len(pyramid.regions), 2, *encoder.gmm_.means_.shape
    )
    cells = pyramid.cells(codes.patches)
    members = pyramid.regions[:, np.zeros(len(weights), int) if cells is None else cells]
    patches = PatchVectors.of(encoder, codes, cutoff=0)
    shares = np.zeros((len(weights), len(wanted)), np.float32)
    for region, inside in enumerate(members & (weights > 0)):
        means, deviations = on_raw[:, region].transpose(1, 2, 0, 3)
        models = np.concatenate([means, deviations, np.zeros_like(means[..., :1])], axis=2)
        parts = weights[inside, None] / weights[inside].sum()
        shares[inside] += parts * patches.take(inside).products(models)[0]
    return shares


def _occlusion_shares(
    encoder: Encoder, codes: Codes, weights: Array, classifier: Any, wanted: Array, threads: int
) -> Array:
    """T x wanted: each place's effect, shared among its patches.

    It is the mean of the score's fall without the place, and of how far the place alone outscores
    the average one. The fall would miss a large object, since the rest of it stands in.
    """

    def scores(columns: Array) -> Array:
        return classifier.class_scores(encoder.pool(codes, columns, threads))[:, wanted]

    # Tents on the corners of a grid's cells, which sum to 1 everywhere.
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


def _problems(
    channel: Channel, weights: Array, chosen: Array
) -> Iterator[tuple[Array, Any, Array]]:
    """The patch weights, the classifier and its columns that give the chosen classes' scores."""
    columns: Any = weight_columns(weights, len(weights))
    if len(channel.classifiers) == 1:
        yield columns[:, 0], channel.classifiers[0], chosen
    else:
        yield from ((columns[:, c], channel.classifiers[c], np.zeros(1, int)) for c in chosen)


def _fusion_slopes(model: Categorizer, sample: Sample) -> Array:
    """Channels x C: how fast each fused score rises with a channel's, at this image."""
    scored = model.channel_scores([sample])
    step = 0.01
    raised = [scored.scores + step * unit[:, None, None] for unit in np.eye(len(scored.scores))]
    fused = [model.fusion_.fuse(own, scored.confidences)[0] for own in [scored.scores, *raised]]
    return (np.array(fused[1:]) - fused[0]) / step


def _painted(shares: Array, boxes: Array, grid: Grid) -> Array:
    """Each column of shares as a map with the same sum, a patch's share spread over its box."""
    from scipy.ndimage import gaussian_filter  # slow to import

    size = np.array([grid.columns, grid.rows])
    corners = np.rint(boxes.reshape(-1, 2, 2) * size / grid.shape[::-1]).astype(int)
    first = corners[:, 0].clip(0, size - 1)
    (x0, y0), (x1, y1) = first.T, corners[:, 1].clip(first + 1, size).T
    heights = shares / ((x1 - x0) * (y1 - y0))[:, None]
    steps = np.zeros((grid.rows + 1, grid.columns + 1, shares.shape[1]))
    for y, x, sign in ((y0, x0, 1), (y0, x1, -1), (y1, x0, -1), (y1, x1, 1)):
        np.add.at(steps, (y, x), sign * heights)
    maps = steps.cumsum(axis=0).cumsum(axis=1)[:-1, :-1].transpose(2, 0, 1)
    return gaussian_filter(maps, (0, _BLUR, _BLUR))


def _columns_of(classes: Sequence[Hashable], known: list[Hashable]) -> Array:
    if isinstance(classes, str) or not len(classes):
        raise ValueError(f"classes must be a list of the model's classes, not {classes!r}")
    for name in classes:
        if name not in known:
            raise ValueError(f"the model has no class {name!r}")
    return np.array([known.index(name) for name in classes])
