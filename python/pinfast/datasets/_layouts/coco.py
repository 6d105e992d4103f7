"""COCO JSON: one file, or one per split."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pinfast.datasets._names import tidy
from pinfast.datasets._records import Box, Listing, Record, around, from_size
from pinfast.datasets._source import Source, reading


def read(source: Source) -> Listing | None:
    files = source.label_files(".json")
    # COCO itself keeps captions and key points of the same images beside the instances.
    files = [file for file in files if Path(file).name.startswith("instances_")] or files
    files = [file for file in files if _is_coco(source.json(file))]
    if not files:
        return None
    records: list[Record] = []
    for file, split in source.one_per_split(files).items():
        with reading(file):
            records += _records(source.json(file), file, split)
    # Without boxes, the format also serves sets with one label per image.
    one_each = all(len(record.labels or [""]) == 1 and not record.boxes for record in records)
    return Listing("COCO", records, multilabel=None if one_each else True)


def _is_coco(content: Any) -> bool:
    return isinstance(content, dict) and {"images", "categories"} <= set(content)


def _records(content: dict[str, Any], file: str, split: str | None) -> Iterator[Record]:
    """Categories that no object has are no classes: Roboflow adds one for the project itself."""
    names = {str(entry["id"]): tidy(str(entry["name"])) for entry in content["categories"]}
    if any(entry["name"] in (None, "") for entry in content["categories"]):
        raise ValueError("a category has no name")
    labels: dict[str, set[str]] = {str(image["id"]): set() for image in content["images"]}
    boxes: dict[str, list[Box]] = {image: [] for image in labels}
    if len(labels) < len(content["images"]):
        raise ValueError("two images have the same id")
    for entry in content.get("annotations", ()):
        image, category = str(entry["image_id"]), str(entry["category_id"])
        if image not in labels or category not in names:
            unknown = f"image {image}" if image not in labels else f"category {category}"
            raise ValueError(f"an annotation refers to the {unknown}, which is not listed")
        if corners := _corners(entry):
            boxes[image].append(Box(names[category], corners))
        else:
            labels[image].add(names[category])
    folder, is_labelled = str(Path(file).parent), bool(content.get("annotations"))
    for entry in content["images"]:
        image, name = str(entry["id"]), str(entry.get("file_name") or entry["coco_url"])
        shown = sorted(labels[image]) if is_labelled else None
        yield Record(
            name, folder, shown, boxes[image], split=split, origin=f"{file}, image {image}"
        )


def _corners(annotation: dict[str, Any]) -> list[float] | None:
    """A crowd labels its image, but is not one object."""
    if annotation.get("iscrowd") in (1, "1"):
        return None
    if annotation.get("bbox"):
        return from_size(annotation["bbox"][:4])
    polygons = annotation.get("segmentation")
    if polygons and isinstance(polygons, list):
        return around([value for polygon in polygons for value in polygon])
    return None
