"""``pinfast train``"""

from __future__ import annotations

import warnings
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pinfast._utils.tables import listed
from pinfast.cli._console import progress_display
from pinfast.cli._data import INFERRED, DataOptions, read_data
from pinfast.cli._inputs import check_output, holds_descriptors, with_maps
from pinfast.cli._options import (
    DEFAULT_SEED,
    Bands,
    Data,
    Jobs,
    Maps,
    OutputFormat,
    Scheduler,
    Seed,
    WhiteLevel,
    byte_count,
)
from pinfast.cli._output import Format, print_results
from pinfast.cli._seen import remember_training_files
from pinfast.cli._settings import SaliencyName, descriptor_settings, reading_summary, saliency_named
from pinfast.cli._skipped import Skipped

if TYPE_CHECKING:
    from pinfast.datasets import Dataset
    from pinfast.images import Sample
    from pinfast.labels import Labels

_SUSPECTS = 10


class ClassWeight(StrEnum):
    BALANCED = "balanced"


def train(
    data: Data,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="MODEL", help="The model file to write.")
    ],
    preset: Annotated[
        str, typer.Option(metavar="NAME", help="fast, balanced, accurate, neural or pinview.")
    ] = "balanced",
    split: Annotated[
        str | None, typer.Option(metavar="NAME", help="Of DATA with splits; by default, train.")
    ] = None,
    data_options: DataOptions = INFERRED,
    saliency: Annotated[
        SaliencyName | None,
        typer.Option(
            help="Which parts of an image count most. With boxes to learn from, try objects.",
        ),
    ] = None,
    maps: Maps = None,
    second_stage: Annotated[
        bool,
        typer.Option(
            "--second-stage",
            help="Look again at doubtful images through the training images. The model may then "
            "hold a vector and the path of each.",
        ),
    ] = False,
    class_weight: Annotated[
        ClassWeight | None, typer.Option(help="Make small classes count as much as large ones.")
    ] = None,
    cache_dir: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", file_okay=False, help="Where to keep vectors on disk."),
    ] = None,
    memory_limit: Annotated[
        int | None,
        typer.Option(
            metavar="SIZE", parser=byte_count, help="Such as 4GB. Vectors beyond it go to disk."
        ),
    ] = None,
    white_level: WhiteLevel = None,
    bands: Bands = None,
    seed: Seed = DEFAULT_SEED,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    form: OutputFormat = Format.TABLE,
) -> None:
    """Train a model on labelled images.

    It ends with the accuracy on images that were held out in turn, and with the files most likely
    mislabelled. The paths may also be .npy files of your own descriptors.
    """
    from pinfast import cluster
    from pinfast.categorizer import Categorizer
    from pinfast.classifiers import ExemplarStage
    from pinfast.images import Reading
    from pinfast.report import Evaluation

    chosen = {
        "class_weight": class_weight and class_weight.value,
        "memory_limit": memory_limit,
        "white_level": white_level,
        "bands": bands,
        "second_stage": ExemplarStage() if second_stage else None,
    }
    model = Categorizer.from_preset(preset, random_state=seed, n_jobs=jobs, cache_dir=cache_dir)
    model.set_params(**{name: value for name, value in chosen.items() if value is not None})
    dataset = read_data(data, split, data_options)
    samples = with_maps(dataset.samples, maps, needed=maps is not None)
    check_output(output, data, maps, samples=samples)
    model.set_params(**_weighting(saliency, samples))

    skipped = Skipped(len(samples))
    with cluster.using(scheduler), progress_display() as progress:
        rows = skipped.readable(samples, Reading(bands=bands), jobs, progress)
        samples, labels = [samples[row] for row in rows], _learnable(dataset, rows)
        groups = None if dataset.groups is None else dataset.groups[rows]
        model.set_params(**descriptor_settings(samples))
        model.fit(samples, labels, groups=groups, progress=progress)
    remember_training_files(model, samples)
    model.set_params(n_jobs=None, cache_dir=None).save(output)  # those suit only this machine

    evaluation = Evaluation(model.out_of_fold_, labels, [sample.name for sample in samples])
    summary = {
        "model": str(output),
        "preset": preset,
        "split": dataset.split,
        "images": len(samples),
        "classes": len(labels.classes),
        **reading_summary(model.features_.reading),
        **{f"out_of_fold_{key}": value for key, value in evaluation.accuracy().items()},
    }
    suspects = replace(
        evaluation.mistakes(_SUSPECTS), name="mislabelled", title="Most likely mislabelled"
    )
    print_results(summary, [suspects], form)
    skipped.exit_if_any()


def _weighting(name: str | None, samples: list[Sample]) -> dict[str, Any]:
    """The user's saliency, which replaces the preset's."""
    has_maps = any(sample.saliency_map is not None for sample in samples)
    if name is None and not has_maps:
        return {}
    if holds_descriptors(samples[0]):
        raise ValueError("saliency needs images; .npy descriptors have no positions to weight")
    return {"saliency": None if name is None else saliency_named(name, samples)}


def _learnable(dataset: Dataset, rows: list[int]) -> Labels:
    """The labels of ``rows``, without any class that has no image with it or none without it."""
    from pinfast.labels import read_labels

    y = dataset.y[rows]
    indicator = read_labels(y, dataset.classes).indicator
    learnable = (indicator == 1).any(axis=0) & (indicator == 0).any(axis=0)
    kept = [name for name, keep in zip(dataset.classes, learnable, strict=True) if keep]
    if not kept:
        problem = "all the images have the same label; training needs at least two classes"
        raise ValueError(problem + "; try --crops" * (dataset.samples[0].regions is not None))
    if lost := sorted(set(dataset.classes) - set(kept)):
        warnings.warn(f"left out {listed(lost)}, which no image has, or every image", stacklevel=1)
    return read_labels(y[:, learnable] if dataset.multilabel else y, kept)
