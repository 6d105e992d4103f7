"""``pinfast suggest``"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pinfast._utils.tables import Row, Share, Table
from pinfast.cli._console import progress_display, tell
from pinfast.cli._data import INFERRED, ImageOptions, read_images
from pinfast.cli._gallery import Page, write_page
from pinfast.cli._inputs import check_output, load_categorizer, with_maps
from pinfast.cli._options import AnySplit, Images, Jobs, Maps, ModelFile, OutputFormat, Scheduler
from pinfast.cli._output import Format, print_rows
from pinfast.cli._skipped import Skipped
from pinfast.cli._sorting import Sorter

if TYPE_CHECKING:
    from pinfast.categorizer import Categorizer
    from pinfast.images import Sample

_HARD_IMAGES = (
    "these are hard images, so the out-of-fold accuracy will be too low once you train on them; "
    "measure progress with `pinfast evaluate`, on images that were drawn at random"
)


def suggest(
    model_file: ModelFile,
    images: Images,
    count: Annotated[
        int, typer.Option("--count", "-n", min=1, metavar="N", help="How many to choose.")
    ] = 30,
    html: Page = None,
    sort_into: Annotated[
        Path | None,
        typer.Option(
            metavar="FOLDER",
            file_okay=False,
            help="Also copy each image into a folder for its guessed class, for you to correct.",
        ),
    ] = None,
    split: AnySplit = None,
    image_options: ImageOptions = INFERRED,
    maps: Maps = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    form: OutputFormat = Format.TABLE,
) -> None:
    """Choose the images that are most worth labelling next.

    They are doubtful images that differ from each other, and some unfamiliar ones. Images that the
    model was trained on, and their copies, are passed over.
    """
    from pinfast import cluster, curation
    from pinfast.images import with_reading

    model = load_categorizer(model_file, jobs)
    samples = read_images(images, split, image_options)
    if sorter := sort_into and Sorter(sort_into, list(map(str, model.classes_.tolist())), False):
        samples = sorter.unsorted(samples, images)
    samples = with_maps(samples, maps, model.features_.needs_supplied_maps)
    if html is not None:
        check_output(html, model_file, *images, maps, samples=samples)
    skipped = Skipped(len(samples))
    with cluster.using(scheduler), progress_display() as progress:
        positions = curation.to_label(
            model, samples, count, progress=progress, on_error=skipped.add
        )
    if not len(positions):
        raise ValueError("the model was trained on all these images, or on copies; give it others")
    chosen = [samples[position] for position in positions]
    rows = _guesses(model, chosen)
    if html is not None:
        table = Table("suggestions", "Images to label", rows)
        write_page(html, f"What {model_file} would learn most from", {}, [table], chosen, model)
    print_rows(rows, form)
    if sorter:
        for sample, row in zip(chosen, rows, strict=True):
            guesses = [] if row.get("guess") is None else [str(row["guess"])]
            apart = "unfamiliar" if row["reason"] == "unfamiliar" else "review"
            shown = with_reading(sample, model.features_.reading)
            sorter.sort(shown, guesses, "" if guesses else apart)
        sorter.report()
    tell("note", _HARD_IMAGES)
    skipped.exit_if_any()


def _guesses(model: Categorizer, samples: list[Sample]) -> list[Row]:
    """Why each image was chosen, and the answers that the model hesitates between."""
    result, names = model.assess(samples), list(map(str, model.classes_.tolist()))
    rows: list[Row] = []
    for sample, scores, probabilities, is_unfamiliar in zip(
        samples, result.scores, result.probabilities, result.unfamiliar, strict=True
    ):
        if model.multilabel_:
            best = abs(scores).argmin()
            guess: Row = {"unsure_of": names[best], "probability": Share(probabilities[best])}
        else:
            best, second = (-scores).argsort(kind="stable")[:2]
            probability = Share(probabilities[best])
            guess = {"guess": names[best], "probability": probability, "runner_up": names[second]}
        reason = "unfamiliar" if is_unfamiliar else "doubtful"
        shown = dict.fromkeys(guess) if is_unfamiliar else guess
        rows.append({"path": sample.name, "reason": reason, **shown})
    return rows
