"""Vocabularies and vectors kept between fits, so that only new or changed images are encoded.

A cache folder holds three kinds of entry, each a checksummed model file::

    appearances/<settings>.pinfast
    vocabularies/<settings>/<number of images>-<their digest>.pinfast
    vectors/<fitted features>/<first two letters>/<digest of the image>.pinfast

Images are known by their content, so they may be renamed or moved between class folders. An entry
that cannot be read counts as missing, and is made again.
"""

import fcntl
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import joblib
import numpy as np
from sklearn.base import clone

from pinfast import model_file
from pinfast._utils.arrays import Array
from pinfast._utils.registry import saveable
from pinfast._utils.threads import map_in_order
from pinfast.categorizer._features import Features
from pinfast.categorizer._settings import Settings
from pinfast.descriptors import Extractor
from pinfast.embedding import Appearance
from pinfast.encoding import ImageEncoder
from pinfast.images import Sample, content_digest, image_name
from pinfast.vectors import check_free_space, scaled_float16, to_float32

Entry = TypeVar("Entry")

# Raise it whenever the same settings come to give other vectors.
_ENCODING_VERSION = 2
# A vocabulary serves a set that has grown, while the images that it came from are this much of it.
_LEAST_SHARE = 0.8


@saveable("categorizer.CachedSources", "sources", "digests")
@dataclass(frozen=True, eq=False)
class CachedSources:
    """Fitted sources, and the digests of the images that they were learned from."""

    sources: dict[str, ImageEncoder]
    digests: Array


@saveable("categorizer.CachedAppearances", "digests", "thumbnails", "statistics")
@dataclass(frozen=True, eq=False)
class CachedAppearances:
    """Those of the last fit's images, which the next fit then need not decode."""

    digests: Array
    thumbnails: Array
    statistics: Array


@saveable("categorizer.CachedVectors", "channels")
@dataclass(frozen=True, eq=False)
class CachedVectors:
    """One image's vectors in float16, with their scales, for each channel."""

    channels: list[tuple[Array, Array]]


@dataclass(frozen=True, eq=False)
class VectorCache:
    """The vectors of some images under one set of fitted features."""

    folder: Path
    digests: Sequence[str]

    def read(self, row: int) -> list[Array] | None:
        entry = _read(self._path(row), CachedVectors)
        if entry is None:
            return None
        return [to_float32(values) * scales[:, None] for values, scales in entry.channels]

    def write(self, row: int, vectors: list[Array]) -> None:
        _write(self._path(row), CachedVectors([scaled_float16(part) for part in vectors]))

    def check_space(self, n_images: int, vectors: list[Array]) -> None:
        """Refuse if this many more images, with vectors like these, would not fit."""
        check_free_space(self.folder, n_images * sum(2 * part.size for part in vectors))

    def _path(self, row: int) -> Path:
        return self.folder / self.digests[row][:2] / f"{self.digests[row]}.pinfast"


@dataclass(frozen=True, eq=False)
class VocabularyCache:
    """The fitted sources of one recipe, for a fit on the images with these distinct digests."""

    folder: Path
    digests: Array

    def read(self) -> dict[str, ImageEncoder] | None:
        """Sources that were learned from these images, or from most of them and no others."""
        paths = self.folder.glob("[0-9]*-*.pinfast")
        sized = [(int(path.name.partition("-")[0]), path) for path in paths]
        for size, path in sorted(sized, reverse=True):
            if _LEAST_SHARE * len(self.digests) <= size <= len(self.digests):
                entry = _read(path, CachedSources)
                if entry is not None and np.isin(entry.digests, self.digests).all():
                    return entry.sources
        return None

    def write(self, sources: dict[str, ImageEncoder]) -> None:
        name = f"{len(self.digests)}-{joblib.hash(self.digests, 'sha1')}.pinfast"
        _write(self.folder / name, CachedSources(sources, self.digests))


