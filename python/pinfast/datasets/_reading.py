"""Telling the kinds of data set apart."""

from pathlib import Path

from pinfast.datasets._dataset import Dataset
from pinfast.datasets._folders import folder_splits, read_class_folders
from pinfast.datasets._label_table import read_label_table, table_splits
from pinfast.datasets._voc import read_voc, voc_root, voc_splits
from pinfast.images import PathLike


def read_dataset(path: PathLike, split: str | None = None) -> Dataset:
    """Read a folder of class folders, a VOC folder, or a table of paths and labels.

    Of data with splits, this reads ``split``, by default the training one.
    """
    if not Path(path).is_dir():
        return read_label_table(path, split)
    root = voc_root(Path(path))
    return read_voc(root, split) if root else read_class_folders(path, split)


def list_splits(path: PathLike) -> list[str]:
    """The splits that `read_dataset` can read from ``path``; there may be none."""
    if not Path(path).is_dir():
        return table_splits(Path(path))
    root = voc_root(Path(path))
    return voc_splits(root) if root else folder_splits(Path(path))
