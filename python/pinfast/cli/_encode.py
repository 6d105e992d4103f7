"""``pinfast encode``"""

from __future__ import annotations

import csv
import hashlib
import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pinfast._utils.progress import reported
from pinfast._utils.tables import Value, csv_cell
from pinfast.cli._console import progress_display, tell
from pinfast.cli._data import INFERRED, DataOptions, read_data, read_images
from pinfast.cli._inputs import check_output, files_of, load_categorizer, with_maps
from pinfast.cli._options import (
    DEFAULT_SEED,
    Bands,
    Jobs,
    Maps,
    OutputFormat,
    Scheduler,
    Seed,
    TrainingSplit,
    WhiteLevel,
)
from pinfast.cli._output import Format, print_results
from pinfast.cli._skipped import Skipped
from pinfast.cli._vocabulary import learn_vocabulary, load_features

if TYPE_CHECKING:
    from pinfast._utils.arrays import Array
    from pinfast.categorizer import Categorizer, Features
    from pinfast.images import Sample
    from pinfast.vectors import ResumableFile

    # An image's digest, with its vector or the reason why it has none.
    Result = tuple[str, Array | ValueError]

_EMBEDDED_AT_ONCE = 256


def encode(
    model: Annotated[
        str,
        typer.Argument(
            metavar="MODEL",
            help="A model file, or a preset's name to learn a vocabulary from the images.",
        ),
    ],
    inputs: Annotated[
        list[Path],
        typer.Argument(metavar="DATA|IMAGES...", help="One data set, or files and folders."),
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="OUT.npy", help="The array to write.")
    ],
    split: TrainingSplit = None,
    embedding: Annotated[
        bool,
        typer.Option(
            "--embedding", help="Write a trained model's embeddings, of at most 512 values each."
        ),
    ] = False,
    half: Annotated[bool, typer.Option("--half", help="Write float16, not float32.")] = False,
    restart: Annotated[bool, typer.Option("--restart", help="Discard unfinished work.")] = False,
    data_options: DataOptions = INFERRED,
    maps: Maps = None,
    white_level: WhiteLevel = None,
    bands: Bands = None,
    seed: Seed = DEFAULT_SEED,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    form: OutputFormat = Format.TABLE,
) -> None:
    """Write one vector per image, for use in other programs.

    OUT.index.csv names the image in each row. After an interruption, the same command goes on
    where it stopped.
    """
    from pinfast import cluster, model_file, presets
    from pinfast.vectors import working_files

    output = output if output.suffix.lower() == ".npy" else Path(f"{output}.npy")
    index = output.with_suffix(".index.csv")
    learns = model in presets.NAMES and not Path(model).is_file()
    source = output.with_suffix(".vocabulary.pinfast") if learns else Path(model)
    if not learns and (white_level, bands) != (None, None):
        raise ValueError("--white-level and --bands are for a preset; a model has its own")
    samples, labels, split = _read(inputs, split, data_options)
    if learns and embedding:
        raise ValueError("--embedding needs a trained model, not a preset; see `pinfast train`")
    embedder = load_categorizer(source, jobs) if embedding else None
    features = embedder.features_ if embedder else None if learns else load_features(source)
    samples = with_maps(samples, maps, features.needs_supplied_maps if features else bool(maps))
    # Until the array is complete, its companions are drafts, so that a finished set stays whole.
    drafts = {path: path.with_name(f"{path.name}.part") for path in [index, *[source] * learns]}
    for path in (output, *working_files(output), *drafts, *drafts.values()):
        check_output(path, *inputs, maps, None if learns else source, samples=samples)

    skipped = Skipped(len(samples))
    with cluster.using(scheduler), progress_display() as progress:
        if features is None:
            begun = not restart and all(map(Path.exists, (drafts[source], *working_files(output))))
            features = (
                load_features(drafts[source])
                if begun
                else learn_vocabulary(
                    model, samples, seed, jobs, progress, white_level=white_level, bands=bands
                )
            )
        job = {
            "preset or seed": f"{model} {seed}" if learns else "",
            "white level or bands": f"{white_level} {bands}",
            "list of images": _list_digest(samples),
            "model": str(model_file.fingerprint(embedder or features, ignore=["n_jobs"])),
            "set of maps": str(maps and maps.resolve()),
        }
        with _open_array(output, job, half, samples, restart, jobs) as vectors:
            if learns:
                model_file.save(features, drafts[source])
            rest = samples[vectors.done :]
            results = _embeddings(embedder, rest) if embedder else _vectors(features, rest, jobs)
            results = reported(results, "encoding", len(rest), progress)
            _write_the_rest(results, samples, vectors, skipped)
            kept = [position for position in range(len(samples)) if position not in vectors.skipped]
            _write_index(drafts[index], samples, labels, kept)
            vectors.finish({draft: path for path, draft in drafts.items()})

    summary = {
        "vectors": str(output),
        "index": str(index),
        "vocabulary": str(source) if learns else None,
        "split": split,
        "images": vectors.n_rows,
        "vector_length": vectors.width,
    }
    print_results(summary, [], form)
    skipped.exit_if_any()


