"""An evaluation as one HTML page that needs no other file.

The page is built as a tree of elements, so names can only ever become text.
"""

import base64
import io
from collections.abc import Mapping
from dataclasses import replace
from importlib.resources import files
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np

from pinfast._utils.tables import (
    Interval,
    Row,
    Share,
    Table,
    heading,
    is_missing,
    is_numeric,
    printable,
    readable,
)
from pinfast.images import ImageError, ImageLike, image_path, load_picture, to_pillow
from pinfast.report._charts import add_confusion_matrix, add_decision_bar, add_reliability_plot
from pinfast.report._evaluation import Evaluation

_MISTAKES, _CONFUSIONS, _MATRIX_CLASSES, _THUMBNAIL_SIDE = 24, 15, 24, 256
_ALPHAS = (0.05, 0.1, 0.2)
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"

_NOTES = {
    "promises": "Copies count once. A promise is broken if chance cannot explain the shortfall.",
    "decisions": "Accepted answers can be used as they are. The others need a person.",
    "mistakes": "Look at these first: it may be the label that is wrong.",
    "confusions": "A class that was missed, and the one named in its place.",
    "coverage": "If it falls well short, these images are unlike those that calibrated the model.",
    "rejection": "What you gain by passing the doubtful images to a person.",
    "per_class": "The weakest first. Precision is how often the class is right when it is named. "
    "The promise of coverage is for all classes together.",
}
_RELIABILITY = "Points below the diagonal are too sure. The bars show what chance allows."


def html_page(evaluation: Evaluation, title: str) -> str:
    """Lay out an evaluation: any broken promise, the figures, the pictures and the tables.

    Parameters
    ----------
    evaluation : Evaluation
    title : str

    Returns
    -------
    str
    """
    page = Element("html", lang="en")
    head, body = _add(page, "head"), _add(page, "body")
    SubElement(head, "meta", charset="utf-8")
    SubElement(head, "meta", {"http-equiv": "Content-Security-Policy", "content": _POLICY})
    SubElement(head, "meta", name="viewport", content="width=device-width, initial-scale=1")
    _add(head, "title", printable(title))
    _add(head, "style", files("pinfast.report").joinpath("page.css").read_text("utf-8"))

    _add(body, "h1", printable(title))
    _add_alarms(body, evaluation)
    figures = {key: value for key, value in evaluation.summary().items() if value is not None}
    _add_figures(body, figures).set("class", "figures")
    columns = _add(body, "div", kind="columns")
    left = _add(columns, "div")
    _add_table(left, evaluation.verdicts())
    _add_decisions(left, evaluation)
    reliability = _add_section(columns, "Can the probabilities be believed?", _RELIABILITY)
    add_reliability_plot(reliability, evaluation.reliability())
    _add_matrix(body, evaluation)
    images = dict(zip(evaluation.paths, evaluation.images, strict=True))
    _add_gallery(body, evaluation.mistakes(_MISTAKES), images)
    _add_table(body, evaluation.confusions(_CONFUSIONS))
    columns = _add(body, "div", kind="columns")
    _add_table(columns, evaluation.coverage(sorted({*_ALPHAS, evaluation.alpha})))
    _add_table(columns, evaluation.rejection())
    classes = evaluation.per_class()
    order = np.argsort(np.array([row[evaluation.measure] for row in classes.rows]), kind="stable")
    _add_table(body, replace(classes, rows=[classes.rows[index] for index in order]))
    return "<!DOCTYPE html>\n" + tostring(page, encoding="unicode", method="html")


def _add(parent: Element, tag: str, text: str = "", kind: str = "") -> Element:
    element = SubElement(parent, tag, {"class": kind} if kind else {})
    element.text = text
    return element


def _add_section(parent: Element, title: str, note: str) -> Element:
    section = _add(parent, "section")
    _add(section, "h2", title)
    _add(section, "p", note)
    return section


