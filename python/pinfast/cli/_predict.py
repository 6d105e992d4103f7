"""``pinfast predict``"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pinfast._utils.tables import Value
from pinfast.cli._console import progress_display
from pinfast.cli._data import INFERRED, ImageOptions, read_images
from pinfast.cli._inputs import load_categorizer, with_maps
from pinfast.cli._options import Jobs, Maps, ModelFile, OutputFormat, Scheduler, error_rate
from pinfast.cli._output import Format, print_rows
from pinfast.cli._skipped import Skipped

if TYPE_CHECKING:
    from pinfast._utils.arrays import Array
    from pinfast.categorizer import Assessment


def predict(
    model_file: ModelFile,
    images: Annotated[
        list[Path], typer.Argument(metavar="IMAGES...", help="Files, folders to search, or tables.")
    ],
    alpha: Annotated[
        float | None,
        typer.Option(
            metavar="RATE",
            callback=error_rate,
            help="Also print a set of labels that misses the true one at most this often, such as "
            '0.1. An empty set says "none of these".',
        ),
    ] = None,
    top: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Print the N likeliest classes.")
    ] = None,
    split: Annotated[
        str | None, typer.Option(metavar="NAME", help="Of data with splits; by default, all.")
    ] = None,
    image_options: ImageOptions = INFERRED,
    maps: Maps = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    form: OutputFormat = Format.TABLE,
) -> None:
    """Name the class of each image, and say how sure that is."""
    from pinfast import cluster

    model = load_categorizer(model_file, jobs)
    samples = read_images(images, split, image_options)
    samples = with_maps(samples, maps, model.features_.needs_supplied_maps)
    skipped = Skipped(len(samples))
    with cluster.using(scheduler), progress_display() as progress:
        assessment = model.assess(samples, progress=progress, on_error=skipped.add)

    columns: dict[str, list[Value]] = {"path": [samples[row].name for row in assessment.rows]}
    if model.multilabel_ and top is None:
        columns["labels"], columns["probabilities"] = _members(assessment, assessment.labels == 1)
    else:
        columns |= _likeliest(assessment, top or 1)
    if alpha is not None:
        columns["set"] = _members(assessment, assessment.sets(alpha))[0]
        if not model.multilabel_:  # these two compare labels that exclude each other
            columns["confidence"] = assessment.confidence.tolist()
            columns["credibility"] = assessment.credibility.tolist()
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    print_rows(rows, form)
    skipped.exit_if_any()


def _likeliest(assessment: Assessment, count: int) -> dict[str, list[Value]]:
    """The columns ``label``, ``probability``, ``label_2``, ``probability_2`` and so on."""
    columns: dict[str, list[Value]] = {}
    order = (-assessment.scores).argsort(axis=1, kind="stable")
    for rank, indices in enumerate(order.T[:count], 1):
        suffix = f"_{rank}" if rank > 1 else ""
        probabilities = assessment.probabilities[range(len(indices)), indices]
        columns[f"label{suffix}"] = list(map(str, assessment.classes[indices].tolist()))
        columns[f"probability{suffix}"] = probabilities.tolist()
    return columns


def _members(assessment: Assessment, chosen: Array) -> tuple[list[Value], list[Value]]:
    """For each image, the chosen classes from the likeliest down, and their probabilities."""
    names: list[Value] = []
    probabilities: list[Value] = []
    for members, row in zip(chosen, assessment.probabilities, strict=True):
        order = (-row[members]).argsort(kind="stable")
        names.append([str(label) for label in assessment.classes[members][order].tolist()])
        probabilities.append(row[members][order].tolist())
    return names, probabilities
