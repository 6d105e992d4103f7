"""Labelled images that a model has not seen, under the model's own list of classes."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from pinfast._utils.tables import listed
from pinfast.cli._data import DataOptions, read_data
from pinfast.cli._inputs import with_maps

if TYPE_CHECKING:
    from pinfast._utils.arrays import Array
    from pinfast.categorizer import Categorizer
    from pinfast.datasets import Dataset
    from pinfast.images import Sample
    from pinfast.labels import Labels


class HeldOut(NamedTuple):
    samples: list[Sample]
    labels: Labels
    groups: Array | None
    split: str | None


def read_held_out(
    model: Categorizer,
    data: Path,
    split: str | Sequence[str],
    options: DataOptions,
    maps: Path | None,
) -> HeldOut:
    """Read ``split``: one that the user named, or the first of several that the data has."""
    dataset = read_data(data, split, options)
    rows, labels = _under_classes_of(model, dataset, data)
    samples = [dataset.samples[row] for row in rows]
    samples = with_maps(samples, maps, model.features_.needs_supplied_maps)
    groups = None if dataset.groups is None else dataset.groups[rows]
    return HeldOut(samples, labels, groups, dataset.split)


def _under_classes_of(model: Categorizer, dataset: Dataset, data: Path) -> tuple[list[int], Labels]:
    """The rows of the data set that the model can be judged on, and their labels."""
    import numpy as np

    from pinfast.datasets import composed
    from pinfast.labels import read_held_out_labels, read_labels

    if dataset.multilabel and not model.multilabel_:
        raise ValueError(
            f"{data} has several labels per image, but the model was trained on one; "
            "use --crops for boxes, or --single-label for the images with one label"
        )
    known, rows = model.classes_.tolist(), list(range(len(dataset)))
    if dataset.multilabel and known == list(range(len(dataset.classes))):  # columns without names
        return rows, read_labels(dataset.y)
    own = {composed(str(label)): label for label in known}  # files hold only text
    unknown = [name for name in dataset.classes if name not in own]
    if len(unknown) == len(dataset.classes):
        raise ValueError(
            f"the model knows none of the classes in {data} ({listed(unknown)}); "
            f"its own are {listed(list(own))}"
        )
    if model.multilabel_:
        given = read_labels(dataset.y, dataset.classes)
        labels = read_held_out_labels(given, (), np.array(list(own)), multilabel=True)
        return rows, replace(labels, classes=model.classes_)
    rows = [row for row, name in enumerate(dataset.y) if name in own]
    if unknown:
        left_out = f"their {len(dataset) - len(rows):,} image(s) are left out"
        warnings.warn(f"the model lacks the classes {listed(unknown)}; {left_out}", stacklevel=1)
    y = [own[name] for name in dataset.y[rows]]
    return rows, read_labels(y, model.classes_)
