"""The labels in a column's cells, however they are listed."""

import ast
import json
import re
import warnings
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from pinfast.datasets._names import option, tidy
from pinfast.datasets._records import Box
from pinfast.datasets._source import Source, reading
from pinfast.datasets._tables.columns import SEVERAL_LABELS
from pinfast.datasets._tables.objects import labels_and_boxes
from pinfast.datasets._tables.text import TextTable, column_key

Content = tuple[tuple[str, ...], tuple[Box, ...]]

_MISSING = frozenset({"", "nan", "NaN", "NA", "N/A", "n/a", "#N/A", "<NA>", "null", "NULL"})
_DOUBTFUL_SEPARATORS = ",/+& "  # these also occur inside names
_ONE_HOT = re.compile(r"\[[01](\.0?)?([, ]+[01](\.0?)?)+\]")
_QUOTED = r"""'[^']*'|"[^"]*\""""


def read_cells(
    table: TextTable, column: int, source: Source, notes: list[str]
) -> dict[str, Content]:
    """The labels and boxes of each distinct cell."""
    cells = table.cells(column)
    is_plural = column_key(table.header[column]) in SEVERAL_LABELS
    between = "[;|,\n]" if is_plural else "[;|]"
    if source.label_separator is not None:
        between = re.escape(source.label_separator) or "(?!)"
    contents: dict[str, Content] = {}
    plain = set()
    for row, cell in enumerate(cells):
        if cell in contents:
            continue
        if (value := _structure(cell)) is not None:
            with reading(table.place(row)):
                labels, boxes = labels_and_boxes(value)
        else:
            labels, boxes = [] if cell in _MISSING else re.split(between, cell), []
            plain.add(cell)
        contents[cell] = _distinct(labels), tuple(boxes)

    if all(_ONE_HOT.fullmatch(cell) for cell in contents):
        raise table.error(0, f"{cells[0]} names no class; give each class a column of 0 and 1")
    is_listed = any(len(labels) > 1 or boxes for labels, boxes in contents.values())
    if source.label_separator is None and source.multilabel is not False and not is_listed:
        source.names_seen.update(name for cell in plain for name in contents[cell][0])
        if parts := _parts_of_names(source.names_seen, is_plural, table):
            example = max(parts, key=lambda name: (len(parts[name]) > 1, name))
            notes.append(
                f"{example!r} is read as {len(parts[example])} labels; "
                "--label-separator '' keeps cells whole"
            )
            for cell in plain:
                contents[cell] = _distinct([p for n in contents[cell][0] for p in parts[n]]), ()
    return contents


def _distinct(labels: Collection[str]) -> tuple[str, ...]:
    return tuple(filter(None, dict.fromkeys(map(tidy, labels))))


def _structure(cell: str) -> Any:
    """A list or mapping as JSON, Python, NumPy or a person writes it; None for plain text."""
    if cell[:1] + cell[-1:] not in ("[]", "{}", "()"):
        return None
    with suppress(ValueError, RecursionError):
        return json.loads(cell)
    inside = cell[1:-1].strip()
    if re.fullmatch(rf"(({_QUOTED}|\d+)(\s+|$))+", inside):  # NumPy leaves the commas out
        return [item.strip("'\"") for item in re.findall(rf"{_QUOTED}|\d+", inside)]
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return ast.literal_eval(cell)
    return None if cell[0] == "(" or re.search(r"[][{}]", inside) else re.split("[;|,]", inside)


def _parts_of_names(names: set[str], is_plural: bool, table: TextTable) -> dict[str, list[str]]:
    """Each name's labels, if the column shows that a doubtful separator stands between labels.

    "scab rust" is two labels where "scab" and "rust" also stand alone, and most such cells are
    alike. In a column named ``tags`` it is enough that few words make many combinations. A cell
    that shares no word with any other, such as "golden retriever", always stays whole.
    """
    for separator in _DOUBTFUL_SEPARATORS:
        parts = {name: list(_distinct(name.split(separator))) or [name] for name in names}
        joined = sorted(name for name in names if len(parts[name]) > 1)
        uses = Counter(word for words in parts.values() for word in words)
        sharing = [name for name in joined if any(uses[word] > 1 for word in parts[name])]
        evident = [name for name in joined if names.issuperset(parts[name])]
        counts_vary = len(set(map(len, parts.values()))) > 1
        combines = counts_vary and len(names) > len(uses)
        if separator == " " and counts_vary and all(map(str.isdigit, uses)):
            return parts
        needed = max(len(sharing) / 2, 1 if is_plural or separator == "," else 2)
        if len(evident) >= needed or (combines and is_plural):
            return parts | {name: [name] for name in set(joined) - set(sharing)}
        partly = [name for name in sharing if names.intersection(parts[name])]
        if doubts := evident or (
            sharing if combines or separator == "," else partly if is_plural else []
        ):
            warnings.warn(
                f"{table.path}: {doubts[0]!r} is read as one label; if it is several, give "
                f"{separator!r} to {option('label_separator')}, and otherwise ''",
                stacklevel=2,
            )
            break
    return {}
