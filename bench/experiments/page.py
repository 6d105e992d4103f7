"""The experiments' tables and plots as one HTML page that needs no other file."""

import base64
import io
from importlib.resources import files
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, tostring

from matplotlib.figure import Figure

from bench.experiments.tables import Table

_STYLE = """
h2 { margin-top: 3rem; font-size: 1.3rem; }
h3 { margin: 1.8rem 0 0.3rem; font-size: 1rem; }
a { color: inherit; }
nav a { margin-right: 1.2rem; }
img { width: auto; max-width: 100%; height: auto; margin: 1.5rem auto; }
td { white-space: nowrap; }
.wide { overflow-x: auto; }
.protocol { padding: 0.6rem; border-radius: 6px; background: var(--panel); color: var(--ink); }
"""


class Section(NamedTuple):
    title: str
    protocol: str
    tables: list[Table]
    figures: dict[str, Figure]


def html_page(title, introduction, sections):
    """``sections`` maps an anchor to each `Section`. The style is that of a model's report."""
    page = Element("html", lang="en")
    head, body = _add(page, "head"), _add(page, "body")
    _add(head, "meta", charset="utf-8")
    _add(head, "meta", name="viewport", content="width=device-width, initial-scale=1")
    _add(head, "title", title)
    _add(head, "style", files("pinfast.report").joinpath("page.css").read_text("utf-8") + _STYLE)
    _add(body, "h1", title)
    _add(body, "p", introduction)
    links = _add(body, "nav")
    for anchor, section in sections.items():
        _add(links, "a", section.title, href=f"#{anchor}").tail = " "
        _add(body, "h2", section.title, id=anchor)
        _add(body, "p", section.protocol, "protocol")
        for table in section.tables:
            _add_table(body, table)
        for name, figure in section.figures.items():
            _add(body, "img", src=_address(figure), alt=f"Plot: {name.replace('-', ' ')}")
    return "<!DOCTYPE html>\n" + tostring(page, encoding="unicode", method="html")


def _add(parent, tag, text="", kind="", **attributes):
    element = SubElement(parent, tag, {"class": kind} if kind else {}, **attributes)
    element.text = text
    return element


def _add_table(parent, table):
    _add(parent, "h3", table.title)
    if table.note:
        _add(parent, "p", table.note)
    grid = _add(_add(parent, "div", kind="wide"), "table")
    for tag, cells in [("th", table.header), *(("td", row) for row in table.rows)]:
        line = _add(grid, "tr")
        for column, text in enumerate(cells):
            _add(line, tag, text, "number" if column else "")


def _address(figure):
    figure.savefig(buffer := io.BytesIO(), format="svg")
    return "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()
