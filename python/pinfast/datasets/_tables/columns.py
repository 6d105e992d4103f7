"""Which column of a table holds the images, and which the labels."""

import math
import warnings
from collections.abc import Collection, Sequence
from dataclasses import replace

from pinfast._utils.tables import listed
from pinfast.datasets._files import is_input
from pinfast.datasets._names import option, split_named, tidy
from pinfast.datasets._records import NoLabelsError
from pinfast.datasets._resolver import as_path
from pinfast.datasets._source import Source
from pinfast.datasets._tables.numbers import parse_number
from pinfast.datasets._tables.text import PATH_NAMES, TextTable, column_key, numbered

IMAGE_NAMES = (*PATH_NAMES, "imageid", "imgid", "fileid", "imageurl", "url", "id")
SEVERAL_LABELS = ("labels", "classes", "categories", "targets", "tags")
_ONE_LABEL = ("label", "class", "classname", "category", "target", "tag", "choice", "choices")
LABEL_NAMES = SEVERAL_LABELS + _ONE_LABEL
GROUP_NAMES = ("group", "groups", "groupid")
MAP_NAMES = ("saliencymap", "saliency", "map")

# Columns that tools add, which never hold labels.
_BOOKKEEPING = frozenset(
    {"", "id", "index", "unnamed0", "row", "width", "height", "imagewidth", "imageheight"}
    | {"annotationid", "annotator", "createdat", "updatedat", "leadtime", "imageid", "difficult"}
)
_REMARKS = ("note", "notes", "remark", "remarks", "comment", "comments")
_FLAGS = {"": 0.0, "-": 0.0, "no": 0.0, "false": 0.0, "yes": 1.0, "true": 1.0, "x": 1.0}
_PROBES = 200  # rows, spread over the table


class UnclearLabelsError(ValueError):
    """Several columns may hold the labels, or perhaps none does."""


def named_column(table: TextTable, name: str, argument: str) -> int:
    """The column that the user named."""
    if table.header.count(name) == 1:
        return table.header.index(name)
    if (column := table.find([column_key(name), f"column{name}"])) is None:
        raise NoLabelsError(
            f"{table.path} has no column {name!r}; "
            f"{option(argument)} takes one of {listed(table.header, 30)}"
        )
    return column


