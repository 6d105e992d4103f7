"""A table of paths and labels."""

import math
import re
import unicodedata
import warnings
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from pinfast._utils.arrays import Array
from pinfast.datasets._dataset import Dataset
from pinfast.datasets._files import composed, is_input
from pinfast.datasets._numbers import parse_number
from pinfast.datasets._splits import choose_split
from pinfast.datasets._table import PATH_NAMES, Table, column_key, read_table
from pinfast.images import PathLike, Sample

_ONE_LABEL = ("label", "class", "classname", "category", "target", "tag")
_SEVERAL_LABELS = ("labels", "classes", "categories", "targets", "tags")
_GROUP = ("group", "groups", "groupid")
_SPLIT = ("split", "subset")
_MAP = ("saliencymap", "saliency", "map")
_FLAGS = {"": 0.0, "-": 0.0, "no": 0.0, "false": 0.0, "yes": 1.0, "true": 1.0, "x": 1.0}


def read_label_table(path: PathLike, split: str | None = None) -> Dataset:
    """A CSV or similar file with a ``path`` column, whose paths are relative to the table.

    The labels are in a ``label`` column (several split by ``;`` or ``|``), in a ``labels`` column
    (by commas too), or in one column of 0 and 1 a class. Rows of one path are merged. The columns
    ``group``, ``split`` and ``saliency_map`` are optional.
    """
    table = _read(Path(path))
    split = choose_split(split, _splits(table), table.path)
    rows_by_file = _rows_by_file(table, split)
    images = list(rows_by_file.values())
    y, classes = _targets(table, images)
    maps = _one_value_each(table, _MAP, images) or [""] * len(images)
    samples = [
        Sample(file, saliency_map=_file(table, cell) if cell else None)
        for file, cell in zip(rows_by_file, maps, strict=True)
    ]
    groups = None
    if cells := _one_value_each(table, _GROUP, images):  # without a group, an image is its own
        groups = np.array(
            [cell or sample.name for cell, sample in zip(cells, samples, strict=True)]
        )
    return Dataset(samples, y, classes, groups, split)


def table_splits(path: Path) -> list[str]:
    return _splits(_read(path))


def _read(path: Path) -> Table:
    def implied_header(row: list[str]) -> list[str] | None:
        return ["path", "label"] if row and is_input(Path(row[0])) else None

    return read_table(path, [PATH_NAMES], implied_header)


def _splits(table: Table) -> list[str]:
    column = table.find(_SPLIT)
    if column is None:
        return []
    names = [_split_name(row[column]) for row in table.rows]
    if "" in names:
        raise table.error(names.index(""), "the split is empty")
    return sorted(set(names))


def _split_name(cell: str) -> str:
    """Another spelling would be another split, whose rows would silently be left out."""
    return unicodedata.normalize("NFKC", cell).casefold().rstrip(".")


def _file(table: Table, cell: str) -> Path:
    return table.path.parent / cell.replace("\\", "/")


def _rows_by_file(table: Table, split: str | None) -> dict[Path, list[int]]:
    path_column, split_column = table.require(PATH_NAMES), table.find(_SPLIT)
    rows_by_file: dict[Path, list[int]] = {}
    for row, cells in enumerate(table.rows):
        if split_column is None or _split_name(cells[split_column]) == split:
            file = _file(table, cells[path_column])
            if not is_input(file) and not file.is_file():
                raise table.error(row, f"{cells[path_column]!r} is not the path of an image")
            rows_by_file.setdefault(file, []).append(row)
    if not any(file.is_file() for file in rows_by_file):
        file, rows = next(iter(rows_by_file.items()))
        problem = f"neither {file} nor any other file exists; paths are relative to the table"
        raise table.error(rows[0], problem)
    return rows_by_file


