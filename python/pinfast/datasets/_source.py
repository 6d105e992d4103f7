"""The file or folder that is being read, with the user's choices and one listing of its files."""

import io
import json
import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from pinfast._utils.tables import listed
from pinfast.datasets._files import (
    LeftOut,
    files_under,
    is_input,
    read_text,
    suffix_of,
    without_suffix,
)
from pinfast.datasets._names import split_kind, split_mentioned, split_named
from pinfast.datasets._resolver import Resolver
from pinfast.images import PathLike


@dataclass
class Source:
    """The arguments of `read_dataset`, and what layouts share in reading them."""

    path: Path
    images: PathLike | None = None
    path_column: str | None = None
    label_column: str | Sequence[str] | None = None
    group_column: str | None = None
    label_separator: str | None = None
    multilabel: bool | None = None
    crops: bool = False
    needs_labels: bool = True
    left_out: LeftOut = field(default_factory=LeftOut)
    not_labels: list[str] = field(default_factory=list)  # why files were passed over
    names_seen: set[str] = field(default_factory=set)  # in the cells of the tables read so far
    _parsed: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.path.stat()  # says so if it is missing
        if self.images is not None and not Path(self.images).is_dir():
            raise ValueError(f"there is no folder of images at {self.images}")

    @property
    def names_columns(self) -> bool:
        return bool(self.path_column or self.label_column or self.group_column)

    @cached_property
    def folder(self) -> Path:
        return self.path if self.path.is_dir() else self.path.parent

    @cached_property
    def files(self) -> list[str]:
        """Every file in `folder`, at any depth."""
        return list(files_under(self.folder, self.left_out))

    @cached_property
    def resolver(self) -> Resolver:
        return Resolver(self.folder, lambda: self.files, self.images)

    def ending_in(self, *suffixes: str) -> list[str]:
        """The files that were given: the one file, or those in the folder."""
        given = self.files if self.path.is_dir() else [str(self.path)]
        return [file for file in given if suffix_of(file) in suffixes]

    def label_files(self, *suffixes: str) -> list[str]:
        """Like `ending_in`, without the files that belong to one image and are named after it."""
        files = self.ending_in(*suffixes)
        if not files or not self.path.is_dir():
            return files
        images = {without_suffix(file) for file in self.files if is_input(file)}
        return [file for file in files if without_suffix(file.rpartition(".")[0]) not in images]

    def json(self, file: str) -> Any:
        """The content of a JSON file, or the list of a JSON Lines file's rows."""
        if file not in self._parsed:
            text = read_text(file)
            if suffix_of(file) == ".jsonl":
                lines = enumerate(io.StringIO(text, newline=None), 1)
                content = [_json(row, f"{file}, line {n}") for n, row in lines if row.strip()]
            else:
                content = _json(text, file)
            if isinstance(content, dict):
                content.pop("imageData", None)  # LabelMe's copy of the image would fill the memory
            self._parsed[file] = content
        return self._parsed[file]

    def parts(self, file: str) -> list[str]:
        """The folders from `folder` down to one of `files`, and then its name."""
        return file.removeprefix(str(self.folder)).lstrip(os.sep).split(os.sep)  # noqa: PTH206

    def folder_splits(self, files: Iterable[str]) -> dict[str, str | None]:
        """The split of each file by its folders. A lone ``train`` among others is no split."""
        splits = {file: self._folder_split(file) for file in files}
        kinds = {split and split_kind(split) for split in splits.values()}
        return dict.fromkeys(splits) if kinds == {None, "train"} else splits

    def one_per_split(self, files: Sequence[str]) -> dict[str, str | None]:
        """The split of each file that labels many images, by its folders or by its name."""
        if not self.path.is_dir():
            return dict.fromkeys(files)
        splits = {f: self._folder_split(f) or split_mentioned(Path(f).stem) for f in files}
        if any(split and split_kind(split) == "train" for split in splits.values()):
            self.left_out.add("label file(s) of no split", (f for f in files if not splits[f]))
            splits = {file: split for file, split in splits.items() if split}
        rivals: dict[tuple[Path, str | None], list[str]] = {}
        for file, split in splits.items():
            rivals.setdefault((Path(file).parent, split), []).append(file)
        if len(most := max(rivals.values(), key=len)) > 1:
            raise ValueError(f"there are several label files; name one: {listed(most, show=str)}")
        return splits

    def leave_out_neighbours(self, labelled: Collection[str], reason: str) -> None:
        """Count the other images in the folders of the ``labelled`` ones as left out."""
        folders = {Path(image).parent for image in labelled}
        others = (image for image in self.resolver.images if image not in labelled)
        self.left_out.add(reason, (image for image in others if Path(image).parent in folders))

    def _folder_split(self, file: str) -> str | None:
        return next(filter(None, map(split_named, self.parts(file)[:-1])), None)


def _json(text: str, place: str) -> Any:
    with reading(f"{place} as JSON"):
        return json.loads(text)


@contextmanager
def reading(place: str) -> Iterator[None]:
    """Turns whatever a malformed file causes into an error that names it."""
    try:
        yield
    except KeyError as error:
        raise ValueError(f"cannot read {place}: it lacks the entry {error}") from error
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise ValueError(f"cannot read {place}: {error}") from error
    except ElementTree.ParseError as error:
        raise ValueError(f"cannot read {place} as XML: {error}") from error
