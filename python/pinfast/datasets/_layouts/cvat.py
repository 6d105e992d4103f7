"""CVAT for images: one ``annotations.xml`` with tags and shapes."""

import re
from pathlib import Path
from xml.etree import ElementTree

from pinfast.datasets._files import read_text
from pinfast.datasets._names import tidy
from pinfast.datasets._records import Box, Listing, Record, around
from pinfast.datasets._source import Source, reading


def read(source: Source) -> Listing | None:
    files = [file for file in source.label_files(".xml") if "<annotations>" in read_text(file)]
    if not files:
        return None
    records = []
    for file, split in source.one_per_split(files).items():
        with reading(file):
            images = ElementTree.fromstring(read_text(file)).findall("image")
            if not images:
                raise ValueError("it has no <image>; export it as 'CVAT for images'")
            records += [_record(image, file, split) for image in images]
    return Listing("CVAT", records)


def _record(image: ElementTree.Element, file: str, split: str | None) -> Record:
    labels, boxes = [], []
    for shape in image.iterfind("*[@label]"):
        name = tidy(shape.attrib["label"])
        if shape.tag == "box":
            boxes.append(
                Box(name, around([shape.get(key) for key in ("xtl", "ytl", "xbr", "ybr")]))
            )
        elif shape.tag == "polygon":
            boxes.append(Box(name, around(re.split("[,;]", shape.attrib["points"]))))
        elif name not in labels:
            labels.append(name)
    folder, split = str(Path(file).parent), image.get("subset") or split
    return Record(image.attrib["name"], folder, labels, boxes, split=split, origin=file)
