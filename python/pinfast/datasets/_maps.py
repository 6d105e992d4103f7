"""Saliency from people: tables of fixations, and folders of map images."""

import warnings
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from pinfast.datasets._files import composed, files_under, is_input
from pinfast.datasets._numbers import numbers_of
from pinfast.datasets._table import PATH_NAMES, read_table
from pinfast.images import Fixations, ImageLike, MapLike, PathLike, Sample, as_sample, as_samples

_IMAGE = (*PATH_NAMES, "imageid")
_X, _Y = (tuple(kind + axis for kind in ("", "fixation", "fix", "gaze", "click")) for axis in "xy")
_DURATION = ("duration", "fixationduration", "durationms", "dur")


def read_fixations(
    path: PathLike, durations: bool = False, decimal: str | None = None
) -> dict[str, Fixations]:
    """Fixations or clicks by image name, from a table with the columns ``image``, ``x`` and ``y``.

    Rows without a position, where the tracker lost the eyes, are skipped.

    Parameters
    ----------
    path : path
    durations : bool
        Whether to weight the points by the column ``duration``.
    decimal : {".", ","}, optional
        The decimal mark, needed only if numbers such as ``1,234`` leave it in doubt.
    """
    required = [_IMAGE, _X, _Y, *([_DURATION] if durations else [])]
    table = read_table(Path(path), required)
    image, *columns = (table.require(names) for names in required)
    values = numbers_of(table, columns, decimal)
    tracked = ~np.isnan(values[:, :2]).any(axis=1)
    if durations and (bad := np.flatnonzero(tracked & ~(values[:, 2] >= 0))).size:
        raise table.error(int(bad[0]), "the duration is missing or negative")
    rows_by_image: dict[str, list[int]] = {}
    for row in np.flatnonzero(tracked).tolist():
        if not (name := table.rows[row][image]):
            raise table.error(row, "the image is not named")
        rows_by_image.setdefault(name, []).append(row)
    return {
        name: Fixations(values[rows, :2], values[rows, 2] if durations else None)
        for name, rows in rows_by_image.items()
    }


def with_saliency_maps(
    images: Iterable[ImageLike], source: PathLike | Mapping[str, MapLike]
) -> list[Sample]:
    """The images as samples, each with the map that has its file stem.

    Parameters
    ----------
    images : iterable of paths or samples
    source : path or dict
        A folder of map images or ``.npy`` files, a table of fixations, or maps by name. Where
        stems repeat, repeat the images' folders too: ``cat/1.png`` is the map of ``cat/1.jpg``.
        An image without fixations is weighted uniformly; one without a map is an error.
    """
    samples = list(as_samples(images))
    maps = _by_name(source)
    origin = "the given maps" if isinstance(source, Mapping) else source
    names = _matching_names([sample.name for sample in samples], maps)
    unmatched = [sample.name for sample, name in zip(samples, names, strict=True) if name is None]
    if unmatched:
        problem = f"nothing in {origin} matches {unmatched[0]} ({len(unmatched)} image(s) in all)"
        if len(unmatched) == len(samples) or not all(
            isinstance(m, Fixations) for m in maps.values()
        ):
            raise ValueError(f"{problem}; maps are matched by file stem")
        warnings.warn(f"{problem}; their patches count alike", stacklevel=2)
    return [
        as_sample(sample, Fixations(np.empty((0, 2))) if name is None else maps[name])
        for sample, name in zip(samples, names, strict=True)
    ]


def _by_name(source: PathLike | Mapping[str, MapLike]) -> Mapping[str, MapLike]:
    if isinstance(source, Mapping):
        return source
    if not Path(source).is_dir():
        return read_fixations(source)
    files = filter(is_input, files_under(Path(source)))
    return {file.relative_to(source).as_posix(): file for file in files}


def _key(path: Path) -> tuple[str, ...]:
    parts = (path.with_suffix("") if is_input(path) else path).parts
    return tuple(composed(part).casefold() for part in parts)


def _matching_names(images: list[str], names: Iterable[str]) -> list[str | None]:
    """For each image, the longest name that ends its path, or else the only one with its stem."""
    by_key: dict[tuple[str, ...], str] = {}
    by_stem: dict[tuple[str, ...], list[str]] = {}
    for name in names:
        key = _key(Path(name.replace("\\", "/")))
        if by_key.setdefault(key, name) != name:
            raise ValueError(f"the maps {by_key[key]!r} and {name!r} have one stem; keep one name")
        by_stem.setdefault(key[-1:], []).append(name)
    keys = [_key(Path(image).absolute()) for image in images]
    images_of_stem = Counter(key[-1:] for key in set(keys))
    owners: dict[str, tuple[str, ...]] = {}
    matches = []
    for image, key in zip(images, keys, strict=True):
        match = next((by_key[key[i:]] for i in range(len(key)) if key[i:] in by_key), None)
        if match is None and images_of_stem[key[-1:]] == len(by_stem.get(key[-1:], [])) == 1:
            [match] = by_stem[key[-1:]]
        if match is not None and owners.setdefault(match, key) != key:
            raise ValueError(f"{match!r} matches both {image} and another image; add their folders")
        matches.append(match)
    return matches
