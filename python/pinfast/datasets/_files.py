"""Which files count as images."""

import os
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path

from pinfast.images import PathLike

_IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".webp", ".avif", ".gif"),
    *(".bmp", ".jp2", ".tga", ".pbm", ".pgm", ".pnm", ".ppm"),
    *(".heic", ".heif"),  # these need a Pillow plug-in; an error is better than passing them over
)
_CLUTTER_FOLDERS = frozenset({"__MACOSX", "__pycache__", "@eaDir", "$RECYCLE.BIN"})


def find_images(paths: PathLike | Iterable[PathLike]) -> list[Path]:
    """The given files, and the images anywhere under the given folders in sorted order.

    Hidden files and other clutter are ignored. A folder without images gives its ``.npy`` files.
    A file that is named directly is kept unchecked, for its reader to judge.
    """
    found = []
    for path in map(Path, [paths] if isinstance(paths, str | os.PathLike) else paths):
        inside = inputs_among(files_under(path)) if path.is_dir() else [path]
        if not inside:
            raise ValueError(f"there are no images in {path}")
        found += inside
    return found


def inputs_among(files: Iterable[Path]) -> list[Path]:
    """The images or, if there are none, the ``.npy`` files."""
    inputs = [path for path in files if is_input(path)]
    return [path for path in inputs if not _is_array(path)] or inputs


def composed(name: str) -> str:
    """``name`` with each accent joined to its letter. macOS keeps the two apart."""
    return unicodedata.normalize("NFC", name)


def is_input(path: Path) -> bool:
    return path.suffix.lower() in _IMAGE_SUFFIXES or _is_array(path)


def _is_array(path: Path) -> bool:
    return path.suffix.lower() == ".npy"


def children(folder: Path) -> tuple[list[Path], list[Path]]:
    """The folders and the files directly in ``folder``, sorted and without clutter."""
    folders: list[Path] = []
    files: list[Path] = []
    with os.scandir(folder) as entries:
        for entry in sorted(entries, key=lambda entry: entry.name):
            if not entry.name.startswith(".") and entry.name not in _CLUTTER_FOLDERS:
                (folders if entry.is_dir() else files).append(folder / entry.name)
    return folders, files


def files_under(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Every file at any depth. Links are followed, except those that lead back up."""
    real = folder.resolve()
    if not any(place.is_relative_to(real) for place in above):
        folders, files = children(folder)
        yield from files
        for inner in folders:
            yield from files_under(inner, (*above, real))
