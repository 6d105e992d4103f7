"""LabelMe: one JSON file per image, with flags for the whole image and with shapes."""

import math
import os
from pathlib import Path
from typing import Any

from pinfast.datasets._files import read_text
from pinfast.datasets._names import option, tidy
from pinfast.datasets._records import Box, Listing, Record, around, from_size
from pinfast.datasets._source import Source, reading

_NO_CLASSES = ("__ignore__", "_background_")
_WITHOUT_AREA = ("point", "points", "line", "linestrip")
_PROBES = 20  # files, spread over the folder


def read(source: Source) -> Listing | None:
    files = source.ending_in(".json")
    probes = map(read_text, files[:: len(files) // _PROBES + 1])
    if not any('"imagePath"' in text and '"shapes"' in text for text in probes):
        return None
    records = []
    for file, split in source.folder_splits(files).items():
        content = source.json(file)
        if not (isinstance(content, dict) and "shapes" in content):
            source.left_out.add("JSON file(s) of another format", [file])
            continue
        with reading(file):
            # The file's own name counts first, because imagePath is stale after a renaming.
            image = source.resolver.find_for(file, split) or source.resolver.find(
                content["imagePath"], str(Path(file).parent), split
            )
            if image is None:
                source.left_out.add("label file(s) without an image", [file])
            else:
                record = _record(content, os.path.normpath(image))
                records.append(record._replace(split=split, origin=file))
    if not records:
        raise ValueError(f"{source.path} has LabelMe files but no images; give {option('images')}")
    if source.path.is_dir():
        source.leave_out_neighbours({r.image for r in records}, "image(s) without a JSON file")
    return Listing("LabelMe", records)


def _record(content: dict[str, Any], image: str) -> Record:
    """A point or a line labels its image, but is no box."""
    flags = content.get("flags") or {}
    if flags.get("__ignore__"):
        return Record(image, None, labels=None)
    labels, boxes = [tidy(name) for name in flags if flags[name] and name not in _NO_CLASSES], []
    for shape in content["shapes"]:
        name, kind, points = tidy(shape["label"] or ""), shape.get("shape_type"), shape["points"]
        if not name:
            raise ValueError("a shape has no label")
        if name in _NO_CLASSES:
            continue
        if kind in _WITHOUT_AREA:
            labels.append(name)
        elif kind == "circle":  # its centre, and a point on its rim
            width = 2 * math.dist(*points)
            boxes.append(Box(name, from_size([*points[0], width, width], centred=True)))
        else:
            boxes.append(Box(name, around([value for point in points for value in point])))
    return Record(image, None, list(dict.fromkeys(labels)), boxes)
