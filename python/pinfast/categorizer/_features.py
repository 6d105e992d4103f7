"""From an image to the vectors of every channel."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from pinfast.arrays import Array
from pinfast.descriptors import Patches, decoded
from pinfast.encoding import ImageEncoder, weigh
from pinfast.images import Picture, Sample
from pinfast.registry import saveable
from pinfast.saliency import Supplied


def read_sources(sources: Any) -> dict[str, ImageEncoder]:
    """Sources by name, from a dict, a list or a lone `ImageEncoder`."""
    if isinstance(sources, ImageEncoder):
        sources = [sources]
    if isinstance(sources, Sequence):
        sources = {f"source {index}": source for index, source in enumerate(sources)}
    if not (
        isinstance(sources, Mapping)
        and sources
        and all(isinstance(source, ImageEncoder) for source in sources.values())
    ):
        raise ValueError(f"sources must be a dict or a list of ImageEncoders, not {sources!r}")
    return dict(sources)


@saveable
@dataclass(frozen=True, eq=False)
class Features:
    """Fitted sources, and the maps that weight them. Each pair of the two is a channel.

    A map of None stands for whatever weights the source has itself.
    """

    sources: dict[str, ImageEncoder]
    maps: list[Any]
    mirror: bool

    @property
    def channels(self) -> list[str]:
        """The channels' names, source by source."""
        if len(self.maps) == 1:
            return list(self.sources)
        return [
            f"{name}, map {index}" for name, index in product(self.sources, range(len(self.maps)))
        ]

    @property
    def needs_supplied_maps(self) -> bool:
        own = [source.saliency for source in self.sources.values()] if None in self.maps else []
        return any(isinstance(saliency, Supplied) for saliency in [*self.maps, *own])

    def encode(self, sample: Sample, threads: int) -> list[Array]:
        """For each channel, an array of views x columns x length.

        The views are the image and perhaps its mirror image. There is one column, or one a class
        under a class-dependent map.
        """
        sample = decoded(sample, [source.extractor_ for source in self.sources.values()])
        views = [list(self._encode_view(sample, False, threads))]
        if self.mirror:
            views.append(list(self._encode_view(sample, True, threads)))
        return [np.stack(vectors) for vectors in zip(*views, strict=True)]

    def _encode_view(self, sample: Sample, mirrored: bool, threads: int) -> Iterator[Array]:
        view = _mirror_image(sample) if mirrored else sample
        for source in self.sources.values():
            patches = source.patches(view, threads)
            maps = [source.saliency if saliency is None else saliency for saliency in self.maps]
            if all(saliency is None for saliency in maps):
                yield from [source.encoder_.encode(patches, None, threads)[None]] * len(maps)
                continue
            boxes = _mirror_boxes(patches) if mirrored else patches.boxes
            columns = [_columns(saliency, sample, boxes) for saliency in maps]
            vectors = source.encoder_.encode(patches, np.hstack(columns), threads)
            yield from np.split(
                vectors, np.cumsum([part.shape[1] for part in columns[:-1]], dtype=int)
            )


def _columns(saliency: Any, sample: Sample, boxes: Array) -> Array:
    if saliency is None:
        return np.ones((len(boxes), 1), np.float32)
    weights = weigh(saliency, sample, boxes)
    return weights[:, None] if weights.ndim == 1 else weights


def _mirror_image(sample: Sample) -> Sample:
    picture = sample.image
    if not isinstance(picture, Picture):  # no source reads pixels
        return sample
    return replace(
        sample, image=replace(picture, pixels=np.ascontiguousarray(picture.pixels[:, ::-1]))
    )


def _mirror_boxes(patches: Patches) -> Array:
    """Where the mirror image's patches lie in the original, whose map then serves both."""
    boxes = patches.boxes.copy()
    boxes[:, [0, 2]] = patches.shape[1] - boxes[:, [2, 0]]
    return boxes
