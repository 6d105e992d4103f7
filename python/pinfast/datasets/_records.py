"""What every layout yields."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

_MAX_COORDINATE = 2**23  # where float32 still tells pixels apart


class NoLabelsError(ValueError):
    """A file or folder holds no labels of images, as opposed to labels with a mistake in them."""


class Box(NamedTuple):
    """An object's corners (x0, y0, x1, y1): in pixels or, if ``relative``, as shares of the sides.

    A ``difficult`` object makes its image neither a positive nor a negative of its class.
    """

    label: str
    corners: Sequence[float]
    relative: bool = False
    difficult: bool = False


class Record(NamedTuple):
    """What one row, task or file says about one image. The records of one image are merged.

    Attributes
    ----------
    image : str
        The image as the label file calls it.
    folder : str or None
        Where the search for it starts. None if ``image`` is its path already.
    labels : sequence of str, or None
        The classes that it shows, beside those of its boxes. None if nobody has labelled it.
    unsure : sequence of str
        The classes of which it is neither a positive nor a negative.
    origin : str
        The file and line, for messages.
    """

    image: str
    folder: str | None
    labels: Sequence[str] | None = ()
    boxes: Sequence[Box] = ()
    unsure: Sequence[str] = ()
    split: str | None = None
    group: str = ""
    saliency_map: str = ""
    origin: str = ""


@dataclass
class Listing:
    """The records of all splits, and what the layout knows about them.

    Attributes
    ----------
    layout : str
        Its name, as the summary shows it.
    multilabel : bool or None
        True if the format gives any number of labels per image, False if two records that differ
        are always a conflict, and None if the records must tell.
    classes : sequence of str
        Classes that get a column in an indicator even if no image has them.
    columns : sequence of str
        The columns of a table that held the labels.
    is_guess : bool
        Whether nothing but their content says that those columns, or the folders, hold labels.
    outranks_folders : bool
        Whether the format's own rule is that these labels count, and never the folders' names.
    """

    layout: str
    records: list[Record]
    multilabel: bool | None = None
    classes: Sequence[str] = ()
    columns: Sequence[str] = ()
    is_guess: bool = False
    outranks_folders: bool = False
    notes: list[str] = field(default_factory=list)

    def class_names(self) -> set[str]:
        names = set(self.classes)
        for record in self.records:
            names.update(record.labels or (), record.unsure)
            if record.boxes:
                names.update(box.label for box in record.boxes)
        return names


def coordinate(value: object) -> float:
    """A number that a program wrote, so without thousands separators."""
    try:
        number = float(str(value).replace(",", "."))
    except ValueError:
        number = math.nan
    if not abs(number) < _MAX_COORDINATE:
        raise ValueError(f"{value!r} is not a coordinate")
    return number


def from_size(values: Sequence[object], centred: bool = False) -> list[float]:
    """The corners of (x, y, width, height), where (x, y) is the top left or else the centre."""
    x, y, width, height = map(coordinate, values)
    if centred:
        x, y = x - width / 2, y - height / 2
    return [x, y, x + width, y + height]


def around(points: Sequence[object]) -> list[float]:
    """The corners of the upright box around the points (x, y, x, y, ...)."""
    numbers = list(map(coordinate, points))
    xs, ys = numbers[::2], numbers[1::2]
    return [min(xs), min(ys), max(xs), max(ys)]
