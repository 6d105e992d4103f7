"""YOLO: one text file per image, with a class number and relative coordinates in each row."""

import re
import warnings
from collections.abc import Iterator
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any

from pinfast.datasets._files import is_input, read_lines, read_text
from pinfast.datasets._names import is_plain, option, split_named, tidy
from pinfast.datasets._records import Box, Listing, Record, around, coordinate, from_size
from pinfast.datasets._source import Source, reading

_ROW = re.compile(r"\d+(\.0*)?(\s+[-+\d.,eE]+){4,}")
_NAME_FILES = ("classes.txt", "*.names", "_darknet.labels", "labels.txt")
_PROBES = 200  # files, spread over the folder
_MOST_RELATIVE = 1.5  # boxes may reach a little past the edge


def read(source: Source) -> Listing | None:
    given = source.ending_in(".yaml", ".yml")
    if not source.path.is_dir() and not given:
        return None
    texts = [file for file in source.files if file.lower().endswith(".txt")]
    texts = [file for file in texts if Path(file).name.lower() not in _NAME_FILES]
    probes = texts[:: len(texts) // _PROBES + 1]
    if not any(_ROW.fullmatch(line) for file in probes for line in read_lines(file)[:1]):
        return None
    above = _rest_of_data_set(source.folder.resolve())
    nearby = [str(file) for folder in above for file in sorted(folder.glob("data*.y*ml"))]
    place, settings = _settings(given or nearby[:1])
    names_in = cache(lambda folder: _names(settings, folder, source.folder, above))

    boxes, origins = {}, {}
    for file, split in source.folder_splits(texts).items():
        lines = read_text(file).splitlines()
        if image := source.resolver.find_for(file, split):
            boxes[image] = list(_boxes(file, lines, names_in(Path(file).parent), settings))
            origins[image] = file
        elif lines and _ROW.fullmatch(lines[0].strip()):
            source.left_out.add("label file(s) without an image", [file])
    if not boxes:
        raise ValueError(f"{source.path} has YOLO labels but no images; give {option('images')}")
    if not names_in(Path(next(iter(origins.values()))).parent):
        message = f"{source.path} has no data.yaml or classes.txt, so its classes are numbers"
        warnings.warn(message, stacklevel=2)

    # An image without a file shows nothing, unless no image in its folder has one.
    labelled = {Path(image).parent for image in boxes}
    images = [image for image in source.resolver.images if Path(image).parent in labelled]
    rest = set(source.resolver.images) - set(images)
    source.left_out.add("image(s) in folders without labels", sorted(rest), expected=True)
    members = list(_listed(source, place, settings if given else {}, images))
    if not members:
        by_label_file = source.folder_splits(origins.values())
        by_folder = {Path(image).parent: by_label_file[file] for image, file in origins.items()}
        members = [(image, by_folder[Path(image).parent]) for image in images]
    unlisted = set(images) - {image for image, _ in members}
    source.left_out.add("image(s) in no split", sorted(unlisted), expected=True)
    records = [
        Record(image, None, boxes=boxes.get(image, ()), split=split, origin=origins.get(image, ""))
        for image, split in members
    ]
    empty = len(images) - len(boxes)
    notes = [f"{empty:,} image(s) without a label file show nothing"] if empty else []
    return Listing("YOLO", records, multilabel=True, notes=notes)


def _rest_of_data_set(folder: Path) -> list[Path]:
    """The folders above one that is only a part of a data set, such as ``labels/train``."""
    is_part = is_plain(folder.name) or split_named(folder.name)
    return [folder.parent, *_rest_of_data_set(folder.parent)] if is_part else []


def _settings(files: list[str]) -> tuple[Path, dict[str, Any]]:
    """The folder and the content of the YAML file that names the classes."""
    import yaml  # slow to import

    found = {}
    for file in files:
        try:  # this loader makes only text, so that a class named "no" is not False
            content = yaml.load(read_text(file), yaml.BaseLoader)
        except yaml.YAMLError as error:
            raise ValueError(f"cannot read {file}: {error}") from error
        if isinstance(content, dict) and isinstance(content.get("names"), list | dict):
            found[file] = content
    if len(found) > 1:
        raise ValueError(f"several files name the classes; give one: {', '.join(found)}")
    return next(((Path(file).parent, content) for file, content in found.items()), (Path(), {}))


def _names(settings: dict[str, Any], folder: Path, top: Path, above: list[Path]) -> dict[str, str]:
    """The class of each number, from the YAML file or else from the nearest list."""
    names = settings.get("names")
    if names is None:
        places = [folder, *folder.parents][: len(folder.parts) - len(top.parts) + 1]
        places += above
        lists = (file for place in places for name in _NAME_FILES for file in place.glob(name))
        names = next((read_text(file).strip().splitlines() for file in lists), [])
    pairs = names.items() if isinstance(names, dict) else enumerate(names)
    return {str(number): tidy(str(name)) for number, name in pairs}


def _boxes(
    file: str, lines: list[str], names: dict[str, str], settings: dict[str, Any]
) -> Iterator[Box]:
    for line, row in enumerate(map(str.split, lines), 1):
        if not row or row[0].startswith("#"):
            continue
        with reading(f"{file}, line {line}"):
            if not _ROW.fullmatch(" ".join(row)):
                raise ValueError("a row needs a class number and at least four coordinates")
            number, values = str(int(float(row[0]))), list(map(coordinate, row[1:]))
            if names and not names.get(number):
                raise ValueError(
                    f"the class {number} is not among the {len(names)} that have names"
                )
            if max(values[:4]) > _MOST_RELATIVE:
                raise ValueError("coordinates must be shares of the image's sides, from 0 to 1")
            # Segments and oriented boxes are lists of points. A box may be followed by a
            # confidence, or by key points, whose visibility is 0, 1 or 2.
            is_box = len(values) < 6 or "kpt_shape" in settings or 2 in values[6::3]
            points = values[: len(values) // 2 * 2]
            corners = from_size(values[:4], centred=True) if is_box else around(points)
        yield Box(names.get(number, number), corners, relative=True)


def _listed(
    source: Source, place: Path, settings: dict[str, Any], images: list[str]
) -> Iterator[tuple[str, str | None]]:
    """Each image with its split, by the YAML file's folders and lists, or by Darknet's lists."""
    entries = {split: settings[split] for split in ("train", "val", "test") if settings.get(split)}
    if not entries:
        place, lists = source.folder, sorted(source.folder.glob("*.txt"))
        entries = {file.stem: file.name for file in lists if split_named(file.stem) == file.stem}
    by_path = {Path(image): image for image in images}
    for split, entry in entries.items():
        for name in entry if isinstance(entry, list) else [entry]:
            path = _existing(place, str(settings.get("path", "")), str(name))
            if path is not None and path.is_dir():
                yield from ((by_path[file], split) for file in by_path if file.is_relative_to(path))
            elif path is not None:
                names = filter(is_input, read_lines(path))
                found = (source.resolver.find(name, str(path.parent), split) for name in names)
                files = map(Path, filter(None, found))
                yield from ((by_path[file], split) for file in files if file in by_path)


def _existing(folder: Path, root: str, name: str) -> Path | None:
    """The longest end of a path that exists here: the rest is often another machine's."""
    parts = PurePosixPath(root.replace("\\", "/"), name.replace("\\", "/")).parts
    parts = tuple(part for part in parts if part not in ("/", ".."))
    starts = (i for i in range(len(parts)) if not (i and split_named(parts[i - 1])))
    ends = (folder.joinpath(*parts[start:]) for start in starts)
    return next((path for path in ends if path.exists()), None)
