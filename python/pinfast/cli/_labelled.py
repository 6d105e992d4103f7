"""Labelled images that a model has not seen, under the model's own list of classes."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from pinfast.cli._inputs import with_maps

if TYPE_CHECKING:
    from pinfast.categorizer import Categorizer
    from pinfast.datasets import Dataset
    from pinfast.images import Sample
    from pinfast.labels import Labels

TEST_SPLITS = ("test", "testing")
VALIDATION_SPLITS = ("val", "valid", "validation", "dev")


class HeldOut(NamedTuple):
    samples: list[Sample]
    labels: Labels
    split: str | None


def read_held_out(
    model: Categorizer, data: Path, split: str | None, preferred: Sequence[str], maps: Path | None
) -> HeldOut:
    """Read ``split`` or, by default, the first of the ``preferred`` splits that the data has."""
    from pinfast.datasets import list_splits, read_dataset

    if split is None and (splits := list_splits(data)):
        found = {name.casefold() for name in splits}
        split = next((name for name in preferred if name in found), None)
        if split is None:
            raise ValueError(
                f"{data} has no split named {preferred[0]!r} or the like; "
                f"choose one with --split: {listed(splits)}"
            )
    dataset = read_dataset(data, split)
    samples, labels = _under_classes_of(model, dataset, data)
    samples = with_maps(samples, maps, model.features_.needs_supplied_maps)
    return HeldOut(samples, labels, dataset.split)


def listed(names: Sequence[str], limit: int = 8) -> str:
    rest = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(map(repr, names[:limit])) + rest


def _under_classes_of(
    model: Categorizer, dataset: Dataset, data: Path
) -> tuple[list[Sample], Labels]:
    import numpy as np

    from pinfast.datasets import composed
    from pinfast.labels import read_labels

    if dataset.multilabel and not model.multilabel_:
        raise ValueError(f"{data} has several labels an image, but the model was trained on one")
    known = model.classes_.tolist()
    if dataset.multilabel and known == list(range(len(dataset.classes))):  # columns without names
        return dataset.samples, read_labels(dataset.y)
    column = {str(label): index for index, label in enumerate(known)}
    by_letters = {composed(name): index for name, index in column.items()}
    for name in dataset.classes:
        if composed(name) in by_letters:
            column.setdefault(name, by_letters[composed(name)])
    unknown = [name for name in dataset.classes if name not in column]
    if len(unknown) == len(dataset.classes):
        raise ValueError(
            f"the model knows none of the classes in {data} ({listed(unknown)}); "
            f"its own are {listed(list(by_letters))}"
        )
    if model.multilabel_:
        # Several labels an image say nothing of a class that they never mention.
        y = np.full((len(dataset), len(known)), np.nan if dataset.multilabel else 0, np.float32)
        given = read_labels(dataset.y, dataset.classes).indicator
        for name, values in zip(dataset.classes, given.T, strict=True):
            if name in column:
                y[:, column[name]] = values
        samples, left_out = dataset.samples, "those labels are"
    else:
        rows = [row for row, name in enumerate(dataset.y) if name in column]
        y = model.classes_[[column[name] for name in dataset.y[rows]]]
        samples = [dataset.samples[row] for row in rows]
        left_out = f"their {len(dataset) - len(rows):,} image(s) are"
    if unknown:
        warnings.warn(
            f"the model lacks the classes {listed(unknown)}; {left_out} left out", stacklevel=1
        )
    return samples, read_labels(y, model.classes_)
