"""``pinfast train``"""

from __future__ import annotations

import warnings
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pinfast.cli._console import progress_display
from pinfast.cli._data import INFERRED, DataOptions, read_data
from pinfast.cli._inputs import check_output, holds_descriptors, load_categorizer, with_maps
from pinfast.cli._options import (
    DEFAULT_SEED,
    Bands,
    Data,
    Jobs,
    Maps,
    OutputFormat,
    Scheduler,
    TrainingSplit,
    WhiteLevel,
    byte_count,
)
from pinfast.cli._output import Format, print_results
from pinfast.cli._seen import remember_training_files
from pinfast.cli._settings import (
    SALIENCY,
    SaliencyName,
    descriptor_settings,
    reading_summary,
    saliency_named,
)
from pinfast.cli._skipped import Skipped
from pinfast.cli._training_report import ClassFigures, changes, findings, held_out_evaluation

if TYPE_CHECKING:
    from pinfast.images import Sample


class ClassWeight(StrEnum):
    BALANCED = "balanced"


def train(
    data: Data,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="MODEL", help="The model file to write.")
    ],
    preset: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="fast, balanced (the default), accurate, neural-fast, neural or pinview.",
        ),
    ] = None,
    earlier_file: Annotated[
        Path | None,
        typer.Option(
            "--from",
            metavar="MODEL",
            help="Keep this model's settings and vocabularies. With the --cache-dir that it was "
            "trained with, only new or changed images are encoded.",
        ),
    ] = None,
    split: TrainingSplit = None,
    data_options: DataOptions = INFERRED,
    saliency: Annotated[
        SaliencyName | None,
        typer.Option(
            metavar="NAME",
            help=f"Which parts of an image count most: {', '.join(SALIENCY)}. With boxes to learn "
            "from, try objects.",
        ),
    ] = None,
    maps: Maps = None,
    second_stage: Annotated[
        bool,
        typer.Option(
            "--second-stage",
            help="Compare doubtful images with single training images. The model may then hold a "
            "vector and the path of each training image.",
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
            metavar="SIZE",
            parser=byte_count,
            help="The memory for vectors, such as 4GB. Any more go to disk.",
        ),
    ] = None,
    white_level: WhiteLevel = None,
    bands: Bands = None,
    seed: Annotated[
        int | None,
        typer.Option(min=0, max=2**32 - 1, metavar="N", help="The same seed gives the same model."),
    ] = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    form: OutputFormat = Format.TABLE,
) -> None:
    """Train a model on labelled images.

    It ends with the accuracy on images that were held out in turn, and tells of copies, wrong
    labels, weak classes and the precision that the model can promise. The paths may also be .npy
    files of your own descriptors.
    """
    from pinfast import cluster, presets
    from pinfast.categorizer import Categorizer
    from pinfast.classifiers import ExemplarStage
    from pinfast.labels import read_labels

    if earlier_file is None:
        preset, before = preset or presets.DEFAULT, None
        model = Categorizer.from_preset(preset, random_state=DEFAULT_SEED, n_jobs=jobs)
    else:
        model = load_categorizer(earlier_file, jobs).set_params(warm_start=True, cache_dir=None)
        before = ClassFigures.of(model)
        if preset is not None and (preset != model.preset or model.class_counts_ is None):
            raise typer.BadParameter("--from keeps the model's settings; leave out --preset")
    chosen = {
        "class_weight": class_weight and class_weight.value,
        "memory_limit": memory_limit,
        "cache_dir": cache_dir,
        "white_level": white_level,
        "bands": bands,
        "second_stage": ExemplarStage() if second_stage else None,
        "random_state": seed,
    }
    model.set_params(**{name: value for name, value in chosen.items() if value is not None})
    dataset = read_data(data, split, data_options)
    if (dataset.y == dataset.y[0]).all():
        problem = "all the images have the same label; training needs at least two classes"
        raise ValueError(problem + "; try --crops" * (dataset.samples[0].regions is not None))
    keeps_maps = before is not None and saliency is None and model.features_.needs_supplied_maps
    samples = with_maps(dataset.samples, maps, needed=maps is not None or keeps_maps)
    check_output(output, data, maps, samples=samples)
    own_sources = descriptor_settings(samples)
    if before is None or saliency is not None:
        model.set_params(**_weighting(saliency, samples))
    if before is None:
        model.set_params(**own_sources)

    skipped, labels = Skipped(len(samples)), read_labels(dataset.y, dataset.classes)
    with cluster.using(scheduler), progress_display() as progress, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "one picture has different labels")  # a table names all
        model.fit(samples, labels, groups=dataset.groups, progress=progress, on_error=skipped.add)
    evaluation = held_out_evaluation(model, samples, labels)
    remember_training_files(model, samples)
    model.class_accuracy_ = evaluation.class_accuracy
    # The first two suit only this machine, and the last only this run.
    model.set_params(n_jobs=None, cache_dir=None, warm_start=False).save(output)

    figures, tables = findings(model, samples, labels, evaluation)
    if before is not None:
        tables.insert(0, changes(before, ClassFigures.of(model), evaluation.measure))
    summary = {
        "model": str(output),
        "preset": preset,
        "from": earlier_file and str(earlier_file),
        "split": dataset.split,
        "images": model.n_images_,
        "classes": len(model.classes_),
        **reading_summary(model.features_.reading),
    }
    print_results(summary | figures, tables, form)
    skipped.exit_if_any()


def _weighting(name: str | None, samples: list[Sample]) -> dict[str, Any]:
    """The user's saliency, which replaces the preset's."""
    has_maps = any(sample.saliency_map is not None for sample in samples)
    if name is None and not has_maps:
        return {}
    if holds_descriptors(samples[0]):
        raise ValueError("saliency needs images; .npy descriptors have no positions to weight")
    return {"saliency": None if name is None else saliency_named(name, samples)}
