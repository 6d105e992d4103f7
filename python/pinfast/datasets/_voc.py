"""A folder in the layout of the PASCAL VOC challenge."""

import math
import warnings
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np

from pinfast.datasets._dataset import Dataset
from pinfast.datasets._files import children, composed, is_input
from pinfast.datasets._splits import choose_split
from pinfast.datasets._table import read_text
from pinfast.images import PathLike, Regions, Sample

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_DIFFICULT = {"": False, "0": False, "false": False, "unspecified": False, "1": True, "true": True}


class _Object(NamedTuple):
    name: str
    difficult: bool
    box: list[float] | None


def read_voc(path: PathLike, split: str | None = None) -> Dataset:
    """The images that ``ImageSets/Main/<split>.txt`` lists, or all annotated ones if none does.

    ``y`` is an indicator, with NaN where an image has only difficult objects of a class. Each
    sample has the boxes of its objects as `Regions`. ``path`` may also be the ``VOCdevkit`` above.
    """
    root = voc_root(Path(path))
    if root is None:
        raise ValueError(f"{path} is not a VOC folder, which has Annotations and JPEGImages")
    splits, listed_classes = _lists(root)
    split = choose_split(split, splits, root)
    annotated = {
        file.stem: file
        for file in children(root / "Annotations")[1]
        if file.suffix.lower() == ".xml"
    }
    ids = list(annotated) if split is None else _ids(root / f"ImageSets/Main/{split}.txt")
    if not ids:
        raise ValueError(f"{root} has no annotated images" + (f" in {split!r}" if split else ""))
    if missing := [name for name in ids if name not in annotated]:
        raise ValueError(f"{root}: {split!r} lists {missing[0]!r}, which has no annotation file")
    # Without class lists, only the other splits' files tell which classes they add.
    objects = {name: _objects(annotated[name]) for name in (ids if listed_classes else annotated)}
    classes = sorted(listed_classes | {item.name for items in objects.values() for item in items})

    y = np.zeros((len(ids), len(classes)), np.float32)
    for row, name in enumerate(ids):
        for item in sorted(objects[name], key=lambda item: not item.difficult):
            y[row, classes.index(item.name)] = np.nan if item.difficult else 1
    folder = root / "JPEGImages"
    files = {file.stem: file for file in children(folder)[1] if is_input(file)}
    samples = [
        Sample(files.get(name) or folder / f"{name}.jpg", regions=_regions(objects[name]))
        for name in ids
    ]
    return Dataset(samples, y, classes, split=split)


def voc_root(folder: Path) -> Path | None:
    """``folder`` if it is a VOC folder, or the only one in it or in its ``VOCdevkit``."""
    for places in ([folder], folder.glob("*/"), folder.glob("VOCdevkit/*/")):
        roots = sorted(
            place
            for place in places
            if (place / "Annotations").is_dir() and (place / "JPEGImages").is_dir()
        )
        if len(roots) > 1:
            raise ValueError(
                f"there are several VOC folders; name one: {', '.join(map(str, roots))}"
            )
        if roots:
            return roots[0]
    return None


def voc_splits(root: Path) -> list[str]:
    return _lists(root)[0]


def _lists(root: Path) -> tuple[list[str], set[str]]:
    """The splits and the classes that ``<split>.txt`` and ``<class>_<split>.txt`` name."""
    stems = {file.stem for file in root.glob("ImageSets/Main/[!.]*.txt")}
    class_lists = {stem for stem in stems if "_" in stem and stem.rpartition("_")[2] in stems}
    return sorted(stems - class_lists), {composed(stem.rpartition("_")[0]) for stem in class_lists}


def _ids(path: Path) -> list[str]:
    return list(dict.fromkeys(filter(None, map(str.strip, read_text(path).splitlines()))))


def _objects(path: Path) -> list[_Object]:
    try:
        annotation = ElementTree.fromstring(path.read_bytes())
        if annotation.tag.rpartition("}")[2] != "annotation":
            raise ValueError(f"it starts with <{annotation.tag}>, not <annotation>")
        return [_object(element, path) for element in annotation.iterfind("{*}object")]
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise ValueError(f"cannot read {path}: {error}") from error


def _object(element: ElementTree.Element, path: Path) -> _Object:
    def text(route: str) -> str:  # of direct children only: a <part> has a name and a box too
        return " ".join(element.findtext("{*}" + route, "").split())

    name, difficult = composed(text("name")), text("difficult").lower()
    if not name:
        raise ValueError("an <object> has no <name>")
    if difficult not in _DIFFICULT:
        raise ValueError(f"<difficult> must be 0 or 1, not {difficult!r}")
    if element.find("{*}bndbox") is None:
        return _Object(name, _DIFFICULT[difficult], None)
    x0, y0, x1, y1 = (_coordinate(text("bndbox/{*}" + tag), tag) for tag in _CORNERS)
    if x1 <= max(x0, 0) or y1 <= max(y0, 0):
        warnings.warn(f"{path}: skipped a box of {name!r} that has no area", stacklevel=1)
        return _Object(name, _DIFFICULT[difficult], None)
    # VOC counts pixels from 1 and includes both ends.
    return _Object(name, _DIFFICULT[difficult], [max(x0 - 1, 0), max(y0 - 1, 0), x1, y1])


def _coordinate(text: str, tag: str) -> float:
    try:
        value = float(text.replace(",", "."))  # programs write these, without thousands separators
    except ValueError:
        value = math.nan
    if not abs(value) < 2**23:  # where float32 still tells pixels apart
        raise ValueError(f"<{tag}> must be a number of pixels, not {text!r}")
    return value


def _regions(objects: list[_Object]) -> Regions:
    boxed = [item for item in objects if item.box]
    return Regions(np.array([item.box for item in boxed]), [item.name for item in boxed])
