"""A folder with one folder a class."""

import warnings
from pathlib import Path

import numpy as np

from pinfast.datasets._dataset import Dataset
from pinfast.datasets._files import children, files_under, inputs_among, is_input
from pinfast.datasets._splits import SPLIT_NAMES, choose_split
from pinfast.images import PathLike, Sample

_MOST_SPLITS = 3


def read_class_folders(path: PathLike, split: str | None = None) -> Dataset:
    """The images of ``path/<class>/`` or of ``path/<split>/<class>/``, at any depth below that."""
    root = Path(path)
    split = choose_split(split, folder_splits(root), root)
    root = root / (split or "")
    files = inputs_among(files_under(root))
    depth = len(root.parts)
    labelled = [file for file in files if len(file.parts) > depth + 1]
    if not labelled:
        raise ValueError(f"{root} has no class folders of images, such as {root / 'cat/1.jpg'}")
    if loose := len(files) - len(labelled):
        warnings.warn(f"left out {loose} image(s) in no class folder of {root}", stacklevel=2)
    if split is None:
        _warn_of_unknown_splits(root, {file.parts[depth:-1][:2] for file in labelled})
    labels = [file.parts[depth] for file in labelled]
    samples = [Sample(file) for file in labelled]
    return Dataset(samples, np.array(labels), sorted(set(labels)), split=split)


def folder_splits(root: Path) -> list[str]:
    """The folders named like splits, if any holds class folders and no images of its own.

    A lone ``train`` beside other folders of images is a class, however it is arranged inside.
    """
    top = children(root)[0]
    splits = [folder for folder in top if folder.name.casefold() in SPLIT_NAMES]
    others = (folder for folder in top if folder not in splits)
    contents = map(children, splits)
    if not any(folders and not any(map(is_input, files)) for folders, files in contents):
        return []
    if len(splits) == 1 and any(is_input(file) for other in others for file in files_under(other)):
        return []
    return [folder.name for folder in splits]


def _warn_of_unknown_splits(root: Path, places: set[tuple[str, ...]]) -> None:
    """``places`` holds the first two folders above each image. A full grid may be splits."""
    if any(len(place) < 2 for place in places):
        return
    outer, inner = (sorted(set(names)) for names in zip(*places, strict=True))
    looks_split = 1 < len(outer) <= _MOST_SPLITS and len(inner) > 1
    if looks_split and len(places) == len(outer) * len(inner):
        warnings.warn(
            f"{', '.join(outer)} count as the classes of {root}, though all hold the same folders; "
            f"if they are splits, give one of them, such as {root / outer[0]}",
            stacklevel=3,
        )
