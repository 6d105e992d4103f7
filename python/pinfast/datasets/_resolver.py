"""The one place where whatever a label file calls an image becomes a path.

A name that is the path of a file is taken as it is. Any other is looked up by its stem in an
index of the images nearby, which is listed once. Among the files of that stem, the one whose
folders end most like the name's is the image; a tie is an error.
"""

# ruff: noqa: PTH100, PTH113, PTH118
import os
import re
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

from pinfast._utils.tables import listed
from pinfast.datasets._files import LeftOut, files_under, is_input, suffix_of, without_suffix
from pinfast.datasets._names import folded, is_plain, option, split_kind, split_named
from pinfast.images import PathLike

_NUMBER = re.compile(r"0*(\d+)(?:[.,]0+)?")  # spreadsheets drop zeros, and data frames add ".0"
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}(-|__)")  # Label Studio puts it before each upload


class Resolver:
    """Finds images in ``images`` if that is given, and otherwise in or beside ``folder``."""

    def __init__(self, folder: Path, files: Callable[[], list[str]], images: PathLike | None):
        self._folder, self._files = folder, files
        self._images = None if images is None else str(Path(images))
        self._folders_of = cache(_telling_folders)
        self._absolute = cache(os.path.abspath)
        self._may_hold = cache(self._could_hold)
        self._claims: dict[str, str] = {}

    def find(self, name: str, folder: str, split: str | None = None) -> str | None:
        """The file of ``name``, which a label file in ``folder`` gives for an image of ``split``.

        Raises a ValueError if several files fit, or if another image's name led to the same file.
        """
        name = as_path(name)
        if os.path.isfile(literal := self.literal(name, folder)):
            self._claims[literal] = name
            return literal
        files = self._fitting(name, literal, split)
        if len(files) > 1:
            raise ValueError(
                f"{name!r} fits {len(files)} files ({listed(files, 3, str)}); give its folder and "
                f"suffix, or name the folder of the images with {option('images')}"
            )
        for file in files:
            other = self._claims.setdefault(file, name)
            if other != name and self._lie_apart(name, other):
                raise ValueError(f"both {other!r} and {name!r} fit {file}, so one image is missing")
            return file
        return None

    def find_for(self, label_file: str, split: str | None) -> str | None:
        """The image after which a label file is named, beside it or in a parallel folder."""
        return self.find_stem(label_file.rpartition(".")[0], split)

    def find_stem(self, path: PathLike, split: str | None) -> str | None:
        """The one of `images` that is most like ``path``, whatever its suffix."""
        return self.find(without_suffix(os.path.abspath(path)), "", split)

    def knows(self, name: str, folder: str) -> bool:
        """Whether any file fits."""
        literal = self.literal(name := as_path(name), folder)
        return os.path.isfile(literal) or bool(self._fitting(name, literal, None))

    def literal(self, name: str, folder: str) -> str:
        """Where the file would be if ``name`` were right."""
        return os.path.join(self._images or folder, name).removeprefix("./")

    @cached_property
    def images(self) -> list[str]:
        """All images that a name can lead to."""
        if self._images is not None:
            return list(filter(is_input, files_under(self._images, LeftOut())))
        inside = list(filter(is_input, self._files()))
        return inside or [
            file for place in self._beside() for file in files_under(place, LeftOut())
            if is_input(file)
        ]  # fmt: skip

    def _beside(self) -> list[Path]:
        """Only folders that look like parts of one data set: anything else may be a stranger's."""
        here = self._folder.resolve()
        if split_named(here.name) and is_plain(here.parent.name):  # as in labels/train
            here = here.parent
        beside = sorted(here.parent.glob("*/"))
        beside = [p for p in beside if p != here and (is_plain(p.name) or split_named(p.name))]
        holds_labels = is_plain(here.name) and "data" not in here.name.casefold()
        return beside or [here.parent] * holds_labels

    @cached_property
    def _by_stem(self) -> dict[str, list[str]]:
        index: dict[str, list[str]] = {}
        for file in self.images:
            index.setdefault(_stem(file), []).append(file)
        return index

    @cached_property
    def _suffixes(self) -> set[str]:
        return set(map(suffix_of, self.images))

    @cached_property
    def _known_folders(self) -> set[str]:
        """The names of the folders that tell the images apart."""
        places = {_folder(file) for file in self.images}
        folders = [set(self._folders_of(os.path.abspath(place))) for place in places]
        return set().union(*folders) - set(self._folders_of(os.path.abspath(self._folder)))

    def _fitting(self, name: str, literal: str, split: str | None) -> list[str]:
        files = self._by_stem.get(_stem(name)) or self._by_stem.get(_stem_as_uploaded(name), [])
        kind = split and split_kind(split)
        files = [file for file in files if self._may_be(file, name, literal, kind)]
        if len(files) < 2:
            return files
        ranks = [self._rank(file, name, literal, kind) for file in files]
        best = max(ranks)
        return [file for file, rank in zip(files, ranks, strict=True) if rank == best]

    def _may_be(self, file: str, name: str, literal: str, split: str | None) -> bool:
        """A namesake must not stand in for a missing image: dog/1.jpg is not cat/1.jpg."""
        if (folder := _folder(file)) == _folder(literal):
            return True
        suffix = suffix_of(name)
        if suffix in self._suffixes and suffix != suffix_of(file):  # a mask, perhaps
            return False
        return self._may_hold(folder, _folder(name), split)

    def _could_hold(self, folder: str, named_folder: str, split: str | None) -> bool:
        own, named = self._folders_of(self._absolute(folder)), self._folders_of(named_folder)
        if split in self._known_folders and split not in own and not named:
            return not any(map(split_named, self._known_folders.intersection(own)))
        return all(part in own for part in named[-1:] if part in self._known_folders)

    def _rank(self, file: str, name: str, literal: str, split: str | None) -> tuple[int, ...]:
        place = self._absolute(_folder(file))
        own = self._folders_of(place)
        return (
            _shared_end(own, self._folders_of(_folder(name))),
            place == self._absolute(_folder(literal)),
            split in self._folders_of(_folder(file).removeprefix(str(self._folder))),
            _shared_end(folded(place).split("/"), folded(_folder(name)).split("/")),
            suffix_of(file) == suffix_of(name),
            suffix_of(file) != ".npy",
            without_suffix(_last(file)) == without_suffix(_last(name)),
        )

    def _lie_apart(self, name: str, other: str) -> bool:
        """Whether two names end in different folders."""
        ends = [self._folders_of(_folder(path))[-1:] for path in (name, other)]
        return all(ends) and ends[0] != ends[1]


