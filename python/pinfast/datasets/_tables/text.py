"""The one reader of tables, which takes them as spreadsheets save them and as people type them."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from statistics import median_high
from typing import Any, NamedTuple, TypeAlias

from pinfast.datasets._files import is_input, read_text
from pinfast.datasets._records import NoLabelsError

PATH_NAMES = (
    *("path", "filepath", "imagepath", "file", "filename", "imagefile"),
    *("image", "imagename", "img", "photo", "picture", "stimulus"),
)

_SEPARATORS = ",;\t| "
_UNSPLIT = "\x1f"  # the separator of a table with one column
_HEADER_WITHIN = 100  # rows
_WORKBOOKS = (".xlsx", ".xls", ".xlsm", ".ods", ".numbers", ".parquet", ".zip")

_Rows: TypeAlias = list[tuple[int, list[str]]]  # each with its line


class _Start(NamedTuple):
    line: int
    separator: str
    header: list[str]


@dataclass(frozen=True)
class TextTable:
    """Cells of text under a header. ``lines`` tells where each row is in the file."""

    path: Path
    separator: str
    header: list[str]
    rows: list[list[str]]
    lines: list[int]
    unit: str = "line"

    def find(self, names: Sequence[str]) -> int | None:
        """The column with the earliest of ``names`` that the header has."""
        found = _columns_named(self.header, names)
        if len(found) > 1:
            raise ValueError(f"{self.path} has two columns named {self.header[found[0]]!r}")
        return found[0] if found else None

    def require(self, names: Sequence[str]) -> int:
        if (column := self.find(names)) is None:
            raise ValueError(f"{self.path} needs a column named {names[0]!r}")
        return column

    def cells(self, column: int) -> list[str]:
        return [row[column] for row in self.rows]

    def place(self, row: int) -> str:
        return f"{self.path}, {self.unit} {self.lines[row]}"

    def error(self, row: int, problem: str) -> ValueError:
        return ValueError(f"{self.place(row)}: {problem}")


def read_table(
    path: Path, required: Sequence[Sequence[str]], any_header: bool = False
) -> TextTable:
    """Read a table whose header has one name of each of the ``required`` choices.

    The header decides the separator, and whatever stands above it is a title. With ``any_header``,
    a table whose header has other names, or which has none, is recognised by its rows.
    """
    if path.suffix.lower() in _WORKBOOKS:
        raise ValueError(f"{path} is not a text file; save its table as CSV")
    text = read_text(path)
    top = list(islice(io.StringIO(text[:1_000_000], newline=None), _HEADER_WITHIN))
    rows = {separator: list(_top_rows(top, separator)) for separator in (*_SEPARATORS, _UNSPLIT)}
    # A title in prose can look like a header split at spaces, so those are tried last.
    for separators in (_SEPARATORS[:-1], _SEPARATORS[-1]):
        starts = [_start(rows[mark], mark, required, any_header) for mark in separators]
        if start := min(filter(None, starts), key=lambda start: start.line, default=None):
            return _table(path, text, start)
    if any_header and rows[_UNSPLIT]:
        return _table(path, text, _start_by_width(rows, required[0]))
    wanted = ", ".join(repr(names[0]) for names in required)
    raise NoLabelsError(f"{path} is not a table with a header row that names {wanted}")


def table_of(path: Path, rows: Sequence[Mapping[str, Any]]) -> TextTable:
    """Rows from JSON as the table that a CSV file of them would be."""

    def cell(value: Any) -> str:
        return "" if value is None else value if isinstance(value, str) else json.dumps(value)

    header = list(dict.fromkeys(key for row in rows for key in row))
    cells = [[cell(row.get(key)) for key in header] for row in rows]
    return TextTable(path, ",", header, cells, list(range(1, len(rows) + 1)), "entry")


def numbered(width: int) -> list[str]:
    """The header of a table that has none."""
    return [f"column {number}" for number in range(1, width + 1)]


def column_key(name: str) -> str:
    """A column's name without letter case, punctuation or a unit in brackets."""
    return re.sub(r"\([^()]*\)|\[[^\[\]]*\]|[\W_]", "", name.casefold())


def _columns_named(header: list[str], names: Sequence[str]) -> list[int]:
    keys = [column_key(cell) for cell in header]
    name = next((name for name in names if name in keys), None)
    return [column for column, key in enumerate(keys) if key == name]


def _top_rows(top: list[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    for line, content in enumerate(top, 1):
        with suppress(csv.Error):
            row = _cells(next(_reader([content], separator, strict=False)))
            if row and not _is_comment(row):
                yield line, row


def _start(
    rows: _Rows, separator: str, required: Sequence[Sequence[str]], any_header: bool
) -> _Start | None:
    """The first row with the required names, or else the row above the first file name."""
    for index, (line, row) in enumerate(rows):
        if len(row) < 2:
            continue
        if any_header and any(map(is_input, row[:1] if separator == " " else row)):
            above_line, above = rows[index - 1] if index else (0, [])
            if len(above) >= len(row) and not any(map(is_input, above)):
                return _Start(above_line, separator, above)
            return _Start(line, separator, numbered(len(row)))
        # Prose such as "Photo list" has a known word too, but the rows below it are not as wide.
        is_prose = separator == " " and any(len(cells) < 2 for _, cells in rows[index + 1 :][:2])
        if all(_columns_named(row, names) for names in required) and not is_prose:
            return _Start(line, separator, row)
    return None


def _start_by_width(rows: dict[str, _Rows], names: Sequence[str]) -> _Start:
    """The first row of the usual width under the widest separator, or a lone column's name."""
    widths = {mark: median_high(len(row) for _, row in rows[mark] or [(0, [])]) for mark in rows}
    separator = max(_UNSPLIT + _SEPARATORS[:-1], key=widths.__getitem__)
    wide = [(line, row) for line, row in rows[separator] if len(row) >= widths[separator]]
    line, row = next((start for start in wide if _columns_named(start[1], names)), wide[0])
    return _Start(line, separator, numbered(len(row)) if any(map(is_input, row)) else row)


def _is_comment(row: list[str]) -> bool:
    return row[0].startswith("# ")


def _table(path: Path, text: str, start: _Start) -> TextTable:
    first_line, separator, header = start
    table = TextTable(path, separator, header, [], [])
    reader = _reader(islice(io.StringIO(text, newline=None), first_line - 1, None), separator)
    line = first_line
    try:
        for row in map(_cells, reader):
            if row and row != header and not _is_comment(row):
                table.lines.append(line)
                table.rows.append(row + [""] * (len(header) - len(row)))
                if len(row) > len(header):
                    problem = f"{len(row)} cells stand under {len(header)} columns"
                    raise table.error(-1, f"{problem}; quote any cell with a {separator!r} in it")
            line = first_line + reader.line_num
    except csv.Error as error:
        raise ValueError(f"{path}, line {line}: check its quotation marks ({error})") from error
    if table.rows and _is_total(table.rows[-1]):
        del table.rows[-1], table.lines[-1]
    if not table.rows:
        raise NoLabelsError(f"{path} has no rows under its header")
    return table


def _is_total(row: list[str]) -> bool:
    named = column_key(row[0]) in ("total", "totals", "grandtotal", "sum")
    return named and not any(map(is_input, row))


def _reader(lines: Iterable[str], separator: str, strict: bool = True) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _cells(row: list[str]) -> list[str]:
    """Without the padding around each cell, and without empty cells at the end."""
    cells = [cell.strip("\0\ufeff\u200b").strip() for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells
