"""``pinfast calibrate``"""

from __future__ import annotations

import warnings
from pathlib import Path
from typing import Annotated

import typer

from pinfast.cli._console import progress_display
from pinfast.cli._data import INFERRED, DataOptions
from pinfast.cli._inputs import check_output, load_categorizer
from pinfast.cli._labelled import read_held_out
from pinfast.cli._options import Data, Jobs, Maps, ModelFile, OutputFormat, Scheduler
from pinfast.cli._output import Format, print_results
from pinfast.cli._seen import seen_in_training
from pinfast.cli._skipped import Skipped

# Not the test split, on which coverage would then look right whatever the model.
_SPLITS = ("calibration", "val")


def calibrate(
    model_file: ModelFile,
    data: Data,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="Write a new model, instead of updating MODEL."
        ),
    ] = None,
    split: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The split to read; by default calibration, or val."),
    ] = None,
    data_options: DataOptions = INFERRED,
    maps: Maps = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    form: OutputFormat = Format.TABLE,
) -> None:
    """Make a model's promises exact, with new labelled images.

    `predict --alpha` and `--precision` then keep their promises on images like these. Labels and
    probabilities do not change.
    """
    from pinfast import cluster
    from pinfast.report import supported_precisions

    model = load_categorizer(model_file, jobs)
    samples, labels, groups, split = read_held_out(
        model, data, split or _SPLITS, data_options, maps
    )
    output = output or model_file
    check_output(output, data, maps, samples=samples)
    unseen = [row for row, seen in enumerate(seen_in_training(model, samples)) if not seen]
    if not unseen:
        raise ValueError(f"the model was trained on {data}; calibrating needs other images")
    if len(unseen) < len(samples):
        count = len(samples) - len(unseen)
        warnings.warn(f"left out {count:,} image(s) that the model was trained on", stacklevel=1)
    samples, labels = [samples[row] for row in unseen], labels.take(unseen)
    groups = None if groups is None else groups[unseen]
    skipped = Skipped(len(samples))
    with cluster.using(scheduler), progress_display() as progress:
        model.calibrate(samples, labels, progress=progress, on_error=skipped.add, groups=groups)
    model.set_params(n_jobs=None).save(output)
    control = model.safeguards_.precision
    assert control is not None
    summary = {
        "model": str(output),
        "split": split,
        "calibration_images": model.n_calibration_images_,
        "independent_images": control.n_examples_,
    }
    print_results(summary, [supported_precisions(control)], form)
    skipped.exit_if_any()
