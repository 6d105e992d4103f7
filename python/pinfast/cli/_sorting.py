"""``predict --sort-into``: a folder per class, in which no file is ever replaced."""

from __future__ import annotations

import filecmp
import hashlib
import io
import os
import re
import shutil
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from pinfast.cli._console import tell
from pinfast.cli._inputs import check_output

if TYPE_CHECKING:
    from pinfast.images import Sample

_APART = ("review", "unfamiliar")
# Separators, what other systems forbid in a name, and the ends that hide a folder or climb out.
_UNFIT = re.compile(r'[\x00-\x1f\x7f/\\:*?"<>|\ud800-\udfff]|^[. ]|[. ]$')
_MOST_BYTES = 200  # of the usual 255, which leaves room for an ending that tells names apart


class Sorter:
    """Copies or links images into the folders under ``root``. It checks them when it is made."""

    def __init__(self, root: Path, classes: Sequence[str], link: bool) -> None:
        self.root, self.link = root, link
        self.of_class = folder_names(classes)
        self.added = self.present = 0
        self._sources: dict[Path, str] = {}
        root.mkdir(parents=True, exist_ok=True)
        check_output(root / ".pinfast")
        for name in (*_APART, *self.of_class.values()):
            if (folder := root / name).is_symlink() or (folder.exists() and not folder.is_dir()):
                raise ValueError(f"cannot sort into {folder}: it is a file or a link, not a folder")

    def unsorted(self, samples: list[Sample], inputs: Sequence[Path]) -> list[Sample]:
        """Without the results of an earlier run, if the root lies inside a searched folder."""
        root, folders = self.root.resolve(), [path.resolve() for path in inputs]
        if root in folders:
            raise ValueError(f"{self.root} is one of the inputs; sort into another folder")
        if not any(map(root.is_relative_to, folders)):
            return samples
        return [s for s in samples if not Path(s.name).parent.resolve().is_relative_to(root)]

    def sort(self, sample: Sample, accepted: Sequence[str], decision: str) -> list[str]:
        """Put an image under each accepted class, and under its decision unless that is accept."""
        from pinfast.images import image_path

        folders = [self.of_class[name] for name in accepted] + [decision] * (decision in _APART)
        path = image_path(sample)
        content = path if path and sample.crop is None else _as_png(sample)
        stem, suffix = (path.stem, path.suffix) if path else ("image", "")
        box = "".join(f"_{side:g}" for side in sample.crop or ())
        name = _shortened(stem, _MOST_BYTES - len(box)) + box
        suffix = ".png" if isinstance(content, bytes) else suffix
        source = f"{path.absolute()}{box}" if path else str(id(sample))
        return [
            str(self._place(content, source, _candidates(self.root / folder, name, suffix, source)))
            for folder in folders
        ]

    def report(self) -> None:
        tell("sorted", f"{self.added:,} new in {self.root}; {self.present:,} already there")

    def _place(self, content: Path | bytes, source: str, candidates: Iterator[Path]) -> Path:
        """The first candidate that is free, or that holds this image and stands for no other."""
        while True:
            target = next(candidates)
            target.parent.mkdir(exist_ok=True)
            try:
                self._create(target, content)
                self.added += 1
            except FileExistsError:
                if self._sources.get(target, source) != source or not _holds(target, content):
                    continue
                self.present += 1
            self._sources[target] = source
            return target

    def _create(self, target: Path, content: Path | bytes) -> None:
        """The system itself refuses a name that is taken, so nothing can be overwritten."""
        if self.link and isinstance(content, Path):
            target.symlink_to(content.resolve())
            return
        file = target.open("xb")
        try:
            with (
                file,
                content.open("rb") if isinstance(content, Path) else io.BytesIO(content) as f,
            ):
                shutil.copyfileobj(f, file)
        except BaseException:
            target.unlink()
            raise


def folder_names(classes: Sequence[str]) -> dict[str, str]:
    """A plain name for each class's folder. They differ even where letter case does not count."""
    plain = {name: _UNFIT.sub("_", _shortened(name, _MOST_BYTES)) or "_" for name in classes}
    taken, folders = set(_APART), {}
    for name in sorted(classes, key=lambda name: plain[name] != name):  # unaltered names first
        folder, numbers = plain[name], count(1)
        while (key := unicodedata.normalize("NFC", folder).casefold()) in taken:
            number = next(numbers)
            folder = f"{plain[name]} (class{f' {number}' * (number > 1)})"
        taken.add(key)
        folders[name] = folder
    return folders


def _shortened(name: str, n_bytes: int) -> str:
    name = name[:n_bytes]
    while len(name.encode(errors="replace")) > n_bytes:
        name = name[:-1]
    return name


def _candidates(folder: Path, stem: str, suffix: str, source: str) -> Iterator[Path]:
    """The image's own name, and then names marked by its source, which are the same in each run."""
    yield folder / f"{stem}{suffix}"
    for attempt in count():
        mark = hashlib.sha256(os.fsencode(f"{attempt} {source}")).hexdigest()[:8]
        yield folder / f"{stem}-{mark}{suffix}"


def _holds(target: Path, content: Path | bytes) -> bool:
    if not target.is_file():
        return False
    if isinstance(content, bytes):
        return target.read_bytes() == content
    return filecmp.cmp(target, content, shallow=False)


def _as_png(sample: Sample) -> bytes:
    from pinfast.images import load_picture, to_pillow

    to_pillow(load_picture(sample).pixels).save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()
