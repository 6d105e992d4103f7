"""Roboflow's "YOLO Keras" export: ``_annotations.txt``, with one line per image.

A line is the image's name, followed by ``x0,y0,x1,y1,class`` for each box. The coordinates are
pixels, and the class is a line of ``_classes.txt``, counted from 0.
"""

import re
from pathlib import Path

from pinfast.datasets._files import is_input, read_lines, read_text
from pinfast.datasets._names import tidy
from pinfast.datasets._records import Box, Listing, Record, around
from pinfast.datasets._source import Source, reading

_BOX = re.compile(r"(?:[-\d.]+,){4}\d+")


def read(source: Source) -> Listing | None:
    files = [file for file in source.ending_in(".txt") if Path(file).name == "_annotations.txt"]
    if not files:
        return None
    records = []
    for file, split in source.one_per_split(files).items():
        folder = Path(file).parent
        if not (folder / "_classes.txt").is_file():
            raise ValueError(f"{file} needs the _classes.txt beside it that names its classes")
        names = list(map(tidy, read_lines(folder / "_classes.txt")))
        for number, line in enumerate(read_text(file).splitlines(), 1):
            if line.strip():
                with reading(origin := f"{file}, line {number}"):
                    image, boxes = _parsed(line.strip(), names)
                records.append(Record(image, str(folder), boxes=boxes, split=split, origin=origin))
    return Listing("YOLO Keras", records, multilabel=True)


def _parsed(line: str, names: list[str]) -> tuple[str, list[Box]]:
    """The boxes are taken from the end, since the image's name may hold spaces."""
    words = line.split()
    boxes: list[Box] = []
    while words and _BOX.fullmatch(words[-1]):
        *corners, number = words.pop().split(",")
        if int(number) >= len(names):
            raise ValueError(f"the class {number} is not among the {len(names)} that have names")
        boxes.append(Box(names[int(number)], around(corners)))
    if not is_input(image := " ".join(words)):
        raise ValueError("a line needs an image's name, and then x0,y0,x1,y1,class for each box")
    return image, boxes[::-1]
