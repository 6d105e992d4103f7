"""From the records of any layout to a data set."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pinfast._utils.arrays import Array
from pinfast._utils.tables import listed
from pinfast.datasets._dataset import Dataset
from pinfast.datasets._files import is_input
from pinfast.datasets._names import choose_split, option, split_kind, split_mentioned, warn_of_twins
from pinfast.datasets._records import Box, Listing, NoLabelsError, Record
from pinfast.datasets._resolver import as_path
from pinfast.datasets._source import Source
from pinfast.images import ImageError, Regions, Sample, image_shape

# If one image and up to this share of the rest have rows that differ, those may be slips.
_SLIPS, _FEWEST_TO_JUDGE = 0.03, 8


def assemble(source: Source, listing: Listing, wanted: str | Sequence[str] | None) -> Dataset:
    """The data set of one split."""
    splits = split_sizes(listing)
    split = choose_split(wanted, splits, source.path)
    images = located(source, listing, split)
    if source.path.is_dir() and len(splits) < 2 and any(r.folder for r in listing.records[:1]):
        _count_unlisted(source, images)
    images = _labelled(source, images, split)
    if source.crops:
        images = cut_out(source, images)
        indicator = False
    else:
        indicator = _is_multilabel(source, listing, images)
        images = images if indicator else _with_one_label(source, images)

    if indicator:
        classes = sorted(listing.class_names())  # of all splits, so that their columns line up
        y = _indicator(images, classes)
    else:
        labels = [min(_shown(image)) for image in images]
        y, classes = np.array(labels), sorted(set(labels))
    samples = samples_of(source, listing, images, tuple(classes) if indicator else None)
    warn_of_twins(classes, "classes", source.path)
    groups = _groups(source, images)
    source.left_out.warn()
    left_out = dict(source.left_out)
    return Dataset(
        samples, y, classes, groups, split, listing.layout, splits, left_out, listing.notes
    )


def split_sizes(listing: Listing) -> dict[str, int]:
    """The number of images in each split."""
    if not any(record.split for record in listing.records):
        return {}
    images = {(record.split or "", record.folder, record.image) for record in listing.records}
    sizes = Counter(split for split, _, _ in images)
    if unnamed := sizes.pop("", 0):
        sizes[_rest(list(sizes))] += unnamed
    return dict(sorted(sizes.items()))


def _rest(splits: list[str]) -> str:
    """The split of the images that have none, where others do."""
    return "other" if "train" in map(split_kind, splits) else "train"


def located(source: Source, listing: Listing, split: str | None) -> list[Record]:
    """One record per file, for the images of ``split`` or else for all."""
    rest = _rest(list({record.split for record in listing.records if record.split}))
    records = [r for r in listing.records if split is None or (r.split or rest) == split]
    hint = split_mentioned(source.path.stem)  # train.csv means the images in train/
    by_file: dict[str, Record] = {}
    missing = []
    for record in records:
        file: str | None = record.image
        if record.folder is not None:
            try:
                file = source.resolver.find(record.image, record.folder, record.split or hint)
            except ValueError as error:
                raise ValueError(f"{record.origin}: {error}") from None
        if file is None:
            missing.append(record)
            if not is_input(record.image):
                continue
            file = source.resolver.literal(as_path(record.image), record.folder or "")
        key = os.path.normpath(file)
        found = Record(file, None, *record[2:])
        by_file[key] = _merged(by_file[key], found) if key in by_file else found
    _report_missing(source, listing, missing, len(records))
    return list(by_file.values())


def _report_missing(source: Source, listing: Listing, missing: list[Record], total: int) -> None:
    """A missing path stays a sample, which its loader reports. An id without a file cannot."""
    if missing and len(missing) == total:
        raise ValueError(
            f"{missing[0].origin}: found neither {missing[0].image!r} nor any other image in or "
            f"near {source.images or source.folder}; name their folder with {option('images')}"
        )
    ids = {r.image: r.origin for r in missing if not is_input(r.image)}
    source.left_out.add("name(s) that fit no image", (f"{n!r} ({at})" for n, at in ids.items()))
    if paths := {record.image for record in missing} - set(ids):
        listing.notes.append(f"{len(paths):,} file(s) are missing, such as {min(paths)}")


def _count_unlisted(source: Source, images: list[Record]) -> None:
    named = {os.path.normpath(image.image) for image in images}
    others = (file for file in source.resolver.images if os.path.normpath(file) not in named)
    source.left_out.add("image(s) that no label file names", others, expected=True)


def _merged(first: Record, second: Record) -> Record:
    for field in ("group", "saliency_map"):
        if len({getattr(first, field), getattr(second, field)} - {""}) > 1:
            raise ValueError(f"{second.origin}: an earlier row gives this image another {field}")
    if first.labels is None or second.labels is None:
        return second if first.labels is None else first
    boxes = first.boxes if isinstance(first.boxes, _Gathered) else _Gathered(first.boxes)
    boxes.extend(second.boxes)
    return second._replace(
        labels=tuple(dict.fromkeys((*first.labels, *second.labels))),
        boxes=boxes,
        unsure=[name for name in first.unsure if name in second.unsure],
        group=first.group or second.group,
        saliency_map=first.saliency_map or second.saliency_map,
    )


class _Gathered(list[Box]):
    """A list that merging made, and may therefore extend; copying it each time is quadratic."""


def _labelled(source: Source, images: list[Record], split: str | None) -> list[Record]:
    source.left_out.add("image(s) without a label", (i.image for i in images if i.labels is None))
    if labelled := [image for image in images if image.labels is not None]:
        return labelled
    raise NoLabelsError(f"{source.path} has no labelled images" + f" in {split!r}" * bool(split))


def _shown(image: Record) -> Sequence[str]:
    """The classes of which an image is a positive."""
    if not image.boxes:
        return image.labels or ()
    return list({*(image.labels or ()), *(box.label for box in image.boxes if not box.difficult)})


def _is_multilabel(source: Source, listing: Listing, images: list[Record]) -> bool:
    """All splits get the same answer, so the records of the others count too."""
    if source.multilabel is not None:
        return source.multilabel
    if listing.multilabel or any(r.boxes or len(r.labels or ()) > 1 for r in listing.records):
        return True
    several = [image for image in images if len(_shown(image)) > 1]
    count, total = len(several), len(images)
    if total < len(listing.records):
        pairs = {(r.split, r.folder, r.image, *r.labels) for r in listing.records if r.labels}
        rows = Counter(pair[:3] for pair in pairs)
        count, total = max(count, sum(n > 1 for n in rows.values())), len(rows)
    are_slips = total >= _FEWEST_TO_JUDGE and count <= 1 + _SLIPS * total
    if not are_slips and listing.multilabel is None:
        return count > 0
    if several:
        first = several[0]
        raise ValueError(
            f"{first.origin}: the rows of {first.image} conflict: {listed(_shown(first))} "
            f"({len(several):,} of {len(images):,} images have such rows). Correct them, leave "
            "them out with --single-label, or keep all their labels with --multi-label "
            "(multilabel=False or True in Python)"
        )
    return False


def _with_one_label(source: Source, images: list[Record]) -> list[Record]:
    kept = []
    for image in images:
        if (count := len(_shown(image))) == 1:
            kept.append(image)
        else:
            reason = "image(s) with several labels" if count else "image(s) without a label"
            source.left_out.add(reason, [image.image])
    if not kept:
        raise NoLabelsError(f"{source.path} has no image with exactly one label")
    return kept


def _indicator(images: list[Record], classes: list[str]) -> Array:
    column = {name: index for index, name in enumerate(classes)}
    y = np.zeros((len(images), len(classes)), np.float32)
    for row, image in enumerate(images):
        for name in (*image.unsure, *(box.label for box in image.boxes)):
            y[row, column[name]] = np.nan
        for name in _shown(image):
            y[row, column[name]] = 1
    return y


def cut_out(source: Source, images: list[Record]) -> list[Record]:
    """One record per box. The boxes of one image are a group, unless the image has its own."""
    crops = []
    for image in images:
        boxes = _in_pixels(source, image)
        if not boxes:
            source.left_out.add("image(s) without a box", [image.image], expected=True)
        for box in boxes:
            if box.difficult and source.needs_labels:
                source.left_out.add("box(es) marked difficult", [image.image], expected=True)
            else:
                group = image.group or str(Path(image.image))
                crops.append(image._replace(labels=(), boxes=[box], group=group))
    if not crops:
        raise ValueError(f"{source.path} has no boxes, so there is nothing for --crops to cut out")
    return crops


def samples_of(
    source: Source, listing: Listing, images: list[Record], classes: tuple[str, ...] | None = None
) -> list[Sample]:
    has_boxes = not source.crops and any(record.boxes for record in listing.records)
    return [
        Sample(
            Path(image.image),
            Path(image.saliency_map) if image.saliency_map else None,
            _regions(_in_pixels(source, image)) if has_boxes else None,
            crop=_crop(image.boxes[0]) if source.crops else None,
            classes=classes,
        )
        for image in images
    ]


def _crop(box: Box) -> tuple[float, float, float, float]:
    x0, y0, x1, y1 = box.corners
    return x0, y0, x1, y1


def _regions(boxes: list[Box]) -> Regions:
    return Regions(np.array([box.corners for box in boxes]), [box.label for box in boxes])


def _in_pixels(source: Source, image: Record) -> list[Box]:
    """The boxes that have an area. Only relative ones need the image's header."""
    height = width = 1
    if any(box.relative for box in image.boxes):
        try:
            height, width = image_shape(image.image)
        except ImageError:
            source.left_out.add("box(es) of unreadable images", [image.image] * len(image.boxes))
            return []
    boxes = []
    for box in image.boxes:
        scale = (width, height) * 2 if box.relative else (1,) * 4
        # Rounding keeps 0.3 * 80 from reaching into one more pixel.
        x0, y0, x1, y1 = (max(round(a * b, 2), 0) for a, b in zip(box.corners, scale, strict=True))
        if x0 < x1 and y0 < y1:
            boxes.append(box._replace(corners=(x0, y0, x1, y1), relative=False))
        else:
            source.left_out.add("box(es) of no area", [f"{box.label!r} in {image.origin}"])
    return boxes


def _groups(source: Source, images: list[Record]) -> Array | None:
    """An image without a group is one of its own."""
    if not any(image.group for image in images):
        return None
    warn_of_twins({image.group for image in images}, "groups", source.path)
    return np.array([image.group or str(Path(image.image)) for image in images])
