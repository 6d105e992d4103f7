"""``pinfast audit``"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pinfast._utils.tables import Table
from pinfast.cli._console import progress_display, tell
from pinfast.cli._data import INFERRED, DataOptions, read_data
from pinfast.cli._gallery import Page, write_page
from pinfast.cli._inputs import check_output
from pinfast.cli._options import (
    DEFAULT_SEED,
    AnySplit,
    Bands,
    Data,
    Jobs,
    OutputFormat,
    Scheduler,
    Seed,
    WhiteLevel,
)
from pinfast.cli._output import Format, print_results, print_rows
from pinfast.cli._settings import descriptor_settings
from pinfast.cli._skipped import Skipped

if TYPE_CHECKING:
    from pinfast.curation import Audit
    from pinfast.datasets import Dataset
    from pinfast.labels import Labels


def audit(
    data: Data,
    html: Page = None,
    preset: Annotated[
        str, typer.Option(metavar="NAME", help="As for train. A better model finds more.")
    ] = "balanced",
    split: AnySplit = None,
    data_options: DataOptions = INFERRED,
    cache_dir: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", file_okay=False, help="Keep vectors for the next audit."),
    ] = None,
    white_level: WhiteLevel = None,
    bands: Bands = None,
    seed: Seed = DEFAULT_SEED,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    form: OutputFormat = Format.TABLE,
) -> None:
    """Find wrong labels, copies and outliers.

    Each label is judged by classifiers that saw neither its image nor a copy of it. No file of
    DATA is changed.
    """
    import numpy as np

    from pinfast import cluster, curation
    from pinfast.categorizer import Categorizer

    parts = _read_splits(data, split, data_options)
    samples = [sample for part in parts for sample in part.samples]
    groups = [part.groups for part in parts if part.groups is not None]
    splits = [part.split for part in parts for _ in part.samples]
    if html is not None:
        check_output(html, data, samples=samples)
    model = Categorizer(preset=preset, random_state=seed, n_jobs=jobs, cache_dir=cache_dir)
    model.set_params(white_level=white_level, bands=bands, **descriptor_settings(samples))

    skipped = Skipped(len(samples))
    with cluster.using(scheduler), progress_display() as progress:
        found = curation.audit(
            samples,
            _labels(parts),
            model,
            groups=np.concatenate(groups) if len(groups) == len(parts) else None,
            splits=splits if len(parts) > 1 else None,
            progress=progress,
            on_error=skipped.add,
        )
    if html is not None:
        write_page(html, f"Audit of {data}", found.summary(), _by_urgency(found), samples, model)
    if form is not Format.CSV:
        print_results(found.summary(), found.tables(), form)
    elif rows := found.findings():
        print_rows(rows, form)
    skipped.exit_if_any()


def _by_urgency(found: Audit) -> list[Table]:
    """A page begins with the few clear findings, which the many hard images would bury."""
    (suspects, *sets, copies, outliers), count = found.tables(), len(found.likely_wrong)
    likely = Table("likely_wrong", "Likely wrong labels", suspects.rows[:count])
    others = Table("suspects", "Suspect labels with weaker evidence", suspects.rows[count:])
    return [likely, *sets, outliers, others, copies]


def _read_splits(data: Path, split: str | None, options: DataOptions) -> list[Dataset]:
    """The split that was named, or else every one that has labels."""
    from pinfast.datasets import NoLabelsError

    told = ["layout", "images", "classes", "groups", "left out", "notes"]
    parts = [read_data(data, split, options, told)]
    # "trainval" repeats the images of two other splits, which would all be taken for copies.
    others = [name for name in parts[0].splits if name not in (parts[0].split, "trainval")]
    for name in others if split is None else []:
        try:
            parts.append(read_data(data, name, options, told=["images", "left out"]))
        except NoLabelsError:
            tell("left out", f"the split {name!r}, which has no labels")
    return parts


def _labels(parts: list[Dataset]) -> Labels:
    import numpy as np

    from pinfast.labels import read_labels

    y = np.concatenate([part.y for part in parts])
    return read_labels(y, parts[0].classes if parts[0].multilabel else None)
