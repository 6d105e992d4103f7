"""What every reader returns."""

import os
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from pinfast._utils.arrays import Array
from pinfast._utils.tables import listed
from pinfast.images import Sample, image_name

_CLASSES_SHOWN = 30


@dataclass(frozen=True, eq=False)
class Dataset:
    """Labelled images, ready for ``fit(dataset.samples, dataset.y)``.

    Attributes
    ----------
    samples : list of Sample
        If ``y`` is an indicator, each sample carries the names of its columns as ``classes``.
    y : array of shape (n,) or (n, n_classes)
        One label per image, as text, or an indicator: 1 is positive, 0 negative and NaN ignored.
    classes : list of str
        Sorted. They name the columns of an indicator.
    groups : array of shape (n,), optional
        Images of one group must stay in one fold.
    split : str, optional
        The split that was read, if the data has splits.
    layout : str
        The layout that was recognised.
    splits : dict
        The number of images in each split.
    left_out : dict
        For each reason, the files, rows or boxes that were left out for it.
    notes : list of str
        What else was decided while reading.
    """

    samples: list[Sample]
    y: Array
    classes: list[str]
    groups: Array | None = None
    split: str | None = None
    layout: str = ""
    splits: dict[str, int] = field(default_factory=dict)
    left_out: dict[str, list[str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @cached_property
    def multilabel(self) -> bool:
        """Whether ``y`` is an indicator."""
        return self.y.ndim == 2

    @cached_property
    def paths(self) -> list[Path]:
        """The file of each sample."""
        return [Path(image_name(sample.image)) for sample in self.samples]

    def __len__(self) -> int:
        return len(self.samples)

    def __repr__(self) -> str:
        lines = self.summary() if self.samples else {}
        return "\n  ".join(["<Dataset", *map(": ".join, lines.items())]) + ">"

    def summary(self) -> dict[str, str]:
        """What was understood, as the commands print it.

        Returns
        -------
        dict
            One line of text each for ``layout``, ``images`` and ``classes`` and, where there are
            any, for ``splits``, ``groups``, ``left out`` and ``notes``.
        """
        counts = (self.y == 1).sum(axis=0) if self.multilabel else self._label_counts()
        classes = [f"{name} ({count:,})" for name, count in zip(self.classes, counts, strict=True)]
        lines = {
            "layout": self.layout,
            "images": self._describe_images(),
            "classes": listed(classes, _CLASSES_SHOWN, str),
            "splits": ", ".join(
                f"{name} ({count:,}{', read' * (name == self.split)})"
                for name, count in self.splits.items()
            ),
            "groups": "" if self.groups is None else f"{len(set(self.groups.tolist())):,}",
            "left out": "; ".join(f"{len(items):,} {why}" for why, items in self.left_out.items()),
            "notes": "; ".join(self.notes),
        }
        return {heading: line for heading, line in lines.items() if line}

    def _label_counts(self) -> Array:
        return np.bincount(np.searchsorted(self.classes, self.y), minlength=len(self.classes))

    def _describe_images(self) -> str:
        files = [image_name(sample.image) for sample in self.samples]
        ends = (Path(name).absolute() for name in (min(files), max(files)))
        folder = os.path.commonpath([end.parent for end in ends])
        if self.samples[0].crop is not None:
            return f"{len(self):,} crops of {len(set(files)):,} images in {folder}"
        boxes = sum(len(s.regions.labels or ()) for s in self.samples if s.regions is not None)
        kind = "any number of labels each" if self.multilabel else "one label each"
        return f"{len(self):,} in {folder}, {kind}" + (f", {boxes:,} boxes" if boxes else "")
