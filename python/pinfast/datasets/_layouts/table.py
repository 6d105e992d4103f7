"""Tables with one row per image, label or box: CSV and the like, JSON and JSON Lines.

This covers Hugging Face's ``metadata`` files, Roboflow's CSV exports, and Label Studio's CSV and
JSON-MIN.
"""

import math
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from pinfast._utils.tables import listed
from pinfast.datasets._files import suffix_of
from pinfast.datasets._names import loosely, split_kind, split_mentioned, split_named, tidy
from pinfast.datasets._records import Box, Listing, NoLabelsError, Record
from pinfast.datasets._source import Source
from pinfast.datasets._tables import columns
from pinfast.datasets._tables.cells import Content, read_cells
from pinfast.datasets._tables.numbers import parse_number
from pinfast.datasets._tables.objects import box_columns
from pinfast.datasets._tables.text import TextTable, column_key, numbered, read_table, table_of

SUFFIXES = (".csv", ".tsv", ".txt", ".json", ".jsonl")


def read(source: Source) -> Listing | None:
    if not source.path.is_dir():
        return read_rows(_load(str(source.path), source), source)
    listings: dict[str, Listing] = {}
    unclear: dict[str, ValueError] = {}
    files = filter(_may_hold_labels, source.label_files(*SUFFIXES))
    for file in sorted(files, key=_trains, reverse=True):  # it shows best how labels are listed
        try:
            listings[file] = read_rows(_load(file, source), source)
        except NoLabelsError as problem:
            source.not_labels.append(str(problem))
        except columns.UnclearLabelsError as problem:
            unclear[file] = problem
    # Other tables describe the images too, such as a competition's test.csv without the answers.
    main = max(listings, key=lambda file: (not listings[file].is_guess, _trains(file)), default="")
    for file, error in unclear.items():
        if not main or (_trains(file) and listings[main].is_guess) or _trains(file) > _trains(main):
            raise error
    if not main:
        return None
    named = set(listings[main].columns)
    kept = {f: x for f, x in listings.items() if not x.is_guess or named & set(x.columns)}
    others = [file for file in (*listings, *unclear) if file not in kept]
    source.left_out.add("table(s) without the labels of the others", others)
    return joined(kept, source)


def _trains(file: str) -> bool:
    names = (split_mentioned(Path(file).stem), split_named(Path(file).parent.name))
    return any(split_kind(name) == "train" for name in names if name)


def joined(listings: dict[str, Listing], source: Source) -> Listing:
    """The listings of several files as one, each under the split that its path names."""
    splits = source.one_per_split(list(listings))
    parts = [listings[file] for file in splits]
    records = [
        record._replace(split=split) if split and not record.split else record
        for file, split in splits.items()
        for record in listings[file].records
    ]
    return replace(
        parts[0],
        layout=f"{parts[0].layout}, in {listed(list(splits), 1, str)}",
        records=records,
        multilabel=any(part.multilabel for part in parts) or parts[0].multilabel,
        classes=[name for part in parts for name in part.classes],
        notes=list(dict.fromkeys(note for part in parts for note in part.notes)),
    )


def _may_hold_labels(file: str) -> bool:
    """Most text files are prose, and a competition's sample submission has made-up labels."""
    name = Path(file).stem.casefold()
    if suffix_of(file) == ".txt":
        return "label" in name or split_mentioned(name) is not None
    return "submission" not in name


def _load(file: str, source: Source) -> TextTable:
    if suffix_of(file) not in (".json", ".jsonl"):
        given = [column_key(source.path_column)] if source.path_column else []
        table = read_table(Path(file), [(*columns.IMAGE_NAMES, *given)], any_header=True)
        first = table.rows[0]
        if table.header == numbered(6) and None not in (parse_number(c, ".") for c in first[1:5]):
            return replace(table, header=["path", "x1", "y1", "x2", "y2", "label"])  # RetinaNet
        return table
    rows = source.json(file)
    if not (rows and isinstance(rows, list) and all(isinstance(row, dict) for row in rows)):
        raise NoLabelsError(f"{file} is neither COCO, nor from Label Studio, nor a list of rows")
    return table_of(Path(file), rows)


