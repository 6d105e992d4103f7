"""Listing folders, telling images from other files, and reading text.

Paths are strings here, since a million `Path` objects take many seconds to make and take apart.
"""

import os
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path

from pinfast._utils.tables import listed
from pinfast.images import ImageError, PathLike, image_shape, image_suffixes

MAX_TEXT_BYTES = 2**30

# What operating systems, archivers and file servers leave behind, beside hidden files.
_CLUTTER = frozenset(
    {"__macosx", "__pycache__", "thumbs.db", "ehthumbs.db", "desktop.ini", "icon\r", "lost+found"}
    | {"$recycle.bin", "recycler", "system volume information", "network trash folder"}
    | {"#recycle", "#snapshot", "~snapshot", "@eadir", "@recycle", "@recently-snapshot", "@__thumb"}
)
_INPUT_SUFFIXES = image_suffixes() | {".npy"}
_COMPANIONS = (".txt", ".md", ".csv", ".tsv", ".json", ".jsonl", ".xml", ".yaml", ".yml", ".npy")


class LeftOut(dict[str, list[str]]):
    """For each reason, such as "image(s) in no class folder", what was left out for it."""

    def __init__(self) -> None:
        self._expected: set[str] = set()

    def add(self, reason: str, items: Iterable[str], expected: bool = False) -> None:
        """What is ``expected`` to be left out is counted, but gets no warning."""
        for item in items:
            self.setdefault(reason, []).append(item)
        if expected:
            self._expected.add(reason)

    def warn(self) -> None:
        for reason, items in self.items():
            if reason not in self._expected:
                message = f"left out {len(items):,} {reason}: {listed(items, 3, str)}"
                warnings.warn(message, stacklevel=4)


def find_images(paths: PathLike | Iterable[PathLike]) -> list[Path]:
    """The given files, and the images anywhere under the given folders in sorted order.

    Hidden files and other clutter are ignored. A folder without images gives its ``.npy`` files.
    A file that is named directly is kept unchecked, for its reader to judge.

    Parameters
    ----------
    paths : path or iterable of paths

    Returns
    -------
    list of Path
    """
    found: list[Path] = []
    left_out = LeftOut()
    for path in map(Path, [paths] if isinstance(paths, str | os.PathLike) else paths):
        inside = images_among(files_under(path, left_out), left_out) if path.is_dir() else [path]
        if not inside:
            raise ValueError(f"there are no images in {path}")
        found += map(Path, inside)
    left_out.warn()
    return found


def images_among(files: Iterable[str], left_out: LeftOut) -> list[str]:
    """The images or, if there are none, the ``.npy`` files. An odd suffix leaves it to content."""
    images, companions = [], []
    for file in files:
        if suffix_of(file) in _COMPANIONS:
            companions.append(file)
        elif is_input(file) or _opens_as_image(file):
            images.append(file)
        else:
            left_out.add("file(s) that cannot be read as images", [file])
    if not images:
        images = [file for file in companions if is_input(file)]
        companions = [file for file in companions if not is_input(file)]
    left_out.add("text or data file(s)", companions, expected=True)
    return images


def _opens_as_image(file: str) -> bool:
    try:
        return Path(file).is_file() and bool(image_shape(file))
    except ImageError:
        return False


def suffix_of(name: str) -> str:
    _, dot, suffix = name.rpartition(".")
    return dot and dot + suffix.lower()


def is_input(name: str) -> bool:
    """Whether ``name`` ends like an image or a file of descriptors."""
    return suffix_of(name) in _INPUT_SUFFIXES


def without_suffix(name: str) -> str:
    """Only an image's suffix is taken off, since ids may hold dots."""
    return name.rpartition(".")[0] if is_input(name) else name


def files_under(folder: PathLike, left_out: LeftOut, above: tuple[Path, ...] = ()) -> Iterator[str]:
    """Every file at any depth, sorted. Links are followed, except those that lead back up."""
    real = Path(folder).resolve()
    if any(place.is_relative_to(real) for place in above):
        left_out.add("link(s) to a folder above", [os.fspath(folder)], expected=True)
        return
    with os.scandir(folder) as listing:
        entries = sorted(listing, key=lambda entry: entry.name)
    folders = []
    for entry in entries:
        if entry.name.startswith((".", "~$")) or entry.name.lower() in _CLUTTER:
            continue
        try:
            is_folder = entry.is_dir()
        except OSError:
            left_out.add("link(s) that cannot be followed", [entry.path])
            continue
        if is_folder:
            folders.append(entry.path)
        else:
            yield entry.path.removeprefix("./")
    for inner in folders:
        try:
            yield from files_under(inner, left_out, (*above, real))
        except PermissionError:
            left_out.add("folder(s) that may not be read", [inner])


def read_text(path: PathLike) -> str:
    """A file in the encoding that it declares or marks, else in UTF-8, else in Windows-1252."""
    from bs4.dammit import EncodingDetector, UnicodeDammit  # slow to import

    if Path(path).stat().st_size > MAX_TEXT_BYTES:
        raise ValueError(f"{path} is larger than the limit of {MAX_TEXT_BYTES:,} bytes")
    if not (data := Path(path).read_bytes()):
        return ""
    declared = EncodingDetector.find_declared_encoding(data) or "utf-8"
    decoded = UnicodeDammit(data, user_encodings=[declared, "utf-8", "windows-1252"])
    return decoded.unicode_markup or ""


def read_lines(path: PathLike) -> list[str]:
    """The lines that are not empty, without the space around them."""
    return list(filter(None, map(str.strip, read_text(path).splitlines())))
