"""Results kept on disk, so that an interrupted run resumes, with the CPU time that they took."""

import os
import sys
import time
from pathlib import Path

import joblib
from sklearn.base import BaseEstimator

from pinfast.datasets import Dataset

DEFAULT_FOLDER = Path("build/cache")


class Cache:
    """Calls functions once for each set of arguments.

    The key covers data and settings but not code: empty the folder after changing an algorithm.
    Entries are pickles, so use only a folder of your own.

    Attributes
    ----------
    seconds : dict
        For each entry used so far, directly or through another, the CPU seconds of its own work.
    """

    def __init__(self, folder=DEFAULT_FOLDER, n_jobs=None):
        self.folder, self.n_jobs, self.seconds = Path(folder), n_jobs, {}
        self.folder.mkdir(parents=True, exist_ok=True)
        self._counted = 0.0  # this process's CPU time that belongs to finished entries

    def get(self, function, *arguments):
        """``function(cache, *arguments)``, computed if it is not on disk."""
        name = f"{function.__name__.strip('_')}-{joblib.hash(_described(arguments))}"
        path = self.folder / f"{name}.joblib"
        if not path.exists():
            value, seconds = self.measure(name, function, *arguments)
            self._write(path, (value, seconds))
            print(f"  {name[:-24]}: {seconds[name]:.1f} s", file=sys.stderr)
        value, seconds = joblib.load(path, mmap_mode="r")
        self.seconds |= seconds
        return value

    def measure(self, name, function, *arguments):
        """``function(cache, *arguments)``, and the `seconds` of it and of the entries it used."""
        outer, self.seconds, start = self.seconds, {}, self._uncounted()
        try:
            value = function(self, *arguments)
            self.seconds[name] = self._uncounted() - start
            self._counted += self.seconds[name]
            return value, self.seconds
        finally:
            self.seconds = outer | self.seconds

    def _uncounted(self):
        return time.process_time() - self._counted

    def _write(self, path, entry):
        partial = path.with_suffix(f".{os.getpid()}.part")
        try:
            joblib.dump(entry, partial)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def _described(value):
    """What a result depends on: an estimator's settings, and a data set's files and labels."""
    if isinstance(value, BaseEstimator):
        return type(value).__name__, _described(value.get_params(deep=False) | {"n_jobs": None})
    if isinstance(value, Dataset):
        files = [(path.name, path.stat().st_size) for path in value.paths]
        boxes = [sample.regions.boxes.tolist() for sample in value.samples if sample.regions]
        return joblib.hash(repr((files, boxes, value.y.tolist())))
    if isinstance(value, dict):
        return {key: _described(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_described(item) for item in value]
    return value
