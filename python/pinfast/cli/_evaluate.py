"""``pinfast evaluate``"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from pinfast.cli._console import progress_display, tell, tell_of_limits
from pinfast.cli._data import INFERRED, DataOptions
from pinfast.cli._inputs import check_output, load_categorizer
from pinfast.cli._labelled import read_held_out
from pinfast.cli._options import (
    DEFAULT_PRECISION,
    Data,
    Jobs,
    Maps,
    ModelFile,
    OutputFormat,
    Precision,
    Scheduler,
    error_rate,
)
from pinfast.cli._output import Format, print_alarms, print_results
from pinfast.cli._seen import seen_in_training
from pinfast.cli._skipped import Skipped

_SPLITS = ("test", "val")


def evaluate(
    model_file: ModelFile,
    data: Data,
    split: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The split to read; by default test, or else val."),
    ] = None,
    alpha: Annotated[
        float,
        typer.Option(
            metavar="RATE",
            callback=error_rate,
            help="How often a set of labels may miss the true one.",
        ),
    ] = 0.1,
    precision: Precision = DEFAULT_PRECISION,
    html: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Also write a page with pictures and the mistakes."),
    ] = None,
    data_options: DataOptions = INFERRED,
    maps: Maps = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    form: OutputFormat = Format.TABLE,
) -> None:
    """Measure a model on labelled images that it has not seen.

    It says first if a promise of the model fails on them by more than chance.
    """
    import numpy as np

    from pinfast import cluster
    from pinfast.embedding import joined
    from pinfast.images import with_reading
    from pinfast.report import Evaluation, html_page

    model = load_categorizer(model_file, jobs)
    samples, labels, groups, split = read_held_out(
        model, data, split or _SPLITS, data_options, maps
    )
    if html is not None:
        check_output(html, model_file, data, maps, samples=samples)
    skipped = Skipped(len(samples))
    with cluster.using(scheduler), progress_display() as progress:
        assessment = model.assess(samples, progress=progress, on_error=skipped.add, copies=True)
    seen = np.array(seen_in_training(model, samples))[assessment.rows]
    assessment = replace(
        assessment, seen=seen if assessment.seen is None else seen | assessment.seen
    )
    if groups is not None:
        copies = [] if assessment.groups is None else [assessment.groups]
        assessment = replace(assessment, groups=joined(groups[assessment.rows], *copies))
    shown = [with_reading(sample, model.features_.reading) for sample in samples]
    evaluation = Evaluation(assessment, labels, shown, alpha, precision)
    broken = [promise for promise in evaluation.promises if promise.alarm]
    print_alarms([f"PROMISE BROKEN. {promise.alarm}" for promise in broken], form)
    if flattery := evaluation.flattery():
        tell("warning", flattery)
    tell_of_limits(assessment, precision)
    summary = {"split": split, **evaluation.summary()}
    summary["broken_promises"] = [promise.name for promise in broken] or None
    if html is not None:
        title = f"{model_file.name} on {data.absolute().name}" + (f" ({split})" if split else "")
        html.write_text(html_page(evaluation, title), encoding="utf-8")
        summary["report"] = str(html)
    tables = [evaluation.verdicts(), evaluation.per_class(), evaluation.rejection()]
    print_results(summary, [*tables, evaluation.decisions()], form)
    skipped.exit_if_any()