def _one_value_each(table: Table, names: tuple[str, ...], images: list[list[int]]) -> list[str]:
    """Each image's cell in an optional column, or nothing if the column is absent."""
    column = table.find(names)
    if column is None:
        return []
    values = []
    for rows in images:
        cells = {table.rows[row][column] for row in rows} - {""}
        if len(cells) > 1:
            raise table.error(rows[-1], f"an earlier row gives this path another {names[0]}")
        values.append(min(cells, default=""))
    return values


def _targets(table: Table, images: list[list[int]]) -> tuple[Array, list[str]]:
    if (column := table.find(_SEVERAL_LABELS + _ONE_LABEL)) is not None:
        return _from_names(table, column, images)
    taken = {table.find(names) for names in (PATH_NAMES, _GROUP, _SPLIT, _MAP)}
    rest = [i for i, name in enumerate(table.header) if name and i not in taken]
    if not rest:
        raise ValueError(f"{table.path} needs a 'label' column")
    return (
        _from_names(table, rest[0], images) if len(rest) == 1 else _from_flags(table, rest, images)
    )


def _from_names(table: Table, column: int, images: list[list[int]]) -> tuple[Array, list[str]]:
    between = "[;|,]" if column_key(table.header[column]) in _SEVERAL_LABELS else "[;|]"
    by_row = [
        {" ".join(name.split()) for name in re.split(between, composed(row[column]))} - {""}
        for row in table.rows
    ]
    labels = [set().union(*(by_row[row] for row in rows)) for rows in images]
    classes = sorted(set().union(*by_row))  # of all splits, so that their indicators line up
    _warn_of_near_twins(table, classes)
    if any(len(names) > 1 for names in [*labels, *by_row]):
        index = {name: i for i, name in enumerate(classes)}
        y = np.zeros((len(images), len(classes)), np.float32)
        for image, names in enumerate(labels):
            y[image, [index[name] for name in names]] = 1
        return y, classes
    if set() in labels:
        raise table.error(images[labels.index(set())][0], "the label is empty")
    names_in_order = [names.pop() for names in labels]
    return np.array(names_in_order), sorted(set(names_in_order))


def _warn_of_near_twins(table: Table, classes: Iterable[str]) -> None:
    seen: dict[str, str] = {}
    for name in classes:
        if (twin := seen.setdefault(name.casefold(), name)) != name:
            message = f"{table.path}: {twin!r} and {name!r} count as two classes"
            warnings.warn(f"{message}; spell them alike if they are one", stacklevel=5)


def _from_flags(
    table: Table, columns: list[int], images: list[list[int]]
) -> tuple[Array, list[str]]:
    flags: dict[str, list[float | None]] = {}
    for column in columns:
        name, cells = table.header[column], [row[column] for row in table.rows]
        values = [_flag(cell) for cell in cells]
        if name in flags:
            raise ValueError(f"{table.path} has two columns named {name!r}")
        if None not in values:
            flags[name] = values
        elif 2 * values.count(None) <= len(cells) - cells.count(""):  # else it holds other things
            row = values.index(None)
            raise table.error(row, f"the class {name!r} has {cells[row]!r}, not 0 or 1")
    if len(flags) < 2:
        raise ValueError(f"{table.path} has several columns; name the one with the labels 'label'")
    if others := [table.header[i] for i in columns if table.header[i] not in flags]:
        warnings.warn(f"{table.path}: ignored {others}, which are not 0 or 1", stacklevel=4)
    classes = sorted(flags)
    by_row = np.array([flags[name] for name in classes], np.float32).T
    return np.array([np.fmax.reduce(by_row[rows]) for rows in images]), classes


def _flag(cell: str) -> float | None:
    """1, 0, NaN for an unknown, or None for anything that is not a flag."""
    if cell.casefold() in _FLAGS:
        return _FLAGS[cell.casefold()]
    value = parse_number(cell, "," if "," in cell else ".")
    if value in (-1, 0, 1):
        return float(value == 1)
    return value if value is not None and math.isnan(value) else None
