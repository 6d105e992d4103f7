"""The evaluation protocols. The data sets are found through PINFAST_DATA."""

import os
import sys
from pathlib import Path

import numpy as np

from pinfast.datasets import read_class_folders, read_voc


def data_folder():
    if "PINFAST_DATA" not in os.environ:
        sys.exit("set PINFAST_DATA to the folder that holds caltech101 and voc2007")
    return Path(os.environ["PINFAST_DATA"])


def caltech(folder=None):
    return read_class_folders(folder or data_folder() / "caltech101")


def caltech_splits(y, per_class=30, n_splits=5):
    """(train, test) row numbers: ``per_class`` random images of each class, and all the rest."""
    splits = []
    for seed in range(n_splits):
        rng = np.random.default_rng(seed)
        drawn = [rng.permutation(np.flatnonzero(y == name))[:per_class] for name in np.unique(y)]
        train = np.sort(np.concatenate(drawn))
        splits.append((train, np.setdiff1d(np.arange(len(y)), train)))
    return splits


def voc_split(folder=None, train="train", test="val"):
    """The training and the test `Dataset`. Nothing is fitted or tuned on the second."""
    root = folder or data_folder() / "voc2007"
    return read_voc(root, train), read_voc(root, test)
