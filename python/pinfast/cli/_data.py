"""How commands read their data: the options that they share, and the two calls that use them.

A command declares a parameter of type `DataOptions` (labelled images) or `ImageOptions` (labels
are not needed) with the default `INFERRED`, and passes it to `read_data` or `read_images`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pinfast.cli._console import tell

if TYPE_CHECKING:
    from pinfast.datasets import Dataset
    from pinfast.images import Sample


@dataclass(frozen=True)
class ImageOptions:
    """The options that say where the images of a label file are."""

    image_folder: Annotated[
        Path | None,
        typer.Option("--images", metavar="FOLDER", help="Where a label file's images are."),
    ] = None
    path_column: Annotated[
        str | None, typer.Option(metavar="NAME", help="The column that names each image.")
    ] = None
    crops: Annotated[
        bool, typer.Option("--crops", help="Cut out each box, and treat it as an image.")
    ] = False


@dataclass(frozen=True)
class DataOptions(ImageOptions):
    """The options that settle what cannot be inferred from label files."""

    label_column: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="The column of labels. Repeat it for columns of 0 and 1."
        ),
    ] = None
    group_column: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="The column that groups related images, such as by patient."
        ),
    ] = None
    label_separator: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="What stands between the labels in a cell; '' for none."),
    ] = None
    multilabel: Annotated[
        bool | None,
        typer.Option(
            "--multi-label/--single-label",
            help="Whether an image may have several labels; by default, as the data suggests.",
        ),
    ] = None


INFERRED = DataOptions()


def read_data(
    data: Path, split: str | Sequence[str] | None, options: DataOptions, told: Sequence[str] = ()
) -> "Dataset":
    """Read labelled images, and say what was understood: all of it, or the lines in ``told``."""
    from pinfast.datasets import read_dataset

    dataset = read_dataset(
        data,
        split,
        images=options.image_folder,
        path_column=options.path_column,
        label_column=options.label_column,
        group_column=options.group_column,
        label_separator=options.label_separator,
        multilabel=options.multilabel,
        crops=options.crops,
    )
    for heading, line in dataset.summary().items():
        if heading in told or not told:
            tell(heading, line)
    return dataset


def read_images(inputs: Sequence[Path], split: str | None, options: ImageOptions) -> "list[Sample]":
    """The given images, those under the given folders, and those that label files list."""
    from pinfast.datasets import find_images, is_label_file, read_samples
    from pinfast.images import Sample

    needs_layout = bool(split or options.image_folder or options.path_column or options.crops)
    samples = []
    for path in inputs:
        if is_label_file(path) or (needs_layout and path.is_dir()):
            samples += read_samples(
                path,
                split,
                images=options.image_folder,
                path_column=options.path_column,
                crops=options.crops,
            )
        elif needs_layout:
            raise ValueError(f"{path} is not a label file or a folder, which these options need")
        else:
            samples += map(Sample, find_images(path))
    return samples
