"""What every extractor shares, and how a plain function serves as one."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

from sklearn.utils import Tags
from sklearn.utils.metadata_routing import UNUSED

from pinfast._utils.threads import map_in_order, thread_count
from pinfast._utils.transformer import Transformer
from pinfast.descriptors._patches import Patches, as_patches
from pinfast.images import ImageLike, Sample, Shape, as_sample, as_samples, load_picture


class Extractor(Transformer):
    """Turns an image into `Patches`. A subclass implements `stream`."""

    n_jobs: int | None = None
    # How many pixels `stream` makes use of: None for all of them, 0 if it reads none.
    max_pixels: int | None = None

    __metadata_request__fit: ClassVar = {"images": UNUSED}
    __metadata_request__transform: ClassVar = {"images": UNUSED}

    def check_parameters(self) -> None:
        """Check the settings, without reading an image.

        Raises
        ------
        ValueError
            Names the setting that is wrong or past its limit.
        """
        thread_count(self.n_jobs)

    @abstractmethod
    def stream(self, image: ImageLike, threads: int = 1) -> Patches:
        """The image's patches, whose descriptors may be made only when they are read.

        Parameters
        ----------
        image : path, Pillow image, array or Sample
        threads : int
            The number of threads.

        Returns
        -------
        Patches
        """

    def check_size(self, sides: Shape) -> None:
        """Refuse an image that is too large to describe, before it is decoded.

        Parameters
        ----------
        sides : (int, int)
            Its height and width, in either order.

        Raises
        ------
        ValueError
        """

    def extract(self, image: ImageLike) -> Patches:
        """Describe one image.

        Parameters
        ----------
        image : path, Pillow image, array or Sample

        Returns
        -------
        Patches
        """
        return self._extract(image, thread_count(self.n_jobs))

    def fit(self, images: Iterable[ImageLike], y: object = None) -> Self:
        """Check the settings. Nothing is learned; this lets an extractor begin a ``Pipeline``.

        Parameters
        ----------
        images, y : ignored

        Returns
        -------
        self
        """
        self.check_parameters()
        return self

    def transform(self, images: Iterable[ImageLike]) -> list[Patches]:
        """Describe each image. `ImageEncoder` needs far less memory to encode them.

        Parameters
        ----------
        images : iterable of paths, Pillow images, arrays or Samples

        Returns
        -------
        list of Patches
            It is a list whatever `set_output` was given.
        """
        return list(map_in_order(self._extract, as_samples(images), self.n_jobs))

    def fit_transform(self, images: Iterable[ImageLike], y: object = None) -> list[Patches]:
        """`fit`, and then `transform`.

        Parameters
        ----------
        images : iterable of paths, Pillow images, arrays or Samples
        y : ignored

        Returns
        -------
        list of Patches
        """
        return self.fit(images).transform(images)

    def _n_columns(self) -> int:
        return 1  # of sets, which stay a list under any ``set_output``

    def _check_state(self) -> None:
        self.check_parameters()

    def _extract(self, image: ImageLike, threads: int) -> Patches:
        return self.stream(image, threads).held(threads)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.two_d_array = False
        return tags


def reads_pixels(extractor: Any) -> bool:
    """Whether an extractor or a function looks at the image, which `Precomputed` does not.

    Parameters
    ----------
    extractor : Extractor, callable or None

    Returns
    -------
    bool
    """
    return getattr(extractor, "max_pixels", None) != 0


def describe(extractor: Any, sample: Sample, threads: int = 1) -> Patches:
    """The patches from an `Extractor`, or from a function of the H x W x C pixels.

    Parameters
    ----------
    extractor : Extractor or callable
        A function returns `Patches` or an array of shape (T, D).
    sample : Sample
    threads : int
        The number of threads.

    Returns
    -------
    Patches
    """
    if isinstance(extractor, Extractor):
        return extractor.stream(sample, threads)
    if not callable(extractor):
        raise ValueError(f"{extractor!r} is neither an extractor, such as ORH(), nor a function")
    return as_patches(extractor(load_picture(sample).pixels), f"the descriptors of {sample.name}")


def decoded(image: ImageLike, extractors: Sequence[Any]) -> Sample:
    """The sample with its image decoded once, at a size that serves all the extractors.

    Parameters
    ----------
    image : path, Pillow image, array or Sample
    extractors : sequence of Extractors or functions

    Returns
    -------
    Sample
    """
    sample = as_sample(image)
    needs = [
        extractor.max_pixels if isinstance(extractor, Extractor) else None
        for extractor in extractors
    ]
    limits = [need for need in needs if need is not None]
    most = max(limits) if len(limits) == len(needs) else None
    if most == 0:
        return sample

    def check_size(sides: Shape) -> None:
        for extractor in extractors:
            if isinstance(extractor, Extractor):
                extractor.check_size(sides)

    return replace(sample, image=load_picture(sample, most, check_size=check_size))
