"""What goes to standard output: results, as aligned text, CSV or JSON."""

import csv
import json
import sys
import textwrap
from collections.abc import Iterator, Sequence
from enum import StrEnum

import typer

from pinfast._utils.tables import (
    Row,
    Table,
    csv_cell,
    heading,
    is_missing,
    is_numeric,
    printable,
    readable,
)
from pinfast.cli._console import tell

_ALARM_WIDTH = 76


class Format(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"


def print_rows(rows: Sequence[Row], form: Format) -> None:
    """One table, which in JSON is a list of objects."""
    if form is Format.JSON:
        print(json.dumps([_for_json(row) for row in rows], indent=2))
    elif form is Format.CSV:
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerow(rows[0])
        writer.writerows(map(csv_cell, row.values()) for row in rows)
    else:
        cells = [list(map(heading, rows[0])), *(list(map(readable, row.values())) for row in rows)]
        _print_aligned(cells, [is_numeric(rows, key) for key in rows[0]])
    sys.stdout.flush()


def print_results(summary: Row, tables: Sequence[Table], form: Format) -> None:
    """Figures with their tables. On a terminal the figures come last, where the eye is."""
    if form is Format.JSON:
        named = {table.name: [_for_json(row) for row in table.rows] for table in tables}
        print(json.dumps({**_for_json(summary), **named}, indent=2))
    elif form is Format.CSV:
        print_rows(list(_one_value_per_row(summary, tables)), form)
    else:
        for table in tables:
            if table.rows:
                print(table.title)
                print_rows(table.rows, form)
                print()
        known = {key: value for key, value in summary.items() if value is not None}
        cells = [[heading(key), readable(value)] for key, value in known.items()]
        _print_aligned(cells, [False, False])
    sys.stdout.flush()


def print_alarms(messages: Sequence[str], form: Format) -> None:
    """Above a table, where a saved copy keeps them. Beside CSV and JSON they are warnings."""
    for message in messages:
        if form is Format.TABLE:
            marked = textwrap.indent(textwrap.fill(printable(message), _ALARM_WIDTH), "!! ")
            typer.secho(f"{marked}\n", fg="red", bold=True)
        else:
            tell("warning", message)


def _for_json(row: Row) -> Row:
    return {key: None if is_missing(value) else value for key, value in row.items()}


def _one_value_per_row(summary: Row, tables: Sequence[Table]) -> Iterator[Row]:
    """Several tables as one, since a CSV file holds no more."""
    for key, value in summary.items():
        yield {"table": "summary", "item": None, "measure": key, "value": value}
    for table in tables:
        for row in table.rows:
            (_, item), *rest = row.items()
            for key, value in rest:
                yield {"table": table.name, "item": item, "measure": key, "value": value}


def _print_aligned(lines: list[list[str]], to_the_right: list[bool]) -> None:
    """Unlike Rich's tables, this never folds a path, and prints a million rows in seconds."""
    from rich.cells import cell_len

    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        padded = []
        for cell, width, right in zip(line, widths, to_the_right, strict=True):
            padding = " " * (width - cell_len(cell))
            padded.append(padding + cell if right else cell + padding)
        print("  ".join(padded).rstrip())