def _add_alarms(parent: Element, evaluation: Evaluation) -> None:
    alarms = {"A promise is broken": [p.alarm for p in evaluation.promises if p.alarm]}
    if (flattery := evaluation.flattery()) is not None:
        alarms["These figures are too good"] = [f"{flattery.capitalize()}."]
    for title, messages in alarms.items():
        if messages:
            box = SubElement(parent, "section", {"class": "alarm", "role": "alert"})
            _add(box, "h2", title)
            for message in messages:
                _add(box, "p", printable(message))


def _add_decisions(parent: Element, evaluation: Evaluation) -> None:
    table, control = evaluation.decisions(), evaluation.assessment.safeguards.precision
    section = _add_section(parent, table.title, _NOTES[table.name])
    add_decision_bar(section, table.rows)
    _add_grid(section, table)
    if control is not None and (advice := control.advice(evaluation.precision)):
        _add(section, "p", printable(f"{advice[0].upper()}{advice[1:]}."), "advice")


def _add_matrix(parent: Element, evaluation: Evaluation) -> None:
    shown, counts = evaluation.confused.matrix(_MATRIX_CLASSES)
    note = "A row for each true class, and a column for the class that was named."
    if evaluation.truth.multilabel:
        note = "The diagonal counts labels found; the rest, a label missed and another added."
    if len(shown) < len(evaluation.names):
        note += f" These are the {len(shown)} most confused of {len(evaluation.names):,} classes."
    names, sizes = [evaluation.names[index] for index in shown], evaluation.confused.sizes[shown]
    add_confusion_matrix(_add_section(parent, "Confusion matrix", note), names, counts, sizes)


def _add_figures(parent: Element, figures: Row) -> Element:
    terms = _add(parent, "dl")
    for key, value in figures.items():
        pair = _add(terms, "div")
        _add(pair, "dt", heading(key))
        _add(pair, "dd", readable(value), "interval" * isinstance(value, Interval))
    return terms


def _add_table(parent: Element, table: Table) -> None:
    if table.rows:
        _add_grid(_add_section(parent, table.title, _NOTES[table.name]), table)


def _add_grid(parent: Element, table: Table) -> None:
    grid = _add(_add(parent, "div", kind="scrolls"), "table")
    kinds = {key: "number" if is_numeric(table.rows, key) else "" for key in table.rows[0]}
    header, body = _add(_add(grid, "thead"), "tr"), _add(grid, "tbody")
    for key, kind in kinds.items():
        _add(header, "th", heading(key), kind)
    for row in table.rows:
        line = _add(body, "tr")
        for column, (key, value) in enumerate(row.items()):
            cell = _add(line, "td", readable(value), kinds[key])
            if column and isinstance(value, Share) and not is_missing(value):
                cell.set("style", f"--share: {value:.1%}")


def _add_gallery(parent: Element, mistakes: Table, images: Mapping[str, ImageLike]) -> None:
    note = _NOTES[mistakes.name] if mistakes.rows else "There are none."
    gallery = _add(_add_section(parent, mistakes.title, note), "div", kind="gallery")
    for row in mistakes.rows:
        figure, path = _add(gallery, "figure"), str(row["path"])
        if image_path(images[path]) and (thumbnail := _thumbnail(images[path])):
            SubElement(figure, "img", src=thumbnail, alt=printable(path))
        caption = _add(figure, "figcaption")
        _add_figures(caption, {key: value for key, value in row.items() if key != "path"})
        _add(caption, "small", printable(path))


def _thumbnail(source: ImageLike) -> str | None:
    """A ``data:`` address, or None for a file that is no picture, such as one of descriptors."""
    try:
        image = to_pillow(load_picture(source, _THUMBNAIL_SIDE**2).pixels)
    except ImageError:
        return None
    image.thumbnail((_THUMBNAIL_SIDE, _THUMBNAIL_SIDE))
    image.save(buffer := io.BytesIO(), "JPEG", quality=80)
    return "data:image/jpeg;base64," + base64.b64encode(buffer.getvalue()).decode()