@dataclass(frozen=True, eq=False)
class Cache:
    """A cache folder, the file of appearances for one fit's sources, and its images' digests."""

    folder: Path
    appearances: Path
    digests: Sequence[str]

    def read_appearances(self) -> dict[int, Appearance]:
        """By position, those of the images that are known to be readable."""
        if (entry := _read(self.appearances, CachedAppearances)) is None:
            return {}
        appearances = map(Appearance, entry.thumbnails, entry.statistics)
        known = dict(zip(entry.digests.astype(str).tolist(), appearances, strict=True))
        return {row: known[digest] for row, digest in enumerate(self.digests) if digest in known}

    def for_readable(self, rows: Array, appearances: Sequence[Appearance]) -> "Cache":
        """The cache of the images that passed the check, whose appearances it now holds."""
        digests = [self.digests[row] for row in rows]
        parts = map(np.array, zip(*appearances, strict=True))
        _write(self.appearances, CachedAppearances(np.array(digests, bytes), *parts))
        return replace(self, digests=digests)

    def vocabularies_for(
        self, unfitted: Features, distorted: bool, seeded: bool
    ) -> VocabularyCache:
        """Without a seed from the user, each fit draws its own, and any of them will do."""
        sources = {name: _with_weights(source) for name, source in unfitted.sources.items()}
        recipe = replace(unfitted, sources=sources, maps=[None], mirror=False)
        key = _key(recipe, ignore=[] if seeded else ["random_state"]) + "-distorted" * distorted
        distinct = np.unique(np.array(self.digests, bytes))
        return VocabularyCache(self.folder / "vocabularies" / key, distinct)

    def vectors_under(self, features: Features) -> VectorCache:
        folder = self.folder / "vectors" / _key(features)
        folder.mkdir(parents=True, exist_ok=True)
        return VectorCache(folder, self.digests)


@contextmanager
def open_cache(
    unfitted: Features, samples: Sequence[Sample], settings: Settings
) -> Iterator[Cache | None]:
    """The cache, or None if there is no folder or the vectors depend on code that may change."""
    drawn_by_code = any(callable(sample.saliency_map) for sample in samples)
    if settings.cache_dir is None or drawn_by_code or model_file.fingerprint(unfitted) is None:
        yield None
        return
    folder = Path(settings.cache_dir).expanduser() / "pinfast-cache"
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("a") as lock:
        _remove_drafts(folder, lock)
        fcntl.flock(lock, fcntl.LOCK_SH)
        digests = map_in_order(lambda sample, _: sample_digest(sample), samples, settings.n_jobs)
        appearances = folder / "appearances" / f"{_key(unfitted, ['random_state'])}.pinfast"
        yield Cache(folder, appearances, list(digests))


def sample_digest(sample: Sample) -> str:
    """A digest of everything about a sample that decides its vectors.

    Parameters
    ----------
    sample : Sample

    Returns
    -------
    str
        It covers the content of the image, its saliency map, its regions, its features and any
        reading of its own.
    """

    def content(value: Any) -> Any:
        if not isinstance(value, str | os.PathLike | Sample):
            return value
        try:
            return content_digest(value)
        except (OSError, ValueError):  # whoever reads the image will say what is wrong with it
            return image_name(value)

    features = {name: content(value) for name, value in (sample.features or {}).items()}
    regions = sample.regions and (sample.regions.boxes, content(sample.regions.mask))
    parts = content(sample), content(sample.saliency_map), features, regions, repr(sample.reading)
    return joblib.hash(parts, "sha1")


def _with_weights(source: ImageEncoder) -> ImageEncoder:
    """A copy whose extractor holds its network, since other weights may come to have that name."""
    copy = clone(source)
    if isinstance(copy.extractor, Extractor):
        copy.extractor.fit([])
    return copy


def _key(features: Features, ignore: Sequence[str] = ()) -> str:
    return f"{_ENCODING_VERSION}-{model_file.fingerprint(features, ['n_jobs', *ignore])}"


def _remove_drafts(folder: Path, lock: Any) -> None:
    """Every fit shares the lock while it runs, so whoever gets it alone may clear up."""
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return
    for draft in folder.rglob(".*"):
        if draft.is_file():
            draft.unlink()


def _read(path: Path, kind: type[Entry]) -> Entry | None:
    try:
        entry = model_file.load(path)
    except model_file.ModelFileError:
        return None
    return entry if isinstance(entry, kind) else None


def _write(path: Path, entry: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    model_file.save(entry, path, sync=False)
