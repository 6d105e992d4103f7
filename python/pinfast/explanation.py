"""Where in an image a model finds its evidence for a class.

`pinfast.saliency.patch_shares` gives each patch's share of a channel's score.
Channels are added in the proportions in which fusion uses them.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pinfast._utils.arrays import Array, whole_number
from pinfast._utils.threads import thread_count
from pinfast.categorizer import Categorizer, Channel, ChannelScores
from pinfast.encoding import View
from pinfast.fusion import FusionRule
from pinfast.images import ImageLike, MapLike, as_sample, load_picture, with_reading
from pinfast.saliency import Grid, patch_shares

_CELLS = 3000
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
    unfamiliar : bool
        Whether training had nothing like the image. Its probabilities are then even.
    """

    pixels: Array
    classes: Array
    probabilities: Array
    evidence: Array
    saliency: Array | None
    exact: bool
    unfamiliar: bool = False

    def __repr__(self) -> str:
        pairs = zip(self.classes.tolist(), self.probabilities, strict=True)
        return f"<Explanation of {', '.join(f'{name} ({share:.1%})' for name, share in pairs)}>"


def explain(
    model: Categorizer,
    image: ImageLike,
    top: int = 3,
    classes: Sequence[Hashable] | None = None,
    saliency_map: MapLike | None = None,
) -> Explanation:
    """Find where in an image the evidence for some classes lies.

    It covers the image as it is, with the second look if it got one. It leaves out the mirror
    image, a second stage, and any source whose descriptors have no positions.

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
    slopes = _fusion_slopes(model.fusion_, model.channel_scores([sample]))
    looks = [(model.features_, model.channels_, slopes)]
    if (second := model.second_look_) and assessment.looked_again:
        slopes *= 1 - second.weight
        later = _fusion_slopes(second.fusion, second.channel_scores(sample, threads))
        looks.append((second.features, second.channels, second.weight * later))

    parts, exact, saliency = [], True, None
    for features, channels, slopes in looks:
        for index, (view, *_) in enumerate(features.views(sample, threads)):
            if not view.patches.has_boxes:
                continue
            grid = Grid.of(view.patches.shape, _CELLS)
            if saliency is None:
                saliency = _first_map(view, grid, chosen[0])
            own = slice(index * len(view.maps), (index + 1) * len(view.maps))
            by_map = _shares(view, channels[own], chosen, threads)
            for slope, (shares, is_exact) in zip(slopes[own], by_map, strict=True):
                parts.append(slope[chosen, None, None] * grid.paint(shares, view.boxes))
                exact &= is_exact
    if not parts:
        raise ValueError("no source of this model has positions, so its evidence has no place")
    pixels = load_picture(with_reading(sample, model.features_.reading), _SHOWN_PIXELS).pixels
    return Explanation(
        pixels,
        model.classes_[chosen],
        assessment.probabilities[0, chosen],
        np.sum(parts, axis=0),
        saliency,
        exact,
        unfamiliar=assessment.judges_familiarity and bool(assessment.unfamiliar[0]),
    )


def _shares(
    view: View, channels: Sequence[Channel], chosen: Array, threads: int
) -> Iterator[tuple[Array, bool]]:
    """For each map's channel, the patches' shares of the chosen scores, and if they are exact."""
    codes = view.codes or view.encoder.assign(view.patches, threads)
    for channel, weights in zip(channels, view.weights(view.boxes), strict=True):
        problems = _problems(channel, weights, chosen)
        found = [patch_shares(view.encoder, codes, *problem, threads) for problem in problems]
        shares, exact = zip(*found, strict=True)
        yield np.hstack(shares), all(exact)


def _first_map(view: View, grid: Grid, column: int) -> Array | None:
    """The weights of the view's first saliency map on a grid, for the class in ``column``."""
    for item, cells in zip(view.maps, view.weights(grid.boxes()), strict=True):
        if item is not None:
            return cells[:, column % cells.shape[1]].reshape(grid.rows, grid.columns)
    return None


def _problems(
    channel: Channel, weights: Array, chosen: Array
) -> Iterator[tuple[Array, Any, Array]]:
    """The patch weights, the classifier and its columns that give the chosen classes' scores."""
    if len(channel.classifiers) == 1:
        yield weights[:, 0], channel.classifiers[0], chosen
    else:
        yield from ((weights[:, c], channel.classifiers[c], np.zeros(1, int)) for c in chosen)


def _fusion_slopes(fusion: FusionRule, scored: ChannelScores) -> Array:
    """Channels x C: how fast each fused score rises with a channel's, at this image."""
    step = 0.01
    raised = [scored.scores + step * unit[:, None, None] for unit in np.eye(len(scored.scores))]
    fused = [fusion.fuse(own, scored.confidences)[0] for own in [scored.scores, *raised]]
    return (np.array(fused[1:]) - fused[0]) / step


def _columns_of(classes: Sequence[Hashable], known: list[Hashable]) -> Array:
    if isinstance(classes, str) or not len(classes):
        raise ValueError(f"classes must be a list of the model's classes, not {classes!r}")
    for name in classes:
        if name not in known:
            raise ValueError(f"the model has no class {name!r}")
    return np.array([known.index(name) for name in classes])
