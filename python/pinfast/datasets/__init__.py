"""Readers of labelled images, in the layouts that people and labelling tools write.

`read_dataset` works in three steps:

1. A layout turns label files into records: an image as the file names it, with its labels, boxes,
   split and group (``_layouts/``, ``_records.py``).
2. One resolver finds the file of each image (``_resolver.py``).
3. One assembler chooses the split, merges the records and builds ``y`` (``_assembly.py``).

To add a label format, write a module in ``_layouts/`` whose ``read(source)`` returns the records,
or None if the files are not its own, and list it in ``_layouts/__init__.py``. ``cvat.py`` is a
short example. Every table, of labels or of fixations, goes through ``_tables/``.
"""

from pinfast.datasets._dataset import Dataset
from pinfast.datasets._files import find_images
from pinfast.datasets._fixations import read_fixations
from pinfast.datasets._maps import with_saliency_maps
from pinfast.datasets._names import composed
from pinfast.datasets._reading import (
    is_label_file,
    list_splits,
    read_class_folders,
    read_dataset,
    read_label_table,
    read_samples,
    read_voc,
)
from pinfast.datasets._records import NoLabelsError

__all__ = [
    "Dataset",
    "NoLabelsError",
    "composed",
    "find_images",
    "is_label_file",
    "list_splits",
    "read_class_folders",
    "read_dataset",
    "read_fixations",
    "read_label_table",
    "read_samples",
    "read_voc",
    "with_saliency_maps",
]
