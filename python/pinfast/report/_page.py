"""An evaluation as one HTML page that needs no other file."""

from collections.abc import Mapping
from dataclasses import replace
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from pinfast._utils.tables import (
    Share,
    Table,
    heading,
    is_missing,
    is_numeric,
    printable,
    readable,
)
from pinfast.images import ImageLike
from pinfast.report._charts import add_confusion_matrix, add_decision_bar, add_reliability_plot
from pinfast.report._elements import add, add_card, add_figures, add_section, as_html, new_page
from pinfast.report._evaluation import Evaluation

_MISTAKES, _CONFUSIONS, _MATRIX_CLASSES = 24, 15, 24
_ALPHAS = (0.05, 0.1, 0.2)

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
    page, body = new_page(title)
    _add_alarms(body, evaluation)
    figures = {key: value for key, value in evaluation.summary().items() if value is not None}
    add_figures(body, figures).set("class", "figures")
    columns = add(body, "div", kind="columns")
    left = add(columns, "div")
    _add_table(left, evaluation.verdicts())
    _add_decisions(left, evaluation)
    reliability = add_section(columns, "Can the probabilities be believed?", _RELIABILITY)
    add_reliability_plot(reliability, evaluation.reliability())
    _add_matrix(body, evaluation)
    images = dict(zip(evaluation.paths, evaluation.images, strict=True))
    _add_gallery(body, evaluation.mistakes(_MISTAKES), images)
    _add_table(body, evaluation.confusions(_CONFUSIONS))
    columns = add(body, "div", kind="columns")
    _add_table(columns, evaluation.coverage(sorted({*_ALPHAS, evaluation.alpha})))
    _add_table(columns, evaluation.rejection())
    classes = evaluation.per_class()
    order = np.argsort(np.array([row[evaluation.measure] for row in classes.rows]), kind="stable")
    _add_table(body, replace(classes, rows=[classes.rows[index] for index in order]))
    return as_html(page)


def _add_alarms(parent: Element, evaluation: Evaluation) -> None:
    if alarms := [promise.alarm for promise in evaluation.promises if promise.alarm]:
        box = SubElement(parent, "section", {"class": "alarm", "role": "alert"})
        add(box, "h2", "A promise is broken" if len(alarms) == 1 else "Promises are broken")
        for alarm in alarms:
            add(box, "p", printable(alarm))
    if flattery := evaluation.flattery():
        add(parent, "p", f"{flattery.capitalize()}.", "caution")


def _add_decisions(parent: Element, evaluation: Evaluation) -> None:
    table, control = evaluation.decisions(), evaluation.assessment.safeguards.precision
    section = add_section(parent, table.title, _NOTES[table.name])
    add_decision_bar(section, table.rows)
    _add_grid(section, table)
    if control is not None and (advice := control.advice(evaluation.precision)):
        add(section, "p", printable(f"{advice[0].upper()}{advice[1:]}."), "advice")


def _add_matrix(parent: Element, evaluation: Evaluation) -> None:
    shown, counts = evaluation.confused.matrix(_MATRIX_CLASSES)
    note = "A row for each true class, and a column for the class that was named."
    if evaluation.truth.multilabel:
        note = "The diagonal counts labels found; the rest, a label missed and another added."
    if len(shown) < len(evaluation.names):
        note += f" These are the {len(shown)} most confused of {len(evaluation.names):,} classes."
    names, sizes = [evaluation.names[index] for index in shown], evaluation.confused.sizes[shown]
    add_confusion_matrix(add_section(parent, "Confusion matrix", note), names, counts, sizes)


def _add_table(parent: Element, table: Table) -> None:
    if table.rows:
        _add_grid(add_section(parent, table.title, _NOTES[table.name]), table)


def _add_grid(parent: Element, table: Table) -> None:
    grid = add(add(parent, "div", kind="scrolls"), "table")
    kinds = {key: "number" if is_numeric(table.rows, key) else "" for key in table.rows[0]}
    header, body = add(add(grid, "thead"), "tr"), add(grid, "tbody")
    for key, kind in kinds.items():
        add(header, "th", heading(key), kind)
    for row in table.rows:
        line = add(body, "tr")
        for column, (key, value) in enumerate(row.items()):
            cell = add(line, "td", readable(value), kinds[key])
            if column and isinstance(value, Share) and not is_missing(value):
                cell.set("style", f"--share: {value:.1%}")


def _add_gallery(parent: Element, mistakes: Table, images: Mapping[str, ImageLike]) -> None:
    note = _NOTES[mistakes.name] if mistakes.rows else "There are none."
    gallery = add(add_section(parent, mistakes.title, note), "div", kind="gallery")
    for row in mistakes.rows:
        add_card(gallery, row, images[str(row["path"])])
