"""What the learned maps share: their sources, and cross-fitting."""

from __future__ import annotations

import copy
from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, ClassVar, Self, TypeAlias, get_args

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils import check_random_state
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.validation import check_is_fitted

from pinfast import _core
from pinfast._utils.arrays import Array, positive_number, whole_number
from pinfast._utils.progress import Progress, reported
from pinfast._utils.registry import stores
from pinfast._utils.threads import map_in_order, thread_count
from pinfast.descriptors import COL, ORH, decoded
from pinfast.encoding import Codes, FisherEncoder, ImageEncoder
from pinfast.images import ImageLike, Sample, Shape, as_samples, with_reading
from pinfast.labels import Labels, read_labels
from pinfast.saliency._base import Saliency
from pinfast.saliency._drawn import CELLS, DrawnMap
from pinfast.saliency._patch_labels import LearnFrom, PatchLabels

# Gives the T x C targets of some boxes in an image of some shape; see `PatchLabels.targets`.
Targets: TypeAlias = Callable[[Array, Shape], Array]
# Trains a model on the examples of those images that a boolean array picks.
TrainModel: TypeAlias = Callable[[Array], Any]

# A smooth map gains nothing from more held-out models.
_MOST_FOLDS = 5


@stores("sources_", "learned_from_", "model_")
class LearnedSaliency(Saliency):
    """The base of the learned maps.

    A subclass implements `_examples_of`, `_prepare_training` and `_cells`.

    Parameters
    ----------
    sources : list of ImageEncoder, optional
        With a `FisherEncoder` each. By default a `Categorizer` lends its own, and a map that is
        fitted alone learns ORH and COL with 128 components.
    learn_from : {"auto", "regions", "maps", "labels"}
        The samples' boxes or masks, their saliency maps (such as gaze), or only ``y``. "auto" takes
        the first of these that there is. Images that lack it are left out.
    smoothing : float
        The deviation of the Gaussian that spreads a patch's score, as a share of its side.
    reduce : {"mean", "max", "center"}
        How a patch gets its weight; see `patch_weights`.
    max_images : int
        Learn from at most this many images, drawn evenly from the classes.
    random_state : int or RandomState, optional
        Draws the images and the patches to learn from.
    n_jobs : int, optional
        The number of threads.

    Attributes
    ----------
    sources_ : list of ImageEncoder
        The fitted sources that the map reads.
    learned_from_ : {"regions", "maps", "labels"}
        The kind of annotation that was used.
    """

    sources: Sequence[ImageEncoder] | None
    learn_from: LearnFrom
    smoothing: float
    max_images: int
    random_state: int | np.random.RandomState | None
    n_jobs: int | None
    _learns_from_labels: ClassVar[bool] = False
    _most_sources: ClassVar[int | None] = None

    __metadata_request__fit: ClassVar = {"progress": UNUSED}

    def fit(
        self, images: Iterable[ImageLike], y: Any = None, progress: Progress | None = None
    ) -> Self:
        """Learn the map.

        Parameters
        ----------
        images : iterable of paths, Pillow images, arrays or Samples
            Samples bring the regions or maps to learn from.
        y : array-like of shape (n,) or (n, C), optional
            One label per image, or an indicator.
        progress : bool or callable, optional
            True draws bars. A function is called as ``progress(stage, done, total)``.

        Returns
        -------
        self
        """
        teacher = self.teacher(list(as_samples(images)), None if y is None else read_labels(y))
        self.cross_fit(teacher, progress=progress)
        return self

    def teacher(self, samples: Sequence[Sample], labels: Labels | None) -> PatchLabels:
        """Find what the map can learn from, and check the settings, without reading an image.

        Parameters
        ----------
        samples : sequence of Sample
        labels : Labels or None

        Returns
        -------
        PatchLabels
            For `cross_fit`. Its ``kind`` is "regions", "maps" or "labels".

        Raises
        ------
        ValueError
            If a setting is wrong, or there is nothing to learn from.
        """
        self.check_parameters()
        if labels is not None and len(labels) != len(samples):
            raise ValueError(f"there are {len(samples)} images, but y has {len(labels)} rows")
        teacher = PatchLabels(samples, labels, self.learn_from, self._tells_classes_apart())
        if teacher.kind == "labels":
            self._check_learns_from_labels()
        return teacher

    def cross_fit(
        self,
        teacher: PatchLabels,
        offered: Iterable[ImageEncoder] = (),
        folds: Array | None = None,
        progress: Progress | None = None,
    ) -> list[Self]:
        """Learn the map, and also one copy of it without each fold.

        Parameters
        ----------
        teacher : PatchLabels
            From `teacher`.
        offered : iterable of ImageEncoder
            Fitted sources. Unless ``sources`` is set, the map reads those with a `FisherEncoder`.
        folds : int ndarray of shape (n,), optional
            Each image's fold. More than five folds are merged into five.
        progress : bool or callable, optional
            True draws bars. A function is called as ``progress(stage, done, total)``.

        Returns
        -------
        list of LearnedSaliency
            For each image, a copy that learned nothing from its fold. It is empty without folds.
        """
        rng = check_random_state(self.random_state)
        seed = rng.randint(2**31)
        self.sources_ = self._fitted_sources(offered, teacher.samples, seed, progress)
        self.learned_from_ = teacher.kind
        rows = teacher.draw_rows(self.max_images, seed)

        def examples_of(row: int, threads: int) -> Any:
            sample, codes = self._assigned(teacher.samples[row], {}, threads)
            own_rng = np.random.default_rng([seed, row])
            return self._examples_of(
                sample, codes, partial(teacher.targets, row), len(rows), own_rng
            )

        examples = map_in_order(examples_of, rows.tolist(), self.n_jobs)
        train = self._prepare_training(
            list(reported(examples, "sampling patches", len(rows), progress)), seed
        )
        folds = np.empty(0, int) if folds is None else folds % _MOST_FOLDS
        choices = [folds[rows] != fold for fold in range(folds.max(initial=-1) + 1)]
        choices.append(np.ones(len(rows), bool))
        models = map_in_order(lambda kept, _: train(kept), choices, self.n_jobs)
        *held_out, self.model_ = reported(models, "learning saliency", len(choices), progress)
        copies = [copy.copy(self) for _ in held_out]
        for other, model in zip(copies, held_out, strict=True):
            other.model_ = model
        return [copies[fold] for fold in folds]

    def drawn(
        self, image: ImageLike, known: Mapping[ImageEncoder, Codes] | None = None, threads: int = 1
    ) -> DrawnMap:
        """Draw one image's map once, to read it several times.

        Parameters
        ----------
        image : path, Pillow image, array or Sample
        known : dict of ImageEncoder to Codes, optional
            The image's codes under any sources that have them already.
        threads : int

        Returns
        -------
        DrawnMap
            It has the methods `map` and `weights`, for this image alone.
        """
        check_is_fitted(self, "model_")
        sample, codes = self._assigned(image, known or {}, threads)
        layers = self._cells(sample, codes)
        cells = layers[0] if len(layers) == 1 else np.moveaxis(layers, 0, 2)
        return DrawnMap(cells, codes[0].patches.shape, self.reduce)

    def map(self, image: ImageLike) -> Array:
        return self.drawn(image).map(image)

    def weights(self, image: ImageLike, boxes: ArrayLike) -> Array:
        return self.drawn(image).weights(image, boxes)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """List the parameters, as in scikit-learn.

        Parameters
        ----------
        deep : bool
            Include those of the sources, such as ``sources__0__max_images``.

        Returns
        -------
        dict
        """
        params = super().get_params(deep)
        for prefix, source in self._sources_by_prefix().items() if deep else ():
            params |= {prefix + name: value for name, value in source.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Change parameters, as in scikit-learn.

        Parameters
        ----------
        **params
            Any of the names that `get_params` lists.

        Returns
        -------
        self
        """
        nested = {key: params.pop(key) for key in list(params) if key.startswith("sources__")}
        super().set_params(**params)
        for prefix, source in self._sources_by_prefix().items():
            own = [key for key in nested if key.startswith(prefix)]
            source.set_params(**{key.removeprefix(prefix): nested.pop(key) for key in own})
        if nested:
            raise ValueError(f"{', '.join(nested)} names no parameter of a source in sources")
        return self

    def _sources_by_prefix(self) -> dict[str, ImageEncoder]:
        sources = enumerate(self.sources if isinstance(self.sources, Sequence) else ())
        return {f"sources__{i}__": item for i, item in sources if isinstance(item, ImageEncoder)}

    def _tells_classes_apart(self) -> bool:
        """Whether regions count for their own class, rather than all for one."""
        return False

    @abstractmethod
    def _examples_of(
        self,
        sample: Sample,
        codes: list[Codes],
        targets: Targets,
        n_images: int,
        rng: np.random.Generator,
    ) -> Any:
        """What training needs of one of ``n_images`` images."""

    @abstractmethod
    def _prepare_training(self, examples: list[Any], seed: int) -> TrainModel:
        """Do what all folds share. It may empty ``examples`` to free them."""

    @abstractmethod
    def _cells(self, sample: Sample, codes: list[Codes]) -> Array:
        """The map under ``model_``, as layers x rows x columns."""

    def _spread(self, values: Array, boxes: Array, shape: Shape) -> Array:
        """Scores of T x C on patches, as C maps."""
        return _core.learned_saliency.spread(values, boxes, shape, self.smoothing, CELLS)

    def _assigned(
        self, image: ImageLike, known: Mapping[ImageEncoder, Codes], threads: int
    ) -> tuple[Sample, list[Codes]]:
        image = with_reading(image, self.sources_[0].reading_) if self.sources_ else image
        sample = decoded(image, [source.extractor_ for source in self.sources_])
        return sample, [
            known.get(source) or source.encoder_.assign(source.patches(sample, threads), threads)
            for source in self.sources_
        ]

    def _fitted_sources(
        self,
        offered: Iterable[ImageEncoder],
        samples: Sequence[Sample],
        seed: int,
        progress: Progress | None,
    ) -> list[ImageEncoder]:
        suitable = [source for source in offered if _is_fisher(source)]
        if self.sources is None and suitable:
            return suitable[: self._most_sources]
        sources = self.sources or [
            ImageEncoder(kind(32, 16, min_pixels=190_000, max_pixels=190_000), FisherEncoder(128))
            for kind in (ORH, COL)
        ]
        settings = {"random_state": seed, "n_jobs": self.n_jobs}
        return [
            clone(source).set_params(**settings).fit(samples, progress=progress)
            for source in sources[: self._most_sources]
        ]

    def check_parameters(self) -> None:
        super().check_parameters()
        positive_number(self.smoothing, "smoothing")
        whole_number(self.max_images, "max_images")
        if self.sources is not None and not (
            isinstance(self.sources, Sequence) and all(map(_is_fisher, self.sources))
        ):
            raise ValueError("sources must be a list of ImageEncoders, each with a FisherEncoder")
        for source in self.sources or ():
            source.check_parameters()
        if self.learn_from not in (kinds := get_args(LearnFrom)):
            raise ValueError(f"learn_from must be one of {kinds}, not {self.learn_from!r}")
        if self.learn_from == "labels":
            self._check_learns_from_labels()
        check_random_state(self.random_state)
        thread_count(self.n_jobs)

    def _check_learns_from_labels(self) -> None:
        if not self._learns_from_labels:
            raise ValueError(
                f"{type(self).__name__} needs boxes, masks or gaze for some training images; from "
                "labels alone, learn PatchProbability or TreeSOM, or use CenteredGaussian"
            )


def _is_fisher(source: object) -> bool:
    return isinstance(source, ImageEncoder) and isinstance(source.encoder, FisherEncoder | None)
