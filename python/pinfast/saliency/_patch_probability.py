"""Maps from a classifier of single patches (Csurka and Perronnin, 2008)."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pinfast._utils.arrays import Array, non_negative, positive_number
from pinfast._utils.registry import saveable
from pinfast.encoding import Codes, ImageEncoder
from pinfast.images import Sample
from pinfast.saliency._drawn import CELLS, rows_for_map
from pinfast.saliency._gaussians import from_boxes
from pinfast.saliency._learned import LearnedSaliency, Targets, TrainModel
from pinfast.saliency._patch_labels import LearnFrom
from pinfast.saliency._patch_logistic import fit_logistic, probabilities
from pinfast.saliency._patch_vectors import PatchVectors, excerpt, model_shape
from pinfast.saliency._weights import Reduce

# Of each source. A patch takes about 400 bytes, and 4 for each class.
_TRAINING_PATCHES = 500_000
_PATCHES_PER_IMAGE = 2000


class _PatchClassifier(LearnedSaliency):
    """``model_`` holds each source's weights and biases."""

    alpha: float

    def _examples_of(
        self,
        sample: Sample,
        codes: list[Codes],
        targets: Targets,
        n_images: int,
        rng: np.random.Generator,
    ) -> Any:
        by_source = []
        for part in codes:
            count = min(len(part.patches), _PATCHES_PER_IMAGE, -(-_TRAINING_PATCHES // n_images))
            rows = np.sort(rng.choice(len(part.patches), count, replace=False))
            wanted = targets(part.patches.boxes[rows], part.patches.shape)
            by_source.append((excerpt(part, rows), wanted))
        return by_source

    def _prepare_training(self, examples: list[Any], seed: int) -> TrainModel:
        problems = []
        for source in self.sources_:
            excerpts, targets = zip(*(by_source.pop(0) for by_source in examples), strict=True)
            images = np.repeat(np.arange(len(examples)), [len(part) for part in targets])
            shape = model_shape(source.encoder_, targets[0].shape[1])
            problems.append(
                (PatchVectors.joined(source.encoder_, excerpts), np.vstack(targets), images, shape)
            )

        return lambda kept: [
            fit_logistic(patches.take(kept[images]), targets, shape, self.alpha, seed)
            for patches, targets, images, shape in problems
        ]

    def _log_product(self, codes: list[Codes]) -> Array:
        """The logarithm of the product of the sources' maps, as classes x rows x columns."""
        maps = []
        for source, part, model in zip(self.sources_, codes, self.model_, strict=True):
            rows = rows_for_map(part)
            values = probabilities(PatchVectors.of(source.encoder_, part).take(rows), *model)
            maps.append(self._spread(values, part.patches.boxes[rows], part.patches.shape))
        return np.log(np.maximum(maps, 1e-10)).sum(axis=0)

    def check_parameters(self) -> None:
        super().check_parameters()
        non_negative(self.alpha, "alpha", most=1)


@saveable("saliency.PatchProbability")
class PatchProbability(_PatchClassifier):
    """The probability that a place shows a class: the FK-PCPM of the PinView report.

    A sparse logistic regression scores each patch's own Fisher vector. The scores are spread over
    the image, and the maps of the sources are multiplied. The other parameters are those of
    `LearnedSaliency`.

    Parameters
    ----------
    per_class : bool
        Give one map per class, rather than their maximum.
    alpha : float
        The strength of the L1 penalty, against the mean loss of a patch.
    """

    _learns_from_labels = True

    def __init__(
        self,
        per_class: bool = False,
        *,
        alpha: float = 3e-6,
        sources: Sequence[ImageEncoder] | None = None,
        learn_from: LearnFrom = "auto",
        smoothing: float = 0.6,
        reduce: Reduce = "mean",
        max_images: int = 5000,
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.per_class = per_class
        self.alpha = alpha
        self.sources = sources
        self.learn_from = learn_from
        self.smoothing = smoothing
        self.reduce = reduce
        self.max_images = max_images
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _tells_classes_apart(self) -> bool:
        return True

    def _cells(self, sample: Sample, codes: list[Codes]) -> Array:
        logs = self._log_product(codes)
        return np.exp(logs if self.per_class else logs.max(axis=0, keepdims=True))


@saveable("saliency.Objectness")
class Objectness(_PatchClassifier):
    """Where any object is likely to be: `PatchProbability` for all regions as one class.

    The map has a peak of 1. It is sharp, so use it beside the unweighted vector, which keeps the
    context: ``Categorizer(saliency=[None, Objectness()])``. The other parameters are those of
    `PatchProbability`.

    Parameters
    ----------
    power : float
        The geometric mean of the sources' probabilities is raised to this.
    center : float or None
        The scale of a `CenteredGaussian` that the map is then multiplied by.

    Examples
    --------
    >>> from pinfast.descriptors import COL
    >>> from pinfast.encoding import FisherEncoder
    >>> from pinfast.images import Regions
    >>> images = np.random.default_rng(0).uniform(0, 0.5, (5, 64, 96, 3))
    >>> images[:, :, :32, 0] += 0.5  # a red object on the left
    >>> samples = [Sample(image, regions=Regions([[0, 0, 32, 64]])) for image in images[:4]]
    >>> source = ImageEncoder(COL(16, 4, 1), FisherEncoder(2, 8))
    >>> objects = Objectness(sources=[source], random_state=0).fit(samples)
    >>> left, right = objects.weights(images[4], [[0, 0, 32, 64], [64, 0, 96, 64]])
    >>> bool(left > 10 * right)
    True
    """

    def __init__(
        self,
        power: float = 5.0,
        center: float | None = 0.27,
        *,
        alpha: float = 3e-6,
        sources: Sequence[ImageEncoder] | None = None,
        learn_from: LearnFrom = "auto",
        smoothing: float = 0.35,
        reduce: Reduce = "mean",
        max_images: int = 5000,
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.power = power
        self.center = center
        self.alpha = alpha
        self.sources = sources
        self.learn_from = learn_from
        self.smoothing = smoothing
        self.reduce = reduce
        self.max_images = max_images
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _cells(self, sample: Sample, codes: list[Codes]) -> Array:
        logs = self._log_product(codes) * np.float32(self.power / len(codes))
        if self.center is not None:
            logs += np.log(from_boxes([[0, 0, *CELLS[::-1]]], CELLS, self.center))
        return np.exp(logs - logs.max())

    def check_parameters(self) -> None:
        super().check_parameters()
        positive_number(self.power, "power")
        if self.center is not None:
            positive_number(self.center, "center")
