"""Readers of labelled images: class folders, PASCAL VOC folders and tables.

They give samples that hold paths, and open no image. `read_dataset` picks the reader. Every table,
of labels or of fixations, goes through one reader that takes it as a spreadsheet saves it.
"""

from pinfast.datasets._dataset import Dataset
from pinfast.datasets._files import composed, find_images
from pinfast.datasets._fixations import read_fixations
from pinfast.datasets._folders import read_class_folders
from pinfast.datasets._label_table import read_label_table
from pinfast.datasets._maps import with_saliency_maps
from pinfast.datasets._reading import list_splits, read_dataset
from pinfast.datasets._voc import read_voc

__all__ = [
    "Dataset",
    "composed",
    "find_images",
    "list_splits",
    "read_class_folders",
    "read_dataset",
    "read_fixations",
    "read_label_table",
    "read_voc",
    "with_saliency_maps",
]
