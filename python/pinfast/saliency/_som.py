"""The TS-SOM map of the PinView report, with its three features of about 140 rectangles."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pinfast import _core
from pinfast._utils.arrays import Array
from pinfast._utils.registry import saveable
from pinfast._utils.threads import map_in_order
from pinfast.encoding import Codes, ImageEncoder
from pinfast.images import Sample, load_picture
from pinfast.saliency._drawn import rescaled, rows_for_map
from pinfast.saliency._grid import Grid
from pinfast.saliency._learned import LearnedSaliency, Targets, TrainModel
from pinfast.saliency._patch_labels import LearnFrom
from pinfast.saliency._som_tree import best_units, grow_tree, score_field
from pinfast.saliency._weights import Reduce
from pinfast.vectors import to_float16, to_float32

# A rectangle is 2 x 2 cells, so 11 x 15 cells give 140. A cell is 2 x 2 tiles.
_CELLS = 165
_PIXELS_READ = 50_000
_TRAINING_RECTANGLES = 40_000


@saveable("saliency.TreeSOM", "trees_")
class TreeSOM(LearnedSaliency):
    """How clearly a place speaks for or against a class, on tree-structured self-organising maps.

    Each rectangle has a colour histogram, an edge distribution and a histogram of the first
    source's words at corners. A feature scores the balance of positive and negative training
    rectangles around its best-matching unit, and the three scores are added. As in the report, a
    map learned from labels is that sum's absolute value; one learned from regions or maps is the
    sum, stretched over [0, 1]. The other parameters are those of `LearnedSaliency`.

    Parameters
    ----------
    per_class : bool
        Give one map per class, as the report does. Otherwise all regions count as one class, and
        the maps that are learned from labels give their maximum.
    """

    _learns_from_labels = True
    _most_sources = 1

    def __init__(
        self,
        per_class: bool = False,
        *,
        sources: Sequence[ImageEncoder] | None = None,
        learn_from: LearnFrom = "auto",
        smoothing: float = 0.6,
        reduce: Reduce = "mean",
        max_images: int = 3000,
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.per_class = per_class
        self.sources = sources
        self.learn_from = learn_from
        self.smoothing = smoothing
        self.reduce = reduce
        self.max_images = max_images
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _tells_classes_apart(self) -> bool:
        return bool(self.per_class)

    def _examples_of(
        self,
        sample: Sample,
        codes: list[Codes],
        targets: Targets,
        n_images: int,
        rng: np.random.Generator,
    ) -> Any:
        grid, features = rectangle_features(sample, codes[0])
        return *map(to_float16, features), targets(grid.boxes(2), grid.shape)

    def _prepare_training(self, examples: list[Any], seed: int) -> TrainModel:
        *features, parts = zip(*examples, strict=True)
        images = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
        targets = np.vstack(parts)
        examples.clear()

        # Like a vocabulary, a tree sees no target, so all folds share it.
        def grow(by_image: Sequence[Array], threads: int) -> tuple[list[Array], Array]:
            rng, points = np.random.default_rng(seed), np.vstack(by_image)
            tree = grow_tree(
                to_float32(points[rng.permutation(len(points))[:_TRAINING_RECTANGLES]]), rng
            )
            blocks = np.array_split(points, -(-len(points) // _TRAINING_RECTANGLES))
            return tree, np.concatenate([best_units(tree, to_float32(block)) for block in blocks])

        self.trees_, hits = zip(*map_in_order(grow, features, self.n_jobs), strict=True)
        side = math.isqrt(len(self.trees_[0][-1]))
        return lambda kept: [
            score_field(own[kept[images]], targets[kept[images]], (side, side)) for own in hits
        ]

    def _cells(self, sample: Sample, codes: list[Codes]) -> Array:
        grid, features = rectangle_features(sample, codes[0])
        parts = zip(self.model_, self.trees_, features, strict=True)
        scores = np.sum([field[best_units(tree, points)] for field, tree, points in parts], axis=0)
        signed = self.learned_from_ != "labels"
        layers = self._spread(scores if signed else np.abs(scores), grid.boxes(2), grid.shape)
        layers = layers if self.per_class else layers.max(axis=0, keepdims=True)
        return rescaled(layers) if signed else layers


def rectangle_features(sample: Sample, codes: Codes) -> tuple[Grid, list[Array]]:
    """The grid of cells, and each rectangle's colours (256), edges (128) and words (K).

    Each is the square root of a histogram that sums to 1, so that distances are Hellinger's.
    """
    pixels, grid = load_picture(sample).pixels, Grid.of(codes.patches.shape, _CELLS)
    tiles = Grid(grid.shape, 2 * grid.rows, 2 * grid.columns)
    step = max(1, round(math.sqrt(pixels.shape[0] * pixels.shape[1] / _PIXELS_READ)))
    colours, edges, corners = _core.learned_saliency.tile_statistics(
        pixels, step, tiles.rows, tiles.columns
    )

    # Interest points are the patches centred on the tiles that are most like a corner.
    rows = rows_for_map(codes)
    rows = rows[(corners > np.median(corners)).ravel()[tiles.cells_of(codes.patches.boxes[rows])]]
    posteriors = codes.matrix[rows]
    cells = np.repeat(grid.cells_of(codes.patches.boxes[rows]), np.diff(posteriors.indptr))
    n_words = posteriors.shape[1]
    counts = np.bincount(cells * n_words + posteriors.indices, posteriors.data, grid.size * n_words)
    words = counts.astype(np.float32).reshape(grid.rows, grid.columns, n_words)

    histograms = [
        _over_rectangles(colours),
        sliding_window_view(edges, (4, 4, edges.shape[2]))[::2, ::2],
        _over_rectangles(words),
    ]
    flat = [part.reshape((grid.rows - 1) * (grid.columns - 1), -1) for part in histograms]
    return grid, [np.sqrt(part / np.maximum(part.sum(axis=1), 1e-6)[:, None]) for part in flat]


def _over_rectangles(cells: Array) -> Array:
    pairs = cells[:-1] + cells[1:]
    return pairs[:, :-1] + pairs[:, 1:]
