"""The one reader of tables, which takes them as spreadsheets save them and as people type them."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from pinfast.datasets._files import is_input

MAX_TEXT_BYTES = 2**30

PATH_NAMES = (
    *("path", "filepath", "imagepath", "file", "filename", "imagefile"),
    *("image", "imagename", "img", "photo", "picture", "stimulus"),
)

_SEPARATORS = ",;\t| "
_HEADER_WITHIN = 100  # rows
_WORKBOOKS = (".xlsx", ".xls", ".xlsm", ".ods", ".numbers")


@dataclass(frozen=True)
class Table:
    """Cells of text under a header. ``lines`` tells where each row is in the file."""

    path: Path
    separator: str
    header: list[str]
    rows: list[list[str]]
    lines: list[int]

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

    def error(self, row: int, problem: str) -> ValueError:
        return ValueError(f"{self.path}, line {self.lines[row]}: {problem}")


def read_text(path: Path) -> str:
    """A file in the encoding of its byte-order mark, else in UTF-8, else in Windows-1252."""
    from bs4.dammit import UnicodeDammit  # slow to import

    if path.stat().st_size > MAX_TEXT_BYTES:
        raise ValueError(f"{path} is larger than the limit of {MAX_TEXT_BYTES:,} bytes")
    decoded = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "windows-1252"])
    return decoded.unicode_markup or ""


def read_table(
    path: Path,
    required: Sequence[Sequence[str]],
    implied_header: Callable[[list[str]], list[str] | None] = lambda row: None,
) -> Table:
    """Read a table whose header has one name of each of the ``required`` choices.

    The header decides the separator, and whatever stands above it is a title. If there is none,
    ``implied_header`` may give the header that a first row of data implies.
    """
    if path.suffix.lower() in _WORKBOOKS:
        raise ValueError(f"{path} is a workbook; save its sheet as CSV")
    text = read_text(path)

    def header_of(row: list[str]) -> list[str] | None:
        named = all(_columns_named(row, names) for names in required)
        return implied_header(row) or (row if named and len(row) > 1 else None)

    # A title in prose can look like a header split at spaces, so those are tried last.
    for separators in (_SEPARATORS[:-1], _SEPARATORS[-1]):
        if starts := list(_starts(text, separators, header_of)):
            line, separator, header = min(starts, key=lambda start: start[0])
            return _table(path, text, separator, header, line)
    wanted = ", ".join(repr(names[0]) for names in required)
    raise ValueError(f"{path} is not a table with a header row that names {wanted}")


def column_key(name: str) -> str:
    """A column's name without letter case, punctuation or a unit in brackets."""
    return re.sub(r"\([^()]*\)|\[[^\[\]]*\]|[\W_]", "", name.casefold())


def _columns_named(header: list[str], names: Sequence[str]) -> list[int]:
    keys = [column_key(cell) for cell in header]
    name = next((name for name in names if name in keys), None)
    return [column for column, key in enumerate(keys) if key == name]


def _starts(
    text: str, separators: str, header_of: Callable[[list[str]], list[str] | None]
) -> Iterator[tuple[int, str, list[str]]]:
    """For each separator that gives a header: its line, the separator and the header."""
    top = list(islice(io.StringIO(text[:1_000_000], newline=None), _HEADER_WITHIN))
    for separator in separators:
        for line, content in enumerate(top, 1):
            try:
                header = header_of(_cells(next(_reader([content], separator, strict=False))))
            except csv.Error:
                continue
            if header:
                yield line, separator, header
                break


def _table(path: Path, text: str, separator: str, header: list[str], first_line: int) -> Table:
    table = Table(path, separator, header, [], [])
    reader = _reader(islice(io.StringIO(text, newline=None), first_line - 1, None), separator)
    line = first_line
    try:
        for row in map(_cells, reader):
            is_comment = bool(row) and row[0].startswith("# ")
            if row and row != header and not is_comment:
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
        raise ValueError(f"{path} has no rows under its header")
    return table


def _is_total(row: list[str]) -> bool:
    named = column_key(row[0]) in ("total", "totals", "grandtotal", "sum")
    return named and not any(is_input(Path(cell)) for cell in row)


def _reader(lines: Iterable[str], separator: str, strict: bool = True) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _cells(row: list[str]) -> list[str]:
    """Without the padding around each cell, and without empty cells at the end."""
    cells = [cell.strip("\0\ufeff\u200b").strip() for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells
