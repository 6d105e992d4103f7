"""``pinfast predict``"""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pinfast._utils.tables import Row, Value
from pinfast.cli._console import progress_display, tell_of_limits
from pinfast.cli._data import INFERRED, ImageOptions, read_images
from pinfast.cli._inputs import load_categorizer, with_maps
from pinfast.cli._options import (
    DEFAULT_PRECISION,
    AnySplit,
    Images,
    Jobs,
    Maps,
    ModelFile,
    OutputFormat,
    Precision,
    Scheduler,
    error_rate,
)
from pinfast.cli._output import Format, print_rows
from pinfast.cli._skipped import Skipped
from pinfast.cli._sorting import Sorter

if TYPE_CHECKING:
    from pinfast._utils.arrays import Array
    from pinfast.categorizer import Assessment

Columns = dict[str, Sequence[Value]]
# Left out of the table, where the first three would be taken for a chance of being right.
_FOR_PROGRAMS = ("confidence", "credibility", "familiarity", "sorted_into")


def predict(
    model_file: ModelFile,
    images: Images,
    precision: Precision = DEFAULT_PRECISION,
    alpha: Annotated[
        float | None,
        typer.Option(
            metavar="RATE",
            callback=error_rate,
            help="Also print a set of labels that misses the true one at most this often, such as "
            "0.1. An unfamiliar image has an empty set.",
        ),
    ] = None,
    top: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Print the N likeliest classes.")
    ] = None,
    sort_into: Annotated[
        Path | None,
        typer.Option(
            metavar="FOLDER",
            file_okay=False,
            help="Also copy each image into a folder for its class, or review, or unfamiliar.",
        ),
    ] = None,
    link: Annotated[
        bool, typer.Option("--link", help="With --sort-into, make links instead of copies.")
    ] = False,
    split: AnySplit = None,
    image_options: ImageOptions = INFERRED,
    maps: Maps = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    form: OutputFormat = Format.TABLE,
) -> None:
    """Name the class of each image, and say whether to accept it.

    The decision is accept, review (by a person) or unfamiliar (unlike any training image).
    """
    from pinfast import cluster
    from pinfast.images import with_reading

    if link and sort_into is None:
        raise typer.BadParameter("--link needs --sort-into")
    model = load_categorizer(model_file, jobs)
    samples = read_images(images, split, image_options)
    if sorter := sort_into and Sorter(sort_into, list(map(str, model.classes_.tolist())), link):
        samples = sorter.unsorted(samples, images)
    samples = with_maps(samples, maps, model.features_.needs_supplied_maps)
    skipped = Skipped(len(samples))
    with cluster.using(scheduler), progress_display() as progress:
        assessment = model.assess(samples, progress=progress, on_error=skipped.add)
    samples = [samples[row] for row in assessment.rows]

    columns: Columns = {"path": [sample.name for sample in samples]}
    columns |= _answers(assessment, top, alpha)
    decisions, accepted = _decisions(assessment, precision)
    columns["decision"] = decisions
    if model.multilabel_:
        columns["accepted"] = accepted
    judged = assessment.judges_familiarity
    columns["familiarity"] = assessment.familiarity.tolist() if judged else [None] * len(samples)
    if assessment.looked_again is not None:
        columns["looked_again"] = assessment.looked_again.tolist()
    if sorter:
        shown = (with_reading(sample, model.features_.reading) for sample in samples)
        columns["sorted_into"] = list(map(sorter.sort, shown, accepted, decisions))

    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    print_rows(list(map(_for_people, rows)) if form is Format.TABLE else rows, form)
    if sorter:
        sorter.report()
    skipped.exit_if_any()


def _answers(assessment: Assessment, top: int | None, alpha: float | None) -> Columns:
    columns: Columns = {}
    if assessment.multilabel and top is None:
        columns["labels"], columns["probabilities"] = _members(assessment, assessment.labels == 1)
    else:
        columns |= _likeliest(assessment, top or 1)
    if alpha is not None:
        columns["set"] = _members(assessment, assessment.sets(alpha))[0]
        if not assessment.multilabel:  # these two compare labels that exclude each other
            columns["confidence"] = assessment.confidence.tolist()
            columns["credibility"] = assessment.credibility.tolist()
    return columns


def _decisions(assessment: Assessment, precision: float) -> tuple[list[str], list[list[str]]]:
    """Each image's decision and its accepted labels. Any reason for accepting none is told once."""
    tell_of_limits(assessment, precision)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        decisions, accepted = assessment.decisions(precision), assessment.accepted(precision)
    if not assessment.multilabel:
        accepted = accepted[:, None] & (assessment.labels[:, None] == assessment.classes)
    return decisions.tolist(), _members(assessment, accepted)[0]


def _for_people(row: Row) -> Row:
    """The decision comes first, and an unfamiliar image shows nothing that reads as an answer."""
    answer = {key: value for key, value in row.items() if key not in _FOR_PROGRAMS}
    answer |= {key: None for key in ("probabilities", "accepted") if answer.get(key) == []}
    lead = {key: answer.pop(key) for key in ("path", "decision")}
    return lead | (dict.fromkeys(answer) if row["decision"] == "unfamiliar" else answer)


def _likeliest(assessment: Assessment, count: int) -> Columns:
    """The columns ``label``, ``probability``, ``label_2``, ``probability_2`` and so on."""
    columns: Columns = {}
    order = (-assessment.scores).argsort(axis=1, kind="stable")
    for rank, indices in enumerate(order.T[:count], 1):
        suffix = f"_{rank}" if rank > 1 else ""
        probabilities = assessment.probabilities[range(len(indices)), indices]
        columns[f"label{suffix}"] = list(map(str, assessment.classes[indices].tolist()))
        columns[f"probability{suffix}"] = probabilities.tolist()
    return columns


def _members(assessment: Assessment, chosen: Array) -> tuple[list[list[str]], list[list[float]]]:
    """For each image, the chosen classes from the likeliest down, and their probabilities."""
    names, probabilities = [], []
    for members, row in zip(chosen, assessment.probabilities, strict=True):
        order = (-row[members]).argsort(kind="stable")
        names.append([str(label) for label in assessment.classes[members][order].tolist()])
        probabilities.append(row[members][order].tolist())
    return names, probabilities
