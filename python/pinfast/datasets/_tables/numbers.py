"""Numbers written with a decimal point or a decimal comma."""

import re
from collections.abc import Sequence

import numpy as np

from pinfast._utils.arrays import Array
from pinfast.datasets._tables.text import TextTable

_MISSING = {"", "nan", "na", "n/a", "#n/a", "null", "none", "?", "-", "."}
_THOUSANDS = {".": ", '\u2019\u00a0\u202f", ",": ". '\u2019\u00a0\u202f"}  # by decimal mark
_NUMBER = {
    mark: re.compile(rf"[+-]?([1-9]\d{{0,2}}([{groups}]\d{{3}})+|\d*)([{mark}]\d*)?([eE][+-]?\d+)?")
    for mark, groups in _THOUSANDS.items()
}
_TO_PYTHON = {mark: str.maketrans(mark, ".", groups) for mark, groups in _THOUSANDS.items()}


def parse_number(text: str, decimal: str) -> float | None:
    """The value under one decimal mark: NaN for a missing value, None for anything else."""
    text = text.replace("\u2212", "-")
    if text.casefold() in _MISSING:
        return np.nan
    try:
        return (
            float(text.translate(_TO_PYTHON[decimal])) if _NUMBER[decimal].fullmatch(text) else None
        )
    except ValueError:  # a sign or an exponent without digits
        return None


def numbers_of(table: TextTable, columns: Sequence[int], decimal: str | None = None) -> Array:
    """Some columns as a matrix, under the one decimal mark that fits all of their cells."""
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal must be '.', ',' or None, not {decimal!r}")
    cells = [row[column] for row in table.rows for column in columns]
    if decimal is None and table.separator != ";" and not any("," in cell for cell in cells):
        decimal = "."  # nothing hints at a locale in which 1.234 is a whole number
    readings = [[parse_number(cell, mark) for cell in cells] for mark in decimal or ".,"]
    complete = [np.array(reading) for reading in readings if None not in reading]
    if not complete:
        at = min(readings, key=lambda reading: reading.count(None)).index(None)
        raise table.error(at // len(columns), f"{cells[at]!r} is not a number like the others")
    if len(differing := np.flatnonzero(abs(complete[0] - complete[-1]) > 0)):
        at = differing[0]
        raise table.error(
            at // len(columns),
            f"{cells[at]!r} may be {complete[0][at]:g} or {complete[-1][at]:g}; save the table "
            "without thousands separators, or pass decimal='.' or decimal=','",
        )
    return complete[0].reshape(-1, len(columns))
