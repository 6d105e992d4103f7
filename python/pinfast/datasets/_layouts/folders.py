"""One folder per class, perhaps inside one folder per split."""

import re
import warnings
from collections.abc import Collection
from pathlib import Path

from pinfast._utils.tables import listed
from pinfast.datasets._files import LeftOut, images_among, is_input
from pinfast.datasets._names import is_plain, split_kind, split_mentioned, split_named, tidy
from pinfast.datasets._records import Listing, NoLabelsError, Record
from pinfast.datasets._source import Source

_MOST_SPLITS = 3
_NOT_YET_LABELLED = re.compile("unlabel|unsorted|pred(ict|$)|inference", re.IGNORECASE)


def read(source: Source, left_out: LeftOut) -> Listing:
    """The images of ``<class>/`` or of ``<split>/<class>/``, at any depth below that."""
    inside = [file for file in source.files if is_input(file) or len(source.parts(file)) > 1]
    places = {file: tuple(source.parts(file)[:-1]) for file in images_among(inside, left_out)}
    depth = _wrapping_folders(set(places.values()))
    if _has_splits_in_classes(set(places.values())):
        places, depth = {file: (place[1], place[0]) for file, place in places.items()}, 0
    splits = _splits({place[depth:] for place in places.values()})
    has_training = "train" in map(split_kind, splits.values())
    tops = {place[depth : depth + 2] for place in places.values()}
    is_wrapped = all(len(top) == 2 and is_plain(top[1]) for top in tops)  # as in train/images/cat
    records = []
    for file, place in places.items():
        place, split = place[depth:], None
        if place and place[0] in splits:
            place, split = place[1 + (is_wrapped and len(place) > 2) :], splits[place[0]]
        elif has_training:
            left_out.add("image(s) in no split", [file], expected=True)
            continue
        if place or split:
            labels = (tidy(place[0]),) if place else None
            records.append(Record(file, None, labels, split=split))
        else:
            left_out.add(f"image(s) in no class folder of {source.path}", [file])

    listing = Listing("class folders", records)
    classes = sorted(listing.class_names())
    if all(map(is_plain, classes)) or {"images", "masks"} <= {name.lower() for name in classes}:
        found = f"only the splits {listed(sorted(splits))}" if splits else "no class folders"
        raise NoLabelsError(
            f"{source.path} has {found} of images, and no label files; "
            f"put images in folders such as {source.path / 'cat/1.jpg'}, or give a label file"
        )
    # With images/ or JPEGImages/ on the way, the folders were made for label files, if any.
    above = next(iter(places.values()))[:depth]
    listing.is_guess = len(classes) < 2 or is_wrapped or any(map(is_plain, (*above, *classes)))
    return listing


def _has_splits_in_classes(places: Collection[tuple[str, ...]]) -> bool:
    """As in ``cat/train`` and ``cat/test``."""
    if not all(len(place) > 1 and split_named(place[1]) for place in places):
        return False
    classes, splits = {place[0] for place in places}, {split_kind(place[1]) for place in places}
    is_other = any(is_plain(name) or split_named(name) for name in classes)
    return len(classes) > 1 and "train" in splits and len(splits) > 1 and not is_other


def _wrapping_folders(places: Collection[tuple[str, ...]], depth: int = 0) -> int:
    """How many lone folders, such as ``images`` or an archive's, stand above classes or splits."""
    names = {place[depth : depth + 1] for place in places}
    if len(names) != 1 or any(len(place) < depth + 2 for place in places):
        return depth
    [(name,)] = names
    below = {place[depth + 1 :] for place in places}
    wraps = not split_named(name) and (is_plain(name) or _splits(below))
    return _wrapping_folders(places, depth + 1) if wraps else depth


def _splits(places: Collection[tuple[str, ...]]) -> dict[str, str]:
    """The split of each top folder that is one. A lone ``train`` beside others is a class."""
    top = {place[0] for place in places if place}
    named = {name: split for name in top if (split := split_named(name))}
    mentioned = {name: split for name in top if (split := split_mentioned(name))}
    if len(mentioned) == len(top) and len(set(map(split_kind, mentioned.values()))) > 1:
        return mentioned | named
    # A folder such as test/ is a split, too, if it repeats the class folders beside it.
    repeats = any(place[0] in named and place[1] in top for place in places if len(place) > 1)
    is_lone = len(named) == 1 and all(map(_NOT_YET_LABELLED.search, top - set(named)))
    is_lone &= len(top) == 1 or any(place[0] in named for place in places if len(place) > 1)
    return named if is_lone or repeats or len(set(map(split_kind, named.values()))) > 1 else {}


def warn_of_unknown_splits(source: Source, listing: Listing) -> None:
    """A few classes that all hold the same folders may be splits under other names."""
    places = {tuple(source.parts(record.image)[:-1][:2]) for record in listing.records}
    if any(record.split for record in listing.records):
        return
    for name in filter(split_named, sorted({place[0] for place in places})):
        if name.casefold() != "train" or sum(place[0] == name for place in places) > 1:
            warnings.warn(
                f"{name!r} counts as a class of {source.path}, though it is named like a split; "
                "if it is one, give that folder or move it away",
                stacklevel=2,
            )
    if any(len(place) < 2 for place in places):
        return
    outer, inner = (sorted(set(names)) for names in zip(*places, strict=True))
    looks_split = 1 < len(outer) <= _MOST_SPLITS and len(inner) > 1
    if looks_split and len(places) == len(outer) * len(inner):
        warnings.warn(
            f"{', '.join(outer)} count as the classes of {source.path}, though all hold the same "
            f"folders; if they are splits, give one of them, such as {Path(source.path, outer[0])}",
            stacklevel=2,
        )
