"""The public readers, and the choice between layouts."""

import copy
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pinfast.datasets._assembly import assemble, cut_out, located, samples_of, split_sizes
from pinfast.datasets._dataset import Dataset
from pinfast.datasets._files import LeftOut, suffix_of
from pinfast.datasets._layouts import LAYOUTS, WITH_COLUMNS, folders, table, voc
from pinfast.datasets._names import choose_split, folded
from pinfast.datasets._records import Listing, NoLabelsError
from pinfast.datasets._source import Source
from pinfast.images import PathLike, Sample


def read_dataset(
    path: PathLike,
    split: str | Sequence[str] | None = None,
    *,
    images: PathLike | None = None,
    path_column: str | None = None,
    label_column: str | Sequence[str] | None = None,
    group_column: str | None = None,
    label_separator: str | None = None,
    multilabel: bool | None = None,
    crops: bool = False,
) -> Dataset:
    """Read labelled images in any layout: class folders, tables, COCO, YOLO, VOC and others.

    The keyword arguments settle what cannot be inferred. An error names the one that is needed.

    Parameters
    ----------
    path : path
        A folder, or a label file.
    split : str or sequence of str, optional
        The split to read; by default the training one, or the only one. Of several names, the
        first that exists is read, and data without splits is read whole.
    images : path, optional
        The folder of the images, if they are not in or beside that of the labels.
    path_column, group_column : str, optional
        The columns of a table that name each image and its group.
    label_column : str or sequence of str, optional
        The column of labels, or several columns of 0 and 1 with one class each.
    label_separator : str, optional
        What stands between the labels in a cell. With ``""``, cells are never split.
    multilabel : bool, optional
        True always gives an indicator. False gives one label per image, and leaves out the images
        with several or none.
    crops : bool
        Whether each box is a sample, with its own label and with its image as its group.

    Returns
    -------
    Dataset

    Raises
    ------
    ValueError
        If the labels are malformed or ambiguous; `NoLabelsError` if there are none.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> folder = pathlib.Path(tempfile.mkdtemp())
    >>> (folder / "007.jpg").touch(), (folder / "008.jpg").touch()
    (None, None)
    >>> _ = (folder / "labels.csv").write_text("id,kind,camera\\n7,nut,left\\n8,bolt,left")
    >>> dataset = read_dataset(folder, label_column="kind")
    >>> dataset.paths[0].name, dataset.y.tolist()
    ('007.jpg', ['nut', 'bolt'])
    """
    columns = path_column, label_column, group_column
    source = Source(Path(path), images, *columns, label_separator, multilabel, crops)
    return assemble(source, _recognise(source), split)


def read_samples(
    path: PathLike,
    split: str | None = None,
    *,
    images: PathLike | None = None,
    path_column: str | None = None,
    crops: bool = False,
) -> list[Sample]:
    """The images, or the boxes, that a table or other layout lists, with or without labels.

    Parameters
    ----------
    path : path
    split : str, optional
        By default, the images of all splits.
    images, path_column, crops
        As in `read_dataset`.

    Returns
    -------
    list of Sample
    """
    source = Source(Path(path), images, path_column, crops=crops, needs_labels=False)
    listing = _recognise(source)
    records = located(
        source, listing, split and choose_split(split, split_sizes(listing), source.path)
    )
    samples = samples_of(source, listing, cut_out(source, records) if crops else records)
    source.left_out.warn()
    return samples


def list_splits(path: PathLike) -> list[str]:
    """The splits that `read_dataset` can read.

    Parameters
    ----------
    path : path
        A folder, or a label file.

    Returns
    -------
    list of str
        Empty for data without splits.
    """
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        try:
            source = Source(Path(path), needs_labels=Path(path).is_dir())
            return list(split_sizes(_recognise(source)))
        except NoLabelsError:
            return []


def is_label_file(path: PathLike) -> bool:
    """Whether a file is named like a table or another file of labels, rather than an image.

    Parameters
    ----------
    path : path

    Returns
    -------
    bool
    """
    suffixes = (*table.SUFFIXES, ".xml", ".yaml", ".yml", ".xlsx")
    return suffix_of(Path(path).name) in suffixes and not Path(path).is_dir()


