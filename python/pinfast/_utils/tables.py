"""Results as figures and tables, and how their values read as text that is only ever text."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

Value: TypeAlias = str | int | float | list[str] | list[float] | None
Row: TypeAlias = Mapping[str, Value]

# Control characters, marks that reorder or break a line, and a file name's undecodable bytes.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")  # with their full-width forms


class Share(float):
    """A number from 0 to 1 that people read as a percentage."""


class Interval(list[float]):
    """A lower and an upper bound."""


@dataclass(frozen=True)
class Table:
    """Rows with the same keys, of which the first identifies the row."""

    name: str
    title: str
    rows: Sequence[Row]


def heading(key: str) -> str:
    return key.replace("_", " ")


def is_missing(value: Value) -> bool:
    return value is None or (isinstance(value, float) and not math.isfinite(value))


def is_numeric(rows: Sequence[Row], key: str) -> bool:
    return all(isinstance(row[key], int | float | None) for row in rows)


def printable(text: str) -> str:
    """``text`` with anything that would steer a terminal spelled out, as in ``\\x1b``."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)


def readable(value: Value) -> str:
    """A value as people read it."""
    if is_missing(value):
        return "-"
    if isinstance(value, Interval):
        return " to ".join(map(readable, value))
    if isinstance(value, list):
        return ", ".join(map(readable, value)) or "none of these"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Share):
        return f"{value:.1%}"
    if isinstance(value, float):
        return f"{value:.3f}"
    return f"{value:,}" if isinstance(value, int) else printable(str(value))


def listed(names: Sequence[str], limit: int = 8, show: Callable[[str], str] = repr) -> str:
    """The first few names, for a message."""
    rest = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(map(show, names[:limit])) + rest


def tallied(names: Sequence[object], counts: Sequence[int]) -> str:
    """The most frequent names with their counts, such as ``rust (12), scab (3)``."""
    pairs = sorted(zip(names, counts, strict=True), key=lambda pair: -pair[1])
    return listed([f"{name} ({count:,})" for name, count in pairs if count], show=printable)


def csv_cell(value: Value) -> str:
    """A value for a CSV file. An apostrophe keeps a spreadsheet from running text as a formula."""
    if is_missing(value):
        return ""
    if isinstance(value, int | float):
        return f"{value:.6g}" if isinstance(value, float) else str(value)
    if isinstance(value, list):
        return "; ".join(map(csv_cell, value))
    text = printable(str(value))
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text
