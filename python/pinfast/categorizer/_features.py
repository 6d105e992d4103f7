"""From an image to the vectors of every channel."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from pinfast._utils.arrays import Array
from pinfast._utils.registry import saveable
from pinfast.descriptors import Patches, decoded
from pinfast.encoding import Codes, ImageEncoder, weigh
from pinfast.images import Picture, Sample
from pinfast.saliency import LearnedSaliency, Supplied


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
    if any(isinstance(source.saliency, LearnedSaliency) for source in sources.values()):
        raise ValueError("give a learned map to Categorizer(saliency=...), not to one source")
    return dict(sources)


class Survey(NamedTuple):
    """One decoded image, the codes that have been made of it, and its maps."""

    sample: Sample
    codes: dict[ImageEncoder, Codes]
    maps: list[Any]

    def maps_of(self, source: ImageEncoder) -> list[Any]:
        return [source.saliency if saliency is None else saliency for saliency in self.maps]

    def weights(self, maps: list[Any], boxes: Array) -> list[Array]:
        """For each of the maps, weights of T x columns."""
        parts = [
            np.ones(len(boxes), np.float32) if item is None else weigh(item, self.sample, boxes)
            for item in maps
        ]
        return [part[:, None] if part.ndim == 1 else part for part in parts]


@saveable("categorizer.Features", "sources", "maps", "mirror")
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
        """Whether images must come with saliency maps."""
        own = [source.saliency for source in self.sources.values()] if None in self.maps else []
        return any(isinstance(saliency, Supplied) for saliency in [*self.maps, *own])

    @property
    def learned_maps(self) -> list[LearnedSaliency]:
        """Those of the maps that are learned in training."""
        return [saliency for saliency in self.maps if isinstance(saliency, LearnedSaliency)]

    def survey(self, sample: Sample, threads: int) -> Survey:
        """Decode the image, and draw the learned maps from codes that pooling then reuses."""
        read = [source for saliency in self.learned_maps for source in saliency.sources_]
        sample = decoded(sample, [source.extractor_ for source in [*self.sources.values(), *read]])
        codes = {
            source: source.encoder_.assign(source.patches(sample, threads), threads)
            for source in dict.fromkeys(read)
        }
        maps = [
            saliency.drawn(sample, codes) if isinstance(saliency, LearnedSaliency) else saliency
            for saliency in self.maps
        ]
        return Survey(sample, codes, maps)

    def encode(self, sample: Sample, threads: int) -> list[Array]:
        """For each channel, columns x length: one column, or one a class."""
        survey = self.survey(sample, threads)
        vectors = list(self._encode_view(survey, False, threads))
        if not self.mirror:
            return vectors
        mirrored = self._encode_view(survey, True, threads)
        return [(one + other) / 2 for one, other in zip(vectors, mirrored, strict=True)]

    def _encode_view(self, survey: Survey, mirrored: bool, threads: int) -> Iterator[Array]:
        view = _mirror_image(survey.sample) if mirrored else survey.sample
        for source in self.sources.values():
            encoder, codes = source.encoder_, None if mirrored else survey.codes.get(source)
            patches = source.patches(view, threads) if codes is None else codes.patches
            pool = (
                partial(encoder.encode, patches) if codes is None else partial(encoder.pool, codes)
            )
            maps = survey.maps_of(source)
            if all(saliency is None for saliency in maps):
                yield from [pool(None, threads)[None]] * len(self.maps)
                continue
            # Precomputed descriptors stay where they are, whichever way the pixels face.
            moved = mirrored and getattr(source.extractor_, "max_pixels", None) != 0
            columns = survey.weights(maps, _mirror_boxes(patches) if moved else patches.boxes)
            ends = np.cumsum([part.shape[1] for part in columns[:-1]], dtype=int)
            yield from np.split(pool(np.hstack(columns), threads), ends)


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
