"""What every page is made of.

A page is built as a tree of elements, so names can only ever become text.
"""

import base64
import io
from importlib.resources import files
from xml.etree.ElementTree import Element, SubElement, tostring

from pinfast._utils.tables import Interval, Row, heading, printable, readable
from pinfast.images import ImageError, ImageLike, image_path, load_picture, to_pillow

_THUMBNAIL_SIDE = 256
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def new_page(title: str) -> tuple[Element, Element]:
    """A page with its style and its heading, and its body."""
    page = Element("html", lang="en")
    head, body = add(page, "head"), add(page, "body")
    SubElement(head, "meta", charset="utf-8")
    SubElement(head, "meta", {"http-equiv": "Content-Security-Policy", "content": _POLICY})
    SubElement(head, "meta", name="viewport", content="width=device-width, initial-scale=1")
    add(head, "title", printable(title))
    add(head, "style", files("pinfast.report").joinpath("page.css").read_text("utf-8"))

    add(body, "h1", printable(title))
    return page, body


def as_html(page: Element) -> str:
    return "<!DOCTYPE html>\n" + tostring(page, encoding="unicode", method="html")


def add(parent: Element, tag: str, text: str = "", kind: str = "") -> Element:
    element = SubElement(parent, tag, {"class": kind} if kind else {})
    element.text = text
    return element


def add_section(parent: Element, title: str, note: str) -> Element:
    section = add(parent, "section")
    add(section, "h2", title)
    add(section, "p", note)
    return section


def add_figures(parent: Element, figures: Row) -> Element:
    terms = add(parent, "dl")
    for key, value in figures.items():
        pair = add(terms, "div")
        add(pair, "dt", heading(key))
        add(pair, "dd", readable(value), "interval" * isinstance(value, Interval))
    return terms


def add_card(parent: Element, row: Row, image: ImageLike) -> None:
    """A thumbnail above the values of a row that has a ``path``."""
    figure, path = add(parent, "figure"), str(row["path"])
    if image_path(image) and (thumbnail := _thumbnail(image)):
        SubElement(figure, "img", src=thumbnail, alt=printable(path))
    caption = add(figure, "figcaption")
    add_figures(caption, {key: value for key, value in row.items() if key != "path"})
    add(caption, "small", printable(path))


def _thumbnail(source: ImageLike) -> str | None:
    """A ``data:`` address, or None for a file that is no picture, such as one of descriptors."""
    try:
        image = to_pillow(load_picture(source, _THUMBNAIL_SIDE**2).pixels)
    except ImageError:
        return None
    image.thumbnail((_THUMBNAIL_SIDE, _THUMBNAIL_SIDE))
    image.save(buffer := io.BytesIO(), "JPEG", quality=80)
    return "data:image/jpeg;base64," + base64.b64encode(buffer.getvalue()).decode()