def _read(
    inputs: list[Path], split: str | None, options: DataOptions
) -> tuple[list[Sample], list[Value], str | None]:
    """The samples and, if they are a data set, their labels and split."""
    from pinfast.datasets import NoLabelsError, find_images, is_label_file

    first, lone = inputs[0], len(inputs) == 1
    if split is not None and not lone:
        raise ValueError("--split needs one data set, not several files or folders")
    is_data_set = lone and (split or options != INFERRED or is_label_file(first))
    if not is_data_set and (not lone or any(first in (p, p.parent) for p in find_images(first))):
        return read_images(inputs, split, options), [], None
    try:
        dataset = read_data(first, split, options)
    except NoLabelsError:
        if options.label_column or options.group_column:
            raise
        return read_images(inputs, split, options), [], split
    labels = dataset.y.tolist()
    if dataset.multilabel:
        labels = [[dataset.classes[i] for i in (row == 1).nonzero()[0]] for row in dataset.y]
    return dataset.samples, labels, dataset.split


def _open_array(
    path: Path,
    job: dict[str, str],
    half: bool,
    samples: list[Sample],
    restart: bool,
    jobs: int | None,
) -> ResumableFile:
    from pinfast._utils.threads import map_in_order
    from pinfast.categorizer import sample_digest
    from pinfast.vectors import OtherJobError, ResumableFile

    digests = map_in_order(lambda sample, _: sample_digest(sample), samples, jobs)
    try:
        vectors = ResumableFile(
            path, job, "float16" if half else "float32", len(samples), digests, restart
        )
    except OtherJobError as error:
        raise ValueError(f"{error}; choose another output, or add --restart") from error
    if vectors.found_a_change:
        tell("resuming", f"{samples[vectors.done].name} has changed, so the work goes on from it")
    if vectors.done:
        tell("resuming", f"{vectors.done:,} of {len(samples):,} images were done already")
    return vectors


def _write_the_rest(
    results: Iterator[Result], samples: list[Sample], vectors: ResumableFile, skipped: Skipped
) -> None:
    for position, reason in vectors.skipped.items():
        skipped.add(samples[position], reason)
    for sample, (digest, result) in zip(samples[vectors.done :], results, strict=True):
        if isinstance(result, ValueError):
            vectors.skip(digest, str(result))
            skipped.add(sample, result)
        else:
            vectors.append(digest, result)


def _embeddings(model: Categorizer, samples: list[Sample]) -> Iterator[Result]:
    from pinfast.categorizer import sample_digest

    errors: list[ValueError] = []
    for start in range(0, len(samples), _EMBEDDED_AT_ONCE):
        block = samples[start : start + _EMBEDDED_AT_ONCE]
        digests = list(map(sample_digest, block))
        result = model.assess(block, on_error=lambda _, e: errors.append(e), embeddings=True)
        assert result.embeddings is not None
        found = dict(zip(result.rows.tolist(), result.embeddings, strict=True))
        for row, digest in enumerate(digests):
            yield digest, found[row] if row in found else errors.pop(0)


def _vectors(features: Features, samples: list[Sample], jobs: int | None) -> Iterator[Result]:
    from pinfast import cluster

    return cluster.map_samples(partial(_vector, features), samples, jobs)


def _vector(features: Features, position: int, sample: Sample, threads: int) -> Result:
    """The sample's digest, and the vectors of all the channels, end to end."""
    import numpy as np

    from pinfast.categorizer import sample_digest

    digest = sample_digest(sample)
    try:
        return digest, np.concatenate(features.encode(sample, threads), axis=None)
    except ValueError as error:
        return digest, error


def _list_digest(samples: list[Sample]) -> str:
    digest = hashlib.sha256()
    for path in files_of(samples):
        digest.update(os.fsencode(path.absolute()) + b"\0")
    return digest.hexdigest()


def _write_index(path: Path, samples: list[Sample], labels: list[Value], kept: list[int]) -> None:
    """The paths are absolute, so that they can be exact and yet never start a formula."""
    with path.open("w", encoding="utf-8", errors="surrogateescape", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["row", "path", "label"] if labels else ["row", "path"])
        for row, position in enumerate(kept):
            label = [csv_cell(labels[position])] if labels else []
            writer.writerow([row, Path(samples[position].name).absolute(), *label])
        file.flush()
        os.fsync(file.fileno())