def image_column(table: TextTable, source: Source) -> int:
    """The column whose cells are file names or, failing that, lead to the most images."""
    if source.path_column is not None:
        return named_column(table, source.path_column, "path_column")
    rows = table.rows[:: len(table.rows) // _PROBES + 1]
    others = {table.find(MAP_NAMES), table.find(GROUP_NAMES), table.find(LABEL_NAMES)}
    cells = {
        i: {row[i] for row in rows} - {""} for i in range(len(table.header)) if i not in others
    }
    named = table.find(IMAGE_NAMES)
    files = [i for i in cells if 2 * sum(is_input(as_path(c)) for c in cells[i]) > len(cells[i])]
    if named in files or len(files) == 1:
        return named if named in files else files[0]

    folder = str(table.path.parent)
    hits = {i: sum(source.resolver.knows(c, folder) for c in cells[i]) for i in files or cells}
    most = max(hits.values(), default=0)
    best = [column for column, count in hits.items() if count == most]
    is_telling = named is not None and column_key(table.header[named]) != "id"
    if named in best or (is_telling and hits.get(named or 0)):
        return named or 0
    if most and len(best) == 1:
        return best[0]
    candidates = listed([table.header[column] for column in best], 30)
    raise (ValueError if most else NoLabelsError)(
        f"{table.path}: cannot tell which of the columns {candidates} names the images; pick it "
        f"with {option('path_column')}, and give their folder with {option('images')}"
    )


def without_false_header(table: TextTable, column: int, source: Source) -> TextTable:
    """The first row of a table of bare ids is taken for a header until it turns out to be an id."""
    first = table.header[column]
    if column_key(first) in IMAGE_NAMES or is_input(table.rows[0][column]) or source.path_column:
        return table
    if not source.resolver.knows(first, str(table.path.parent)):
        return table
    rows, lines = [table.header, *table.rows], [table.lines[0] - 1, *table.lines]
    return replace(table, header=numbered(len(table.header)), rows=rows, lines=lines)


def split_column(table: TextTable, taken: Collection[int | None]) -> int | None:
    """The column of that name, or else one that holds nothing but the names of splits."""
    if (column := table.find(("split", "subset"))) is not None:
        return column
    for column, first in enumerate(table.rows[0]):
        if column not in taken and split_named(first):
            names = set(table.cells(column))
            if all(map(split_named, names)):
                return column
    return None


def label_columns(table: TextTable, source: Source, taken: Collection[int | None]) -> list[int]:
    """One column of labels, or several with one class each."""
    if chosen := source.label_column:
        names = [chosen] if isinstance(chosen, str) else chosen
        return [named_column(table, name, "label_column") for name in names]
    if (column := table.find(LABEL_NAMES)) is not None:
        return [column]
    rest = [i for i, name in enumerate(table.header) if name and i not in taken]
    rest = [i for i in rest if column_key(table.header[i]) not in _BOOKKEEPING]
    if not rest:
        raise NoLabelsError(
            f"{table.path} needs a 'label' column, or one picked with {option('label_column')}"
        )
    if len(likely := [i for i in rest if column_key(table.header[i]) not in _REMARKS]) == 1:
        return likely
    if len(rest) == 1:
        return rest
    flags = [i for i in rest if None not in map(flag, set(table.cells(i)))]
    others = [i for i in rest if i not in flags]
    if len(flags) < 2 or not all(_holds_remarks(table.cells(i)) for i in others):
        raise _unclear(table, rest, others)
    if others:
        ignored = [table.header[column] for column in others]
        warnings.warn(f"{table.path}: ignored {ignored}, which are not 0 or 1", stacklevel=2)
    return flags


def _holds_remarks(cells: Sequence[str]) -> bool:
    """Remarks and measurements hardly ever repeat, as labels and flags do."""
    filled = [cell for cell in cells if cell]
    return len(set(filled)) > 0.8 * len(filled) and 2 * sum(map(_is_flag, filled)) < len(filled)


def _unclear(table: TextTable, candidates: list[int], not_flags: list[int]) -> ValueError:
    problem = (
        f"the labels may be in any of {listed([table.header[i] for i in candidates], 30)}; pick "
        f"one with {option('label_column')}, or repeat that for several columns of 0 and 1"
    )
    if len(not_flags) == 1:  # perhaps only a slip in a column of flags
        cells = table.cells(not_flags[0])
        row = next(row for row, cell in enumerate(cells) if not _is_flag(cell))
        name = table.header[not_flags[0]]
        problem = f"{name!r} has {cells[row]!r}, not 0 or 1, so {problem}"
        return UnclearLabelsError(f"{table.place(row)}: {problem}")
    return UnclearLabelsError(f"{table.path}: {problem}")


def flagged_classes(table: TextTable, columns: list[int]) -> dict[str, list[float]]:
    """For each column of flags, its class and the 1, 0 or NaN of each row."""
    flags = {}
    for column in columns:
        name, cells = tidy(table.header[column]), table.cells(column)
        values = {cell: value for cell in set(cells) if (value := flag(cell)) is not None}
        if name in flags:
            raise ValueError(f"{table.path} has two columns named {name!r}")
        if (row := next((i for i, c in enumerate(cells) if c not in values), None)) is not None:
            raise table.error(row, f"the class {name!r} has {cells[row]!r}, not 0 or 1")
        flags[name] = [values[cell] for cell in cells]
    return flags


def flag(cell: str) -> float | None:
    """1, 0, NaN for an unknown, or None for anything that is not a flag."""
    if cell.casefold() in _FLAGS:
        return _FLAGS[cell.casefold()]
    value = parse_number(cell, "," if "," in cell else ".")
    if value in (-1, 0, 1):
        return float(value == 1)
    return value if value is not None and math.isnan(value) else None


def _is_flag(cell: str) -> bool:
    return flag(cell) is not None
