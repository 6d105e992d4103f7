"""Labels and boxes that a table holds in columns of coordinates, or nested in one cell."""

import cmath
import json
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from pinfast.datasets._names import tidy
from pinfast.datasets._records import Box, around, coordinate, from_size
from pinfast.datasets._source import reading
from pinfast.datasets._tables.numbers import numbers_of
from pinfast.datasets._tables.text import TextTable

_CORNERS = ("xmin ymin xmax ymax", "x0 y0 x1 y1", "x1 y1 x2 y2", "left top right bottom")
_TOP_LEFTS = ("x y", "left top", "xmin ymin")
_CENTRES = ("xcenter ycenter", "centerx centery", "cx cy", "xc yc")
_SIZES = ("w h", "width height")
_CLASS_KEYS = ("label", "labels", "category", "categories", "category_id", "class", "name")


class BoxColumns(NamedTuple):
    """The columns that hold a box per row, and each row's corners; NaN where it has none."""

    columns: list[int]
    corners: list[list[float]]
    relative: bool


def box_columns(table: TextTable) -> BoxColumns | None:
    """Corners, or a corner or centre with a size. If none passes 1.5, they are relative."""
    sized = [f"{point} {size}" for point in _TOP_LEFTS + _CENTRES for size in _SIZES]
    for names in (*_CORNERS, *sized):
        found = [table.find([f"bbox{name}", f"box{name}", name]) for name in names.split()]
        if len(columns := [column for column in found if column is not None]) == 4:
            corners = numbers_of(table, columns)
            gaps = np.isnan(corners)
            if (partial := np.flatnonzero(gaps.any(axis=1) & ~gaps.all(axis=1))).size:
                raise table.error(int(partial[0]), "the box lacks one of its coordinates")
            if names.startswith(_CENTRES):
                corners[:, :2] -= corners[:, 2:] / 2
            if names in sized:
                corners[:, 2:] += corners[:, :2]
            return BoxColumns(columns, corners.tolist(), not (corners > 1.5).any())
    if (column := table.find(["bbox"])) is None:
        return None
    rows = []
    for row, cell in enumerate(table.cells(column)):
        with reading(table.place(row)):  # (x, y, width, height), as in COCO
            rows.append(from_size(json.loads(cell)) if cell.strip("[]") else [math.nan] * 4)
    return BoxColumns([column], rows, not (np.array(rows) > 1.5).any())


def labels_and_boxes(value: Any) -> tuple[list[str], list[Box]]:
    """What a cell holds: names, or the objects of Label Studio, Hugging Face or Create ML."""
    if isinstance(value, list | tuple | set):
        items = [labels_and_boxes(item) for item in value if item is not None]
        return [x for labels, _ in items for x in labels], [x for _, boxes in items for x in boxes]
    if not isinstance(value, Mapping):
        return [str(value)], []
    names = _class_names(value)
    if "bbox" in value:  # Hugging Face keeps parallel lists, of COCO's boxes
        boxes = value["bbox"] if np.ndim(value["bbox"]) != 1 or not names else [value["bbox"]]
        return [], [Box(name, from_size(box)) for name, box in zip(names, boxes, strict=True)]
    if "coordinates" in value:  # Create ML
        size = [value["coordinates"][key] for key in ("x", "y", "width", "height")]
        return [], [Box(name, from_size(size, centred=True)) for name in names]
    if percent := _label_studio_corners(value):
        return [], [Box(name, [side / 100 for side in percent], relative=True) for name in names]
    return names, []


def _class_names(value: Mapping[str, Any]) -> list[str]:
    if "taxonomy" in value:
        return [tidy(route[-1]) for route in value["taxonomy"]]
    keys = [key for key in value if key.endswith("labels") or key == "choices"]
    keys += [key for key in _CLASS_KEYS if key in value]
    if value and not keys and not {"x", "points"} & set(value):
        raise ValueError(f"none of the entries {', '.join(map(repr, value))} holds labels")
    return [tidy(name) for key in keys[:1] for name in labels_and_boxes(value[key])[0]]


def _label_studio_corners(region: Mapping[str, Any]) -> list[float] | None:
    """In percent. A rectangle turns about its top left corner, and an ellipse about its centre."""
    if "points" in region:
        return around([value for point in region["points"] for value in point])
    if "radiusX" in region:
        right, bottom = coordinate(region["radiusX"]), coordinate(region["radiusY"])
        left, top = -right, -bottom
    elif "height" in region:
        left, top, right, bottom = from_size([0, 0, region["width"], region["height"]])
    else:
        return None
    x, y = coordinate(region["x"]), coordinate(region["y"])
    height, width = (
        coordinate(region.get(f"original_{side}") or 1) for side in ("height", "width")
    )
    aspect = height / width
    turn = cmath.rect(1, math.radians(coordinate(region.get("rotation") or 0)))
    turned = [complex(a, b * aspect) * turn for a in (left, right) for b in (top, bottom)]
    return around([value for z in turned for value in (x + z.real, y + z.imag / aspect)])
