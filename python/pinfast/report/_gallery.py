"""Tables of images as one page of thumbnails, such as the findings of an audit."""

from collections.abc import Mapping, Sequence
from itertools import groupby

from pinfast._utils.tables import Row, Table
from pinfast.images import ImageLike
from pinfast.report._elements import add, add_card, add_figures, add_section, as_html, new_page

# This keeps a page under about 15 MB.
_MOST_PER_TABLE = 300

_NOTES = {
    "likely_wrong": "Doubt is the chance that the label is wrong. The probability is that of the "
    "likelier one.",
    "suspects": "The most doubtful first. Where the doubt is low, the image is probably only hard.",
    "conflicts": "Keep one label in each set.",
    "across_splits": "These flatter a test. Keep each set within one split.",
    "copies": "Training holds each set out together, so they can stay.",
    "outliers": "Unlike the other images: look for blank frames and strays.",
    "suggestions": "The most useful first.",
    "look_alikes": "A similarity of 1 is the same picture.",
}


def gallery_page(
    title: str, figures: Row, tables: Sequence[Table], images: Mapping[str, ImageLike]
) -> str:
    """Lay out tables of images as a page that needs no other file.

    Parameters
    ----------
    title : str
    figures : dict
        Shown at the top, such as `curation.Audit.summary`.
    tables : sequence of Table
        Such as `curation.Audit.tables`. Each row has a ``path``. Rows that share a ``set`` stand
        together. The first 300 rows of each table are shown.
    images : dict
        The image of each path.

    Returns
    -------
    str
    """
    page, body = new_page(title)
    if known := {key: value for key, value in figures.items() if value is not None}:
        add_figures(body, known).set("class", "figures")
    for table in (table for table in tables if table.rows):
        note, rows = _NOTES.get(table.name, ""), table.rows[:_MOST_PER_TABLE]
        if len(rows) < len(table.rows):
            note += f" These are the first {len(rows)} of {len(table.rows):,}."
        has_sets = "set" in rows[0]
        section = add(add_section(body, table.title, note), "div", kind="sets" * has_sets)
        for _, members in groupby(rows, lambda row: row.get("set")):
            gallery = add(section, "div", kind="gallery")
            for row in members:
                shown = {key: v for key, v in row.items() if key != "set" and v is not None}
                add_card(gallery, shown, images[str(row["path"])])
    return as_html(page)
