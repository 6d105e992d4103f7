"""Saliency borrowed from similar annotated images (Marchesotti et al., 2009)."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pinfast import _core
from pinfast._utils.arrays import Array, whole_number
from pinfast._utils.registry import saveable
from pinfast.encoding import Codes, ImageEncoder
from pinfast.images import Sample
from pinfast.saliency._drawn import rescaled, rows_for_map
from pinfast.saliency._grid import Grid
from pinfast.saliency._learned import LearnedSaliency, Targets, TrainModel
from pinfast.saliency._patch_labels import LearnFrom
from pinfast.saliency._patch_vectors import PatchVectors, model_shape
from pinfast.saliency._weights import Reduce
from pinfast.vectors import to_float16

# Windows of 50 pixels per side in a photograph of 500 x 375.
_WINDOWS = 75
# This many times the neighbours are listed by their signs, and then compared by cosL1.
_SHORTLIST = 2
_FLOAT16_LIMIT = 6e4


@saveable("saliency.NearestNeighbors", "foregrounds_", "backgrounds_", "signs_", "norms_")
class NearestNeighbors(LearnedSaliency):
    """Whether a window is more like the objects or the backgrounds of similar training images.

    This is the KNN map of the PinView report. A window scores its cosL1 to the summed Fisher vector
    of the neighbours' salient patches, less that to the sum of their other patches. The map spans
    [0, 1]. The model keeps two float16 vectors for each of ``max_images`` images. The other
    parameters are those of `LearnedSaliency`.

    Parameters
    ----------
    n_neighbors : int
        How many similar images are retrieved. A training image is never its own neighbour.
    """

    def __init__(
        self,
        n_neighbors: int = 30,
        *,
        sources: Sequence[ImageEncoder] | None = None,
        learn_from: LearnFrom = "auto",
        smoothing: float = 0.6,
        reduce: Reduce = "mean",
        max_images: int = 1000,
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.sources = sources
        self.learn_from = learn_from
        self.smoothing = smoothing
        self.reduce = reduce
        self.max_images = max_images
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _examples_of(
        self,
        sample: Sample,
        codes: list[Codes],
        targets: Targets,
        n_images: int,
        rng: np.random.Generator,
    ) -> Any:
        patches, columns = self._patches(codes), []
        for vectors, part in zip(patches, codes, strict=True):
            salient = targets(part.patches.boxes[vectors.rows], part.patches.shape)
            columns.append(np.hstack([salient, 1 - salient]))
        halves = to_float16(_means(patches, columns).clip(-_FLOAT16_LIMIT, _FLOAT16_LIMIT))
        return *halves, *_signature(patches)[1:]

    def _prepare_training(self, examples: list[Any], seed: int) -> TrainModel:
        parts = map(np.array, zip(*examples, strict=True))
        self.foregrounds_, self.backgrounds_, self.signs_, self.norms_ = parts
        examples.clear()
        return np.flatnonzero  # a model is the rows that may be retrieved

    def _cells(self, sample: Sample, codes: list[Codes]) -> Array:
        patches, grid = self._patches(codes), Grid.of(codes[0].patches.shape, _WINDOWS)
        sums = self._neighbour_sums(*_signature(patches))
        scores, filled = np.zeros(grid.size, np.float32), np.zeros(grid.size, bool)
        if sums.any(axis=1).all():
            for source, vectors, part in zip(self.sources_, patches, codes, strict=True):
                components, _, block = model_shape(source.encoder_, 2)
                own, sums = np.hsplit(sums, [components * block])
                models = own.reshape(2, components, block).swapaxes(0, 1)
                windows = grid.cells_of(part.patches.boxes[vectors.rows])
                counts = np.bincount(windows, minlength=grid.size)
                by_window = vectors.take(np.argsort(windows, kind="stable"))
                similar = by_window.window_similarities(np.append(0, counts.cumsum()), models)
                scores += similar[:, 0] - similar[:, 1]
                filled |= counts > 0
        return rescaled(self._spread(scores[filled, None], grid.boxes()[filled], grid.shape))

    def _patches(self, codes: list[Codes]) -> list[PatchVectors]:
        pairs = zip(self.sources_, codes, strict=True)
        return [
            PatchVectors.of(source.encoder_, part).take(rows_for_map(part))
            for source, part in pairs
        ]

    def _neighbour_sums(self, vector: Array, signs: Array, norm: float) -> Array:
        others = self.model_[self.norms_[self.model_] != norm]  # the same image has the same norm
        count = min(self.n_neighbors, len(self.norms_))
        return _core.learned_saliency.neighbour_sums(
            self.foregrounds_.view(np.uint16),
            self.backgrounds_.view(np.uint16),
            self.signs_,
            self.norms_,
            others,
            vector / (norm or 1),
            signs,
            _SHORTLIST * count,
            count,
        )

    def check_parameters(self) -> None:
        super().check_parameters()
        whole_number(self.n_neighbors, "n_neighbors")


def _means(patches: list[PatchVectors], columns: list[Array]) -> Array:
    """For each column of factors, the sources' mean vectors end to end."""
    sums = [part.sums(own / max(1, len(own))) for part, own in zip(patches, columns, strict=True)]
    return np.hstack([part.swapaxes(0, 1).reshape(part.shape[1], -1) for part in sums])


def _signature(patches: list[PatchVectors]) -> tuple[Array, Array, float]:
    """The whole image's vector, its signs as words of 64 bits, and its L1 norm."""
    [vector] = _means(patches, [np.ones((len(part), 1), np.float32) for part in patches])
    signs = np.packbits(np.append(vector > 0, np.zeros(-len(vector) % 64, bool)))
    return vector, signs.view(np.uint64), np.abs(vector).sum()