def as_path(name: str) -> str:
    """A name with forward slashes; of a web address, only the path."""
    if "://" in name or "/?d=" in name:  # Label Studio serves local files as ?d=path
        address = urlsplit(name)
        name = parse_qs(address.query).get("d", [unquote(address.path)])[0]
    return name.replace("\\", "/")


def _folder(path: str) -> str:
    return path.rpartition("/")[0]


def _last(path: str) -> str:
    return path.rpartition("/")[2]


def _stem(path: str) -> str:
    stem = folded(without_suffix(_last(path)))
    return number[1] if (number := _NUMBER.fullmatch(stem)) else stem


def _stem_as_uploaded(name: str) -> str:
    return _stem(_UPLOAD_PREFIX.sub("", unquote(_last(name))))


def _telling_folders(folder: str) -> tuple[str, ...]:
    """``train/images``, ``labels/train`` and ``Training_Images`` all come to ``("train",)``."""
    parts = (part for part in folder.split("/") if part.strip(".") and not is_plain(part))
    return tuple(split_kind(split_named(part) or folded(part)) for part in parts)


def _shared_end(first: Sequence[str], second: Sequence[str]) -> int:
    pairs = list(zip(reversed(first), reversed(second), strict=False))
    return next((count for count, (a, b) in enumerate(pairs) if a != b), len(pairs))
