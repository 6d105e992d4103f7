"""PASCAL VOC: one XML file per image and, optionally, lists of splits and of tags.

The challenge, CVAT and VoTT keep ``Annotations``, ``JPEGImages`` and ``ImageSets/Main`` side by
side. LabelImg and Roboflow put each XML file beside its image, or in a parallel folder.
"""

import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from pinfast.datasets._files import is_input, read_lines, read_text
from pinfast.datasets._names import option, split_kind, split_named, tidy
from pinfast.datasets._records import Box, Listing, Record, coordinate
from pinfast.datasets._source import Source, reading

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_DIFFICULT = {"": False, "0": False, "false": False, "unspecified": False, "1": True, "true": True}
_ROOT_TAG = re.compile(r"<(\w+:)?annotation[\s/>]")
_TAGGED = re.compile(r"(.*\S)\s+(-1|0|1)")  # absent, only difficult, present
_PROBES = 20  # files


class _List(NamedTuple):
    """A file in ``ImageSets/Main``: the images of a split, with their codes if it is a class's."""

    split: str | None
    label: str | None
    codes: dict[str, str]


def read(source: Source) -> Listing | None:
    files = source.ending_in(".xml")
    folders = _list_folders(source)
    probes = files[:: len(files) // _PROBES + 1]
    lists = [item for folder, split in folders.items() for item in _lists(source, folder, split)]
    if not any(_ROOT_TAG.search(read_text(f)) for f in probes) and not any(x.label for x in lists):
        return None
    annotated = dict(_annotated(source, files))
    if not any(Path(i).exists() for i in chain(annotated, *(item.codes for item in lists))):
        raise ValueError(f"{source.path} has VOC labels but no images; give {option('images')}")

    tagged = _tags(lists)
    records = [] if (members := _members(lists)) else list(annotated.values())
    for split, images in members.items():
        # A listed image without a file shows nothing, unless its whole split has no labels.
        labels = () if any(image in annotated or image in tagged for image in images) else None
        for image in images:
            record = annotated.get(image) or Record(image, None, labels)
            if image in tagged:
                present, unsure = tagged[image]
                both = [*(record.labels or ()), *present], [*record.unsure, *unsure]
                record = record._replace(labels=both[0], unsure=both[1])
            records.append(record._replace(split=split))
    if not members:
        source.leave_out_neighbours(annotated, "image(s) without an XML file")
    classes = {item.label for item in lists if item.label} - {"background"}  # which CVAT adds
    return Listing("PASCAL VOC", records, multilabel=True, classes=sorted(classes))


def _annotated(source: Source, files: list[str]) -> Iterator[tuple[str, Record]]:
    """The file's own name counts first, because ``<filename>`` is often stale."""
    for file, split in source.folder_splits(files).items():
        with reading(file):
            root = ElementTree.fromstring(read_text(file).lstrip())
            if root.tag.rpartition("}")[2] != "annotation":
                source.left_out.add("XML file(s) of another format", [file])
                continue
            objects = [_object(element) for element in root.iterfind("{*}object")]
            image = source.resolver.find_for(file, split)
            if image is None and (name := _text(root, "filename")):
                image = source.resolver.find(name, str(Path(file).parent), split)
                if image and Path(file).with_stem(Path(image).stem).exists():
                    image = None  # that image has a file of its own
        if image is None and "Annotations" in source.parts(file):  # its loader reports it
            above, _, name = file.removesuffix(".xml").rpartition("Annotations")
            image = f"{Path(above + 'JPEGImages' + name)}.jpg"
        if image is None:
            source.left_out.add("label file(s) without an image", [file])
            continue
        boxes = [box for box in objects if box.corners]
        labels = [box.label for box in objects if not box.corners and not box.difficult]
        unsure = [box.label for box in objects if not box.corners and box.difficult]
        yield image, Record(image, None, labels, boxes, unsure, split, origin=file)


def _text(element: ElementTree.Element, route: str) -> str:
    """Of direct children only: a ``<part>`` has a name and a box too."""
    return tidy(element.findtext("{*}" + route, ""))


def _object(element: ElementTree.Element) -> Box:
    name, difficult = _text(element, "name"), _text(element, "difficult").lower()
    if not name:
        raise ValueError("an <object> has no <name>")
    if difficult not in _DIFFICULT:
        raise ValueError(f"<difficult> must be 0 or 1, not {difficult!r}")
    corners: list[float] = []
    if element.find("{*}bndbox") is not None:
        x0, y0, x1, y1 = (coordinate(_text(element, "bndbox/{*}" + tag)) for tag in _CORNERS)
        # VOC counts pixels from 1 and includes both ends. A box of no area stays one.
        corners = [x0 - 1, y0 - 1, x1, y1] if x0 < x1 and y0 < y1 else [x0, y0, x1, y1]
    return Box(name, corners, difficult=_DIFFICULT[difficult])


def _list_folders(source: Source) -> dict[Path, str | None]:
    """The ``ImageSets/Main`` folders, each with the split that it lies in, if any."""
    files = [file for file in source.ending_in(".txt") if "/imagesets/main/" in f"/{file}".lower()]
    folders = {Path(file).parent: split for file, split in source.folder_splits(files).items()}
    if len(set(folders.values())) < len(folders):
        roots = ", ".join(str(folder.parents[1]) for folder in folders)
        raise ValueError(f"there are several VOC folders; name one: {roots}")
    return folders if len(folders) > 1 else dict.fromkeys(folders)


def _lists(source: Source, folder: Path, outer_split: str | None) -> Iterator[_List]:
    """``<split>.txt``, ``<class>_<split>.txt``, or VoTT's ``<class>.txt``."""
    lines = {file.stem: read_lines(file) for file in sorted(folder.glob("[!.]*.txt"))}
    images = folder.parents[1] / "JPEGImages"
    paths: dict[str, str] = {}
    for stem, rows in lines.items():
        matches = list(filter(None, map(_TAGGED.fullmatch, rows)))
        ends = [end for end in lines if stem.endswith(f"_{end}")]
        label, split = None, stem
        if len(matches) == len(rows) and (rows or ends):
            last = stem.rpartition("_")[2]
            split = max(ends, key=len, default=last if "_" in stem and split_named(last) else "")
            label = tidy(stem.removesuffix(f"_{split}"))
        codes = {m[1]: m[2] for m in matches} if label else dict.fromkeys(rows, "")
        for name in codes.keys() - paths.keys():
            path = images / name.strip('"')
            found = source.resolver.find_stem(path, outer_split)
            paths[name] = found or str(path if is_input(name) else f"{path}.jpg")
        yield _List(outer_split or split or None, label, {paths[n]: c for n, c in codes.items()})


def _members(lists: list[_List]) -> dict[str | None, dict[str, str]]:
    """The images of each split. VoTT has only class lists, which may disagree on the split."""
    members: dict[str | None, dict[str, str]] = {}
    for item in [item for item in lists if item.label is None] or lists:
        members.setdefault(item.split, {}).update(item.codes)
    if all(item.label for item in lists):
        training = {i for s in members if split_kind(s or "") == "train" for i in members[s]}
        for split, images in members.items():
            if split_kind(split or "") != "train":
                members[split] = {image: "" for image in images if image not in training}
    return members


def _tags(lists: list[_List]) -> dict[str, tuple[set[str], set[str]]]:
    """For each image in a class list, the classes that are present and those that are difficult."""
    tags: dict[str, tuple[set[str], set[str]]] = {}
    for _, label, codes in lists:
        for image, code in codes.items() if label else ():
            present, difficult = tags.setdefault(image, (set(), set()))
            if label and code != "-1":
                (present if code == "1" else difficult).add(label)
    return tags