def read_class_folders(path: PathLike, split: str | None = None) -> Dataset:
    """Read a folder as class folders, whatever label files it holds.

    Parameters
    ----------
    path, split
        As for `read_dataset`.

    Returns
    -------
    Dataset
    """
    source = Source(Path(path))
    listing = folders.read(source, source.left_out)
    folders.warn_of_unknown_splits(source, listing)
    return assemble(source, listing, split)


def read_voc(path: PathLike, split: str | None = None) -> Dataset:
    """Read a folder as PASCAL VOC, which gives an indicator as ``y``.

    Parameters
    ----------
    path, split
        As for `read_dataset`.

    Returns
    -------
    Dataset
    """
    source = Source(Path(path))
    if (listing := voc.read(source)) is None:
        raise NoLabelsError(f"{path} is not a VOC folder, which has one XML file per image")
    return assemble(source, listing, split)


def read_label_table(path: PathLike, split: str | None = None) -> Dataset:
    """Read a table, or the tables in a folder, and no other label files.

    Parameters
    ----------
    path, split
        As for `read_dataset`.

    Returns
    -------
    Dataset
    """
    source = Source(Path(path))
    if (listing := table.read(source)) is None:
        raise NoLabelsError(f"{path} holds no table of labels")
    return assemble(source, listing, split)


def _recognise(source: Source) -> Listing:
    """The label files, unless there are class folders that they only accompany."""
    if not source.path.is_dir() or source.names_columns or source.crops or source.images:
        if listing := _from_label_files(source):
            return listing
        raise NoLabelsError(_with_reasons(f"{source.path} has no label files", source))
    source.files  # noqa: B018  (so that both listings count what the walk of the folder leaves out)
    left_out = copy.deepcopy(source.left_out)
    try:
        by_folder = folders.read(source, left_out)
    except NoLabelsError as error:
        if listing := _from_label_files(source):
            return listing
        raise NoLabelsError(_with_reasons(str(error), source)) from None

    classes = set(map(folded, by_folder.class_names()))
    try:
        listing = _from_label_files(source)
    except ValueError as error:
        if by_folder.is_guess:
            raise
        warnings.warn(f"the folders are read as the classes, because {error}", stacklevel=3)
        listing = None
    if listing is not None:
        agrees = 2 * len(classes & set(map(folded, listing.class_names()))) > len(classes)
        if by_folder.is_guess or listing.outranks_folders:
            return listing
        if not agrees and not listing.is_guess and _cuts_across(source, listing, by_folder):
            return listing
        has_boxes = any(record.boxes for record in listing.records)
        advice = "use --crops" if has_boxes and not listing.columns else "give that file"
        by_folder.notes.append(f"the folders are the classes; for the {listing.layout}, {advice}")
        if not agrees:
            warnings.warn(by_folder.notes[-1], stacklevel=3)
    source.left_out = left_out
    folders.warn_of_unknown_splits(source, by_folder)
    return by_folder


def _cuts_across(source: Source, listing: Listing, by_folder: Listing) -> bool:
    """Whether most images have labels that are more than other names for their folders."""
    folder_of = {Path(record.image): record.labels for record in by_folder.records}
    pairs = [
        (folder_of.get(Path(r.image)), frozenset((*(r.labels or ()), *(b.label for b in r.boxes))))
        for r in located(replace(source, left_out=LeftOut()), replace(listing, notes=[]), None)
    ]
    is_one_to_one = all(len(set(side)) == len(set(pairs)) for side in zip(*pairs, strict=True))
    varies = len({labels for _, labels in pairs}) > 1
    return 2 * len(pairs) >= len(folder_of) and varies and not is_one_to_one


def _from_label_files(source: Source) -> Listing | None:
    layouts = WITH_COLUMNS if source.names_columns else LAYOUTS
    return next(filter(None, (read(source) for read in layouts)), None)


def _with_reasons(problem: str, source: Source) -> str:
    return ". ".join([problem, *source.not_labels[:1]])
