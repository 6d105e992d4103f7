"""``pinfast similar``"""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from pinfast._utils.tables import Row, Table
from pinfast.cli._console import progress_display
from pinfast.cli._data import INFERRED, ImageOptions, read_images
from pinfast.cli._gallery import Page, write_page
from pinfast.cli._inputs import check_output, load_categorizer, with_maps
from pinfast.cli._options import AnySplit, Jobs, Maps, ModelFile, OutputFormat, Scheduler
from pinfast.cli._output import Format, print_rows
from pinfast.cli._skipped import Skipped


def similar(
    model_file: ModelFile,
    image: Annotated[
        Path, typer.Argument(metavar="IMAGE", dir_okay=False, help="The image to look for.")
    ],
    images: Annotated[
        list[Path],
        typer.Argument(metavar="FOLDER...", help="The folders, files or tables to search."),
    ],
    count: Annotated[
        int, typer.Option("--count", "-n", min=1, metavar="N", help="How many to list.")
    ] = 10,
    html: Page = None,
    split: AnySplit = None,
    image_options: ImageOptions = INFERRED,
    maps: Maps = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    form: OutputFormat = Format.TABLE,
) -> None:
    """List the images that look most like one image.

    The similarity is 1 for the same picture, so IMAGE itself comes first if it is in FOLDER.
    """
    from pinfast import cluster, curation
    from pinfast.images import Sample

    model = load_categorizer(model_file, jobs)
    samples = [Sample(image), *read_images(images, split, image_options)]
    query, *samples = with_maps(samples, maps, model.features_.needs_supplied_maps)
    if html is not None:
        check_output(html, model_file, image, *images, maps, samples=samples)
    skipped = Skipped(len(samples))
    with cluster.using(scheduler), progress_display() as progress:
        found = curation.similar(
            model, [query], samples, count, progress=progress, on_error=skipped.add
        )
    pairs = zip(found.names[0], found.similarities[0].tolist(), strict=True)
    rows: list[Row] = [{"path": name, "similarity": value} for name, value in pairs]
    if html is not None:
        tables = [
            Table("query", "The image", [{"path": query.name}]),
            Table("look_alikes", "The nearest", rows),
        ]
        shown = [query, *(samples[index] for index in found[0])]
        write_page(html, f"Look-alikes of {image}", {}, tables, shown, model)
    print_rows(rows, form)
    skipped.exit_if_any()
