"""Which patches of a training image are salient, and for which class."""

from collections.abc import Hashable, Sequence
from typing import Literal

import numpy as np

from pinfast import _core
from pinfast._utils.arrays import Array
from pinfast.images import Sample, Shape
from pinfast.labels import Labels
from pinfast.saliency._supplied import region_mask, supplied_map

LearnFrom = Literal["auto", "regions", "maps", "labels"]

# Boxes are drawn on a square grid of this many cells per side.
_GRID = 128


class PatchLabels:
    """Labels the patches of training images, from boxes, masks, maps or the images' labels.

    A patch is positive if at least half of it lies in a region, or where the map exceeds half its
    peak. Boxes with labels count for their own class, and any other region for each class of its
    image. Without ``labels`` or ``by_class`` there is one class, "salient".

    Attributes
    ----------
    kind : {"regions", "maps", "labels"}
    rows : array
        The images that have labels of that kind.
    n_classes : int
    """

    def __init__(
        self, samples: Sequence[Sample], labels: Labels | None, kind: LearnFrom, by_class: bool
    ) -> None:
        available = {
            "regions": np.flatnonzero([sample.regions is not None for sample in samples]),
            "maps": np.flatnonzero([sample.saliency_map is not None for sample in samples]),
            "labels": np.arange(0 if labels is None else len(samples)),
        }
        kinds = list(available) if kind == "auto" else [kind]
        self.kind = next((name for name in kinds if len(available[name])), "")
        if not self.kind:
            raise ValueError(
                f"there are no {' or '.join(kinds)} to learn saliency from; regions and maps "
                "come as Sample(image, saliency_map=..., regions=Regions(...)), and labels as y"
            )
        self.samples, self.rows = samples, available[self.kind]
        self.indicator = np.ones((len(samples), 1), np.float32)
        self._columns: dict[Hashable, int] | None = None
        if labels is not None and (by_class or self.kind == "labels"):
            self.indicator = labels.indicator
            if self.kind == "regions":
                self._columns = _columns_of_box_labels(samples, self.rows, labels)
        self.n_classes = self.indicator.shape[1]

    def draw_rows(self, most: int, seed: int) -> Array:
        """At most so many of `rows`, drawn evenly from the classes."""
        if len(self.rows) <= most:
            return self.rows
        # An image's turn is how far down its class it comes, so each class's first is taken first.
        rng = np.random.default_rng(seed)
        rows = rng.permutation(self.rows)
        positive = self.indicator[rows] == 1
        depths = (positive.cumsum(axis=0) - 1) / np.maximum(positive.sum(axis=0), 1)
        turns = np.where(
            positive.any(axis=1),
            depths.min(axis=1, where=positive, initial=1),
            rng.random(len(rows)),
        )
        return np.sort(rows[np.argsort(turns, kind="stable")[:most]])

    def targets(self, row: int, boxes: Array, shape: Shape) -> Array:
        """T x n_classes for patches of one image: 1 is positive, 0 negative and NaN ignored."""
        sample, present = self.samples[row], self.indicator[row]
        if self.kind == "labels":
            return np.tile(present, (len(boxes), 1))
        if self.kind == "maps":
            layers = np.atleast_3d(supplied_map(sample))
            mask = (layers > layers.max(axis=(0, 1)) / 2).any(axis=2)
            return _for_classes(_covered(mask, boxes, shape), present)
        assert sample.regions is not None
        corners, names = sample.regions.boxes, sample.regions.labels
        if corners is None:
            return _for_classes(_covered(region_mask(sample), boxes, shape), present)
        if names is None or self._columns is None:
            return _for_classes(_covered(_mask_of(corners, shape), boxes, shape), present)
        targets = np.zeros((len(boxes), self.n_classes), np.float32)
        columns = np.array([self._columns.get(name, -1) for name in names], int)
        for column in np.unique(columns[columns >= 0]):
            targets[:, column] = _covered(_mask_of(corners[columns == column], shape), boxes, shape)
        return targets


def _for_classes(covered: Array, present: Array) -> Array:
    return np.where(covered[:, None], present, np.float32(0))


def _covered(mask: Array, boxes: Array, shape: Shape) -> Array:
    return _core.saliency.patch_weights(mask, boxes, *shape, "mean") >= 0.5


def _mask_of(corners: Array, shape: Shape) -> Array:
    mask = np.zeros((_GRID, _GRID), np.float32)
    cells = corners * _GRID / np.take(shape, [1, 0, 1, 0])
    for x0, y0, x1, y1 in np.rint(cells).clip(0, _GRID).astype(int):
        mask[y0:y1, x0:x1] = 1
    return mask


def _columns_of_box_labels(
    samples: Sequence[Sample], rows: Array, labels: Labels
) -> dict[Hashable, int] | None:
    """The column of each box label that is a class, or None if the labels name no class.

    The columns of a bare indicator have no names, so each takes the box label whose images match
    its positives best.
    """
    images_of: dict[Hashable, set[int]] = {}
    for row in rows.tolist():
        names = getattr(samples[row].regions, "labels", None)
        for name in () if names is None else names:
            images_of.setdefault(name, set()).add(row)
    named = {name: i for i, name in enumerate(labels.classes.tolist()) if name in images_of}
    if named or not images_of:
        return named or None
    positive, negative = (labels.indicator[rows] == value for value in (1, 0))
    overlaps = []
    for images in images_of.values():
        boxed = np.isin(rows, list(images))
        overlaps.append(
            positive[boxed].sum(0) / np.maximum(1, positive.sum(0) + negative[boxed].sum(0))
        )
    table, box_labels = np.array(overlaps), list(images_of)
    matches = {box_labels[best]: column for column, best in enumerate(table.argmax(axis=0))}
    one_to_one = len(matches) == len(labels.classes) and table.max(axis=0).min() > 0.5
    return matches if one_to_one else None