def read_rows(table: TextTable, source: Source) -> Listing:
    """One record per row."""
    image = columns.image_column(table, source)
    table = columns.without_false_header(table, image, source)
    group = table.find(columns.GROUP_NAMES)
    if source.group_column is not None:
        group = columns.named_column(table, source.group_column, "group_column")
    saliency = table.find(columns.MAP_NAMES)
    split = columns.split_column(table, {image, group, table.find(columns.LABEL_NAMES)})
    boxes = box_columns(table)
    taken = {image, group, saliency, split, *(boxes.columns if boxes else ())}
    labels = _label_columns(table, source, taken)

    names_of_columns = [table.header[column] for column in labels]
    is_named = table.find(columns.LABEL_NAMES) is not None or table.find(["objects"]) is not None
    listing = Listing(
        f"table with images in {table.header[image]!r} and labels in {listed(names_of_columns)}",
        [],
        # Rows of different annotators are opinions on one label; they do not add up.
        multilabel=None if table.find(["annotator"]) is None else False,
        columns=names_of_columns,
        is_guess=bool(labels) and not is_named and not source.label_column,
        outranks_folders=is_named and table.path.stem == "metadata",  # as Hugging Face has it
    )
    contents, unsure = _contents(table, labels, source, listing)
    folder, annotation = str(table.path.parent), table.find(["annotationid"])
    splits = _splits(table, split)
    if split is not None:
        _warn_of_overlap(table, table.cells(image), splits)
    each = zip(table.rows, contents, unsure, splits, strict=True)
    for row, (cells, (names, objects), unknown, split_name) in enumerate(each):
        if not cells[image]:
            raise table.error(row, "the image is not named")
        if boxes and not math.isnan(sum(corners := boxes.corners[row])):
            if not names and source.needs_labels:
                source.left_out.add("box(es) without a label", [table.place(row)])
            unnamed = () if source.needs_labels else ("",)
            names, objects = (), tuple(Box(n, corners, boxes.relative) for n in names or unnamed)
        is_skipped = annotation is not None and not (cells[annotation] or names or objects)
        map_name = "" if saliency is None else cells[saliency].replace("\\", "/")
        record = Record(
            cells[image],
            folder,
            None if is_skipped else names,
            objects,
            unknown,
            split_name,
            "" if group is None else tidy(cells[group]),
            map_name and str(table.path.parent / map_name),
            table.place(row),
        )
        listing.records.append(record)
    return listing


def _label_columns(table: TextTable, source: Source, taken: set[int | None]) -> list[int]:
    """Prediction needs no labels, but the boxes that some cells hold beside them."""
    if source.needs_labels or source.label_column:
        return columns.label_columns(table, source, taken)
    nested = (i for i in range(len(table.header)) if any("{" in cell for cell in table.cells(i)))
    return list(nested)[:1] if source.crops else []


def _contents(
    table: TextTable, labels: list[int], source: Source, listing: Listing
) -> tuple[Iterable[Content], Iterable[Sequence[str]]]:
    """Each row's labels and boxes, and the classes that it is unsure of."""
    if len(labels) == 1:
        by_cell = read_cells(table, labels[0], source, listing.notes)
        return map(by_cell.__getitem__, table.cells(labels[0])), [()] * len(table.rows)
    flags = columns.flagged_classes(table, labels)
    listing.multilabel, listing.classes = True, list(flags)
    rows = range(len(table.rows))
    return (
        ((tuple(name for name in flags if flags[name][row] == 1), ()) for row in rows),
        (tuple(name for name in flags if math.isnan(flags[name][row])) for row in rows),
    )


def _splits(table: TextTable, column: int | None) -> Sequence[str | None]:
    """Another spelling would be another split, whose rows would silently be left out."""
    if column is None:
        return [None] * len(table.rows)
    cells = table.cells(column)
    if "" in cells:
        raise table.error(cells.index(""), "the split is empty")
    spelled = {cell: loosely(cell) for cell in dict.fromkeys(cells)}
    first = {split_kind(name): name for name in reversed(spelled.values()) if name != "trainval"}
    names = {c: n if n == "trainval" else first[split_kind(n)] for c, n in spelled.items()}
    return [names[cell] for cell in cells]


def _warn_of_overlap(table: TextTable, images: list[str], splits: Sequence[str | None]) -> None:
    first: dict[str, str | None] = {}
    for row, (image, split) in enumerate(zip(images, splits, strict=True)):
        if split != "trainval" and first.setdefault(image, split) != split:
            problem = f"{image!r} is in both {first[image]!r} and {split!r}"
            warnings.warn(f"{table.place(row)}: {problem}, which flatters a model", stacklevel=2)
            return
