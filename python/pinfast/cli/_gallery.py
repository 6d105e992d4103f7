"""The ``--html`` option of the commands that list images."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pinfast._utils.tables import Row, Table

if TYPE_CHECKING:
    from pinfast.categorizer import Categorizer
    from pinfast.images import Sample

Page = Annotated[
    Path | None, typer.Option("--html", metavar="PAGE", help="Also write a page of thumbnails.")
]


def write_page(
    path: Path,
    title: str,
    figures: Row,
    tables: Sequence[Table],
    samples: Sequence[Sample],
    model: Categorizer,
) -> None:
    """The pictures are shown as the model reads them."""
    from pinfast.images import with_reading
    from pinfast.report import gallery_page

    images = {sample.name: with_reading(sample, model.features_.reading) for sample in samples}
    path.write_text(gallery_page(title, figures, tables, images), encoding="utf-8")
