"""From an image to the vectors of every channel."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

import numpy as np

from pinfast._utils.arrays import Array
from pinfast._utils.registry import saveable
from pinfast.descriptors import decoded
from pinfast.encoding import FisherEncoder, ImageEncoder, View, mirror_image
from pinfast.images import ImageLike, Reading, Sample, with_reading
from pinfast.saliency import LearnedSaliency, Supplied

_WITH_SQUARE_ROOTS = ("improved", "component")  # of the normalisations of a Fisher vector


@saveable("categorizer.Features", "sources", "maps", "mirror", "reading")
@dataclass(frozen=True, eq=False)
class Features:
    """Sources, and the saliency maps that weight them. Each pair of the two is a channel.

    Attributes
    ----------
    sources : dict of str to ImageEncoder
    maps : list
        None stands for whatever weights the source has itself.
    mirror : bool
        Whether each vector is averaged with that of the mirror image.
    reading : images.Reading
        The white level and the bands.
    """

    sources: dict[str, ImageEncoder]
    maps: list[Any]
    mirror: bool
    reading: Reading = field(default_factory=Reading)

    def __repr__(self) -> str:
        return f"<Features: {'; '.join(self.channels)}{'; mirrored' * self.mirror}>"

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

    @property
    def _read_by_maps(self) -> list[ImageEncoder]:
        return [source for item in self.learned_maps for source in item.sources_]

    def only(self, names: Iterable[str]) -> "Features":
        """The features of some of the sources.

        Parameters
        ----------
        names : iterable of str

        Returns
        -------
        Features
        """
        return replace(self, sources={name: self.sources[name] for name in names})

    def without_learned_maps(self) -> "Features":
        """The same sources with no weights at all, if there is a learned map; else these features.

        Returns
        -------
        Features
        """
        return replace(self, maps=[None], mirror=False) if self.learned_maps else self

    def decode(self, image: ImageLike) -> Sample:
        """Decode an image at a size that serves all sources, unless it is decoded already.

        Parameters
        ----------
        image : path, bytes, Pillow image, array or Sample

        Returns
        -------
        Sample
            Its image is a `Picture`, if any source reads pixels.
        """
        extractors = [source.extractor_ for source in [*self.sources.values(), *self._read_by_maps]]
        return decoded(with_reading(image, self.reading), extractors)

    def encode(self, sample: ImageLike, threads: int = 1) -> list[Array]:
        """Encode one image.

        Parameters
        ----------
        sample : path, bytes, Pillow image, array or Sample
        threads : int

        Returns
        -------
        list of float32 ndarray
            One array of shape (columns, length) per channel. There is one column, or one per class
            if the channel's map depends on the class.
        """
        vectors: list[Array] = []
        for views in self.views(sample, threads):
            sides = zip(*(view.vectors(threads) for view in views), strict=True)
            vectors += [np.mean(side, axis=0) if self.mirror else side[0] for side in sides]
        return vectors

    def comparable(self, vectors: Array, channel: int) -> Array:
        """A channel's vectors as they are compared for likeness.

        A Fisher vector without square roots is dominated by a few bursts of similar patches, so it
        gets them here.

        Parameters
        ----------
        vectors : ndarray of shape (n, length)
        channel : int

        Returns
        -------
        ndarray of shape (n, length)
        """
        encoder = list(self.sources.values())[channel // len(self.maps)].encoder_
        if isinstance(encoder, FisherEncoder) and encoder.normalize not in _WITH_SQUARE_ROOTS:
            return np.copysign(np.sqrt(np.abs(vectors)), vectors)
        return vectors

    def views(self, image: ImageLike, threads: int = 1) -> Iterator[list[View]]:
        """Decode an image once, draw its learned maps, and describe it for each source in turn.

        Parameters
        ----------
        image : path, bytes, Pillow image, array or Sample
        threads : int

        Yields
        ------
        list of View
            The source's view of the image and, with ``mirror``, of its mirror image.
        """
        sample = self.decode(image)
        # A learned map is drawn from codes, which pooling then reuses.
        codes = {
            source: source.encoder_.assign(source.patches(sample, threads), threads)
            for source in dict.fromkeys(self._read_by_maps)
        }
        drawn = {id(item): item.drawn(sample, codes) for item in self.learned_maps}
        maps = [drawn.get(id(item), item) for item in self.maps]
        mirrored = mirror_image(sample) if self.mirror else None
        for source in self.sources.values():
            views = [source.view(sample, maps, threads, codes=codes.get(source))]
            if mirrored is not None:
                views.append(source.view(sample, maps, threads, mirrored=mirrored))
            yield views
