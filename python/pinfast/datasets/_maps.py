"""Which map, or which fixations, belong to each image."""

import warnings
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from pinfast.datasets._files import LeftOut, files_under, is_input, without_suffix
from pinfast.datasets._fixations import read_fixations
from pinfast.datasets._names import folded
from pinfast.images import (
    Fixations,
    ImageLike,
    MapLike,
    PathLike,
    Sample,
    as_sample,
    as_samples,
    image_name,
)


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

    Returns
    -------
    list of Sample
    """
    samples = list(as_samples(images))
    maps = _by_name(source)
    origin = "the given maps" if isinstance(source, Mapping) else source
    names = _matching_names([image_name(sample.image) for sample in samples], maps)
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
    files = map(Path, filter(is_input, files_under(source, LeftOut())))
    return {file.relative_to(source).as_posix(): file for file in files}


def _key(path: Path) -> tuple[str, ...]:
    return Path(folded(without_suffix(str(path)))).parts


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
