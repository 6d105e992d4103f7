"""From images to vectors: an extractor and an encoder, fused."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import Tags, check_random_state
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.validation import check_is_fitted

from pinfast import cluster
from pinfast._utils.arrays import Array, whole_number
from pinfast._utils.progress import Progress, length_of, reported
from pinfast._utils.registry import saveable
from pinfast._utils.threads import map_in_order, thread_count
from pinfast._utils.transformer import Transformer
from pinfast.descriptors import ORH, Extractor, Patches, decoded, describe, reads_pixels
from pinfast.encoding._codes import Codes
from pinfast.encoding._encoder import Encoder, stack
from pinfast.encoding._fisher import FisherEncoder
from pinfast.encoding._sampling import sample_items
from pinfast.encoding._view import View
from pinfast.images import ImageLike, Sample, as_samples, learn_reading, with_reading


@saveable("encoding.ImageEncoder", "extractor_", "encoder_", "reading_")
class ImageEncoder(Transformer):
    """Encodes images, streaming blocks of descriptors through the encoder.

    Parameters
    ----------
    extractor : Extractor or callable, optional
        `descriptors.ORH` by default. A function gets the H x W x C pixels, and returns a T x D
        array or `Patches`.
    encoder : Encoder, optional
        `FisherEncoder` by default.
    saliency : object or callable, optional
        Gives patch weights as ``saliency.weights(sample, boxes)``, as the maps of
        `pinfast.saliency` do, or as ``saliency(sample, boxes)``.
    max_images : int
        The vocabulary is learned from at most this many images, drawn at random.
    random_state : int or RandomState, optional
        Draws the images and seeds the encoder, unless the encoder has a seed of its own.
    n_jobs : int, optional
        The number of threads. The encoder gets it too, unless it has its own.

    Attributes
    ----------
    extractor_ : Extractor or callable
    encoder_ : Encoder
    reading_ : images.Reading
        The white level and the bands, from the images that the vocabulary was learned from.

    Examples
    --------
    >>> images = np.random.default_rng(0).random((3, 40, 60, 3))
    >>> source = ImageEncoder(ORH(patch_size=16), FisherEncoder(4, pca_dim=8), random_state=0)
    >>> source.fit_transform(images).shape
    (3, 64)
    """

    __metadata_request__fit: ClassVar = {"images": UNUSED, "progress": UNUSED}
    __metadata_request__transform: ClassVar = {"images": UNUSED, "progress": UNUSED}

    def __init__(
        self,
        extractor: Any = None,
        encoder: Encoder | None = None,
        *,
        saliency: Any = None,
        max_images: int = 500,
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.extractor = extractor
        self.encoder = encoder
        self.saliency = saliency
        self.max_images = max_images
        self.random_state = random_state
        self.n_jobs = n_jobs

    def check_parameters(self) -> None:
        """Check the settings, and those of the parts, without reading an image.

        Raises
        ------
        ValueError
            Names the setting that is wrong or past its limit.
        """
        extractor, saliency = self.extractor, self.saliency
        if not (isinstance(extractor, Extractor | None) or _is_function(extractor)):
            raise ValueError(
                f"extractor must be an extractor, such as ORH(), or a function, not {extractor!r}"
            )
        if not isinstance(self.encoder, Encoder | None):
            raise ValueError(
                f"encoder must be an encoder, such as FisherEncoder(), not {self.encoder!r}"
            )
        is_map = hasattr(saliency, "weights") and not isinstance(saliency, type)
        if not (saliency is None or is_map or _is_function(saliency)):
            raise ValueError(
                f"saliency must be a map, such as IttiKoch(), or a function, not {saliency!r}"
            )
        for part in (extractor, self.encoder, saliency):
            if check := getattr(part, "check_parameters", None):
                check()
        whole_number(self.max_images, "max_images")
        check_random_state(self.random_state)
        thread_count(self.n_jobs)

    def fit(
        self, images: Iterable[ImageLike], y: object = None, progress: Progress | None = None
    ) -> Self:
        """Learn the vocabulary.

        Parameters
        ----------
        images : iterable of paths, Pillow images, arrays or Samples
            They are read only once, so they may be lazy.
        y : ignored
        progress : bool or callable, optional
            True draws bars. A function is called as ``progress(stage, done, total)``.

        Returns
        -------
        self
        """
        self.check_parameters()
        encoder = FisherEncoder() if self.encoder is None else clone(self.encoder)
        rng = check_random_state(
            self.random_state if encoder.random_state is None else encoder.random_state
        )
        sampler = np.random.default_rng(rng.randint(2**31))
        encoder.set_params(random_state=rng.randint(2**31), n_jobs=encoder.n_jobs or self.n_jobs)
        extractor = ORH() if self.extractor is None else self.extractor
        if isinstance(extractor, Extractor):  # so that later settings leave this fit alone
            extractor = clone(extractor)
        chosen = sample_items(as_samples(images), self.max_images, sampler)
        if not chosen:
            raise ValueError("images is empty")
        reading = learn_reading(chosen if reads_pixels(extractor) else [], n_jobs=self.n_jobs)
        chosen = [with_reading(sample, reading) for sample in chosen]
        if isinstance(extractor, Extractor):
            extractor.fit(chosen)  # a network pins its weights
        sets = map_in_order(partial(describe, extractor), chosen, self.n_jobs)
        sets = reported(sets, "sampling descriptors", len(chosen), progress)
        self.encoder_: Encoder = encoder.fit(sets, progress=progress)
        self.extractor_, self.reading_ = extractor, reading
        return self

    def transform(self, images: Iterable[ImageLike], progress: Progress | None = None) -> Array:
        """Encode each image as one vector.

        Parameters
        ----------
        images : iterable of paths, Pillow images, arrays or Samples
        progress : bool or callable, optional
            True draws bars. A function is called as ``progress(stage, done, total)``.

        Returns
        -------
        float32 ndarray of shape (n, length)
            Or (n, C, length) under a map with one layer per class. `set_output` chooses a data
            frame instead.
        """
        return self._output(self._stacked(images, progress), images)

    def fit_transform(self, images: Iterable[ImageLike], y: object = None) -> Array:
        """`fit`, and then `transform`.

        Parameters
        ----------
        images : iterable of paths, Pillow images, arrays or Samples
            Both steps read them, so lazy ones are listed first.
        y : ignored

        Returns
        -------
        float32 ndarray of shape (n, length)
            Or (n, C, length) under a map with one layer per class. `set_output` chooses a data
            frame instead.
        """
        samples = list(as_samples(images))
        return self._output(self.fit(samples)._stacked(samples, None), images)

    def stream(self, images: Iterable[ImageLike]) -> Iterator[Array]:
        """Encode any number of images in constant memory.

        Parameters
        ----------
        images : iterable of paths, Pillow images, arrays or Samples

        Returns
        -------
        iterator of float32 ndarrays
            Each image's vector in turn, as from `encode`.
        """
        check_is_fitted(self, "encoder_")
        return cluster.map_samples(
            lambda _, sample, threads: self.encode(sample, threads), as_samples(images), self.n_jobs
        )

    def encode(self, image: ImageLike, threads: int = 1) -> Array:
        """Encode one image.

        Parameters
        ----------
        image : path, Pillow image, array or Sample
        threads : int
            The number of threads.

        Returns
        -------
        float32 ndarray of shape (length,) or (C, length)
        """
        check_is_fitted(self, "encoder_")
        image = with_reading(image, self.reading_)
        [vectors] = self.view(decoded(image, [self.extractor_]), [None], threads).vectors(threads)
        return vectors[0] if len(vectors) == 1 else vectors

    def view(
        self,
        sample: Sample,
        maps: Sequence[Any],
        threads: int = 1,
        *,
        codes: Codes | None = None,
        mirrored: Sample | None = None,
    ) -> View:
        """Describe a decoded image, ready to be pooled under some saliency maps.

        Parameters
        ----------
        sample : Sample
            From `descriptors.decoded`.
        maps : sequence
            The saliency maps. None among them stands for this encoder's own ``saliency``.
        threads : int
            The number of threads.
        codes : Codes, optional
            The image's codes, if they have been assigned already.
        mirrored : Sample, optional
            The image's mirror image, to describe in its place.

        Returns
        -------
        View
        """
        patches = self.patches(mirrored or sample, threads) if codes is None else codes.patches
        # Precomputed descriptors stay where they are, whichever way the pixels face.
        moved = mirrored is not None and reads_pixels(self.extractor_)
        maps = [self.saliency if item is None else item for item in maps]
        return View(self.encoder_, sample, patches, maps, codes, moved)

    def patches(self, sample: Sample, threads: int = 1) -> Patches:
        """Describe one image, without encoding it.

        Parameters
        ----------
        sample : Sample
        threads : int
            The number of threads.

        Returns
        -------
        Patches
        """
        return describe(self.extractor_, with_reading(sample, self.reading_), threads)

    def _stacked(self, images: Iterable[ImageLike], progress: Progress | None) -> Array:
        total = length_of(images)
        vectors = reported(self.stream(images), "encoding", total, progress)
        return stack(vectors, total, self.encoder_.length_)

    def _n_columns(self) -> int:
        check_is_fitted(self, "encoder_")
        return self.encoder_.length_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        return tags


def _is_function(value: object) -> bool:
    """Whether ``value`` can be called and is not a class, as ``ORH`` without brackets is."""
    return callable(value) and not isinstance(value, type)
